//! A vector in pages, so that no push or pop copies all of it under the lock.

use std::mem;
use std::ops::{Index, IndexMut};

const PAGE: usize = 4096;
/// The first page keeps this many places, so that a few items can come and go with no allocation.
const KEPT: usize = 256;

pub(super) struct Pages<T> {
    /// Those before the last item's are full. One empty page may follow it.
    pages: Vec<Vec<T>>,
    len: usize,
}

impl<T> Pages<T> {
    pub(super) const fn new() -> Self {
        let pages = Vec::new();
        Self { pages, len: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&T> {
        self.pages.get(index / PAGE)?.get(index % PAGE)
    }

    #[inline]
    pub(super) fn push(&mut self, item: T) {
        if self.len == self.pages.len() * PAGE {
            self.pages.push(Vec::with_capacity(self.len.min(PAGE)));
        }
        self.pages[self.len / PAGE].push(item);
        self.len += 1;
    }

    #[inline]
    pub(super) fn swap(&mut self, one: usize, other: usize) {
        match self.pages.get_disjoint_mut([one / PAGE, other / PAGE]) {
            Ok([here, there]) => mem::swap(&mut here[one % PAGE], &mut there[other % PAGE]),
            Err(_) => self.pages[one / PAGE].swap(one % PAGE, other % PAGE),
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        let item = self.pages[self.len / PAGE].pop();
        self.pages.truncate((self.len + PAGE / 2) / PAGE + 1);
        if self.len < PAGE && self.pages[0].capacity() > KEPT.max(self.len * 4) {
            self.pages[0].shrink_to(self.len * 2);
            self.pages.shrink_to(4);
        }
        item
    }
}

impl<T> Index<usize> for Pages<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        &self.pages[index / PAGE][index % PAGE]
    }
}

impl<T> IndexMut<usize> for Pages<T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.pages[index / PAGE][index % PAGE]
    }
}
