//! Chooses the limit of an adaptive pool: the fewest threads that give about the most throughput.
//!
//! This is a pure state machine. The pool shows it a few counters while tasks wait, and it answers
//! with a limit and the time of the next look.
//!
//! Longer task times may mean that the pool overloads its downstream, or that the downstream is
//! slower for everybody. Only an experiment can tell, so the controller climbs by experiments:
//!
//! 1. It keeps a **home** size, and measures throughput in **windows**. A window lasts some task
//!    times, and more of them when the **noise** is high or the difference to be seen is small.
//! 2. A **probe** compares home with a **trial** size, in the order home, trial, trial, home, so
//!    that drift cancels. It goes on until the difference stands out from the noise, or gives up.
//! 3. Threads have a **price**. With a price of 0.25, 10% more threads must give 2.5% more
//!    throughput, and 10% fewer may lose as much. The price rises when tasks have slowed as the
//!    pool grew, which restrains pools that would outbid each other for one downstream.
//! 4. A better trial becomes home, and the next **stride** is twice as long. After a worse one the
//!    search turns round with half the stride, and rests at home to make up for the loss.
//!
//! Some things do not wait for a probe:
//!
//! - A **surge**, a backlog of more tasks than there are threads, begins a **slow start**.
//! - A refusal ends a probe of fewer threads, unless the pool was refusing before.
//! - A **stall**, in which no task ends, adds threads, since the running tasks may be waiting for
//!   queued ones. Long tasks stall by chance too, so for them a thread is only lent.
//! - When task times jump, the next trial is half of home.
//! - While they are far longer than usual, the **fallback** checks the size from before.

mod fallback;
mod observation;
mod price;
mod probe;
mod reason;
mod search;
mod slow_start;
mod stall;
mod task_time;
#[cfg(all(test, not(corepool_loom)))]
mod tests;
mod window;

use std::time::Duration;

use fallback::{Change, Fallback};
use observation::Interval;
pub(crate) use observation::Observation;
pub(crate) use reason::Reason;
use search::Search;
use stall::StallWatch;
use task_time::TaskTime;
use window::Window;

/// Steps are half a task time apart, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// What the pool must do after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    /// How many tasks may run at once.
    pub(crate) limit: usize,
    /// Why the limit moved, if it did.
    pub(crate) reason: Option<Reason>,
    pub(crate) next: Next,
}

/// When to take the next step. An earlier or a later one does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// At this time, on the clock of [`Observation::now`].
    At(Duration),
    /// When a task next has to wait, or is refused for lack of room.
    WhenTasksWait,
}

/// Chooses the limit of one pool.
#[derive(Debug)]
pub(crate) struct Controller {
    search: Search,
    window: Window,
    task_time: TaskTime,
    stall: StallWatch,
    fallback: Fallback,
    last: Observation,
    /// Whether the last step found tasks waiting, or newly refused.
    needs_room: bool,
}

impl Controller {
    /// Starts at `core`, or at 1 if that is 0.
    pub(crate) fn new(core: usize) -> Self {
        let search = Search::new(core.max(1));
        Self {
            window: search.window(Duration::ZERO, Duration::ZERO),
            fallback: Fallback::new(search.home()),
            search,
            task_time: TaskTime::default(),
            stall: StallWatch::default(),
            last: Observation::default(),
            needs_room: false,
        }
    }

    /// How many tasks may run at once.
    pub(crate) fn limit(&self) -> usize {
        let (checking, bounds) = (self.fallback.checking(), self.last.bounds());
        let size = checking.map_or(self.search.size(), |size| {
            size.clamp(*bounds.start(), *bounds.end())
        });
        // Where the tasks may be too many, a lent thread is for one task alone. Hung calls may all
        // end at once, and must not then be followed by as many new ones.
        if checking.is_some() || size > self.search.home() {
            size.max(self.stall.lent_and_unused(self.last.running))
        } else {
            size.max(self.stall.lent())
        }
    }

