//! Looking through entries for one to take, with a limit on the effort.

use std::collections::VecDeque;

use super::entry::Entry;

/// Entries in a full chunk, and so the most that workers take in one refill.
pub(super) const CHUNK: usize = 512;
/// A scan gives up after passing this many tasks that it may not take, so that a queue full of them
/// does not make every newcomer walk it.
pub(crate) const MOST_PASSED: usize = 256;
/// How many dead entries one call clears away.
const MOST_CLEARED: usize = 2048;

/// A run of entries in the order in which they run.
pub(super) type Chunk = VecDeque<Entry>;

/// What to do with a live entry.
pub(super) enum Choice {
    Take,
    /// Go on, at no cost to the scan's patience.
    Skip,
    Pass,
    Stop,
}

/// The result of a search that may have to be resumed.
pub(crate) enum Found {
    Task(Entry),
    Nothing,
    /// Many dead entries were in the way. Release the lock, and ask again.
    NotYet,
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Oldest,
    Newest,
}

/// One scan, which may cross several chunks. It removes the dead entries that it meets.
pub(super) struct Scan<C> {
    choose: C,
    passed: usize,
    cleared: usize,
}

impl<C: FnMut(&Entry) -> Choice> Scan<C> {
    pub(super) fn new(choose: C) -> Self {
        Self {
            choose,
            passed: 0,
            cleared: 0,
        }
    }

    pub(super) fn cleared(&self) -> usize {
        self.cleared
    }

    /// `None` if the scan goes on to the next chunk.
    pub(super) fn through(&mut self, chunk: &mut Chunk, from: End) -> Option<Found> {
        let mut kept = 0;
        while kept < chunk.len() {
            let index = match from {
                End::Oldest => kept,
                End::Newest => chunk.len() - 1 - kept,
            };
            if !chunk[index].is_live() {
                chunk.remove(index);
                self.cleared += 1;
                if self.cleared == MOST_CLEARED {
                    return Some(Found::NotYet);
                }
                continue;
            }
            match (self.choose)(&chunk[index]) {
                Choice::Take => return chunk.remove(index).map(Found::Task),
                Choice::Skip => {}
                Choice::Pass if self.passed < MOST_PASSED => self.passed += 1,
                Choice::Pass | Choice::Stop => return Some(Found::Nothing),
            }
            kept += 1;
        }
        None
    }
}
