//! A blocking connection on which every wait has an end.
//!
//! The `postgres` crate wraps `tokio-postgres` in the same way, but sets no limit on a login, a query
//! or its own drop. A host that is gone closes nothing, so each of those can take a worker for good.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::runtime::{self, Runtime};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, NoTls, Row};

use crate::error::Error;

/// With `SILENCE`, it is the longest that a dead host can hold a worker.
pub const MAX_STATEMENT_TIME: Duration = Duration::from_secs(5);
/// How late an answer may be before the host counts as gone.
const SILENCE: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Dropping it closes the socket and waits for no reply. The server rolls back what is open.
pub struct Session {
    client: Client,
    runtime: Runtime,
    in_transaction: Cell<bool>,
}

impl Session {
    pub fn connect(mut database: Config) -> anyhow::Result<Self> {
        // During a failover, the address may still lead to a standby.
        database.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let each = *database.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        // The driver's own time-out is for each host, and leaves the login out.
        database.connect_timeout(each);
        let limit = each * database.get_hosts().len().max(1) as u32;
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let connected = wait(&runtime, limit, database.connect(NoTls))?;
        let (client, connection) = connected.context("cannot connect to the database")?;
        runtime.spawn(connection);
        let in_transaction = Cell::new(false);
        Ok(Self {
            client,
            runtime,
            in_transaction,
        })
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction.get()
    }

    /// Only a round trip shows that an idle session is still there.
    pub fn is_usable(&self) -> bool {
        !self.is_in_transaction() && self.control("").is_ok()
    }

    /// Commits what `work` did, unless it failed or the task was interrupted.
    ///
    /// A lone write would commit by itself whenever it reached the server, however late.
    pub fn transaction<T>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let transaction = Transaction { session: self };
        // The server keeps the time too: it cancels a slow statement, and ends a session that we left.
        let left = time_left()?.as_millis() + 1;
        let statement = left.min(MAX_STATEMENT_TIME.as_millis());
        self.in_transaction.set(true);
        let begun = self.control(&format!(
            "BEGIN; SET LOCAL statement_timeout = {statement};
             SET LOCAL idle_in_transaction_session_timeout = {left}"
        ));
        begun.map_err(Error::Unavailable)?;
        let result = work(&transaction).and_then(|value| time_left().map(|_| value));
        match &result {
            // With no answer to this, nobody knows whether it was committed.
            Ok(_) => self
                .control_within(MAX_STATEMENT_TIME, "COMMIT")
                .map_err(Error::Failed)?,
            Err(Error::Unavailable(_)) => return result,
            Err(_) => self.control("ROLLBACK").map_err(Error::Unavailable)?,
        }
        self.in_transaction.set(false);
        result
    }

    fn control(&self, sql: &str) -> anyhow::Result<()> {
        self.control_within(SILENCE, sql)
    }

    fn control_within(&self, limit: Duration, sql: &str) -> anyhow::Result<()> {
        Ok(wait(&self.runtime, limit, self.client.batch_execute(sql))??)
    }
}

pub struct Transaction<'a> {
    session: &'a Session,
}

impl Transaction<'_> {
    pub fn query(
        &self,
        sql: &str,
        values: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, Error> {
        let Session {
            client, runtime, ..
        } = self.session;
        let limit = time_left()?.min(MAX_STATEMENT_TIME) + SILENCE;
        Ok(wait(runtime, limit, client.query_typed(sql, values)).map_err(Error::Unavailable)??)
    }
}

/// Outside a task, as when the service starts, there is the time for one statement.
fn time_left() -> Result<Duration, Error> {
    let left = corepool::time_left().unwrap_or(MAX_STATEMENT_TIME);
    if left.is_zero() || corepool::is_interrupted() {
        return Err(Error::TimedOut);
    }
    Ok(left)
}

fn wait<T>(
    runtime: &Runtime,
    limit: Duration,
    answer: impl Future<Output = T>,
) -> anyhow::Result<T> {
    let answer = runtime.block_on(async { tokio::time::timeout(limit, answer).await });
    answer.map_err(|_| anyhow!("the database does not answer"))
}
