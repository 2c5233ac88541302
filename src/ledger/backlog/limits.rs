//! The limits that groups have been given, and the starts that count against their rates.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::sync::Tick;

/// A task begins a moment after the pool has let it start, and that moment varies. So a start counts
/// against the rate for longer than the period, by one part in this many.
const MARGIN: u32 = 50;

/// What a group's limits allow just now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    pub(super) weight: u32,
    pub(super) running: usize,
    /// This may be too low, but then a refill is planned or the next start corrects it.
    pub(super) starts: usize,
}

#[derive(Default)]
struct Limited {
    limits: GroupLimits,
    /// When each of the recent starts stops counting against the rate. The earliest is first.
    starts: VecDeque<Tick>,
    refill: Option<Tick>,
}

impl Limited {
    fn starts_left(&self) -> usize {
        let left = |(most, _): (u32, Duration)| (most as usize).saturating_sub(self.starts.len());
        self.limits.get_rate().map_or(usize::MAX, left)
    }

    fn forget_starts(&mut self, now: Tick) {
        let past = self.starts.partition_point(|end| *end <= now);
        self.starts.drain(..past);
    }
}

pub(super) struct Limits {
    /// The pool's limit on the running tasks of each named group.
    max_running: usize,
    own: BTreeMap<Key, Limited>,
    /// The groups that have used up their rate, by the time when it allows another start.
    refills: BTreeSet<(Tick, Key)>,
}

impl Limits {
    pub(super) fn new(max_running: Option<usize>) -> Self {
        Self {
            max_running: max_running.unwrap_or(usize::MAX),
            own: BTreeMap::new(),
            refills: BTreeSet::new(),
        }
    }

    /// False if that changes nothing.
    pub(super) fn set_max_running(&mut self, limit: Option<usize>) -> bool {
        let limit = limit.unwrap_or(usize::MAX);
        std::mem::replace(&mut self.max_running, limit) != limit
    }

    pub(super) fn get(&self, name: &Key) -> GroupLimits {
        self.own.get(name).map(|own| own.limits).unwrap_or_default()
    }

    /// Earlier starts count against a new rate too, so that setting it again allows no burst.
    pub(super) fn set(&mut self, name: &Key, limits: GroupLimits) {
        let earlier = self.own.remove(name).unwrap_or_default();
        if let Some(refill) = earlier.refill {
            self.refills.remove(&(refill, name.clone()));
        }
        if limits != GroupLimits::new() {
            let starts = limits.get_rate().map(|_| earlier.starts);
            let own = Limited {
                limits,
                starts: starts.unwrap_or_default(),
                refill: None,
            };
            self.own.insert(name.clone(), own);
        }
    }

    pub(super) fn allowance(&self, name: &Key) -> Allowance {
        let own = self.own.get(name);
        let limits = own.map(|own| own.limits).unwrap_or_default();
        Allowance {
            weight: limits.get_weight(),
            running: limits.get_max_running().unwrap_or(self.max_running),
            starts: own.map_or(usize::MAX, Limited::starts_left),
        }
    }

    pub(super) fn note_start(&mut self, name: &Key, now: Tick) {
        if let Some(own) = self.own.get_mut(name)
            && let Some((_, period)) = own.limits.get_rate()
        {
            own.forget_starts(now);
            // An earlier rate may have had a longer period, and the list must stay in order.
            let end = now.plus(period).plus(period / MARGIN);
            let last = own.starts.back().copied().unwrap_or_default();
            own.starts.push_back(end.max(last));
        }
    }

    /// Plans a refill if the rate has no start left for a newcomer, after the `ready` tasks.
    pub(super) fn plan_refill(&mut self, name: &Key, ready: usize) {
        if let Some(own) = self.own.get_mut(name)
            && own.refill.is_none()
            && own.starts_left() <= ready
            && let Some(&at) = own.starts.front()
        {
            own.refill = Some(at);
            self.refills.insert((at, name.clone()));
        }
    }

    #[inline]
    pub(super) fn next_refill(&self) -> Tick {
        self.refills.first().map_or(Tick::NEVER, |first| first.0)
    }

    /// Makes one refill that is due, and names its group.
    pub(super) fn refill(&mut self, now: Tick) -> Option<Key> {
        self.refills.first().filter(|first| first.0 <= now)?;
        let (_, name) = self.refills.pop_first()?;
        let own = self.own.get_mut(&name).expect("it has a refill");
        own.refill = None;
        own.forget_starts(now);
        Some(name)
    }
}
