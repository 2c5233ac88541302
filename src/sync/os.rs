//! What the standard library does not tell of threads and processes.
//!
//! # Safety rules
//!
//! - **O1.** Each call is about the calling thread or its process, and is given only pointers to live locals of
//!   the types that the system documents.
//! - **O2.** A fork handler uses only atomics, the clock and sleep, which are async-signal-safe.

#![allow(unsafe_code)]

use std::ops::Range;
// A forked child has one thread when the count changes, so it needs no ordering.
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many forks lie between this process and the one that first called [`watch_forks`].
#[inline]
pub(crate) fn forks() -> u32 {
    FORKS.load(Relaxed)
}

pub(crate) fn watch_forks() {
    #[cfg(all(unix, not(miri)))]
    {
        // No `Once`, which a fork could leave locked. Two handlers only count each fork twice.
        static IS_WATCHING: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // Pairs with the store below, so that a thread which skips this finds the handler there.
        if !IS_WATCHING.load(std::sync::atomic::Ordering::Acquire) {
            // SAFETY: O2.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_WATCHING.store(true, std::sync::atomic::Ordering::Release);
        }
    }
}

/// Has these called around each fork, by the thread that forks. They may use atomics, the clock and
/// sleep, and nothing else.
#[cfg(feature = "metrics")]
#[cfg_attr(
    any(not(unix), miri),
    allow(unused_variables, reason = "nothing can fork")
)]
pub(crate) fn around_forks(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) {
    #[cfg(all(unix, not(miri)))]
    // SAFETY: O2.
    unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child))
    };
}

/// How many CPUs the calling thread may run on, where a thread can be confined to some.
pub(super) fn allowed_cpus() -> Option<usize> {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: O1. A set of all zeros is empty.
    unsafe {
        let mut set = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set) == 0 {
            return libc::CPU_COUNT(&set).try_into().ok();
        }
    }
    None
}

pub(crate) use platform::{show_thread_name, stack_bounds, thread_id};

#[cfg(all(
    any(target_os = "linux", target_os = "android"),
    not(corepool_loom),
    not(miri)
))]
mod platform {
    use std::mem::MaybeUninit;

    use super::*;

    pub(crate) fn stack_bounds() -> Option<Range<usize>> {
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: O1. The attributes are read and destroyed only once they are filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                return None;
            }
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        let bounds = low.addr()..low.addr() + size;
        #[cfg(target_env = "musl")]
        let bounds = main_stack(bounds.end).unwrap_or(bounds);
        Some(bounds)
    }

    /// musl gives only as much of the main thread's stack as is mapped so far. This gives all that it
    /// may grow to, if the stack that ends at `high` is that one.
    #[cfg(target_env = "musl")]
    fn main_stack(high: usize) -> Option<Range<usize>> {
        /// Linux's default, for a stack that has no limit.
        const USUAL_SIZE: usize = 8 << 20;
        let mut limit = MaybeUninit::uninit();
        // SAFETY: O1. The limit is read only once it is filled in.
        let limit = unsafe {
            (libc::getrlimit(libc::RLIMIT_STACK, limit.as_mut_ptr()) == 0)
                .then(|| limit.assume_init().rlim_cur)?
        };
        let size = match limit {
            libc::RLIM_INFINITY => USUAL_SIZE,
            limit => usize::try_from(limit).ok()?,
        };
        // The limit also counts the arguments and the environment, and the program's name lies above them.
        // SAFETY: O1.
        let top = unsafe { libc::getauxval(libc::AT_EXECFN) } as usize;
        // A forked child's only thread has the process's id too, whatever stack it is on.
        let is_main = thread_id() == Some(std::process::id().into()) && top.abs_diff(high) < size;
        is_main.then(|| top.saturating_sub(size)..high)
    }

    /// The number that `top` and debuggers show.
    pub(crate) fn thread_id() -> Option<u64> {
        // SAFETY: O1. Old versions of glibc have no wrapper for this call.
        u64::try_from(unsafe { libc::syscall(libc::SYS_gettid) }).ok()
    }

    /// Linux keeps 15 bytes of a thread's name. This cuts the prefix, and keeps the suffix.
    pub(crate) fn show_thread_name(prefix: &str, suffix: &str) {
        const MOST_BYTES: usize = 15;
        if prefix.len() + suffix.len() <= MOST_BYTES {
            return;
        }
        let mut ends = (0..MOST_BYTES.saturating_sub(suffix.len())).rev();
        let end = ends.find(|end| prefix.is_char_boundary(*end)).unwrap_or(0);
        let name = format!("{}-{suffix}\0", &prefix[..end]);
        // SAFETY: O1. The name ends in a NUL.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
    }
}

#[cfg(all(target_vendor = "apple", not(corepool_loom), not(miri)))]
mod platform {
    use super::*;

    pub(crate) fn stack_bounds() -> Option<Range<usize>> {
        // SAFETY: O1.
        let (high, size) = unsafe {
            let thread = libc::pthread_self();
            (
                libc::pthread_get_stackaddr_np(thread),
                libc::pthread_get_stacksize_np(thread),
            )
        };
        Some(high.addr().checked_sub(size)?..high.addr())
    }

    pub(crate) fn thread_id() -> Option<u64> {
        let mut id = 0;
        // SAFETY: O1.
        (unsafe { libc::pthread_threadid_np(libc::pthread_self(), &mut id) } == 0).then_some(id)
    }

    pub(crate) fn show_thread_name(_: &str, _: &str) {}
}

#[cfg(all(windows, not(corepool_loom), not(miri)))]
mod platform {
    use super::*;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentThreadStackLimits(low: *mut usize, high: *mut usize);
        fn GetCurrentThreadId() -> u32;
    }

    pub(crate) fn stack_bounds() -> Option<Range<usize>> {
        let (mut low, mut high) = (0, 0);
        // SAFETY: O1.
        unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
        Some(low..high)
    }

    pub(crate) fn thread_id() -> Option<u64> {
        // SAFETY: O1.
        Some(unsafe { GetCurrentThreadId() }.into())
    }

    pub(crate) fn show_thread_name(_: &str, _: &str) {}
}

#[cfg(any(
    corepool_loom,
    miri,
    not(any(
        target_os = "linux",
        target_os = "android",
        target_vendor = "apple",
        windows
    ))
))]
mod platform {
    use super::*;

    #[cfg(all(target_os = "freebsd", not(corepool_loom), not(miri)))]
    pub(crate) fn stack_bounds() -> Option<Range<usize>> {
        let mut attributes = std::mem::MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: O1. FreeBSD fills in only attributes that are initialised already.
        unsafe {
            if libc::pthread_attr_init(attributes.as_mut_ptr()) != 0 {
                return None;
            }
            if libc::pthread_attr_get_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            }
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        (size > 0).then(|| low.addr()..low.addr() + size)
    }

    #[cfg(not(all(target_os = "freebsd", not(corepool_loom), not(miri))))]
    pub(crate) fn stack_bounds() -> Option<Range<usize>> {
        None
    }

    pub(crate) fn thread_id() -> Option<u64> {
        None
    }

    pub(crate) fn show_thread_name(_: &str, _: &str) {}
}
