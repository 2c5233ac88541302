//! Items that a blocking task makes, and an async one reads.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;

use super::stopwatch::Stopwatch;
use crate::metric::Sample;
use crate::pools::StreamPool;

/// Reads streams of `length` items one after the other, until it has had `items`.
pub fn items<const WORDS: usize>(
    pool: &Arc<impl StreamPool>,
    runtime: &Runtime,
    capacity: usize,
    length: u64,
    items: u64,
) -> Result<Sample> {
    let (pool, stopwatch) = (Arc::clone(pool), Stopwatch::start()?);
    let reader = runtime.spawn(async move {
        let mut next = 0;
        while next < items {
            let end = items.min(next + length);
            let made = (next..end).map(|id| [id; WORDS]);
            let read = |item| {
                assert_eq!(item, [next; WORDS], "an item is out of order");
                next += 1;
            };
            pool.stream(capacity, made, read).await;
            ensure!(next == end, "a stream ended early");
        }
        Ok(())
    });
    runtime.block_on(reader)??;
    stopwatch.per_task(items)
}
