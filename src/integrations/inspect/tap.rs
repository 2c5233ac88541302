//! A pool's recorder. The pool never waits for it: arrivals that do not fit in its buffer are
//! dropped and counted.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::pool::{Fate, WeakPool};
use super::protocol::Failure;
use super::service::lock;
use crate::api::Executor;
use crate::engine::{self, Integration, Observer};

pub(super) const CAPACITY: usize = 1 << 15;

/// A task whose fate is known.
#[derive(Clone, Debug)]
pub(super) struct Arrival {
    pub(super) at: Instant,
    pub(super) label: Option<Cow<'static, str>>,
    pub(super) fate: Fate,
}

/// The pool's end of a [`Tap`]. A pool has one, however many inspectors serve it.
#[derive(Default)]
struct Recorder(Arc<Mutex<Buffer>>);

#[derive(Default)]
struct Buffer {
    /// `None` while the pool is not being recorded.
    period: Option<Range<Instant>>,
    arrivals: Vec<Arrival>,
    dropped: usize,
}

impl Observer for Recorder {
    fn task_ended(&self, at: Instant, label: Option<&Cow<'static, str>>, fate: Fate) {
        let (label, mut buffer) = (label.cloned(), lock(&self.0));
        match &buffer.period {
            Some(period) if !period.contains(&at) => {}
            Some(_) if buffer.arrivals.len() == CAPACITY => buffer.dropped += 1,
            Some(_) => buffer.arrivals.push(Arrival { at, label, fate }),
            None => {}
        }
    }
}

/// Hears of the tasks that arrive between its start and its end, as each meets its fate.
pub(super) struct Tap {
    pool: WeakPool,
    buffer: Arc<Mutex<Buffer>>,
    /// The tasks that were running before the start.
    earlier: BTreeSet<u64>,
    pub(super) start: Instant,
    pub(super) end: Instant,
}

impl Tap {
    pub(super) fn open(pool: &Executor, duration: Duration) -> Result<Self, Failure> {
        let (shared, earlier) = (&pool.shared, running_ids(pool));
        shared.add_observer(Integration::Inspect, Box::<Recorder>::default());
        let Recorder(buffer) = shared.observer().expect("it was just added");
        let start = Instant::now();
        let end = start + duration;
        let mut held = lock(buffer);
        if held.period.is_some() {
            let cause = "the pool is being recorded already, and takes one recording at a time";
            return Err(Failure::Refused(cause.to_owned()));
        }
        held.period = Some(start..end);
        drop(held);
        engine::set_recording(shared, true);
        Ok(Self {
            pool: WeakPool::new(pool),
            buffer: Arc::clone(buffer),
            earlier,
            start,
            end,
        })
    }

    pub(super) fn take(&self) -> Vec<Arrival> {
        mem::take(&mut lock(&self.buffer).arrivals)
    }

    pub(super) fn dropped(&self) -> usize {
        lock(&self.buffer).dropped
    }

    pub(super) fn has_pool(&self) -> bool {
        self.pool.upgrade().is_some()
    }

    /// At most this many of the tasks that have arrived are still to be heard of.
    pub(super) fn unfinished(&self) -> usize {
        let Some(pool) = self.pool.upgrade() else {
            return 0;
        };
        let earlier = running_ids(&pool).intersection(&self.earlier).count();
        let stats = pool.stats();
        let held = stats.tasks.saturating_sub(stats.completed) as usize + stats.waiting;
        held.saturating_sub(earlier)
    }
}

fn running_ids(pool: &Executor) -> BTreeSet<u64> {
    let running = pool.timing().into_iter().flat_map(|timing| timing.running);
    running.map(|task| task.id).collect()
}

impl Drop for Tap {
    fn drop(&mut self) {
        // In this order, so that the next recording is not the one that is turned off.
        if let Some(pool) = self.pool.upgrade() {
            engine::set_recording(&pool.shared, false);
        }
        *lock(&self.buffer) = Buffer::default();
    }
}
