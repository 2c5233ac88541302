//! The two blocks that a thread is filling, and which of them gets a record. The rules are those of
//! the parent module.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use super::block::{
    Arena, BLOCK_ALIGN, Block, Empty, FIRST_RECORD, LARGE, OPEN, SMALL, release_claims,
};
use super::sanitizer::allow;
use crate::sync::local;

pub(super) const LINK: usize = size_of::<*const Block>();
/// How many bytes other pools must ask for, while the large block does not fill, to take it over.
const TAKE_OVER_AFTER: usize = 4 * LARGE;

/// What a record counts for in its block's claims.
#[inline(always)]
pub(super) fn claims_of(value: Layout) -> u32 {
    (LINK + value.size()) as u32
}

/// A thread's place in a block of this size.
struct Cursor<const SIZE: usize> {
    block: Cell<Option<NonNull<Block>>>,
    /// Bytes that can no longer be given out. With no block, all of them.
    used: Cell<usize>,
    /// The claims that it has passed on to records.
    given: Cell<u32>,
    stock: RefCell<Vec<Empty>>,
}

impl<const SIZE: usize> Cursor<SIZE> {
    const fn new() -> Self {
        Self {
            block: Cell::new(None),
            used: Cell::new(SIZE),
            given: Cell::new(0),
            stock: RefCell::new(Vec::new()),
        }
    }

    /// Room for a value with its link written, if this block has it.
    #[inline(always)]
    fn next(&self, layout: Layout) -> Option<NonNull<u8>> {
        let start = (self.used.get() + LINK).next_multiple_of(layout.align().max(LINK));
        let block = self.block.get().filter(|_| start + layout.size() <= SIZE)?;
        self.used.set(start + layout.size());
        self.given.set(self.given.get() + claims_of(layout));
        // SAFETY: A3. The record ends within the block, which is as aligned as the record.
        unsafe {
            let value = block.cast::<u8>().add(start);
            allow(value.sub(LINK), LINK + layout.size());
            value.cast().sub(1).write(Some(block));
            Some(value)
        }
    }

    /// As `next`, in a new block. The arena's blocks must be of this size.
    fn next_in_new_block(&self, arena: &Arc<Arena>, layout: Layout) -> Option<NonNull<u8>> {
        self.close();
        let mut stock = self.stock.borrow_mut();
        if stock.is_empty() {
            arena.take_batch(&mut stock);
        }
        self.block.set(stock.pop().map(Empty::open));
        self.used.set(FIRST_RECORD);
        self.next(layout)
    }

    fn close(&self) {
        self.used.set(SIZE);
        if let Some(block) = self.block.take() {
            // SAFETY: A2.
            unsafe { release_claims(block, OPEN - self.given.take()) };
        }
    }
}

impl<const SIZE: usize> Drop for Cursor<SIZE> {
    fn drop(&mut self) {
        self.close();
    }
}

struct Cursors {
    /// It serves one pool at a time, or one pool's flow would pad another's backlog.
    large: Cursor<LARGE>,
    /// The arena of the large block, which keeps it alive. It is only compared.
    owner: Cell<*const Arena>,
    /// The bytes that other pools have asked for since that block was begun.
    turned_away: Cell<usize>,
    /// All pools share it.
    small: Cursor<SMALL>,
}

local! {
    static CURSORS: Cursors = Cursors {
        large: Cursor::new(),
        owner: Cell::new(ptr::null()),
        turned_away: Cell::new(0),
        small: Cursor::new(),
    };
}

impl Cursors {
    #[inline(always)]
    fn next(&self, arena: &Arc<Arena>, layout: Layout) -> Option<NonNull<u8>> {
        if self.owner.get() == Arc::as_ptr(arena)
            && let Some(value) = self.large.next(layout)
        {
            return Some(value);
        }
        self.next_elsewhere(arena, layout)
    }

    #[inline(never)]
    fn next_elsewhere(&self, arena: &Arc<Arena>, layout: Layout) -> Option<NonNull<u8>> {
        if arena.is_large() && !arena.is_pinned() && self.ask_for_large(arena, layout) {
            self.owner.set(Arc::as_ptr(arena));
            self.turned_away.set(0);
            self.large.next_in_new_block(arena, layout)
        } else if FIRST_RECORD + BLOCK_ALIGN + layout.size() <= SMALL {
            let in_this_block = self.small.next(layout);
            in_this_block.or_else(|| self.small.next_in_new_block(arena.small(), layout))
        } else {
            None
        }
    }

    /// Whether the large cursor may move on to this arena. A refusal counts towards the next answer.
    fn ask_for_large(&self, arena: &Arc<Arena>, layout: Layout) -> bool {
        let owner = self.owner.get();
        let asked = self.turned_away.get() + LINK + layout.size();
        self.turned_away.set(asked);
        owner.is_null() || owner == Arc::as_ptr(arena) || asked > TAKE_OVER_AFTER
    }
}

/// Room in a block for a value, with its link written. The value must be no more aligned than a block.
/// `None` if it is too large for the block that it would go in, or if the thread is ending.
#[inline(always)]
pub(super) fn next_record(arena: &Arc<Arena>, layout: Layout) -> Option<NonNull<u8>> {
    CURSORS
        .try_with(|cursors| cursors.next(arena, layout))
        .ok()?
}

#[inline]
pub(super) fn skip_rest_of_small_block() {
    _ = CURSORS.try_with(|cursors| cursors.small.used.set(SMALL));
}
