//! Whether the calling thread's stack can hold one more level of the pool's own nesting.

use std::cell::Cell;

use super::cpu::stack_pointer;
use super::os::stack_bounds;
use super::primitives::local;

/// The share of a stack, and the least amount, that is kept for the innermost task.
const RESERVED_SHARE: usize = 8;
const LEAST_RESERVED: usize = 64 << 10;
/// How much more must be free after a "no". One wait asks at several depths, and would go round for
/// ever if the answers differed.
const MARGIN: usize = 16 << 10;
/// The limits where the stack's end is not known: on some systems, and in a coroutine.
const MOST_LEVELS_BLIND: usize = 200;
const MOST_BYTES_BLIND: usize = 128 << 10;

local! {
    static LEVELS: Cell<usize> = Cell::new(0);
}
local! {
    static INNERMOST: Cell<Depth> = Cell::new(Depth { address: 0, used: 0 });
}
local! {
    static BOUNDS: Cell<Option<(usize, usize)>> = Cell::new(None);
}
local! {
    static WAS_SHORT: Cell<bool> = Cell::new(false);
}

/// A place on a stack, and how far it is below the first level on that stack.
#[derive(Clone, Copy, Default)]
struct Depth {
    address: usize,
    used: usize,
}

impl Depth {
    /// The depth of an address further in. One that is above this, or far below, is on another stack.
    #[inline]
    fn at(self, address: usize) -> Self {
        let step = self.address.wrapping_sub(address);
        let is_same_stack = step <= MOST_BYTES_BLIND;
        let used = if is_same_stack { self.used + step } else { 0 };
        Self { address, used }
    }
}

/// One level of nesting, until it is dropped.
pub(crate) struct Level {
    outer: Depth,
}

impl Level {
    #[inline]
    pub(crate) fn enter() -> Self {
        _ = LEVELS.try_with(|levels| levels.set(levels.get() + 1));
        let outer = INNERMOST.try_with(|depth| depth.replace(depth.get().at(stack_pointer())));
        let outer = outer.unwrap_or_default();
        Self { outer }
    }
}

impl Drop for Level {
    #[inline]
    fn drop(&mut self) {
        let left = levels().saturating_sub(1);
        _ = LEVELS.try_with(|levels| levels.set(left));
        // Coroutines end in any order, so the last level to end need not have been the first.
        let outer = if left == 0 {
            Depth::default()
        } else {
            self.outer
        };
        _ = INNERMOST.try_with(|depth| depth.set(outer));
    }
}

#[inline]
fn levels() -> usize {
    LEVELS.try_with(Cell::get).unwrap_or(0)
}

/// The first level always fits: up to there, it is the user's own code that has used the stack.
#[inline]
pub(crate) fn has_room() -> bool {
    levels() == 0 || has_bytes_to_spare()
}

#[inline(never)]
fn has_bytes_to_spare() -> bool {
    let here = stack_pointer();
    let spare = above_reserve(here).unwrap_or_else(|| left_of_blind_limit(here));
    let was_short = WAS_SHORT.try_with(Cell::get).unwrap_or(false);
    let has_room = spare > if was_short { MARGIN } else { 0 };
    _ = WAS_SHORT.try_with(|was_short| was_short.set(!has_room));
    has_room
}

/// `None` if the address is on a stack whose end is not known.
fn above_reserve(here: usize) -> Option<usize> {
    let look_up = || stack_bounds().map_or((0, 0), |bounds| (bounds.start, bounds.end));
    let bounds = BOUNDS.try_with(|known| known.get().unwrap_or_else(look_up));
    let (low, high) = bounds.ok()?;
    BOUNDS.with(|known| known.set(Some((low, high))));
    let reserved = LEAST_RESERVED.max((high - low) / RESERVED_SHARE);
    let is_known = (low..high).contains(&here);
    is_known.then(|| (here - low).saturating_sub(reserved))
}

fn left_of_blind_limit(here: usize) -> usize {
    if levels() >= MOST_LEVELS_BLIND {
        return 0;
    }
    let innermost = INNERMOST.try_with(Cell::get).unwrap_or_default();
    MOST_BYTES_BLIND.saturating_sub(innermost.at(here).used)
}
