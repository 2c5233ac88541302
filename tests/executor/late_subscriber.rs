//! A pool that is older than the process's `tracing` subscriber.

use crate::fixtures::*;

/// One test, since it needs a process that has never had a subscriber, and then installs one.
#[test]
fn tracing_works_before_and_after_a_subscriber_is_installed() {
    use std::ops::ControlFlow::{Break, Continue};

    use tracing::{Instrument, Span, info_span};

    fn span_name() -> Option<&'static str> {
        Span::current().metadata().map(|span| span.name())
    }
    bounded(|| {
        let pool = ThreadPool::single().tracing().build().unwrap();
        let wait_for_subscriber = || match info_span!("probe").is_disabled() {
            true => Continue(MOMENT),
            false => Break(()),
        };
        let series = pool.schedule_with(Duration::ZERO, wait_for_subscriber);
        let made_early = pool.run(span_name);
        call(&pool, || ());
        block_on(pool.run(|| ())).unwrap();
        pool.scope(|scope| _ = scope.spawn(|| ())).unwrap();
        // `tracing` falls back to `log` for as long as this is false.
        assert!(!tracing::dispatcher::has_been_set());

        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        series.unwrap().join().unwrap();
        let made_in_another = info_span!("maker").in_scope(|| pool.run(span_name));
        let with_options = pool.task().key(1).run(span_name);
        for run in [
            made_early,
            made_in_another,
            with_options,
            pool.try_run(span_name),
        ] {
            let seen = block_on(run.instrument(info_span!("request")));
            assert_eq!(seen.unwrap(), Some("request"));
        }
    });
}
