//! A map's input.

use crate::sync::prefetch_after;

/// Counts the items that it gives, and can take the last one back.
pub(super) struct Intake<I: Iterator> {
    /// `None` once no more is to be taken.
    input: Option<I>,
    put_back: Option<I::Item>,
    position: u64,
}

impl<I: Iterator> Intake<I> {
    pub(super) fn new(input: I) -> Self {
        Self {
            input: Some(input),
            put_back: None,
            position: 0,
        }
    }

    /// The place of the next item in the input.
    #[inline]
    pub(super) fn next_index(&self) -> u64 {
        self.position
    }

    /// Adds up to `most` more items to those that [`Self::next`] has given. It is quicker than that.
    pub(super) fn take_more(&mut self, most: usize, items: &mut Vec<I::Item>) {
        let before = items.len();
        if let Some(input) = &mut self.input {
            for item in input.take(most) {
                prefetch_after(items.as_ptr_range().end);
                items.push(item);
            }
        }
        let taken = items.len() - before;
        self.position += taken as u64;
        if taken < most {
            self.close();
        }
    }

    pub(super) fn put_back(&mut self, item: I::Item) {
        self.put_back = Some(item);
        self.position -= 1;
    }

    /// An item that was put back has left the input, so it still comes.
    pub(super) fn close(&mut self) {
        self.input = None;
    }
}

impl<I: Iterator> Iterator for Intake<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        let item = (self.put_back.take()).or_else(|| self.input.as_mut()?.next());
        match item {
            Some(_) => self.position += 1,
            None => self.close(),
        }
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let hint = self.input.as_ref().map_or((0, Some(0)), I::size_hint);
        add_to_hint(hint, self.put_back.iter().len())
    }
}

pub(super) fn add_to_hint(hint: (usize, Option<usize>), more: usize) -> (usize, Option<usize>) {
    let (least, most) = hint;
    let most = most.and_then(|most| most.checked_add(more));
    (least.saturating_add(more), most)
}
