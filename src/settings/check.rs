//! Settings that are wrong, and settings that are allowed but likely a mistake.

use std::error::Error;
use std::fmt;
use std::mem::discriminant;
use std::time::Duration;

use super::values::{Growth, Policy, Queue, Settings};

/// A setting that a pool cannot take. The message names it, and says what would be valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingsError(Fault);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Fault {
    NulInName(&'static str),
    Zero(&'static str),
    CoreAboveMax { core: usize, max: usize },
    ZeroCapacity,
    ZeroKeepAlive,
    NameChanged(&'static str),
    QueueKindChanged { from: Queue, to: Queue },
}

impl SettingsError {
    /// The field of [`Settings`] that is at fault.
    pub fn setting(&self) -> &'static str {
        match self.0 {
            Fault::NulInName(setting) | Fault::Zero(setting) | Fault::NameChanged(setting) => {
                setting
            }
            Fault::CoreAboveMax { .. } => "core_threads",
            Fault::ZeroCapacity | Fault::QueueKindChanged { .. } => "queue",
            Fault::ZeroKeepAlive => "keep_alive",
        }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.setting())?;
        match self.0 {
            Fault::NulInName(_) => f.write_str("must not contain a NUL character"),
            Fault::Zero(_) => f.write_str("is 0, but must be at least 1"),
            Fault::CoreAboveMax { core, max } => {
                write!(f, "is {core}, but must be at most max_threads ({max})")
            }
            Fault::ZeroCapacity => {
                f.write_str("capacity must be at least 1; for no queue, build with Queue::Handoff")
            }
            Fault::ZeroKeepAlive => f.write_str("must be above zero when allow_core_timeout is on"),
            Fault::NameChanged(_) => {
                f.write_str("is fixed when the pool is built, and must stay as it is")
            }
            Fault::QueueKindChanged { from, to } => write!(
                f,
                "cannot go from {from:?} to {to:?}: its kind is fixed when the pool is built, \
                 and only its capacity can change"
            ),
        }
    }
}

impl Error for SettingsError {}

/// Valid settings that rarely do what their author meant. See [`Settings::warnings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Warning {
    /// Threads above core start only when the queue is full, and this queue never is.
    UnreachableMax,
    /// Nothing limits the memory and the waiting time of a backlog.
    UnboundedQueue,
    /// Overload slows the submitting threads, and shows as no error.
    CallerRunsHidesOverload,
    /// Threads above core start only when the queue is full, and tasks may expire before it is.
    ExpiryMayPreventGrowth,
    /// An adaptive pool chooses its size between core and max, and they are the same.
    NothingToAdapt,
    /// Threads above core start only when the queue is full, and that takes 65,536 tasks or more.
    LongQueueDelaysGrowth,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnreachableMax => {
                "max_threads is never reached: threads above core start only when the queue is \
                 full, and this queue has no limit; bound it, or use threads-first growth"
            }
            Self::UnboundedQueue => {
                "the queue has no limit: under overload, memory and waiting time grow without \
                 end; give it a capacity"
            }
            Self::CallerRunsHidesOverload => {
                "caller-runs hides overload: submitters run tasks themselves, past max_threads, \
                 and see no error; watch the caller_ran count, or use abort or block"
            }
            Self::ExpiryMayPreventGrowth => {
                "max_threads may never be reached: threads above core start only when the queue \
                 is full, and max_queue_wait can drop tasks before it is; use threads-first growth"
            }
            Self::NothingToAdapt => {
                "adaptive growth has no effect: the pool chooses its size between core_threads \
                 and max_threads, and they are the same; raise max_threads"
            }
            Self::LongQueueDelaysGrowth => {
                "max_threads is hardly ever reached: threads above core start only when the queue \
                 is full, and that takes 65536 tasks or more; shorten it, or use threads-first growth"
            }
        })
    }
}

/// Spring's default capacity, which Java programs use to mean "no limit".
const PRACTICALLY_UNBOUNDED: usize = i32::MAX as usize;

