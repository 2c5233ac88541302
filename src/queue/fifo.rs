//! The back half of a FIFO queue.

use std::mem;

use super::chunks::Chunks;
use super::entry::Entry;
use super::ring::Inlet;
use super::scan::{CHUNK, Choice, Chunk, End, Found, Scan};

/// The most blanks that are added at once.
const MOST_BLANKS: usize = 64;

#[repr(C)] // What a push touches comes first.
pub(crate) struct Fifo {
    /// The newest entries, and then blanks.
    open: Vec<Entry>,
    /// Where the blanks begin.
    filled: usize,
    /// The way round this half, for as long as it is empty.
    inlet: Inlet,
    may_pass: bool,
    /// How many entries have left `open`, or have passed it.
    moved_on: u64,
    /// Older entries.
    closed: Chunks,
    /// An empty buffer, kept so that a steady flow allocates nothing.
    spare: Chunk,
}

impl Fifo {
    pub(super) fn new(inlet: Inlet) -> Self {
        Self {
            open: Vec::new(),
            filled: 0,
            inlet,
            may_pass: true,
            moved_on: 0,
            closed: Chunks::default(),
            spare: Chunk::new(),
        }
    }

    pub(super) fn inlet(&self) -> &Inlet {
        &self.inlet
    }

    pub(super) fn set_may_pass(&mut self, may_pass: bool) {
        self.may_pass = may_pass;
    }

    /// Whether the next task may go through the ring.
    #[inline]
    pub(super) fn can_pass(&mut self) -> bool {
        self.len() == 0 && self.may_pass && self.inlet.has_room()
    }

    #[inline]
    pub(super) fn pass(&mut self) -> &mut Inlet {
        self.moved_on += 1;
        &mut self.inlet
    }

    pub(super) fn len(&self) -> usize {
        self.closed.len() + self.filled
    }

    pub(super) fn pushes(&self) -> u64 {
        self.moved_on + self.filled as u64
    }

    #[inline(always)]
    pub(super) fn next_blank(&mut self) -> &mut Entry {
        if self.filled >= self.open.len() {
            self.add_blanks();
        }
        self.filled += 1;
        &mut self.open[self.filled - 1]
    }

    /// A worker's cache still holds the next places from the buffer's last round. This takes them
    /// back all at once, where each push would wait for its own line at the unlock.
    #[inline(never)]
    fn add_blanks(&mut self) {
        if self.filled == CHUNK {
            self.close();
            self.open.reserve_exact(CHUNK);
        }
        let len = self.filled;
        let count = len.clamp(1, MOST_BLANKS).min(CHUNK - len);
        if self.open.capacity() < len + count {
            self.open
                .reserve_exact((len + count).next_power_of_two().max(4) - len);
        }
        self.open.extend((0..count).map(|_| Entry::blank()));
    }

    fn remove_blanks(&mut self) {
        // They own nothing, so this need not touch them.
        self.open.drain(self.filled..).for_each(mem::forget);
    }

    /// Gives the open chunk, and opens `empty` in its place.
    fn reopen(&mut self, mut empty: Chunk) -> Chunk {
        // Back to the buffer's start, so that small batches keep to the same few cache lines.
        empty.clear();
        self.remove_blanks();
        self.moved_on += mem::take(&mut self.filled) as u64;
        mem::replace(&mut self.open, empty.into()).into()
    }

    fn close(&mut self) {
        let spare = mem::take(&mut self.spare);
        let chunk = self.reopen(spare);
        self.closed.push_chunk(chunk);
    }

    /// Trades an empty buffer for the oldest chunk.
    pub(super) fn refill(&mut self, empty: &mut Chunk) {
        match self.closed.pop_chunk() {
            Some(oldest) => self.spare = mem::replace(empty, oldest),
            None => *empty = self.reopen(mem::take(empty)),
        }
    }

    pub(super) fn scan(&mut self, scan: &mut Scan<impl FnMut(&Entry) -> Choice>) -> Option<Found> {
        let found = self.closed.scan(End::Oldest, scan, &mut self.spare);
        if found.is_some() || self.filled == 0 {
            return found;
        }
        // Only a closed chunk can give up its oldest entry cheaply.
        let spare = mem::take(&mut self.spare);
        let mut newest = self.reopen(spare);
        let found = scan.through(&mut newest, End::Oldest);
        if newest.is_empty() {
            self.spare = newest;
        } else {
            self.closed.push_chunk(newest);
        }
        found
    }

    /// As [`Chunks::compact_next`].
    pub(super) fn compact_next(&mut self) -> Option<usize> {
        self.closed.compact_next().or_else(|| {
            self.remove_blanks();
            self.open.retain(Entry::is_live);
            self.moved_on += (self.filled - self.open.len()) as u64;
            self.filled = self.open.len();
            None
        })
    }

    #[cfg(feature = "timing")]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.closed.iter_mut().chain(&mut self.open[..self.filled])
    }
}
