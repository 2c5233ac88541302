//! Blocking for one task.

use std::task::Waker;

use super::canceller::is_over;
use super::cell::TaskRef;
use super::scheduler::{Awaited, Interrupts, LeftOut, OtherEnd, PoolRef, Until, Way};
use super::wait::{Goal, Waited, wait};
use crate::sync::Tick;

/// Waits for a task, as the one who holds its handle.
#[inline]
pub(super) fn join(task: &TaskRef, pool: &PoolRef, way: Way, interrupts: Interrupts) -> Waited {
    let watcher = Watcher::Handle;
    let mut goal = Join {
        task,
        pool,
        way,
        watcher,
    };
    wait(&mut goal, Tick::NEVER, interrupts)
}

/// Waits for a task, as one of any number of threads.
pub(super) fn wait_until(task: &TaskRef, pool: &PoolRef, deadline: Tick) {
    let mut goal = Join {
        task,
        pool,
        way: Way::Join,
        watcher: Watcher::Thread(None),
    };
    wait(&mut goal, deadline, Interrupts::Ignored);
    if let Watcher::Thread(Some(waker)) = goal.watcher {
        task.remove_thread(&waker);
    }
}

enum Watcher {
    Handle,
    /// This has the waker that the task has been given, which must be taken back.
    Thread(Option<Waker>),
}

struct Join<'a> {
    task: &'a TaskRef,
    pool: &'a PoolRef,
    way: Way,
    watcher: Watcher,
}

impl Goal for Join<'_> {
    #[inline]
    fn pool(&self) -> Option<&PoolRef> {
        Some(self.pool)
    }

    #[inline]
    fn is_reached(&mut self) -> bool {
        is_over(self.task, self.pool)
    }

    /// A spin could outlast a short time-out.
    #[inline]
    fn spin(&mut self) -> bool {
        matches!(self.watcher, Watcher::Handle)
            && self.pool.spin_until(|| self.task.phase().is_settled())
    }

    fn next_to_run(&mut self) -> Option<Awaited> {
        (self.task.phase().is_waiting()).then(|| self.awaited(Waker::noop()))
    }

    fn watch(&mut self, waker: &Waker) {
        match &mut self.watcher {
            Watcher::Handle => _ = self.task.set_waker(waker),
            Watcher::Thread(given) => {
                if let Some(earlier) = given.replace(waker.clone()) {
                    self.task.remove_thread(&earlier);
                }
                self.task.add_thread(waker);
            }
        }
    }

    fn awaited(&mut self, _: &Waker) -> Awaited {
        Awaited {
            tasks: vec![self.task.clone()],
            left_out: LeftOut::Nothing,
            until: Until::Settled,
            way: self.way,
            other_end: OtherEnd::None,
        }
    }
}