impl Settings {
    /// Checks these settings as building a pool does.
    ///
    /// # Errors
    ///
    /// If max is 0 or below core, a capacity or the limit for a group or a key is 0, a name has a
    /// NUL character, or core threads time out with a keep-alive of zero.
    ///
    /// ```
    /// let mut settings = corepool::Settings::default();
    /// assert!(settings.validate().is_ok());
    /// settings.queue = corepool::Queue::Bounded(0);
    /// assert!(settings.validate().unwrap_err().to_string().contains("Handoff"));
    /// ```
    pub fn validate(&self) -> Result<(), SettingsError> {
        let (core, max) = (self.core_threads, self.max_threads);
        let has_nul = |name: Option<&str>| name.is_some_and(|name| name.contains('\0'));
        let fault = if let Some((setting, _)) = self.names().find(|(_, name)| has_nul(*name)) {
            Fault::NulInName(setting)
        } else if max == 0 {
            Fault::Zero("max_threads")
        } else if core > max {
            Fault::CoreAboveMax { core, max }
        } else if matches!(self.queue, Queue::Bounded(0) | Queue::Priority(0)) {
            Fault::ZeroCapacity
        } else if self.allow_core_timeout && self.keep_alive.is_zero() {
            Fault::ZeroKeepAlive
        } else if self.max_running_per_group == Some(0) {
            Fault::Zero("max_running_per_group")
        } else if self.max_queued_per_key == Some(0) {
            Fault::Zero("max_queued_per_key")
        } else {
            return Ok(());
        };
        Err(SettingsError(fault))
    }

    /// Checks that a live pool can go from `current` to these settings.
    pub(crate) fn validate_change(&self, current: &Self) -> Result<(), SettingsError> {
        let mut names = self.names().zip(current.names());
        if let Some(((setting, _), _)) = names.find(|(new, old)| new != old) {
            return Err(SettingsError(Fault::NameChanged(setting)));
        }
        let (from, to) = (current.queue, self.queue);
        let is_fifo = |queue| matches!(queue, Queue::Bounded(_) | Queue::Unbounded);
        if discriminant(&from) != discriminant(&to) && !(is_fifo(from) && is_fifo(to)) {
            return Err(SettingsError(Fault::QueueKindChanged { from, to }));
        }
        self.validate()
    }

    /// Lists what is allowed in these settings, but likely a mistake.
    ///
    /// A capacity of `i32::MAX` or more counts as no limit.
    ///
    /// ```
    /// use corepool::{Queue, Settings, Warning};
    ///
    /// let mut settings = Settings::default();
    /// settings.queue = Queue::Unbounded;
    /// settings.max_threads = settings.core_threads + 8;
    /// assert!(settings.warnings().contains(&Warning::UnreachableMax));
    /// ```
    pub fn warnings(&self) -> Vec<Warning> {
        let unbounded = self.queue.capacity() >= PRACTICALLY_UNBOUNDED;
        let is_long = !unbounded && self.queue.capacity() >= Self::DEFAULT_CAPACITY;
        let grows_when_full = self.growth == Growth::QueueFirst && self.can_grow();
        let caller_runs = self.when_full == Policy::CallerRuns;
        let expires = self.max_queue_wait.is_some_and(|wait| wait < Duration::MAX);
        let expiry_drains_queue = expires && !unbounded && self.queue != Queue::Handoff;
        [
            (unbounded && grows_when_full, Warning::UnreachableMax),
            (is_long && grows_when_full, Warning::LongQueueDelaysGrowth),
            (unbounded, Warning::UnboundedQueue),
            (caller_runs && !unbounded, Warning::CallerRunsHidesOverload),
            (
                expiry_drains_queue && grows_when_full,
                Warning::ExpiryMayPreventGrowth,
            ),
            (
                self.growth == Growth::Adaptive && self.max_threads == self.core_threads.max(1),
                Warning::NothingToAdapt,
            ),
        ]
        .into_iter()
        .filter_map(|(applies, warning)| applies.then_some(warning))
        .collect()
    }

    fn names(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        [
            ("name", self.name.as_deref()),
            ("thread_name_prefix", self.thread_name_prefix.as_deref()),
        ]
        .into_iter()
    }
}
