//! Whether a group's client sends its next task as soon as it has an answer.
//!
//! Such a group is empty just when its worker chooses the next task. So it would get one short task for
//! each long one of the others, however much time it is owed. The worker waits a moment for it instead.
//! Disk schedulers do the same for a process that reads one block after another, and call it anticipation.

use std::time::Duration;

use crate::sync::Tick;

/// A worker waits for no more than the group's last run divided by this, so that it is seldom idle.
const RUN_PER_WAIT: u32 = 4;
/// A sleep takes about this long at least, so the groups of shorter tasks are not waited for.
const SHORTEST_WAIT: Duration = Duration::from_micros(100);
const LONGEST_WAIT: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Anticipation {
    /// A task that comes by this time follows promptly on the last one.
    until: Option<Tick>,
    was_prompt: bool,
}

impl Anticipation {
    pub(super) fn was_prompt(&self) -> bool {
        self.was_prompt
    }

    /// Until when the next task is worth a wait.
    pub(super) fn expected_by(&self) -> Option<Tick> {
        self.until.filter(|_| self.was_prompt)
    }

    /// The group has run empty, with the end of a task that began at `started`.
    pub(super) fn note_end(&mut self, started: Tick, now: Tick) {
        let wait = (now.since(started) / RUN_PER_WAIT).min(LONGEST_WAIT);
        self.until = (wait >= SHORTEST_WAIT).then(|| now.plus(wait));
    }

    #[inline]
    pub(super) fn note_arrival(&mut self, now: impl FnOnce() -> Tick) {
        self.was_prompt = self.until.take().is_some_and(|until| now() <= until);
    }
}
