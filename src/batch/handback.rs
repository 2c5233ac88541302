//! Whether a chunk that has overrun may hand its other items back.
//!
//! Only the map's reader can send such items again, and it cannot while it is blocked on the input.
//! That input may be waiting for those very items to run. So the two exclude each other: a chunk
//! keeps its items while the input is being read, and none is read until the items that were handed
//! back have reached the reader.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const READING: usize = usize::MAX;

/// `READING`, or the number of chunks that have handed items back and are yet to be joined. It is one
/// word and guards no data, so it needs no ordering.
#[derive(Default)]
pub(super) struct Handback(AtomicUsize);

impl Handback {
    /// For a chunk. False if it must run its items itself.
    pub(super) fn try_begin(&self) -> bool {
        let add = |chunks| (chunks != READING).then(|| chunks + 1);
        self.0.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// For the reader, when it has such a chunk's items.
    pub(super) fn end(&self) {
        let take = |chunks: usize| chunks.checked_sub(1).filter(|_| chunks != READING);
        _ = self.0.fetch_update(Relaxed, Relaxed, take);
    }

    /// False if items are on their way back. With no task under way none can be, though a chunk that
    /// was cancelled may have said so.
    pub(super) fn try_begin_reading(&self, tasks: usize) -> bool {
        let begin = |chunks| (chunks == 0 || tasks == 0).then_some(READING);
        self.0.fetch_update(Relaxed, Relaxed, begin).is_ok()
    }

    pub(super) fn end_reading(&self) {
        self.0.store(0, Relaxed);
    }
}
