//! A task that its group's rate holds back starts once the rate allows it, and no sooner.

use std::time::Duration;

use super::props::Gate;
use super::rig::{check_within, set_up};
use crate::{GroupLimits, ThreadPool};

const WINDOW: Duration = Duration::from_secs(1);

/// Checks that the refill finds the worker, whether that still runs, searches or has parked.
#[test]
fn a_refill_against_the_worker_falling_asleep() {
    check_within(2, ThreadPool::single(), |pool| {
        pool.set_group(0, GroupLimits::new().rate(1, WINDOW));
        let (finish, clock) = (Gate::default(), pool.clock.clock());
        let allowed = clock.after(WINDOW);
        set_up(|| pool.task().group(0).execute(finish.waiter()).unwrap());
        let second = set_up(|| pool.task().group(0).submit(move || clock.now()).unwrap());
        finish.open();
        pool.clock.advance(2 * WINDOW);
        assert!(second.join().unwrap() >= allowed, "the rate was exceeded");
    });
}
