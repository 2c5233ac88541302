//! A pool's numbers through the `metrics` facade, under Micrometer's executor names.
//!
//! The facade cannot ask for a value, so a thread pushes them. The pools of one name share their
//! series, and so also that thread and its [`Publisher`].

mod facade;
mod fork;
mod groups;
mod member;
mod peaks;
mod publisher;
mod refresher;
mod series;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use self::fork::PerProcess;
use self::member::Member;
use self::publisher::Publisher;
use crate::api::{Builder, Executor};
use crate::engine::{Integration, Observer, Shared};

impl Builder {
    /// Publishes the pool's numbers to the global [`metrics`] recorder, under Micrometer's executor
    /// names, with the pool's name as the label `name`. Add [`timing`](Self::timing) for the
    /// metrics in seconds. The recorder may be one for version 0.24 of that crate, or for 0.25.
    ///
    /// A thread refreshes the counters and gauges once a second, so they cost a task nothing. It
    /// ends with the pool, which publishes its last values as it terminates. Live pools of one
    /// name are added up.
    ///
    /// - If the system refuses that thread, it counts as a failed start, and only
    ///   [`refresh_metrics`](Executor::refresh_metrics) and termination publish.
    /// - A recorder may call into the pool, or drop it. No thread waits for another's call of the
    ///   recorder for more than a quarter of a second.
    /// - A pool that was built before a fork publishes in the child from its first task there. A fork
    ///   waits up to a second for a refresh to end, so that the child inherits none of its locks.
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
            .or_insert(Arc::new(|pool| Metrics::boxed(pool, None)));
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
            Arc::new(move |pool| Metrics::boxed(pool, Some(max_groups))),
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
        if let Some(metrics) = self.shared.observer::<Metrics>() {
            metrics.publisher().refresh(&metrics.member);
        }
    }
}

struct Metrics {
    member: Arc<Member>,
    publisher: PerProcess<Arc<Publisher>>,
}

impl Metrics {
    fn boxed(pool: &Arc<Shared>, max_groups: Option<usize>) -> Box<dyn Observer> {
        Box::new(Self {
            member: Arc::new(Member::new(pool, max_groups)),
            publisher: PerProcess::new(),
        })
    }

    /// The first call in each process makes the pool join its publisher.
    fn publisher(&self) -> &Publisher {
        let mut joined = Ok(());
        let publisher = self.publisher.get_or_init(|| {
            let publisher = Publisher::named(self.member.pool().name());
            joined = publisher.join(&self.member);
            publisher
        });
        if let Err(error) = joined {
            self.member.pool().shared.note_failed_start(&error);
        }
        publisher
    }
}

impl Observer for Metrics {
    fn built(&self) {
        self.publisher().refresh(&self.member);
    }

    /// A forked child has no refreshing thread until this.
    fn worker_started(&self) {
        self.publisher();
    }

    fn tidying(&self) {
        self.member.end();
        self.publisher().leave(&self.member);
    }

    fn task_timed(&self, wait: Duration, run: Duration) {
        self.publisher().record(wait, run);
    }
}
