//! Conversions into [`io::Error`], so that `?` works where blocking code usually is.
//!
//! None has the kind `Interrupted` or `WouldBlock`, which callers take as a reason to try again.

use std::io::{self, ErrorKind};

use super::rejected::Rejected;
use super::run::RunError;
use crate::reason::RejectReason;
use crate::settings::SettingsError;
use crate::task::{Interrupted, TaskError};

fn kind_of_refusal(reason: RejectReason) -> ErrorKind {
    match reason {
        RejectReason::Full => ErrorKind::ResourceBusy,
        RejectReason::WouldDeadlock => ErrorKind::Deadlock,
        RejectReason::PermitForTimer => ErrorKind::InvalidInput,
        _ => ErrorKind::Other,
    }
}

fn kind_of_failure(error: &TaskError) -> ErrorKind {
    match error {
        TaskError::Expired | TaskError::TimedOut => ErrorKind::TimedOut,
        TaskError::Discarded => ErrorKind::ResourceBusy,
        TaskError::WouldDeadlock => ErrorKind::Deadlock,
        TaskError::Rejected(reason) => kind_of_refusal(*reason),
        _ => ErrorKind::Other,
    }
}

impl From<RejectReason> for io::Error {
    fn from(reason: RejectReason) -> Self {
        Self::new(kind_of_refusal(reason), reason)
    }
}

impl From<TaskError> for io::Error {
    fn from(error: TaskError) -> Self {
        Self::new(kind_of_failure(&error), error)
    }
}

impl From<RunError> for io::Error {
    fn from(error: RunError) -> Self {
        let kind = match &error {
            RunError::Rejected(reason) => kind_of_refusal(*reason),
            RunError::Task(error) => kind_of_failure(error),
        };
        Self::new(kind, error)
    }
}

/// Drops the closure.
impl<F> From<Rejected<F>> for io::Error {
    fn from(rejected: Rejected<F>) -> Self {
        Self::new(kind_of_refusal(rejected.reason()), rejected.map(drop))
    }
}

impl From<Interrupted> for io::Error {
    fn from(error: Interrupted) -> Self {
        Self::other(error)
    }
}

impl From<SettingsError> for io::Error {
    fn from(error: SettingsError) -> Self {
        Self::new(ErrorKind::InvalidInput, error)
    }
}