    /// Takes in what the pool looks like now, and says what to do.
    pub(crate) fn step(&mut self, seen: Observation) -> Step {
        let (old_limit, old_size) = (self.limit(), self.search.size());
        let interval = Interval::between(&self.last, &seen, old_limit);
        let was_awake = self.is_awake();
        if self.needs_room {
            self.task_time
                .add(interval.running, interval.seconds, interval.ended);
            // A check, or a large loan, says nothing of the size that the search is at.
            if self.fallback.checking().is_none() && old_limit - old_size <= old_size / 2 + 1 {
                self.window.record(&interval);
            }
        }
        let had_room = !self.needs_room && self.last.running < old_limit;
        if interval.ended > 0 || had_room {
            self.stall.saw_progress(seen.now);
        }
        self.last = seen;
        self.needs_room = seen.waiting > 0 || interval.refused > 0;

        let mut cause = Reason::Check;
        if !was_awake {
            self.fallback.skip(&interval, old_limit);
            self.search.note_lull();
        } else if let Some(change) = self.fallback.record(&interval, &seen, &self.search) {
            cause = self.adjust_to(change);
        }
        let reason = self.decide(&seen, &interval).unwrap_or(cause);
        if self.search.size() != old_size {
            self.let_settle();
        }
        let limit = self.limit();
        Step {
            limit,
            reason: (limit != old_limit).then_some(reason),
            next: self.next(seen.now),
        }
    }

    /// Takes over a limit that the pool raised by itself to avoid a deadlock. That ends any probe,
    /// so [`Self::limit`] may then be higher still.
    pub(crate) fn raised_to(&mut self, limit: usize) {
        self.fallback.end_check(self.last.now);
        self.search.raise_to(limit);
        self.let_settle();
    }

    fn adjust_to(&mut self, change: Change) -> Reason {
        let Change::Restored {
            size,
            threshold,
            usual,
        } = change
        else {
            self.search.drop_old_rounds();
            self.let_settle();
            return Reason::Check;
        };
        if usual.is_none() {
            self.search = Search::new(self.search.size());
        }
        self.search.return_to(size, threshold, usual);
        self.task_time = usual.map(TaskTime::guess).unwrap_or_default();
        self.stall.end_any_loan();
        self.let_settle();
        Reason::Recovery
    }

    fn decide(&mut self, seen: &Observation, interval: &Interval) -> Option<Reason> {
        let bounds = seen.bounds();
        let moved = [
            self.stall.keep_within(&bounds),
            self.search.keep_within(&bounds),
        ];
        if moved.contains(&true) {
            return Some(Reason::Bounds);
        }
        if !self.needs_room {
            return None;
        }
        if interval.refused > 0 && self.search.yield_to_refusal() {
            return Some(Reason::Refusal);
        }
        if seen.now >= self.stall.due(self.task_time.usual()) && self.relieve_stall(seen) {
            return Some(Reason::Stall);
        }
        if self.stall.end_loan(seen) {
            return Some(Reason::StallOver);
        }
        if self.fallback.checking().is_some() {
            return None;
        }
        if self.search.meet_surge(interval, &bounds) {
            self.let_settle();
            return Some(Reason::Surge);
        }
        // Tasks often end in waves. A window that closes just after one holds whole waves.
        if interval.ended == 0 {
            return None;
        }
        let reason = self.search.advance(self.window.measure()?, &bounds);
        self.window = self.search.window(self.task_time.usual(), Duration::ZERO);
        Some(reason)
    }

    /// Makes room for another task, if max allows. Says whether it did.
    fn relieve_stall(&mut self, seen: &Observation) -> bool {
        // Tasks from before a lowered limit may still run, and the new thread must be beside them.
        let taken = self.limit().max(seen.running);
        if taken >= *seen.bounds().end() {
            return false;
        }
        if self.fallback.is_in_the_way() {
            self.fallback.end_check(seen.now);
        }
        if self.limit() <= taken {
            let task_time = self.task_time.usual();
            self.task_time.forget_stall();
            self.stall.lend(taken, task_time, seen);
            // A stall after a doubling may be its doing, and then the round will fail.
            if !stall::may_be_chance(task_time) && !self.search.is_doubling() {
                self.search.raise_to(self.stall.lent());
            }
        }
        true
    }

    /// Starts a window once the tasks that end are those that ran under the new limit.
    fn let_settle(&mut self) {
        let task_time = self.task_time.usual();
        self.window = self.search.window(task_time, task_time);
    }

    fn is_awake(&self) -> bool {
        self.needs_room || self.fallback.is_wary(self.last.running)
    }

    fn next(&self, now: Duration) -> Next {
        if !self.is_awake() {
            return Next::WhenTasksWait;
        }
        let task_time = self.task_time.usual();
        // After a stall, look again soon: an end that is seen late would pass for a long task.
        let pause = self.stall.unresolved_for(now).unwrap_or(task_time) / 2;
        let regular = now + pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let due = self.stall.due(task_time);
        Next::At(if due > now { regular.min(due) } else { regular })
    }
}
