//! A value for each worker, such as a connection.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use crate::engine::{Local, Source};
use crate::task::is_interrupted;

type Check<S> = Arc<dyn Fn(&mut S) -> bool + Send + Sync>;

/// A value for each worker, such as a connection. It never leaves its thread, so it need not be
/// `Send`.
///
/// A worker builds its value at the first use, and drops it:
///
/// - when the worker ends;
/// - after a panic or an interrupt during [`with`](Self::with), which may have left it half used;
/// - after a [`discard`](Self::discard), or if [`valid_if`](Self::valid_if) says so;
/// - after a [`reset`](Self::reset), or when the last clone of the `WorkerLocal` is dropped.
///
/// A panic in the value's destructor is then counted, and fails no task.
///
/// A thread that is no worker keeps no value, and builds one for each use. Clones share the values.
///
/// ```
/// use corepool::{ThreadPool, WorkerLocal};
/// use std::fs::File;
///
/// let pool = ThreadPool::fixed(4).build()?;
/// let file = WorkerLocal::new(|| File::open("Cargo.toml"));
/// let size = pool.submit(move || file.with(|file| file.metadata())?)?.join()??.len();
/// assert!(size > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerLocal<S, E> {
    build: Arc<dyn Fn() -> Result<S, E> + Send + Sync>,
    is_valid: Option<Check<S>>,
    source: Arc<Source>,
}

impl<S: 'static, E> WorkerLocal<S, E> {
    /// No value is built until one is used.
    pub fn new(build: impl Fn() -> Result<S, E> + Send + Sync + 'static) -> Self {
        Self {
            build: Arc::new(build),
            is_valid: None,
            source: Arc::default(),
        }
    }

    /// Checks a value before each use but its first, and builds a new one if this says false.
    #[must_use]
    pub fn valid_if(mut self, check: impl Fn(&mut S) -> bool + Send + Sync + 'static) -> Self {
        self.is_valid = Some(Arc::new(check));
        self
    }

    /// Calls `work` with this thread's value. A call from within `work` gets a second value.
    ///
    /// # Errors
    ///
    /// If a value had to be built, and that failed. The next use tries again.
    pub fn with<R>(&self, work: impl FnOnce(&mut S) -> R) -> Result<R, E> {
        let mut local = match self.take_valid() {
            Some(local) => local,
            None => self.source.build(&*self.build)?,
        };
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(local.value())));
        // The value goes before the panic does, so that a panic in its destructor cannot abort.
        if result.is_ok() && !is_interrupted() {
            self.source.keep(local);
        } else {
            drop(local);
        }
        Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    }

    /// Drops this thread's value, so that its next use builds a new one. Other workers keep theirs.
    ///
    /// Called within [`with`](Self::with), it drops the value when that use ends.
    ///
    /// ```
    /// use corepool::{ThreadPool, WorkerLocal};
    /// use std::fs::File;
    /// use std::io::Write;
    ///
    /// let pool = ThreadPool::fixed(4).build()?;
    /// let file = WorkerLocal::new(|| File::open("Cargo.toml"));
    /// let request = pool.submit(move || {
    ///     let written = file.with(|file| file.write_all(b"it is open only for reading"))?;
    ///     if written.is_err() {
    ///         file.discard();
    ///     }
    ///     written
    /// })?;
    /// assert!(request.join()?.is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn discard(&self) {
        self.source.discard();
    }

    /// Has every worker drop its value, and build a new one at its next use.
    ///
    /// Idle workers do so at once, in a paused pool too, though this call does not wait for them.
    /// A value that is in use goes when that use ends.
    pub fn reset(&self) {
        self.source.reset();
    }

    fn take_valid(&self) -> Option<Local> {
        loop {
            let mut local = self.source.take()?;
            if (self.is_valid.as_ref()).is_none_or(|check| check(local.value())) {
                return Some(local);
            }
        }
    }
}

impl<S, E> Clone for WorkerLocal<S, E> {
    fn clone(&self) -> Self {
        Self {
            build: Arc::clone(&self.build),
            is_valid: self.is_valid.clone(),
            source: Arc::clone(&self.source),
        }
    }
}

impl<S, E> fmt::Debug for WorkerLocal<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
