//! The notes. Each request is one transaction, on its worker's own connection.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use corepool::{Executor, RunError, TaskStream, WorkerLocal};
use tokio_postgres::Config;
use tokio_postgres::types::Type;

use crate::error::Error;
use crate::session::{MAX_STATEMENT_TIME, Session, Transaction};

/// An export keeps its worker while its client reads, so this is what a stalled client can cost.
const MAX_EXPORT_TIME: Duration = Duration::from_secs(20);
const SCHEMA: &str =
    "CREATE TABLE IF NOT EXISTS notes (id bigserial PRIMARY KEY, text text NOT NULL)";

#[derive(Clone)]
pub struct Store {
    sessions: WorkerLocal<Rc<Session>, anyhow::Error>,
    pool: Executor,
}

impl Store {
    pub fn open(database: Config, pool: Executor) -> anyhow::Result<Self> {
        let sessions = WorkerLocal::new(move || Session::connect(database.clone()).map(Rc::new))
            .valid_if(|session| session.is_usable());
        let store = Self { sessions, pool };
        let created = store.transaction(|db| db.query(SCHEMA, &[]));
        created.context("cannot set up the table")?;
        Ok(store)
    }

    /// Makes each worker connect anew for its next query.
    pub fn reconnect(&self) {
        self.sessions.reset();
    }

    /// Gives the note's id, once it is committed.
    pub async fn add(&self, text: String, limit: Duration) -> Result<i64, Error> {
        let insert = move |db: &Transaction| {
            let sql = "INSERT INTO notes (text) VALUES ($1) RETURNING id";
            Ok(db.query(sql, &[(&text, Type::TEXT)])?[0].try_get(0)?)
        };
        self.run("add note", limit, insert).await
    }

    pub async fn get(&self, id: i64, limit: Duration) -> Result<Option<String>, Error> {
        let select = move |db: &Transaction| {
            let rows = db.query("SELECT text FROM notes WHERE id = $1", &[(&id, Type::INT8)])?;
            Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
        };
        self.run("get note", limit, select).await
    }

    /// Every note as a line of JSON, in pages.
    pub fn export(&self, limit: Duration) -> Result<TaskStream<String, Error>, Error> {
        let store = self.clone();
        // The permit makes a full pool refuse, where `stream` alone would wait in line.
        let permit = self.pool.try_reserve().map_err(RunError::Rejected)?;
        let options = permit.task().label("export notes").group("exports");
        let options = options.timeout(limit).max_run_time(MAX_EXPORT_TIME);
        Ok(options.stream(2, move |out| {
            store.transaction(|db| {
                let lines = "SELECT row_to_json(notes) || E'\\n' FROM notes ORDER BY id";
                db.query(&format!("DECLARE export CURSOR FOR {lines}"), &[])?;
                while let rows @ [_, ..] = &db.query("FETCH 100 FROM export", &[])?[..] {
                    let page = rows.iter().map(|row| row.try_get::<_, &str>(0));
                    out.send(page.collect::<Result<_, _>>()?)
                        .map_err(|_| Error::TimedOut)?;
                }
                Ok(())
            })
        }))
    }

    async fn run<T: Send + 'static>(
        &self,
        label: &'static str,
        limit: Duration,
        work: impl FnOnce(&Transaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = self.clone();
        let options = self
            .pool
            .task()
            .label(label)
            .timeout(limit)
            .max_run_time(MAX_STATEMENT_TIME);
        // `try_run` refuses when the pool is full, where `run` would let requests pile up.
        options.try_run(move || store.transaction(work)).await?
    }

    fn transaction<T>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // An interrupt within `with` would close the connection. A rollback leaves it as good as new.
        let session = self.sessions.with(|session| Rc::clone(session));
        let result = session.map_err(Error::Unavailable).and_then(|session| {
            let result = session.transaction(work);
            if session.is_in_transaction() {
                self.sessions.discard();
            }
            result
        });
        if let Err(Error::Unavailable(cause) | Error::Failed(cause)) = &result {
            eprintln!("a query failed: {:?}", format!("{cause:#}"));
        }
        result
    }
}
