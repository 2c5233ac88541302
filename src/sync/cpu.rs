//! The CPU instructions that Rust has no name for. Miri cannot run them, and does without.
//!
//! # Safety rules
//!
//! - **P1.** A prefetch reads and writes nothing, and never faults, whatever its address.
//! - **P2.** Copying the stack pointer changes only the register that it is copied to.

#![allow(unsafe_code)]

pub(crate) const CACHE_LINE: usize = 64;

/// A line that another thread wrote takes some 100 ns to come. Several can be on their way at once.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: P1.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: P1.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}

/// This is for a buffer that is being filled at `place`, and that another CPU read in its last round.
#[inline(always)]
pub(crate) fn prefetch_after<T>(place: *const T) {
    prefetch(place.cast::<u8>().wrapping_add(16 * CACHE_LINE));
}

/// The address of a local would not do, since AddressSanitizer keeps those on the heap.
#[inline(always)]
pub(super) fn stack_pointer() -> usize {
    let here;
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: P2.
    unsafe {
        std::arch::asm!("mov {}, rsp", out(reg) here, options(nomem, nostack, preserves_flags));
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: P2.
    unsafe {
        std::arch::asm!("mov {}, sp", out(reg) here, options(nomem, nostack, preserves_flags));
    }
    #[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
    {
        let local = 0_u8;
        here = std::ptr::from_ref(&local).addr();
    }
    here
}
