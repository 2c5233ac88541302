//! The virtual clock by which groups share the workers' time, as in start-time fair queueing.
//!
//! Each group has a *tag*: the time that its tasks have run, divided by its weight. The group with
//! the lowest tag goes next. The clock follows the tags of the groups that are served, and a new
//! group begins at the clock. A group that runs empty keeps its tag until the clock has passed it,
//! so a client that waits for each answer neither escapes its debt nor loses its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::key::Key;

pub(super) struct VirtualClock {
    now: Duration,
    /// The longest recent run. No task is taken off its worker, so a group can fall this far behind
    /// the clock through no fault of its own.
    longest_run: Duration,
    /// About the median of the recent runs.
    usual_run: Duration,
    /// The tags of the groups that have run empty, by name and in order.
    absent: BTreeMap<Key, Duration>,
    absent_by_tag: BTreeSet<(Duration, Key)>,
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self {
            now: Duration::ZERO,
            longest_run: Duration::ZERO,
            usual_run: Duration::from_millis(1),
            absent: BTreeMap::new(),
            absent_by_tag: BTreeSet::new(),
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
        let step = run.min(self.usual_run).as_nanos() / u128::from(weight);
        self.now += Duration::from_nanos(step as u64);
        self.longest_run = run.max(self.longest_run - self.longest_run / 16);
        let change = self.usual_run / 4;
        if run > self.usual_run {
            self.usual_run += change;
        } else {
            self.usual_run -= change;
        }
    }

    /// The tag of a group that comes to have tasks.
    pub(super) fn enter(&mut self, name: &Key) -> Duration {
        let Some((name, tag)) = self.absent.remove_entry(name) else {
            return self.now;
        };
        self.absent_by_tag.remove(&(tag, name));
        tag
    }

    /// Keeps the tag of a group that has run empty.
    pub(super) fn leave(&mut self, name: Key, tag: Duration) {
        self.absent.insert(name.clone(), tag);
        self.absent_by_tag.insert((tag, name));
    }

    /// Forgets an absent group whose tag is below `tag`. False if there is none.
    pub(super) fn forget_one_below(&mut self, tag: Duration) -> bool {
        if (self.absent_by_tag.first()).is_none_or(|first| first.0 >= tag) {
            return false;
        }
        let (_, name) = self.absent_by_tag.pop_first().expect("there is a first");
        self.absent.remove(&name);
        true
    }
}
