//! The queue's two halves, and what can be done with both in hand.

use std::sync::Arc;

use super::entry::{Entry, Taken, Vacancy};
use super::fifo::Fifo;
use super::priority::Levels;
use super::ring::{Outlet, Ring, SLOTS};
use super::scan::{CHUNK, Choice, Chunk, End, Found, Scan};
use crate::settings::Queue;
use crate::sync::{CACHE_LINE, prefetch};
use crate::task::{Claimed, Header, InlineFn, Phase, Stamp, TaskRef, Work};

/// How many entries ahead a worker asks for a cell.
const AHEAD: usize = 4;

/// A dead entry keeps its cell, and so its block. With fewer of them, each cancel would cost more.
const LIVE_PER_DEAD: usize = 4;

/// Makes an empty queue.
pub(crate) fn halves(kind: Queue) -> (Back, Front) {
    let (inlet, outlet) = Ring::ends();
    let back = match kind {
        Queue::Priority(_) => Back::Priority(Levels::default()),
        _ => Back::Fifo(Fifo::new(inlet)),
    };
    let front = Front {
        entries: Chunk::new(),
        dead: 0,
        attention: false,
        returned: Vec::new(),
        outlet,
    };
    (back, front)
}

/// The half that submitters push to.
pub(crate) enum Back {
    Fifo(Fifo),
    /// The front has tasks of one level only, and gives them back when a more urgent one comes.
    Priority(Levels),
}

impl Back {
    /// Whether the next task may go through the ring, if it has a cell.
    #[inline(always)]
    pub(crate) fn can_pass(&mut self) -> bool {
        match self {
            Self::Fifo(fifo) => fifo.can_pass(),
            Self::Priority(_) => false,
        }
    }

    /// `passes` is what [`Self::can_pass`] has just said, or false.
    #[inline(always)]
    pub(crate) fn vacancy(&mut self, priority: i32, passes: bool) -> Vacancy<'_> {
        match self {
            Self::Fifo(fifo) => {
                if passes {
                    Vacancy::Ring(fifo.pass())
                } else {
                    Vacancy::Back(fifo.next_blank())
                }
            }
            Self::Priority(levels) => Vacancy::Back(levels.push_blank(priority)),
        }
    }

    /// If so, [`Whole::take_front_back`] must come before the push.
    #[inline]
    pub(crate) fn would_pass_front(&self, priority: i32) -> bool {
        matches!(self, Self::Priority(levels) if levels.would_pass_front(priority))
    }

    /// How many entries a FIFO queue has ever had.
    pub(crate) fn pushes(&self) -> u64 {
        match self {
            Self::Fifo(fifo) => fifo.pushes(),
            Self::Priority(_) => 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Fifo(fifo) => fifo.len(),
            Self::Priority(levels) => levels.len(),
        }
    }
}

/// The half that workers pop from.
pub(crate) struct Front {
    entries: Chunk,
    /// Dead entries in both halves.
    dead: usize,
    attention: bool,
    /// Tasks that have ended, and whose keys the ledger has yet to take back.
    returned: Vec<TaskRef>,
    /// The tasks in the ring come after `entries`.
    outlet: Outlet,
}

impl Front {
    /// Whether a worker must go to the main lock for its next task.
    #[inline]
    pub(crate) fn needs_attention(&self) -> bool {
        self.attention
    }

    pub(crate) fn set_attention(&mut self, attention: bool) {
        self.attention = attention;
    }

    #[inline]
    pub(crate) fn leave_returned(&mut self, task: TaskRef) {
        self.returned.push(task);
    }

    #[inline]
    pub(crate) fn returned(&self) -> usize {
        self.returned.len()
    }

    /// Trades them for an empty list, so that a steady flow allocates nothing.
    pub(crate) fn take_returned(&mut self, empty: &mut Vec<TaskRef>) {
        std::mem::swap(&mut self.returned, empty);
    }

    pub(crate) fn ring(&self) -> Arc<Ring> {
        self.outlet.ring()
    }

    /// Lets the pops that follow find the tasks that are in the ring by now, and counts the new ones.
    #[inline]
    pub(crate) fn look_at_ring(&mut self) -> usize {
        let new = self.outlet.look();
        (0..=AHEAD).for_each(|index| self.prefetch(index));
        new
    }

    /// Moves one task out of the ring. False if there is none.
    #[inline]
    fn pull(&mut self) -> bool {
        self.outlet.pop().is_some_and(|task| {
            let (stamp, work) = (task.stamp(), Work::Cell(task));
            self.entries.push_back(Entry { work, stamp });
            true
        })
    }

