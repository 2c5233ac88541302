//! The five states of a pool.

/// Where a pool is in its life. The state only advances, and may skip `Shutdown` or `Stop`.
///
/// ```
/// use corepool::{State, ThreadPool};
///
/// let pool = ThreadPool::single().build()?;
/// assert_eq!(pool.state(), State::Running);
/// pool.shutdown();
/// assert!(pool.state() >= State::Shutdown);
/// # Ok::<(), corepool::SettingsError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "inspect",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum State {
    /// Accepts tasks and runs them.
    Running,
    /// Accepts no task, and runs those it has.
    Shutdown,
    /// Accepts no task, has handed back those not started, and has interrupted the rest.
    Stop,
    /// No worker remains, and the terminated hook is running.
    Tidying,
    /// No worker remains, and the terminated hook has run.
    Terminated,
}
