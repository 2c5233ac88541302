//! The calls into the `metrics` crate.
//!
//! Each version of it has a global recorder of its own, and a library cannot tell which of them the
//! program will fill. So a pool publishes to both, and the empty one ignores it.

use std::sync::Arc;
use std::time::Duration;

use super::series::{Count, Level, Metric, QUEUE_WAIT, RUN_TIME};

/// What a recorder can filter by.
const TARGET: &str = "corepool::integrations::metrics";

/// Adds to a registered counter, or sets a registered gauge.
pub(super) type Handle<T> = Box<dyn Fn(T)>;

/// One pool's way to the current recorder of one version.
pub(super) trait Facade: Send + Sync {
    fn counter(&self, count: &'static Count) -> Handle<u64>;
    fn gauge(&self, level: &'static Level) -> Handle<f64>;
    fn set_for_group(&self, gauge: &Metric, group: &Arc<str>, value: usize);
    /// Makes them show before their first sample.
    fn announce_histograms(&self);
    fn record(&self, wait: Duration, run: Duration);
}

pub(super) fn each_version(pool: &str) -> [Box<dyn Facade>; 2] {
    [
        Box::new(v0_24::Keys::new(pool)),
        Box::new(v0_25::Keys::new(pool)),
    ]
}

// The names end in their units. Describing the units too would have exporters repeat them.
macro_rules! facade {
    ($module:ident, $metrics:ident) => {
        mod $module {
            use $metrics::{Histogram, Key, Label, Metadata, with_recorder};

            use super::*;

            static METADATA: Metadata<'_> =
                Metadata::new(TARGET, $metrics::Level::INFO, Some(TARGET));

            /// The histograms' keys are made once, so that a sampled task allocates none.
            pub(super) struct Keys {
                pool: Label,
                queue_wait: Key,
                run_time: Key,
            }

            impl Keys {
                pub(super) fn new(pool: &str) -> Self {
                    let pool = Label::new("name", Arc::<str>::from(pool));
                    Self {
                        queue_wait: Key::from_parts(QUEUE_WAIT.name, vec![pool.clone()]),
                        run_time: Key::from_parts(RUN_TIME.name, vec![pool.clone()]),
                        pool,
                    }
                }
            }

            fn histogram(key: &Key) -> Histogram {
                with_recorder(|recorder| recorder.register_histogram(key, &METADATA))
            }

            impl Facade for Keys {
                fn counter(&self, count: &'static Count) -> Handle<u64> {
                    let mut labels = vec![self.pool.clone()];
                    labels.extend(count.reason.map(|reason| Label::new("reason", reason)));
                    let key = Key::from_parts(count.metric.name, labels);
                    $metrics::describe_counter!(count.metric.name, count.metric.help);
                    let counter =
                        with_recorder(|recorder| recorder.register_counter(&key, &METADATA));
                    Box::new(move |rise| counter.increment(rise))
                }

                fn gauge(&self, level: &'static Level) -> Handle<f64> {
                    let key = Key::from_parts(level.metric.name, vec![self.pool.clone()]);
                    $metrics::describe_gauge!(level.metric.name, level.metric.help);
                    let gauge = with_recorder(|recorder| recorder.register_gauge(&key, &METADATA));
                    Box::new(move |value| gauge.set(value))
                }

                fn set_for_group(&self, gauge: &Metric, group: &Arc<str>, value: usize) {
                    let labels = vec![self.pool.clone(), Label::new("group", Arc::clone(group))];
                    let key = Key::from_parts(gauge.name, labels);
                    $metrics::describe_gauge!(gauge.name, gauge.help);
                    with_recorder(|recorder| recorder.register_gauge(&key, &METADATA))
                        .set(value as f64);
                }

                fn announce_histograms(&self) {
                    $metrics::describe_histogram!(QUEUE_WAIT.name, QUEUE_WAIT.help);
                    $metrics::describe_histogram!(RUN_TIME.name, RUN_TIME.help);
                    _ = histogram(&self.queue_wait);
                    _ = histogram(&self.run_time);
                }

                fn record(&self, wait: Duration, run: Duration) {
                    histogram(&self.queue_wait).record(wait);
                    histogram(&self.run_time).record(run);
                }
            }
        }
    };
}

facade!(v0_24, metrics_0_24);
facade!(v0_25, metrics);