    /// A worker leaves the ring's other tasks where they are, so that searchers still see them.
    #[inline]
    fn pull_if_empty(&mut self) {
        if self.entries.is_empty() {
            self.pull();
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Taken> {
        loop {
            self.pull_if_empty();
            match self.entries.pop_front()?.claim() {
                Some(taken) => return Some(taken),
                None => self.dead -= 1,
            }
        }
    }

    /// Pops the head only if it is a bare closure, which needs no claim.
    #[inline(always)]
    pub(crate) fn pop_bare(&mut self) -> Option<(InlineFn, Option<Stamp>)> {
        if self.entries.front()?.work.header().is_some() {
            return None;
        }
        let Entry { work, stamp } = self.entries.pop_front()?;
        match work {
            Work::Inline(work) => Some((work, stamp)),
            Work::Cell(_) => unreachable!("the head has no header"),
        }
    }

    /// Pops the head only if it is a cell that runs once, and has no option and no deadline.
    #[inline(always)]
    pub(crate) fn pop_plain_cell(&mut self) -> Option<Claimed> {
        self.pull_if_empty();
        let head = self.entries.front()?;
        if head.stamp.is_some() || !head.work.header()?.is_plain() {
            return None;
        }
        let Work::Cell(task) = self.entries.pop_front()?.work else {
            unreachable!("the head has a header");
        };
        self.prefetch(AHEAD);
        let claimed = task.claim(Phase::Queued);
        self.dead -= usize::from(claimed.is_none());
        claimed
    }

    /// Asks for the cache lines of a cell that a worker will come to soon.
    #[inline(always)]
    fn prefetch(&self, index: usize) {
        let task = match self.entries.get(index) {
            Some(entry) => entry.work.header(),
            None => (self.outlet.get(index - self.entries.len())).map(|task| &**task),
        };
        if let Some(task) = task {
            let start = std::ptr::from_ref(task).cast::<u8>();
            // A third line would mostly be the next cell's, which its submitter is about to write.
            (0..2).for_each(|line| prefetch(start.wrapping_add(line * CACHE_LINE)));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }
}

/// Both halves. Holding this, nobody else can push, pop or cancel.
pub(crate) struct Whole<'a> {
    pub(crate) front: &'a mut Front,
    pub(crate) back: &'a mut Back,
}

impl Whole<'_> {
    /// Moves the ring's tasks to the front, which must come before any other call. False if there
    /// were none.
    #[inline]
    pub(crate) fn empty_ring(&mut self) -> bool {
        let Back::Fifo(fifo) = self.back else {
            return false;
        };
        let has_tasks = self.front.outlet.is_behind(fifo.inlet());
        if has_tasks {
            self.front.look_at_ring();
            while self.front.pull() {}
        }
        has_tasks
    }

    /// This comes after the other calls. The ring is closed while the front has many entries, which
    /// keeps the front small. A flow of such large batches is also quicker through the back.
    #[inline]
    pub(crate) fn open_or_close_ring(&mut self) {
        if let Back::Fifo(fifo) = self.back {
            fifo.set_may_pass(self.front.len() <= SLOTS / 2);
        }
    }

    /// Live entries.
    pub(crate) fn len(&self) -> usize {
        self.front.entries.len() + self.back.len() - self.front.dead
    }

    /// Refills the front if it is empty. False if the whole queue is.
    #[inline]
    fn refill(&mut self) -> bool {
        match self.back {
            _ if !self.front.entries.is_empty() => {}
            _ if self.back.len() == 0 => return false,
            Back::Fifo(fifo) => fifo.refill(&mut self.front.entries),
            Back::Priority(levels) => levels.refill(&mut self.front.entries),
        }
        true
    }

    /// The next task, if it has a cell. It looks past one chunk of dead entries at most.
    pub(crate) fn head_cell(&mut self) -> Option<TaskRef> {
        for _ in 0..=CHUNK {
            let head = self.refill().then(|| self.front.entries.front())??;
            match &head.work {
                Work::Inline(_) => return None,
                Work::Cell(task) if head.is_live() => return Some(task.clone()),
                Work::Cell(_) => {
                    self.front.entries.pop_front();
                    self.front.dead -= 1;
                }
            }
        }
        None
    }

    /// Takes the next entry, and refills the front on the way.
    #[inline]
    pub(crate) fn pop(&mut self) -> Found {
        if !self.refill() {
            return Found::Nothing;
        }
        (0..=AHEAD).for_each(|index| self.front.prefetch(index));
        if self.front.dead == 0
            && let Some(entry) = self.front.entries.pop_front()
        {
            return Found::Task(entry);
        }
        self.scan(|_| Choice::Take)
    }

    /// Does nothing to a FIFO queue.
    pub(crate) fn take_front_back(&mut self) {
        if let Back::Priority(levels) = self.back {
            levels.take_back(&mut self.front.entries);
        }
    }

    /// Notes that a task in the queue has left the `Queued` phase. Amortised constant time.
    pub(crate) fn note_dead(&mut self) {
        self.front.dead += 1;
        let live = self.len();
        let mut effort = 0;
        while self.front.dead > live / LIVE_PER_DEAD && effort < 2 * CHUNK {
            let looked_at = match self.back {
                Back::Fifo(fifo) => fifo.compact_next(),
                Back::Priority(levels) => levels.compact_next(),
            };
            effort += looked_at.unwrap_or_else(|| {
                self.front.entries.retain(Entry::is_live);
                CHUNK
            });
            self.front.dead = self.front.entries.len() + self.back.len() - live;
        }
    }

    /// Takes a task, to make room for a newcomer. The first `spoken_for` tasks have a free worker
    /// on its way, so they take up no place in the queue and are not evicted.
    pub(crate) fn evict(&mut self, mut spoken_for: usize, priority: i32) -> Found {
        let choose = |entry: &Entry| {
            if entry.work.header().is_none_or(Header::can_be_evicted) {
                Choice::Take
            } else {
                Choice::Pass
            }
        };
        self.take_front_back();
        let has_others = self.len() > spoken_for;
        match self.back {
            _ if !has_others => Found::Nothing,
            Back::Priority(levels) => {
                let mut scan = Scan::new(choose);
                let found = levels.scan_below(priority, &mut scan);
                self.front.dead -= scan.cleared();
                found.unwrap_or(Found::Nothing)
            }
            Back::Fifo(_) => self.scan(|entry| match spoken_for.checked_sub(1) {
                Some(fewer) => {
                    spoken_for = fewer;
                    Choice::Skip
                }
                None => choose(entry),
            }),
        }
    }

    /// Takes a task from the head of a FIFO queue if it has expired. `has_expired` gives `None` for
    /// a task that is to be passed over.
    pub(crate) fn take_expired(
        &mut self,
        mut has_expired: impl FnMut(&Entry) -> Option<bool>,
    ) -> Found {
        self.scan(|entry| match has_expired(entry) {
            Some(true) => Choice::Take,
            Some(false) => Choice::Stop,
            None => Choice::Pass,
        })
    }

    /// Scans in run order.
    #[inline]
    fn scan(&mut self, choose: impl FnMut(&Entry) -> Choice) -> Found {
        let mut scan = Scan::new(choose);
        let in_front = scan.through(&mut self.front.entries, End::Oldest);
        let found = in_front.or_else(|| match self.back {
            Back::Fifo(fifo) => fifo.scan(&mut scan),
            Back::Priority(levels) => levels.scan(&mut scan),
        });
        self.front.dead -= scan.cleared();
        found.unwrap_or(Found::Nothing)
    }

    /// When the oldest task arrived, at the latest. A head with no stamp gets `now`, so that the
    /// next look shows it ageing.
    #[cfg(feature = "timing")]
    pub(crate) fn oldest(&mut self, now: crate::sync::Tick) -> Option<crate::sync::Tick> {
        self.take_front_back();
        let oldest = |entries: &mut dyn Iterator<Item = &mut Entry>, most| {
            let mut live = entries.take(most).filter(|entry| entry.is_live());
            let head = live.next()?;
            let arrived = *head.stamp.get_or_insert(Stamp::new(now));
            if let Some(task) = head.work.header() {
                task.set_stamp(head.stamp);
            }
            let stamps = live.filter_map(|entry| entry.stamp).chain([arrived]);
            stamps.map(Stamp::arrived).min()
        };
        let seen = match self.back {
            Back::Fifo(fifo) => {
                let mut entries = self.front.entries.iter_mut().chain(fifo.iter_mut());
                oldest(&mut entries, 2048)
            }
            Back::Priority(levels) => (levels.levels_mut().take(64))
                .filter_map(|level| oldest(&mut level.iter_mut(), 128))
                .min(),
        };
        seen.or((self.len() > 0).then_some(now))
    }
}
