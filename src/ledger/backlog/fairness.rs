//! The virtual clock by which groups share the workers' time, as in start-time fair queueing.
//!
//! Each group has a *tag*: the time that its tasks have run, divided by its weight. The group with
//! the lowest tag goes next. The clock follows the tags of the groups that are served, and a new
//! group begins at the clock. A group that runs empty keeps its tag until the clock has passed it,
//! so a client that waits for each answer neither escapes its debt nor loses its turn.

use std::time::Duration;

/// The most time that a prompt client may make up for. It can keep a worker from the others for so long.
const MOST_OWED: Duration = Duration::from_millis(250);

pub(super) struct VirtualClock {
    now: Duration,
    /// The longest recent run. No task is taken off its worker, so a group can fall this far behind
    /// the clock through no fault of its own.
    longest_run: Duration,
    /// As `longest_run`, but it fades with the time that tasks run and not with their number. So it
    /// outlasts the many short tasks with which a group makes up for one long one.
    most_owed: Duration,
    /// About the median of the recent runs.
    usual_run: Duration,
    /// The highest that the floor has been. A long run lowers the floor, and must revive no old tag.
    passed: Duration,
    /// The highest tag that a group has left with.
    highest: Duration,
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self {
            now: Duration::ZERO,
            longest_run: Duration::ZERO,
            most_owed: Duration::ZERO,
            usual_run: Duration::from_millis(1),
            passed: Duration::ZERO,
            highest: Duration::ZERO,
        }
    }
}

impl VirtualClock {
    pub(super) fn now(&self) -> Duration {
        self.now
    }

    /// The lowest tag that a group may have when it comes to have work, so that it saves no credit.
    pub(super) fn floor(&self) -> Duration {
        self.now.saturating_sub(self.longest_run)
    }

    /// A group with this tag has been chosen.
    pub(super) fn serve(&mut self, tag: Duration) {
        self.now = self.now.max(tag);
    }

    /// A task has ended while groups of this total weight had work.
    ///
    /// Without this, a stream of new groups would keep the clock still, and starve any group that has
    /// run. A long run counts as a usual one, since the clock has followed other groups meanwhile.
    pub(super) fn note_run(&mut self, run: Duration, weight: u64) {
        self.passed = self.passed.max(self.floor());
        self.now += Duration::from_nanos(run.min(self.usual_run).as_nanos() as u64 / weight);
        self.longest_run = run.max(self.longest_run - self.longest_run / 16);
        let faded = self.most_owed.saturating_sub(run / 16);
        self.most_owed = run.max(faded).min(MOST_OWED);
        let change = self.usual_run / 4;
        if run > self.usual_run {
            self.usual_run += change;
        } else {
            self.usual_run -= change;
        }
    }

    /// Whether an idle group with this tag is as good as a new one. A new one's is zero.
    pub(super) fn has_passed(&self, tag: Duration) -> bool {
        tag < self.passed.max(self.floor()) || tag.is_zero()
    }

    /// The tag of a group that comes to have tasks, and had this one when it last ran empty.
    pub(super) fn enter(&self, tag: Duration) -> Duration {
        if self.has_passed(tag) { self.now } else { tag }
    }

    /// As [`Self::enter`], for a group whose client has only been reading its last answer.
    pub(super) fn resume(&self, tag: Duration, weight: u32) -> Duration {
        let floor = self.now.saturating_sub(self.most_owed / weight);
        tag.max(floor.min(self.floor()))
    }

    /// A group with this tag has run empty.
    pub(super) fn leave(&mut self, tag: Duration) {
        self.highest = self.highest.max(tag);
    }

    /// Passes every tag, since nobody is owed anything while no group has a task.
    pub(super) fn forgive_debts(&mut self) {
        self.now = self.now.max(self.highest) + Duration::from_nanos(1);
        self.passed = self.now;
    }
}

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_long_run_gives_no_credit_to_a_group_that_has_long_been_idle() {
        let mut clock = VirtualClock::default();
        clock.leave(SECOND);
        clock.serve(8 * SECOND);
        clock.note_run(10 * SECOND, 1);
        assert_eq!(clock.enter(SECOND), clock.now());
    }

    #[test]
    fn a_prompt_client_makes_up_for_a_bounded_time_whatever_its_weight() {
        let mut clock = VirtualClock::default();
        clock.note_run(10 * SECOND, 1);
        (0..200).for_each(|_| clock.note_run(SECOND / 1000, 1));
        clock.serve(20 * SECOND);
        for weight in [1, 5] {
            let owed = (clock.now() - clock.resume(SECOND, weight)) * weight;
            assert!((SECOND / 5..=SECOND / 4).contains(&owed), "{owed:?}");
        }
    }

    #[test]
    fn a_debt_is_kept_until_no_group_has_a_task() {
        let mut clock = VirtualClock::default();
        clock.note_run(10 * SECOND, 1);
        clock.leave(10 * SECOND);
        assert_eq!(clock.enter(10 * SECOND), 10 * SECOND);
        clock.forgive_debts();
        assert_eq!(clock.enter(10 * SECOND), clock.enter(SECOND));
    }
}
