//! A pool's numbers through the `metrics` facade, under Micrometer's executor names.
//!
//! A recorder is user code, which may call back into the pool or wait for its end. So it runs under
//! no lock, and no thread waits for another's recorder for longer than [`PATIENCE`].
//!
//! No handle outlasts a refresh: a recorder may be installed after the pool is built, and may forget
//! a series that has been idle.

mod facade;
mod groups;
mod peaks;
mod refresher;
mod series;
mod turn;

use std::cell::Cell;
use std::mem;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use self::facade::{Facade, Handle};
use self::groups::GroupLabels;
use self::peaks::Peaks;
use self::refresher::Refresher;
use self::series::{Reading, Times, Totals};
use self::turn::{Occasion, Turn};
use crate::api::{Builder, Executor};
use crate::engine::{self, Integration, Observer, Shared};
use crate::task::contain;

const REFRESH: Duration = Duration::from_secs(1);
/// How long a thread waits for another to come out of the recorder, before it goes on without it.
const PATIENCE: Duration = Duration::from_millis(250);

thread_local! {
    static IS_PUBLISHING: Cell<bool> = const { Cell::new(false) };
}

impl Builder {
    /// Publishes the pool's numbers to the global [`metrics`] recorder, under Micrometer's executor
    /// names, with the pool's name as the label `name`. Add [`timing`](Self::timing) for the
    /// metrics in seconds. The recorder may be one for version 0.24 of that crate, or for 0.25.
    ///
    /// A thread refreshes the counters and gauges once a second, so they cost a task nothing. It
    /// ends with the pool, which publishes its last values as it terminates.
    ///
    /// ```
    /// use corepool::{Sampling, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().name("db").metrics().timing(Sampling::Every).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn metrics(mut self) -> Self {
        let observers = &mut self.options.observers;
        observers
            .entry(Integration::Metrics)
            .or_insert(Arc::new(|pool| Box::new(Publisher::new(pool, None))));
        self
    }

    /// As [`metrics`](Self::metrics), and also publishes the running and queued tasks of each
    /// [group](crate::TaskBuilder::group), with its name as the label `group`.
    ///
    /// The first `max_groups` groups that a refresh sees keep their labels for the pool's life, and read
    /// 0 while they have no tasks. The rest are added up under `(other)`, as is a group whose name
    /// is empty or longer than 128 bytes.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::builder().name("db").group_metrics(100).build()?;
    /// # Ok::<(), corepool::SettingsError>(())
    /// ```
    pub fn group_metrics(mut self, max_groups: usize) -> Self {
        self.options.observers.insert(
            Integration::Metrics,
            Arc::new(move |pool| {
                Box::new(Publisher::new(pool, Some(GroupLabels::new(max_groups))))
            }),
        );
        self
    }
}

impl Executor {
    /// Publishes the [metrics](Builder::metrics) now, for a scrape that should not be up to a
    /// second old. Does nothing in a pool that was built without them, or when a recorder
    /// calls it during a refresh.
    ///
    /// ```
    /// let exporter = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder()?;
    /// let pool = corepool::ThreadPool::single().name("db").metrics().build()?;
    /// pool.submit(|| ())?.join()?;
    /// pool.refresh_metrics();
    /// assert!(exporter.render().contains(r#"executor_completed_tasks_total{name="db"} 1"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn refresh_metrics(&self) {
        refresh(&self.shared);
    }
}

fn refresh(pool: &Shared) {
    // A recorder that asks for a refresh each time it is called would otherwise never return.
    // In a forked child, a thread that is gone may hold the publisher's locks.
    let may_publish = !IS_PUBLISHING.get() && !pool.is_forked();
    if let Some(publisher) = pool.observer::<Publisher>().filter(|_| may_publish) {
        publisher.publish(pool, Occasion::Refresh);
    }
}

struct Publisher {
    pool: Weak<Shared>,
    facades: [Box<dyn Facade>; 2],
    turn: Turn,
    /// What the counters have been told so far.
    counted: Mutex<Totals>,
    peaks: Mutex<Peaks>,
    groups: Option<Mutex<GroupLabels>>,
    refresher: Mutex<Option<Refresher>>,
}

