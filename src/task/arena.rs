//! Memory for closures and cells, so that a steady flow of tasks allocates nothing.
//!
//! Each submitting thread fills blocks with records, with no lock and no atomic. Any thread may
//! release a record. Whoever releases the last one gives the block to its pool's [`Arena`], which
//! keeps a few for the next thread that needs one.
//!
//! A record that outlives its neighbours pins its block. So large blocks, which are the fastest, are
//! mostly for tasks that leave in order. Others go into them only while few are in use.
//!
//! # Safety rules
//!
//! - **A1.** A [`Pooled`] owns an initialised value. The word just before the value points to its
//!   block, or is null if the value has an allocation to itself, laid out by [`alone`].
//! - **A2.** A block's `claims` are the bytes of its records that have not been released. While a
//!   cursor has the block, it holds what is left of `OPEN`. A large block also has a `WATCH`, which
//!   falls to whoever makes the block sparse.
//! - **A3.** Only the cursor writes to the part of a block that it has not yet given out. A cursor's
//!   blocks all have the size that it was made for.
//! - **A4.** Whoever takes `claims` to zero has the whole block, as an `Empty`.

#![allow(unsafe_code)]

mod block;
mod cursor;
mod sanitizer;

use std::alloc::{self, Layout};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub(crate) use block::Arena;
use block::{BLOCK_ALIGN, Block, allocate, release_claims};
use cursor::{LINK, claims_of, next_record};

use super::decorator::Wrap;
use super::meta::{Kind, Meta};
use crate::sync::is_fine_grained;

/// A larger value gets an allocation to itself.
const LARGEST: usize = 1024;

impl Arena {
    /// Where a task's records go. A timer may wait for hours, and so gets no block at all. Nor does a
    /// plain task behind a backlog, for which one allocation is quicker than a part of a small block.
    #[inline(always)]
    pub(crate) fn for_task(self: &Arc<Self>, meta: &Meta) -> Option<&Arc<Self>> {
        if meta.kind.is_scheduled() {
            None
        } else if meta.kind == Kind::Retrying
            || meta.priority != 0
            || (meta.can_be_held() || meta.has_deadline()) && self.has_many_in_use()
        {
            Some(self.small())
        } else if self.has_backlog() && self.has_many_in_use() {
            None
        } else {
            Some(self)
        }
    }

    /// Comes before a task that has several records, so that they do not pin two small blocks.
    #[inline]
    pub(crate) fn keep_records_together() {
        cursor::skip_rest_of_small_block();
    }
}

/// The allocation of a value that has one to itself, and where the value is in it.
fn alone(value: Layout) -> (Layout, usize) {
    let link = Layout::new::<Option<NonNull<Block>>>();
    link.extend(value)
        .expect("the value is smaller than the address space")
}

/// A `Box` whose memory may come from an [`Arena`]. It is one word for a sized value.
pub(crate) struct Pooled<T: ?Sized>(NonNull<T>);

// SAFETY: A1: it owns its value, as a box does.
unsafe impl<T: ?Sized + Send> Send for Pooled<T> {}
// SAFETY: A1, likewise.
unsafe impl<T: ?Sized + Sync> Sync for Pooled<T> {}

impl<T> Pooled<T> {
    /// Finds the memory before it calls `make`, so that the value is built in place. A value that
    /// is likely to live long had better come with no arena, since it would pin a block.
    #[inline(always)]
    pub(crate) fn new(arena: Option<&Arc<Arena>>, make: impl FnOnce() -> T) -> Self {
        let layout = Layout::new::<T>();
        let fits = layout.size() <= LARGEST && layout.align() <= BLOCK_ALIGN && is_fine_grained();
        let in_block = arena
            .filter(|_| fits)
            .and_then(|arena| next_record(arena, layout));
        let value = in_block.unwrap_or_else(|| allocate_alone(layout)).cast();
        // SAFETY: A1. If `make` panics, the record is leaked.
        unsafe { value.write(make()) };
        Self(value)
    }

    #[inline(always)]
    pub(crate) fn into_inner(self) -> T {
        let value = self.into_raw();
        // SAFETY: A1. The value is moved out once, and the record is not used again.
        unsafe {
            let inner = value.read();
            free(value.cast(), Layout::new::<T>());
            inner
        }
    }
}

#[inline(never)]
fn allocate_alone(value: Layout) -> NonNull<u8> {
    let (layout, offset) = alone(value);
    // SAFETY: A1. The offset is at least a link's size, and is aligned for one.
    unsafe {
        let value = allocate(layout).add(offset);
        value.cast::<Option<NonNull<Block>>>().sub(1).write(None);
        value
    }
}

/// # Safety
/// `value` must be that of a [`Pooled`] with this layout, which is not used again.
#[inline]
unsafe fn free(value: NonNull<u8>, layout: Layout) {
    // SAFETY: A1 and A2.
    unsafe {
        match value.cast::<Option<NonNull<Block>>>().sub(1).read() {
            Some(block) => {
                sanitizer::forbid(value.sub(LINK), LINK + layout.size());
                release_claims(block, claims_of(layout));
            }
            None => {
                let (layout, offset) = alone(layout);
                alloc::dealloc(value.sub(offset).as_ptr(), layout);
            }
        }
    }
}

impl<T: ?Sized> Pooled<T> {
    #[inline(always)]
    pub(super) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    /// It must come from `into_raw`, changed by no more than an unsizing coercion, and only once.
    #[inline(always)]
    pub(super) unsafe fn from_raw(value: NonNull<T>) -> Self {
        Self(value)
    }
}

impl<T: ?Sized> Deref for Pooled<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: A1.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Pooled<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: A1.
        unsafe { self.0.as_mut() }
    }
}

impl<T: ?Sized> Drop for Pooled<T> {
    #[inline]
    fn drop(&mut self) {
        /// Frees the record even if the value's destructor panics.
        struct Record(NonNull<u8>, Layout);
        impl Drop for Record {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: A1.
                unsafe { free(self.0, self.1) }
            }
        }
        let _record = Record(self.0.cast(), Layout::for_value(&**self));
        // SAFETY: A1.
        unsafe { ptr::drop_in_place(self.0.as_ptr()) }
    }
}

impl Pooled<dyn Wrap> {
    pub(crate) fn wrapper<W: Wrap + 'static>(arena: Option<&Arc<Arena>>, wrapper: W) -> Self {
        Self(Pooled::new(arena, || wrapper).into_raw())
    }
}

#[cfg(all(test, corepool_asan))]
mod tests {
    use std::process::Command;
    use std::{env, hint, thread};

    use super::*;

    #[test]
    fn the_sanitizer_reports_a_read_after_release() {
        const IN_CHILD: &str = "COREPOOL_READ_AFTER_RELEASE";
        if env::var_os(IN_CHILD).is_some() {
            let arena = Arc::default();
            let [released, _neighbour] = [1_u64, 2].map(|n| Pooled::new(Some(&arena), || n));
            let address = released.0;
            drop(released);
            // SAFETY: none. The sanitizer ends this child before the read.
            hint::black_box(unsafe { address.read_volatile() });
            return;
        }
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", thread::current().name().unwrap()]);
        let report = child.env(IN_CHILD, "1").output().unwrap().stderr;
        let report = String::from_utf8_lossy(&report);
        assert!(report.contains("use-after-poison"), "{report}");
    }
}
