//! Checks that run in a forked child.

#![allow(unsafe_code, reason = "the standard library cannot fork")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::PATIENCE;

/// Runs `check` on the child's copy of `value`, and gives the parent's back.
#[track_caller]
pub fn in_child<T>(value: T, check: impl FnOnce(T)) -> T {
    check_child(fork(), value, check)
}

/// Gives 0 in the child, which is killed if it hangs.
pub fn fork() -> libc::pid_t {
    // SAFETY: the child uses only the allocator, which survives a fork, and the code under test.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it takes no pointer.
        unsafe { libc::alarm(PATIENCE.as_secs() as u32 * 2) };
    }
    child
}

/// As [`in_child`], after a [`fork`].
#[track_caller]
pub fn check_child<T>(child: libc::pid_t, value: T, check: impl FnOnce(T)) -> T {
    if child == 0 {
        let failed = catch_unwind(AssertUnwindSafe(|| check(value))).is_err();
        // SAFETY: it takes no pointer, and keeps the child out of the test harness.
        unsafe { libc::_exit(failed.into()) };
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live local.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert_ne!(status, libc::SIGALRM, "the child hangs");
    assert_eq!(status, 0, "a check failed in the child");
    value
}
