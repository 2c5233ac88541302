//! One call of `invoke_all` or `invoke_any`.

use std::sync::Arc;
use std::time::Duration;

use super::error::BatchError;
use super::flight::{Flight, Landed, Needs};
use super::member::Member;
use super::race::Race;
use crate::api::{Destination, RunError, TaskBuilder, new_task};
use crate::engine::{self, Shared, Submitted, WhenFull};
use crate::sync::{Clock, Tick};
use crate::task::{
    Canceller, Interrupts, Kind, Meta, Phase, TaskError, cancel_on_interrupt, contain,
    is_interrupted,
};

/// A value of the user's that a call may end without giving back. Its drop is contained.
struct Kept<'a, T>(&'a Shared, Option<T>);

impl<'a, T> Kept<'a, T> {
    fn new(shared: &'a Shared, value: T) -> Self {
        Self(shared, Some(value))
    }

    fn into_inner(mut self) -> T {
        self.1.take().expect("it is taken only here")
    }
}

impl<T> Drop for Kept<'_, T> {
    fn drop(&mut self) {
        contain(self.0, || drop(self.1.take()));
    }
}

/// One call's tasks, and the limits on its waiting.
struct Invocation<'a, T> {
    shared: &'a Shared,
    destination: Destination<'a>,
    meta: Meta,
    flight: Flight<'static, T>,
    submitted: usize,
    deadline: Tick,
    needs: Needs,
    /// Whether a task was left unsubmitted.
    cut_short: bool,
}

impl<'a, T: Send + 'static> Invocation<'a, T> {
    fn new(
        shared: &'a Shared,
        destination: Destination<'a>,
        meta: Meta,
        timeout: Duration,
        needs: Needs,
    ) -> Self {
        Self {
            shared,
            destination,
            meta,
            flight: Flight::new(),
            submitted: 0,
            deadline: Clock::System.after(timeout),
            needs,
            cut_short: false,
        }
    }

    /// False once the time is up.
    fn goes_on(&self) -> Result<bool, RunError> {
        if is_interrupted() {
            return Err(TaskError::Interrupted.into());
        }
        Ok(!Clock::System.has_reached(self.deadline))
    }

    /// `enter` sees the task before it can start. Cancelling it ends the wait for room.
    fn submit(
        &mut self,
        task: impl FnOnce() -> T + Send + 'static,
        enter: impl FnOnce(&Canceller),
    ) -> Result<(), RunError> {
        let (task, handle) = new_task(self.shared, task, &self.meta, Submitted::Now);
        let canceller = handle.canceller();
        enter(&canceller);
        // This ends a wait for room, and reaches the task if this thread comes to run it.
        let _relay = cancel_on_interrupt(canceller.clone());
        let wait = WhenFull::Wait(self.deadline);
        engine::send(self.shared, task, self.destination.when_full(wait))?;
        self.cut_short |= canceller.task.phase() == Phase::Cancelled;
        self.flight.push(Member::Owned(handle), self.submitted);
        self.submitted += 1;
        Ok(())
    }

    /// `None` when every task has landed, or the time is up.
    fn next(&mut self) -> Result<Option<Landed<T>>, RunError> {
        let landed = (self.flight).wait(self.needs, self.deadline, Interrupts::EndWait);
        let may_be_relayed = matches!(
            landed,
            Some((
                _,
                Err(RunError::Task(
                    TaskError::Interrupted | TaskError::Cancelled
                ))
            ))
        );
        if may_be_relayed || landed.is_none() && self.flight.len() > 0 {
            self.goes_on()?;
        }
        Ok(landed)
    }
}

/// Batches, with these options for each task.
impl TaskBuilder<'_> {
    /// As [`Executor::invoke_all`](crate::Executor::invoke_all).
    ///
    /// # Errors
    ///
    /// If the pool refuses a task, or the calling task is interrupted.
    #[track_caller]
    pub fn invoke_all<F, T>(
        self,
        tasks: impl IntoIterator<Item = F>,
    ) -> Result<Vec<Result<T, TaskError>>, RunError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.invoke_all_timeout(tasks, Duration::MAX)
    }

    /// As [`Executor::invoke_all_timeout`](crate::Executor::invoke_all_timeout).
    ///
    /// # Errors
    ///
    /// If the pool refuses a task, or the calling task is interrupted.
    #[track_caller]
    pub fn invoke_all_timeout<F, T>(
        self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<Vec<Result<T, TaskError>>, RunError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Batch);
        let shared = destination.shared.clone();
        let mut call = Invocation::new(&shared, destination, meta, timeout, Needs::All);
        let keep = |result| Kept::new(&shared, result);
        let mut results = Vec::new();
        for task in tasks {
            let task = Kept::new(&shared, task);
            if call.goes_on()? {
                call.submit(task.into_inner(), |_| {})?;
            }
            results.push(keep(Err(TaskError::Cancelled)));
        }
        while call.flight.len() > 0 {
            match call.next()? {
                Some((index, Ok(value))) => results[index] = keep(Ok(value)),
                Some((index, Err(RunError::Task(error)))) => results[index] = keep(Err(error)),
                Some((_, Err(refusal))) => return Err(refusal),
                None => {
                    call.flight.cancel_all();
                    // All have settled, though their notices may still be on the way.
                    call.deadline = Tick::NEVER;
                }
            }
        }
        Ok(results.into_iter().map(Kept::into_inner).collect())
    }

    /// As [`Executor::invoke_any`](crate::Executor::invoke_any).
    ///
    /// # Errors
    ///
    /// If no task succeeds in time, the pool refuses one, or the calling task is interrupted.
    #[track_caller]
    pub fn invoke_any<F, T, E>(self, tasks: impl IntoIterator<Item = F>) -> Result<T, BatchError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.invoke_any_timeout(tasks, Duration::MAX)
    }

    /// As [`Executor::invoke_any_timeout`](crate::Executor::invoke_any_timeout).
    ///
    /// # Errors
    ///
    /// If no task succeeds in time, the pool refuses one, or the calling task is interrupted.
    #[track_caller]
    pub fn invoke_any_timeout<F, T, E>(
        self,
        tasks: impl IntoIterator<Item = F>,
        timeout: Duration,
    ) -> Result<T, BatchError<E>>
    where
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Batch);
        let shared = destination.shared.clone();
        let mut call = Invocation::new(&shared, destination, meta, timeout, Needs::First);
        let race = Arc::new(Race::new());
        for (number, task) in tasks.into_iter().enumerate() {
            let task = Kept::new(&shared, task);
            if race.is_won() {
                break;
            }
            if !call.goes_on()? {
                call.cut_short = true;
                break;
            }
            let (task, judge) = (task.into_inner(), Arc::clone(&race));
            let entrant = move || {
                let result = task();
                judge.finish(number, &result);
                result
            };
            match call.submit(entrant, |task| race.enter(number, task)) {
                Err(_) if race.is_won() => break,
                sent => sent?,
            }
        }
        let mut last_failure = Kept::new(&shared, BatchError::Empty);
        while call.flight.len() > 0 {
            let (_, result) = call.next()?.ok_or(BatchError::TimedOut)?;
            match BatchError::flatten(result) {
                Ok(value) => return Ok(value),
                Err(failure) => last_failure = Kept::new(&shared, failure),
            }
        }
        if call.cut_short && !call.goes_on()? {
            return Err(BatchError::TimedOut);
        }
        Err(last_failure.into_inner())
    }
}
