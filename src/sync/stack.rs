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
/// The limit where the stack's end is not known: on some systems, and in a coroutine.
const MOST_LEVELS_BLIND: usize = 200;

local! {
    static LEVELS: Cell<usize> = Cell::new(0);
}
local! {
    static BOUNDS: Cell<Option<(usize, usize)>> = Cell::new(None);
}

local! {
    static WAS_SHORT: Cell<bool> = Cell::new(false);
}

/// One level of nesting, until it is dropped.
pub(crate) struct Level(());

impl Level {
    #[inline]
    pub(crate) fn enter() -> Self {
        _ = LEVELS.try_with(|levels| levels.set(levels.get() + 1));
        Self(())
    }
}

impl Drop for Level {
    #[inline]
    fn drop(&mut self) {
        _ = LEVELS.try_with(|levels| levels.set(levels.get().saturating_sub(1)));
    }
}

/// The first level always fits: up to there, it is the user's own code that has used the stack.
#[inline]
pub(crate) fn has_room() -> bool {
    let levels = LEVELS.try_with(Cell::get).unwrap_or(0);
    levels == 0 || is_above_reserve().unwrap_or(levels < MOST_LEVELS_BLIND)
}

#[inline(never)]
fn is_above_reserve() -> Option<bool> {
    let look_up = || stack_bounds().map_or((0, 0), |bounds| (bounds.start, bounds.end));
    let bounds = BOUNDS.try_with(|known| known.get().unwrap_or_else(look_up));
    let (low, high) = bounds.ok()?;
    BOUNDS.with(|known| known.set(Some((low, high))));
    let here = stack_pointer();
    let reserved = LEAST_RESERVED.max((high - low) / RESERVED_SHARE);
    let needed = reserved + if WAS_SHORT.with(Cell::get) { MARGIN } else { 0 };
    let has_room = (low..high).contains(&here).then(|| here - low > needed)?;
    WAS_SHORT.with(|was_short| was_short.set(!has_room));
    Some(has_room)
}
