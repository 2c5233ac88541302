//! One call of `invoke_all` or `invoke_any`.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::error::BatchError;
use super::flight::{Flight, Landed, Watchman};
use super::member::Member;
use super::race::Race;
use crate::api::{Destination, RunError, TaskBuilder, new_task};
use crate::engine::{self, Shared, Submitted, WhenFull};
use crate::sync::{Clock, Mutex, Tick};
use crate::task::{
    Canceller, Help, InterruptGuard, Kind, Meta, Phase, TaskError, contain, is_interrupted,
    on_interrupt,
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

/// Passes an interrupt of the calling task on: to its sleep, and to a task that it runs itself.
struct Relay {
    targets: Arc<Mutex<(Option<Waker>, Option<Canceller>)>>,
    _guard: InterruptGuard,
}

impl Relay {
    fn new() -> Self {
        let targets = Arc::<Mutex<(Option<Waker>, Option<Canceller>)>>::default();
        let own = Arc::clone(&targets);
        let _guard = on_interrupt(move || {
            let (waker, task) = std::mem::take(&mut *own.lock());
            task.map(|task| task.cancel());
            waker.into_iter().for_each(Waker::wake);
        });
        Self { targets, _guard }
    }
}

impl Watchman for Relay {
    fn gives_up(&mut self, waker: &Waker) -> bool {
        self.targets.lock().0 = Some(waker.clone());
        is_interrupted()
    }

    fn will_help(&mut self, task: &Canceller) {
        self.targets.lock().1 = Some(task.clone());
        if is_interrupted() {
            task.cancel();
        }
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
    help: Help,
    relay: Relay,
    /// Whether a task was left unsubmitted.
    cut_short: bool,
}

impl<'a, T: Send + 'static> Invocation<'a, T> {
    fn new(
        shared: &'a Shared,
        destination: Destination<'a>,
        meta: Meta,
        timeout: Duration,
        help: Help,
    ) -> Self {
        Self {
            shared,
            destination,
            meta,
            flight: Flight::new(),
            submitted: 0,
            deadline: Clock::System.after(timeout),
            help,
            relay: Relay::new(),
            cut_short: false,
        }
    }

    /// False once the time is up.
    fn goes_on(&self) -> Result<bool, RunError> {
        match is_interrupted() {
            true => Err(TaskError::Interrupted.into()),
            false => Ok(!Clock::System.has_reached(self.deadline)),
        }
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
        if self.shared.is_worker() {
            self.relay.will_help(&canceller);
        }
        let give_up = &mut |waker: &Waker| self.relay.gives_up(waker);
        let wait = WhenFull::Wait(self.deadline, give_up);
        engine::send(self.shared, task, self.destination.when_full(wait))?;
        self.cut_short |= canceller.task.phase() == Phase::Cancelled;
        self.flight.push(Member::Owned(handle), self.submitted);
        self.submitted += 1;
        Ok(())
    }

    /// `None` when every task has landed, or the time is up.
    fn next(&mut self) -> Result<Option<Landed<T>>, RunError> {
        // A task run here cannot be left at the deadline, so that is a last resort.
        let help = if self.deadline == Tick::NEVER {
            self.help
        } else {
            Help::LastResort
        };
        let landed = self.flight.wait(Some(help), self.deadline, &mut self.relay);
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
    /// As that.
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
    /// As that.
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
        let mut call = Invocation::new(&shared, destination, meta, timeout, Help::Always);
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
    /// As that.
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
    /// As that.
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
        let mut call = Invocation::new(&shared, destination, meta, timeout, Help::WhenBusy);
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
        match call.cut_short && !call.goes_on()? {
            true => Err(BatchError::TimedOut),
            false => Err(last_failure.into_inner()),
        }
    }
}
