//! Why the limit moved.

use std::fmt;

/// Why a step moved the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// The pool raised it by itself, since all its workers waited for each other.
    Deadlock,
    /// A probe switched between its two sizes. This happens several times a second.
    Probe,
    Surge,
    Check,
    Recovery,
    MoreHelped,
    MoreDidNotHelp,
    FewerSufficed,
    FewerDidNotSuffice,
    Refusal,
    Stall,
    StallOver,
    Bounds,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Deadlock => "every worker waited for the others",
            Self::Probe => "comparing the throughput of two sizes",
            Self::Surge => "many tasks wait, and more threads have not slowed them",
            Self::Check => "checking whether tasks are faster at an earlier size",
            Self::Recovery => "tasks are fast again at an earlier size",
            Self::MoreHelped => "more threads raised throughput",
            Self::MoreDidNotHelp => "more threads did not raise throughput enough",
            Self::FewerSufficed => "fewer threads kept up throughput",
            Self::FewerDidNotSuffice => "fewer threads did not keep up throughput",
            Self::Refusal => "a task was refused while trying fewer threads",
            Self::Stall => "tasks are waiting and none has ended for too long",
            Self::StallOver => "tasks are ending again after a stall",
            Self::Bounds => "core or max changed",
        })
    }
}
