//! The words of the stored format. Version 1 is kept for good: add to it, and never take away.

use crate::settings::{Growth, Policy, Queue};

/// A count of `usize::MAX`, which TOML's integers cannot hold and 32-bit targets read differently.
pub(super) const UNLIMITED: &str = "unlimited";
/// `Duration::MAX`.
pub(super) const FOREVER: &str = "forever";
/// The one alias that changes how its value is read.
pub(super) const KEEP_ALIVE_SECONDS: &str = "keep_alive_seconds";

/// Whether two spellings differ only in case, dashes and underscores.
pub(super) fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes()
            .filter(|byte| !matches!(byte, b'-' | b'_'))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// One of a fixed set of words.
pub(super) trait Word: Copy + 'static {
    const ALL: &[Self];

    /// The spelling that is written out, and then its aliases.
    fn spellings(self) -> &'static [&'static str];

    fn name(self) -> &'static str {
        self.spellings()[0]
    }

    fn parse(text: &str) -> Option<Self> {
        let matches = |word: &Self| word.spellings().iter().any(|known| same_word(known, text));
        Self::ALL.iter().copied().find(matches)
    }

    fn choices() -> String {
        let names: Vec<_> = Self::ALL.iter().map(|word| word.name()).collect();
        names.join(", ")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "each is named as its setting is")]
pub(super) enum Key {
    Name,
    ThreadNamePrefix,
    CoreThreads,
    MaxThreads,
    Queue,
    QueueCapacity,
    KeepAlive,
    AllowCoreTimeout,
    WhenFull,
    Growth,
    MaxQueueWait,
    MaxRunTime,
    MaxRunningPerGroup,
    MaxQueuedPerKey,
}

impl Word for Key {
    const ALL: &[Self] = &[
        Self::Name,
        Self::ThreadNamePrefix,
        Self::CoreThreads,
        Self::MaxThreads,
        Self::Queue,
        Self::QueueCapacity,
        Self::KeepAlive,
        Self::AllowCoreTimeout,
        Self::WhenFull,
        Self::Growth,
        Self::MaxQueueWait,
        Self::MaxRunTime,
        Self::MaxRunningPerGroup,
        Self::MaxQueuedPerKey,
    ];

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Name => &["name"],
            Self::ThreadNamePrefix => &["thread_name_prefix"],
            Self::CoreThreads => &["core_threads", "core_size", "core_pool_size"],
            Self::MaxThreads => &[
                "max_threads",
                "max_size",
                "max_pool_size",
                "maximum_pool_size",
            ],
            Self::Queue => &["queue"],
            Self::QueueCapacity => &["queue_capacity"],
            Self::KeepAlive => &["keep_alive", "keep_alive_time", KEEP_ALIVE_SECONDS],
            Self::AllowCoreTimeout => &["allow_core_timeout", "allow_core_thread_timeout"],
            Self::WhenFull => &[
                "when_full",
                "rejected_execution_handler",
                "rejection_policy",
            ],
            Self::Growth => &["growth"],
            Self::MaxQueueWait => &["max_queue_wait"],
            Self::MaxRunTime => &["max_run_time"],
            Self::MaxRunningPerGroup => &["max_running_per_group"],
            Self::MaxQueuedPerKey => &["max_queued_per_key"],
        }
    }
}

/// A [`Queue`] without its capacity, which has a key of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum QueueKind {
    Bounded,
    Unbounded,
    Handoff,
    Priority,
}

impl From<Queue> for QueueKind {
    fn from(queue: Queue) -> Self {
        match queue {
            Queue::Bounded(_) => Self::Bounded,
            Queue::Unbounded => Self::Unbounded,
            Queue::Handoff => Self::Handoff,
            Queue::Priority(_) => Self::Priority,
        }
    }
}

impl Word for QueueKind {
    const ALL: &[Self] = &[
        Self::Bounded,
        Self::Unbounded,
        Self::Handoff,
        Self::Priority,
    ];

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Bounded => &["bounded"],
            Self::Unbounded => &["unbounded"],
            Self::Handoff => &["handoff"],
            Self::Priority => &["priority"],
        }
    }
}

impl Word for Policy {
    const ALL: &[Self] = &[
        Self::Abort,
        Self::CallerRuns,
        Self::Discard,
        Self::DiscardOldest,
        Self::Block,
    ];

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Abort => &["abort", "abort_policy"],
            Self::CallerRuns => &["caller_runs", "caller_runs_policy"],
            Self::Discard => &["discard", "discard_policy"],
            Self::DiscardOldest => &["discard_oldest", "discard_oldest_policy"],
            Self::Block => &["block"],
        }
    }
}

impl Word for Growth {
    const ALL: &[Self] = &[Self::QueueFirst, Self::ThreadsFirst, Self::Adaptive];

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::QueueFirst => &["queue_first"],
            Self::ThreadsFirst => &["threads_first"],
            Self::Adaptive => &["adaptive"],
        }
    }
}

impl Word for bool {
    const ALL: &[Self] = &[true, false];

    fn spellings(self) -> &'static [&'static str] {
        if self {
            &["true", "yes", "on"]
        } else {
            &["false", "no", "off"]
        }
    }
}
