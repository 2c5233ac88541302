//! Calls awaited on a tokio runtime.

use std::sync::Arc;
// The flag only ends the run, and publishes nothing.
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tokio::runtime::Runtime;

use super::stopwatch::Stopwatch;
use super::tally::{self, Tally};
use super::{job, probe};
use crate::metric::Sample;
use crate::pools::AsyncPool;
use crate::workload::{Awaited, Callers};

pub fn calls<const WORDS: usize>(
    pool: &Arc<impl AsyncPool>,
    runtime: &Runtime,
    awaited: Awaited,
    time: Duration,
) -> Result<Sample> {
    let is_over = Arc::new(AtomicBool::new(false));
    let new_caller = |_| caller::<WORDS>(Arc::clone(pool), Arc::clone(&is_over));
    let callers: Vec<_> = (0..awaited.in_flight).map(new_caller).collect();
    let callers = async move {
        match awaited.callers {
            Callers::Joined => join_all(callers).await.into_iter().collect(),
            Callers::OwnTasks => {
                let mut counts = Vec::new();
                for caller in Vec::from_iter(callers.into_iter().map(tokio::spawn)) {
                    counts.push(caller.await??);
                }
                anyhow::Ok(counts)
            }
        }
    };

    let (tally, stopwatch) = (Tally::start(), Stopwatch::start()?);
    let (counts, probed) = thread::scope(|scope| {
        // A thread keeps the time, since the runtime may be too busy to.
        let timekeeper = scope.spawn(|| {
            let probed = probe::run(awaited.probe, runtime, time);
            is_over.store(true, Relaxed);
            probed
        });
        let counts = runtime.block_on(runtime.spawn(callers));
        (counts, timekeeper.join().expect("the probe panicked"))
    });
    let counts = counts??;
    let sample = stopwatch.per_task(counts.iter().sum())?;
    tally.check_runs(&counts)?;
    Ok(probed?.unwrap_or(sample))
}

/// Gives the number of calls that it has made.
async fn caller<const WORDS: usize>(
    pool: Arc<impl AsyncPool>,
    is_over: Arc<AtomicBool>,
) -> Result<u64> {
    let mut id = 0;
    while id == 0 || !is_over.load(Relaxed) {
        let count = tally::task::<WORDS>(id);
        let result = pool.call(move || job::run(count())).await;
        ensure!(result == id, "task {id} gave another task's result");
        id += 1;
    }
    Ok(id)
}
