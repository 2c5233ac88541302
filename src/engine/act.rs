//! Doing one thing that the ledger has decided.

use super::clock::start_clock;
use super::launch::grow;
use super::lock::lock;
use super::shared::Shared;
use super::shutdown::tidy;
use super::threads::join_departed;
use crate::ledger::Effect;
use crate::task::{Report, contain};

/// May leave a slow part over, for a second call.
pub(super) fn act(shared: &Shared, effect: Effect) -> Option<Effect> {
    match effect {
        Effect::Unpark(thread) => thread.unpark(),
        Effect::Wake(waker) => _ = contain(shared, || waker.wake()),
        Effect::Grow => grow(shared),
        Effect::StartClock => _ = start_clock(&mut lock(shared)),
        Effect::DismissCallbackThreads => {
            let idle = shared.deferred.lock().dismiss();
            idle.iter().for_each(|thread| thread.unpark());
        }
        Effect::WakeWatchers(task) => task.wake_watchers(shared),
        Effect::Deliver(notice) => notice.deliver(shared),
        Effect::Interrupt(overrun) => overrun.deliver(shared),
        Effect::ReportFailedRun(series, cause) => shared.run_failed(series.meta(), cause),
        Effect::ReportSlow(task) => {
            let slow = shared
                .activities()
                .and_then(|all| all.find(&task, &shared.clock))?;
            shared.observe(|observer| observer.slow_task(&shared.name, &slow));
            contain(shared, || {
                shared
                    .hooks
                    .slow_task
                    .as_ref()
                    .map(|(_, report)| report(&slow))
            });
        }
        Effect::ReportLimit(from, to, reason) => {
            shared.observe(|observer| observer.limit_moved(&shared.name, from, to, reason));
        }
        Effect::DropWaker(waker) => _ = contain(shared, || drop(waker)),
        Effect::Finish(mut task) if !task.has_notified() => {
            task.notify(shared);
            return Some(Effect::Finish(task));
        }
        Effect::Finish(task) => task.finish(shared),
        Effect::Publish(task) => task.publish(shared),
        Effect::Discard(task, cause) => task.discard(cause, shared),
        Effect::Stop(task) => task.stop(shared),
        Effect::Refuse(task, reason) => {
            let reason = shared.refuse(task.meta(), None, reason);
            task.refuse(reason, shared);
        }
        Effect::JoinDeparted => {
            join_departed(shared);
            lock(shared).release_auxiliary();
        }
        Effect::Tidy => tidy(shared),
    }
    None
}
