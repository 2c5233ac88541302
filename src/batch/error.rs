//! The error of a batch whose tasks return `Result`.

use std::convert::Infallible;
use std::error::Error;
use std::{fmt, io};

use crate::api::RunError;

/// Why [`invoke_any`](crate::Executor::invoke_any), a [`TryMap`](crate::TryMap) or a
/// [`TaskStream`](crate::TaskStream) has no value.
///
/// ```
/// use corepool::{BatchError, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// let result = pool.invoke_any([|| "x".parse::<u8>()]);
/// assert!(matches!(result, Err(BatchError::Failed(_))));
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum BatchError<E> {
    /// A task returned this error.
    Failed(E),
    /// A task was refused or gave no result, or the calling task was interrupted.
    Run(RunError),
    /// `invoke_any` was given no tasks.
    Empty,
    /// No task of `invoke_any_timeout` succeeded in time.
    TimedOut,
}

impl<E> BatchError<E> {
    /// Gives a task's own error as it is, and converts any other into that type.
    ///
    /// This makes `?` work where tasks return `anyhow::Result` or a boxed error. Those types do not
    /// implement `Error`, so a `BatchError` around one cannot either.
    ///
    /// ```
    /// use corepool::{BatchError, ThreadPool};
    ///
    /// let pool = ThreadPool::fixed(2).build()?;
    /// let parse = |text: &str| anyhow::Ok(text.parse::<u32>()?);
    /// let numbers = pool.map(["1", "2"], parse).stop_on_error();
    /// assert_eq!(numbers.sum::<Result<u32, _>>().map_err(BatchError::into_error)?, 3);
    /// # anyhow::Ok(())
    /// ```
    pub fn into_error(self) -> E
    where
        E: From<BatchError<Infallible>>,
    {
        E::from(match self {
            Self::Failed(error) => return error,
            Self::Run(error) => BatchError::Run(error),
            Self::Empty => BatchError::Empty,
            Self::TimedOut => BatchError::TimedOut,
        })
    }

    pub(super) fn flatten<T>(result: Result<Result<T, E>, RunError>) -> Result<T, Self> {
        result?.map_err(Self::Failed)
    }
}

impl<E> From<RunError> for BatchError<E> {
    fn from(error: RunError) -> Self {
        Self::Run(error)
    }
}

impl<E: fmt::Display> fmt::Display for BatchError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::Run(error) => error.fmt(f),
            Self::Empty => f.write_str("the batch has no tasks"),
            Self::TimedOut => f.write_str("no task succeeded in time"),
        }
    }
}

impl<E: Error> Error for BatchError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(error) => error.source(),
            _ => None,
        }
    }
}

/// A task's own `io::Error` comes out as it is.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<BatchError<E>> for io::Error {
    fn from(error: BatchError<E>) -> Self {
        match error {
            BatchError::Failed(error) => {
                error.into().downcast().map_or_else(Self::other, |own| *own)
            }
            BatchError::Run(error) => error.into(),
            BatchError::Empty => {
                Self::new(io::ErrorKind::InvalidInput, BatchError::<Infallible>::Empty)
            }
            BatchError::TimedOut => {
                Self::new(io::ErrorKind::TimedOut, BatchError::<Infallible>::TimedOut)
            }
        }
    }
}
