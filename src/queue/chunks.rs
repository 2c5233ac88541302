//! A sequence of entries, as a list of chunks and not one buffer. So memory follows the tasks held,
//! a burst's memory goes back as it drains, and no push copies the whole queue under the lock.

use std::collections::VecDeque;

use super::entry::Entry;
use super::scan::{CHUNK, Choice, Chunk, End, Found, Scan};

#[derive(Default)]
pub(super) struct Chunks {
    /// Oldest first. None is empty.
    list: VecDeque<Chunk>,
    len: usize,
    /// The chunk that compaction comes to next.
    cursor: usize,
}

impl Chunks {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// `empty` gives a buffer, if one is needed.
    #[inline]
    pub(super) fn push_blank(&mut self, empty: impl FnOnce() -> Chunk) -> &mut Entry {
        if self.list.back().is_none_or(|last| last.len() >= CHUNK) {
            self.list.push_back(empty());
        }
        self.len += 1;
        let last = self.list.back_mut().expect("there is a chunk by now");
        last.push_back(Entry::blank());
        last.back_mut().expect("it was just pushed")
    }

    pub(super) fn push_chunk(&mut self, chunk: Chunk) {
        self.len += chunk.len();
        self.list.push_back(chunk);
    }

    pub(super) fn push_oldest_chunk(&mut self, chunk: Chunk) {
        self.len += chunk.len();
        self.cursor += 1;
        self.list.push_front(chunk);
    }

    pub(super) fn pop_chunk(&mut self) -> Option<Chunk> {
        self.len -= self.list.front()?.len();
        self.remove(0)
    }

    fn remove(&mut self, index: usize) -> Option<Chunk> {
        self.cursor -= usize::from(index < self.cursor);
        let chunk = self.list.remove(index);
        if self.list.capacity() > 16.max(self.list.len() * 4) {
            self.list.shrink_to(self.list.len() * 2);
        }
        chunk
    }

    /// Lets `edit` take entries from a chunk. If that empties it, it becomes the `spare`.
    fn edit<R>(
        &mut self,
        index: usize,
        spare: &mut Chunk,
        edit: impl FnOnce(&mut Chunk) -> R,
    ) -> R {
        let chunk = &mut self.list[index];
        let before = chunk.len();
        let result = edit(chunk);
        self.len -= before - chunk.len();
        if chunk.is_empty() {
            *spare = self.remove(index).unwrap_or_default();
        }
        result
    }

    /// `None` if the scan goes on beyond these chunks.
    #[inline]
    pub(super) fn scan(
        &mut self,
        from: End,
        scan: &mut Scan<impl FnMut(&Entry) -> Choice>,
        spare: &mut Chunk,
    ) -> Option<Found> {
        let mut passed = 0;
        while passed < self.list.len() {
            let index = match from {
                End::Oldest => passed,
                End::Newest => self.list.len() - 1 - passed,
            };
            let found = self.edit(index, spare, |chunk| {
                let found = scan.through(chunk, from);
                if found.is_none() && !chunk.is_empty() {
                    // An entry that no scan takes must not pin a whole buffer.
                    trim(chunk);
                    passed += 1;
                }
                found
            });
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// Frees the unused part of the buffers at both ends.
    pub(super) fn trim_ends(&mut self) {
        self.list.front_mut().map(trim);
        self.list.back_mut().map(trim);
    }

    /// Removes the dead entries of the next chunk, and says how many entries it looked at. `None`
    /// at the end of a round.
    pub(super) fn compact_next(&mut self) -> Option<usize> {
        let Some(looked_at) = self.list.get(self.cursor).map(Chunk::len) else {
            self.cursor = 0;
            return None;
        };
        self.cursor += 1;
        self.edit(self.cursor - 1, &mut Chunk::new(), |chunk| {
            chunk.retain(Entry::is_live);
            trim(chunk);
        });
        Some(looked_at)
    }

    #[cfg(feature = "timing")]
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.list.iter_mut().flatten()
    }
}

fn trim(chunk: &mut Chunk) {
    if chunk.capacity() > 8.max(chunk.len() * 4) {
        chunk.shrink_to(4.max(chunk.len() * 2));
    }
}
