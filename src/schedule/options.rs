//! Scheduling a task that has options.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::repeat::Repeat;
use super::series::{Chosen, Pace, Ruled, Series};
use crate::api::{Destination, Rejected, TaskBuilder, submit, submit_body};
use crate::sync::Tick;
use crate::task::{Kind, Meta, TaskHandle};

/// Scheduling. A timer takes its key and its room only when it is due, and for each run anew.
impl TaskBuilder<'_> {
    /// As [`Executor::schedule`](crate::Executor::schedule).
    ///
    /// # Errors
    ///
    /// After a shutdown, if the clock thread cannot start, or if these options came from a permit.
    #[track_caller]
    pub fn schedule<F, T>(self, delay: Duration, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Timer);
        let shared = &destination.shared;
        submit(shared, task, &meta, |task| {
            destination.schedule(task, shared.clock().after(delay))
        })
    }

    /// As [`Executor::schedule_at`](crate::Executor::schedule_at).
    ///
    /// # Errors
    ///
    /// After a shutdown, if the clock thread cannot start, or if these options came from a permit.
    #[track_caller]
    pub fn schedule_at<F, T>(self, at: Instant, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Timer);
        let shared = &destination.shared;
        submit(shared, task, &meta, |task| {
            destination.schedule(task, Tick::at(at))
        })
    }

    /// As [`Executor::schedule_repeating`](crate::Executor::schedule_repeating).
    ///
    /// # Errors
    ///
    /// After a shutdown, if the clock thread cannot start, or if these options came from a permit.
    #[track_caller]
    pub fn schedule_repeating<F, T>(
        self,
        repeat: Repeat,
        task: F,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<T> + Send + 'static,
        T: Send + 'static,
    {
        let (destination, mut meta) = self.into_template(Kind::Series);
        meta.label = repeat.label.or(meta.label);
        let due = destination.shared.clock().after(repeat.initial_delay);
        schedule_series(&destination, &meta, task, Ruled(repeat.rules, due), due)
    }

    /// As [`Executor::schedule_with`](crate::Executor::schedule_with).
    ///
    /// # Errors
    ///
    /// After a shutdown, if the clock thread cannot start, or if these options came from a permit.
    #[track_caller]
    pub fn schedule_with<F, T>(
        self,
        first_delay: Duration,
        task: F,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnMut() -> ControlFlow<T, Duration> + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Series);
        let due = destination.shared.clock().after(first_delay);
        schedule_series(&destination, &meta, task, Chosen(first_delay), due)
    }
}

fn schedule_series<F, P: Pace, T>(
    destination: &Destination<'_>,
    meta: &Meta,
    task: F,
    pace: P,
    due: Tick,
) -> Result<TaskHandle<T>, Rejected<F>>
where
    F: FnMut() -> ControlFlow<T, P::Word> + Send + 'static,
    T: Send + 'static,
{
    let shared = &destination.shared;
    let (task, clock) = (Box::new(task), shared.clock().clone());
    let schedule = |task| destination.schedule(task, due);
    submit_body(
        shared,
        Series { task, pace, clock },
        meta,
        |series| *series.task,
        schedule,
    )
}
