//! The user's callbacks around threads and tasks.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::activity::RunningTask;
use crate::reason::RejectReason;
use crate::sync::thread::{self, JoinHandle};
use crate::task::{Arena, Call, Job, Meta, Panic, Report, TaskRun, Wrapper, contain};

pub(crate) type Factory = Arc<
    dyn Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> + Send + Sync,
>;
pub(crate) type Handler = Arc<dyn Fn(RefusedTask<'_>) + Send + Sync>;
pub(super) type Hook = Arc<dyn Fn() + Send + Sync>;
type SlowTask = Arc<dyn Fn(&RunningTask) + Send + Sync>;
/// Calls its argument once, within some context.
type Context = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;
type Capture = Arc<dyn Fn(Option<&Arc<Arena>>, &Meta, Submitted) -> Option<Wrapper> + Send + Sync>;
/// Calls its argument once.
pub(crate) type Around = fn(&mut dyn FnMut());
type BeforeTask = Arc<dyn Fn(&TaskInfo) + Send + Sync>;
type AfterTask = Arc<dyn Fn(&TaskInfo, Option<&Panic>) + Send + Sync>;

/// Whether a task is submitted as it is made, or only when its future is polled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Submitted {
    Now,
    Later,
}

#[derive(Clone)]
pub(crate) struct Decorator {
    pub(crate) capture: Capture,
    /// What can stand in for a wrapper, if this thread has nothing to capture. It needs no cell.
    pub(crate) stand_in: fn() -> Option<Around>,
}

/// A bare closure, and a decorator's stand-in.
pub(crate) struct Within<F>(pub(crate) F, pub(crate) Around);

impl<F: Call> Call for Within<F> {
    #[inline]
    fn call(self) {
        let mut task = Some(self.0);
        let mut call = || _ = task.take().map(Call::call);
        let outcome = catch_unwind(AssertUnwindSafe(|| (self.1)(&mut call)));
        // A stand-in that panics first must not cost the task its run.
        call();
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
}

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) thread_start: Option<Hook>,
    pub(crate) thread_stop: Option<Hook>,
    pub(crate) before_task: Option<BeforeTask>,
    pub(crate) after_task: Option<AfterTask>,
    pub(crate) terminated: Option<Hook>,
    pub(crate) decorators: Vec<Decorator>,
    pub(crate) slow_task: Option<(Duration, SlowTask)>,
    pub(crate) context: Option<Context>,
}

impl Hooks {
    /// Runs a worker's whole life, or one task on its caller.
    pub(super) fn in_context(&self, work: impl FnOnce()) {
        let mut work = Some(work);
        let mut call = || _ = work.take().map(|work| work());
        match &self.context {
            Some(context) => context(&mut call),
            None => call(),
        }
    }

    /// The same context, for a callback that may not run on a worker.
    pub(super) fn context_wrapper(&self, arena: &Arc<Arena>) -> Option<Wrapper> {
        let context = self.context.clone()?;
        Some(Wrapper::wrapper(Some(arena), move |run: TaskRun<'_>| {
            let mut run = Some(run);
            context(&mut || _ = run.take().map(TaskRun::run));
        }))
    }

    /// Runs the decorators' captures on this thread.
    #[inline]
    pub(super) fn capture(
        &self,
        arena: Option<&Arc<Arena>>,
        meta: &Meta,
        submitted: Submitted,
        report: &dyn Report,
    ) -> impl Iterator<Item = Wrapper> {
        let decorators = self.decorators.iter();
        decorators
            .filter_map(move |each| contain(report, || (each.capture)(arena, meta, submitted))?)
    }

    #[inline]
    pub(super) fn watch_tasks(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }
}

/// What the hooks [before](crate::Builder::before_task) and [after](crate::Builder::after_task) a
/// task know of it.
#[derive(Debug)]
pub struct TaskInfo {
    pub(super) label: Option<Cow<'static, str>>,
}

impl TaskInfo {
    pub(super) fn new(label: Option<&Cow<'static, str>>) -> Self {
        let label = label.cloned();
        Self { label }
    }

    /// The task's [label](crate::TaskBuilder::label).
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

/// What can be done with a [`RefusedTask`], once.
pub(super) trait Refusal {
    fn run(&mut self);
    fn take(&mut self) -> Job;
}

/// A task that the pool is about to return in an error, lent to the
/// [rejection handler](crate::Builder::rejection_handler).
///
/// If the handler runs it or keeps it, the submission returns `Ok`. Otherwise the submitter gets
/// the error.
pub struct RefusedTask<'a> {
    pub(super) task: &'a mut dyn Refusal,
    pub(super) reason: RejectReason,
}

impl RefusedTask<'_> {
    /// Why the pool did not accept the task.
    pub fn reason(&self) -> RejectReason {
        self.reason
    }

    /// Runs the task on this thread, as [`Policy::CallerRuns`](crate::Policy::CallerRuns) would.
    /// If that would give an error, the submitter gets the error after all.
    pub fn run(self) {
        self.task.run();
    }

    /// Takes the task, to run later or to drop.
    pub fn into_job(self) -> Job {
        self.task.take()
    }
}

impl fmt::Debug for RefusedTask<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RefusedTask")
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}
