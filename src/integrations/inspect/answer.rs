//! What each request does.

use std::time::Duration;

use serde_json::{Value, json};
use tracing::info;

use super::messages::{Cancelled, Changed, Paused, Request};
use super::overlay::overlay;
use super::pool;
use super::protocol::{Client, Failure, excerpt};
use super::recording;
use super::service::{Access, Closed, Service};
use super::snapshot::{Watcher, written};
use super::tap::Tap;
use crate::api::Executor;
use crate::state::State;

const LOG_TARGET: &str = "corepool";
/// Rates take two looks. This is the time before the second, and the least between any two.
const GLANCE: Duration = Duration::from_millis(250);

pub(super) fn answer(service: &Service, line: &[u8], client: &impl Client) -> Result<(), Failure> {
    let to_change = |name: &str| match service.access {
        Access::Changes => service.find(name),
        Access::ReadOnly => Err(Failure::Refused(
            "the socket is read-only; the program must call `allow_changes` on its inspector"
                .to_owned(),
        )),
    };
    let sent = match Request::parse(line)? {
        Request::Dump => return watch(service, None, client),
        Request::Watch { interval } => return watch(service, Some(interval), client),
        Request::Record { pool, duration } => {
            let tap = Tap::open(&service.find(&pool)?, duration)?;
            return recording::record(service, tap, client);
        }
        Request::Set { pool, changes } => client.send(&set(&to_change(&pool)?, &changes)?),
        Request::Pause { pool } => client.send(&pause(&to_change(&pool)?)?),
        Request::Resume { pool } => client.send(&resume(&to_change(&pool)?)),
        Request::Cancel { pool, id } => client.send(&cancel(&to_change(&pool)?, id)?),
    };
    Ok(sent?)
}

fn watch(service: &Service, every: Option<Duration>, client: &impl Client) -> Result<(), Failure> {
    let closed = |Closed| Failure::Refused("the program has stopped serving its pools".to_owned());
    let mut watcher = Watcher::new(service);
    service.sleep(GLANCE).map_err(closed)?;
    client.send(&watcher.look())?;
    while let Some(interval) = every {
        service.sleep(interval.max(GLANCE)).map_err(closed)?;
        client.send(&watcher.look())?;
    }
    Ok(())
}

fn set(pool: &Executor, changes: &[(String, Value)]) -> Result<Changed, Failure> {
    let mut outcome = Err(String::new());
    let accepted = pool::reconfigure(pool, |settings| {
        outcome = overlay(settings, changes)
            .map(|after| (std::mem::replace(settings, after.clone()), after));
    });
    let (before, after) = outcome.map_err(Failure::Refused)?;
    accepted.map_err(|error| Failure::Refused(error.to_string()))?;
    info!(
        target: LOG_TARGET,
        pool = pool.name(),
        changes = %json!(changes),
        "inspector changed settings"
    );
    let warnings: Vec<_> = after.warnings().iter().map(ToString::to_string).collect();
    Ok(Changed {
        old_settings: written(&before),
        settings: written(&after),
        warnings,
    })
}

fn pause(pool: &Executor) -> Result<Paused, Failure> {
    pool::pause(pool);
    if !pool.stats().paused && pool.state() != State::Running {
        let cause = "the pool is shutting down, so it cannot be paused";
        return Err(Failure::Refused(cause.to_owned()));
    }
    info!(target: LOG_TARGET, pool = pool.name(), "inspector paused pool");
    Ok(Paused { paused: true })
}

fn resume(pool: &Executor) -> Paused {
    pool::resume(pool);
    info!(target: LOG_TARGET, pool = pool.name(), "inspector resumed pool");
    Paused { paused: false }
}

fn cancel(pool: &Executor, id: u64) -> Result<Cancelled, Failure> {
    let name = excerpt(pool.name());
    let Some(timing) = pool.timing() else {
        return Err(Failure::Refused(format!(
            "`{name}` does not track its running tasks; build it with `timing`"
        )));
    };
    let Some(task) = timing.running.iter().find(|task| task.id == id) else {
        return Err(Failure::Refused(format!(
            "no task with the id {id} is running in `{name}`; it may have ended"
        )));
    };
    if !pool::cancel_running(pool, id) {
        return Err(Failure::Refused(format!(
            "task {id} cannot be cancelled: it has just ended, was cancelled already, or was \
             submitted with no handle before the inspector started"
        )));
    }
    info!(
        target: LOG_TARGET,
        pool = pool.name(),
        id,
        label = task.label,
        location = task.location.map(tracing::field::display),
        "inspector cancelled task"
    );
    Ok(Cancelled { cancelled: id })
}
