//! How long tasks wait and run, and which ones are running now.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::api::{Builder, Executor};
use crate::engine::{self, Integration, Observer, RunningTask};
use crate::histogram::Histogram;

/// Which tasks are timed. See [`Builder::timing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sampling {
    /// Every task.
    Every,
    /// The first task that is offered to the pool, and every n-th after it. `OneIn(0)` turns
    /// timing off.
    OneIn(u32),
}

impl Builder {
    /// Times tasks, and keeps track of the running ones, for [`Executor::timing`]. Default: off.
    ///
    /// A task that is not in the sample costs no reading of the clock.
    ///
    /// ```
    /// use corepool::{Sampling, ThreadPool};
    ///
    /// let pool = ThreadPool::fixed(4).timing(Sampling::OneIn(64)).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn timing(mut self, sampling: Sampling) -> Self {
        self.options.sample_every = match sampling {
            Sampling::Every => Some(NonZeroU32::MIN),
            Sampling::OneIn(tasks) => NonZeroU32::new(tasks),
        };
        let make = |_: &_| Box::new(Times(Mutex::new((Histogram::new(), Histogram::new())))) as _;
        let observers = &mut self.options.observers;
        match self.options.sample_every {
            Some(_) => observers.insert(Integration::Timing, Arc::new(make)),
            None => observers.remove(&Integration::Timing),
        };
        self
    }
}

impl Executor {
    /// How long tasks wait and run, and which are running now. `None` unless the pool was built
    /// with [`timing`](Builder::timing).
    ///
    /// ```
    /// use corepool::{Sampling, ThreadPool};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single().timing(Sampling::Every).build()?;
    /// pool.submit(|| std::thread::sleep(Duration::from_millis(2)))?.join()?;
    ///
    /// let timing = pool.timing().expect("timing is on");
    /// assert!(timing.run_time.percentile(99.0) >= Some(Duration::from_millis(2)));
    /// for task in &timing.running {
    ///     println!("{} has run {:?} for {:?}", task.thread, task.label, task.age);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn timing(&self) -> Option<Timing> {
        // A forked child has no activities, and so never takes a lock that a lost thread may hold.
        let activities = self.shared.activities()?;
        let (queue_wait, run_time) = self.shared.observer::<Times>()?.0.lock().unwrap().clone();
        Some(Timing {
            queue_wait,
            run_time,
            oldest_queued: engine::oldest_queued(&self.shared),
            running: activities.running(self.shared.clock()),
        })
    }
}

/// The queue waits and the run times, under one lock so that a snapshot has both or neither.
struct Times(Mutex<(Histogram, Histogram)>);

impl Observer for Times {
    fn task_timed(&self, wait: Duration, run: Duration) {
        let (waits, runs) = &mut *self.0.lock().unwrap();
        waits.record(wait);
        runs.record(run);
    }
}

/// A pool's times at one moment. See [`Executor::timing`].
///
/// The pool does not read the clock for a task outside the sample. The age of such a task is a
/// lower bound, which runs from the first snapshot that saw it: look twice to find a stuck one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// From submission to start, for the sampled tasks that workers have finished.
    pub queue_wait: Histogram,
    /// From start to end, for the same tasks.
    pub run_time: Histogram,
    /// How long the oldest task in the queue has waited, at least. `None` if the queue is empty.
    pub oldest_queued: Option<Duration>,
    /// The task of each busy worker, sampled or not, the oldest first.
    pub running: Vec<RunningTask>,
}