impl Observer for Publisher {
    fn built(&self) {
        let pool = &self.pool.upgrade().expect("the pool is calling");
        let shared = pool.arc();
        let name = format!("{}-metrics", pool.name());
        match Refresher::start(name, REFRESH, move || refresh(&shared)) {
            Ok(refresher) => *self.refresher.lock().unwrap() = Some(refresher),
            Err(error) => pool.note_failed_start(&error),
        }
        self.publish(pool, Occasion::Refresh);
    }

    fn tidying(&self) {
        let pool = &self.pool.upgrade().expect("the pool is calling");
        let refresher = self.refresher.lock().unwrap().take();
        if let Some(refresher) = refresher {
            refresher.stop(PATIENCE);
        }
        self.publish(pool, Occasion::End);
    }

    fn task_timed(&self, wait: Duration, run: Duration) {
        self.peaks.lock().unwrap().record(wait, run);
        for facade in &self.facades {
            facade.record(wait, run);
        }
    }
}

impl Publisher {
    fn new(pool: &Arc<Shared>, groups: Option<GroupLabels>) -> Self {
        Self {
            pool: Arc::downgrade(pool),
            facades: facade::each_version(pool.name()),
            turn: Turn::default(),
            counted: Mutex::default(),
            peaks: Mutex::new(Peaks::new(Instant::now())),
            groups: groups.map(Mutex::new),
            refresher: Mutex::default(),
        }
    }

    fn publish(&self, pool: &Shared, occasion: Occasion) {
        let was_publishing = IS_PUBLISHING.replace(true);
        contain(pool, || {
            // Registering is the slow part and needs no order, so it stays outside the turn.
            let handles = self.register(pool);
            self.turn.take(occasion, PATIENCE, || {
                contain(pool, || self.write(pool, &handles));
            });
        });
        IS_PUBLISHING.set(was_publishing);
    }

    fn register(&self, pool: &Shared) -> Vec<Handle> {
        let is_timed = Executor { shared: pool.arc() }.timing().is_some();
        let mut handles = Vec::new();
        for facade in &self.facades {
            handles.extend(series::COUNTERS.iter().map(|count| facade.counter(count)));
            handles.extend(series::GAUGES.iter().map(|level| facade.gauge(level)));
            if is_timed {
                handles.extend(series::TIMED_GAUGES.iter().map(|level| facade.gauge(level)));
                facade.announce_histograms();
            }
        }
        handles
    }

    fn write(&self, pool: &Shared, handles: &[Handle]) {
        let stats = Totals {
            // First, so that it is never ahead of the count that it is part of.
            denied_permits: pool.denied_permits(),
            stats: engine::stats(pool),
        };
        let counted = mem::replace(&mut *self.counted.lock().unwrap(), stats);
        let reading = Reading {
            stats,
            counted,
            settings: engine::settings(pool),
            times: self.read_times(pool),
        };
        for handle in handles {
            handle(&reading);
        }
        self.write_groups(pool);
    }

    fn write_groups(&self, pool: &Shared) {
        let Some(labels) = &self.groups else { return };
        let groups = engine::groups(pool);
        let tally = labels.lock().unwrap().tally(groups);
        for (group, tasks) in tally {
            for facade in &self.facades {
                facade.set_for_group(&series::GROUP_RUNNING, &group, tasks.running);
                facade.set_for_group(&series::GROUP_QUEUED, &group, tasks.queued);
            }
        }
    }

    fn read_times(&self, pool: &Shared) -> Times {
        let Some(timing) = (Executor { shared: pool.arc() }).timing() else {
            return Times::default();
        };
        let (longest_wait, longest_run) = self.peaks.lock().unwrap().read(Instant::now());
        Times {
            longest_wait,
            longest_run,
            oldest_queued: timing.oldest_queued.unwrap_or_default(),
            oldest_running: timing
                .running
                .first()
                .map_or(Duration::ZERO, |task| task.age),
        }
    }
}
