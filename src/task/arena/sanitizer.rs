//! Tells AddressSanitizer which parts of a block are in use. To it, a block is one allocation.

use std::ptr::NonNull;

#[cfg(corepool_asan)]
unsafe extern "C" {
    fn __asan_poison_memory_region(start: NonNull<u8>, bytes: usize);
    fn __asan_unpoison_memory_region(start: NonNull<u8>, bytes: usize);
}

/// # Safety
/// The caller must own the memory. It must begin at a multiple of 8, which is the sanitizer's grain.
#[inline(always)]
pub(super) unsafe fn allow(start: NonNull<u8>, bytes: usize) {
    #[cfg(corepool_asan)]
    // SAFETY: this function's contract.
    unsafe {
        __asan_unpoison_memory_region(start, bytes);
    }
    _ = (start, bytes);
}

/// Has any use of the memory reported, until it is allowed again.
///
/// # Safety
/// As [`allow`].
#[inline(always)]
pub(super) unsafe fn forbid(start: NonNull<u8>, bytes: usize) {
    #[cfg(corepool_asan)]
    // SAFETY: this function's contract.
    unsafe {
        __asan_poison_memory_region(start, bytes);
    }
    _ = (start, bytes);
}
