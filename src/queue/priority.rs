//! A priority queue: one FIFO level for each priority in use, which keeps ties in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::chunks::Chunks;
use super::entry::Entry;
use super::scan::{CHUNK, Choice, Chunk, End, Found, Scan};

/// With no more levels than this, they keep their buffers, so that a steady flow allocates nothing.
/// With more, each holds little beyond its entries.
const FEW: usize = 16;
/// The most places that the spare chunks have together.
const SPARE_PLACES: usize = 2 * CHUNK;

/// Sorts the most urgent first.
type Rank = Reverse<i32>;

/// Empty buffers, for levels that come and go.
#[derive(Default)]
struct Spares {
    levels: Vec<Chunks>,
    chunks: Vec<Chunk>,
}

impl Spares {
    fn level(&mut self) -> Chunks {
        self.levels.pop().unwrap_or_default()
    }

    fn chunk(&mut self) -> Chunk {
        self.chunks.pop().unwrap_or_default()
    }

    fn keep_level(&mut self, level: Chunks) {
        if self.levels.len() < FEW {
            self.levels.push(level);
        }
    }

    fn keep_chunk(&mut self, chunk: Chunk) {
        let places = || self.chunks.iter().map(Chunk::capacity).sum::<usize>() + chunk.capacity();
        if chunk.capacity() > 0 && self.chunks.len() < FEW && places() <= SPARE_PLACES {
            self.chunks.push(chunk);
        }
    }
}

#[derive(Default)]
pub(crate) struct Levels {
    /// None is empty.
    levels: BTreeMap<Rank, Chunks>,
    len: usize,
    spares: Spares,
    /// The level that compaction comes to next. `None` for the first.
    cursor: Option<Rank>,
    /// The level whose oldest chunk the front was last given.
    lent: Option<Rank>,
}

impl Levels {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push_blank(&mut self, priority: i32) -> &mut Entry {
        self.len += 1;
        let few = self.levels.len() <= FEW;
        let level = self.levels.entry(Reverse(priority));
        let level = level.or_insert_with(|| self.spares.level());
        level.push_blank(|| {
            if few {
                self.spares.chunk()
            } else {
                Chunk::new()
            }
        })
    }

    /// Trades an empty buffer for the oldest chunk of the most urgent level.
    pub(super) fn refill(&mut self, empty: &mut Chunk) {
        let Some(mut level) = self.levels.first_entry() else {
            return;
        };
        self.lent = Some(*level.key());
        let chunk = level.get_mut().pop_chunk().expect("no level is empty");
        if level.get().len() == 0 {
            self.spares.keep_level(level.remove());
        }
        self.len -= chunk.len();
        self.spares.keep_chunk(mem::replace(empty, chunk));
    }

    /// Whether a task of this priority would have to run before what the front may still have.
    #[inline]
    pub(super) fn would_pass_front(&self, priority: i32) -> bool {
        self.lent.is_some_and(|lent| Reverse(priority) < lent)
    }

    pub(super) fn take_back(&mut self, front: &mut Chunk) {
        if let Some(rank) = self.lent.take().filter(|_| !front.is_empty()) {
            let many = self.levels.len() > FEW;
            let level = self
                .levels
                .entry(rank)
                .or_insert_with(|| self.spares.level());
            self.len += front.len();
            level.push_oldest_chunk(mem::take(front));
            if many {
                level.trim_ends();
            }
        }
    }

    /// Scans in run order.
    pub(super) fn scan(&mut self, scan: &mut Scan<impl FnMut(&Entry) -> Choice>) -> Option<Found> {
        let mut start = Unbounded;
        loop {
            let rank = self.first_from(start)?;
            match self.edit(rank, |level, spare| level.scan(End::Oldest, scan, spare)) {
                None => start = Excluded(rank),
                found => return found,
            }
        }
    }

    /// Scans the levels that are less urgent than `priority`, the least urgent and newest first.
    pub(super) fn scan_below(
        &mut self,
        priority: i32,
        scan: &mut Scan<impl FnMut(&Entry) -> Choice>,
    ) -> Option<Found> {
        let start = Excluded(Reverse(priority));
        let mut end = Unbounded;
        loop {
            let rank = *self.levels.range((start, end)).next_back()?.0;
            match self.edit(rank, |level, spare| level.scan(End::Newest, scan, spare)) {
                None => end = Excluded(rank),
                found => return found,
            }
        }
    }

    /// As [`Chunks::compact_next`].
    pub(super) fn compact_next(&mut self) -> Option<usize> {
        /// What going to another level costs, in entries.
        const STEP: usize = 4;
        let start = self.cursor.take().map_or(Unbounded, Included);
        let rank = self.first_from(start)?;
        let looked_at = self.edit(rank, |level, _| level.compact_next());
        self.cursor = Some(match looked_at {
            Some(_) => rank,
            None => self.first_from(Excluded(rank))?,
        });
        Some(looked_at.unwrap_or(0) + STEP)
    }

    fn first_from(&self, start: Bound<Rank>) -> Option<Rank> {
        Some(*self.levels.range((start, Unbounded)).next()?.0)
    }

    /// Lets `remove` take entries from a level, and keeps the count and the memory right.
    #[inline]
    fn edit<R>(&mut self, rank: Rank, remove: impl FnOnce(&mut Chunks, &mut Chunk) -> R) -> R {
        let many = self.levels.len() > FEW;
        let level = self
            .levels
            .get_mut(&rank)
            .expect("the level was just found");
        let before = level.len();
        let mut emptied = Chunk::new();
        let result = remove(level, &mut emptied);
        self.spares.keep_chunk(emptied);
        self.len -= before - level.len();
        if level.len() == 0 {
            self.spares
                .keep_level(self.levels.remove(&rank).unwrap_or_default());
        } else if many {
            level.trim_ends();
        }
        result
    }

    /// The least urgent first, since their tasks wait longest.
    #[cfg(feature = "timing")]
    pub(super) fn levels_mut(&mut self) -> impl Iterator<Item = &mut Chunks> {
        self.levels.values_mut().rev()
    }
}
