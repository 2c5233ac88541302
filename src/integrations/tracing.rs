//! Spans that follow tasks into the pool, and logs of what happens to it.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::{io, mem};

use tracing::dispatcher::DefaultGuard;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Span, dispatcher, error, info, trace, warn};
use tracing_core::callsite::DefaultCallsite;
use tracing_core::{Level, Metadata, field, metadata, span};

use crate::api::Builder;
use crate::controller::Reason;
use crate::engine::{Decorator, Integration, Observer, RunningTask, Submitted};
use crate::settings::Settings;
use crate::task::{FailedRun, Kind, Meta, Panic, TaskRun, Wrap, Wrapper};

const TARGET: &str = "corepool";

impl Builder {
    /// Runs each task in the [`tracing`] span and dispatcher that were current where it was
    /// submitted. For [`run`](crate::Executor::run) that is the span in which its future is first
    /// polled, or, if there is none, the one in which it was made. Each run of a repeating task has a
    /// root span of its own instead, named `task`.
    ///
    /// Also logs changes of settings and of an adaptive pool's limit, failed thread starts, panics,
    /// failed runs of repeating tasks and [slow tasks](Self::on_slow_task), with the target `corepool`.
    ///
    /// ```
    /// let _logs = tracing::subscriber::set_default(tracing_subscriber::fmt().finish());
    /// let pool = corepool::ThreadPool::fixed(2).tracing().build()?;
    ///
    /// let request = tracing::info_span!("request", id = 7).entered();
    /// let task = pool.submit(|| tracing::Span::current().id())?;
    /// assert_eq!(task.join()?, request.id());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tracing(mut self) -> Self {
        let observers = &mut self.options.observers;
        if observers
            .insert(Integration::Tracing, Arc::new(|_| Box::new(Log)))
            .is_some()
        {
            return self;
        }
        self.options.hooks.decorators.push(Decorator {
            capture: Arc::new(|arena, meta, submitted| {
                if meta.kind == Kind::Series {
                    let (subscriber, label) = (Subscriber::current(), meta.label.clone());
                    return Some(Wrapper::wrapper(arena, EachRun { subscriber, label }));
                }
                let context = Context::current();
                let is_needed = context.has_subscriber() || submitted == Submitted::Later;
                is_needed.then(|| Wrapper::wrapper(arena, context))
            }),
            stand_in: || match Subscriber::current() {
                Subscriber::None => Some(|task| task()),
                Subscriber::Global if Span::current().is_none() => Some(|task| {
                    let _dispatch = Subscriber::Global.make_current();
                    run_in(&Span::none(), task);
                }),
                _ => None,
            },
        });
        self
    }
}

/// Who gets a thread's events.
enum Subscriber {
    /// Setting this as a thread's own would hide a subscriber that comes later, and would turn the
    /// whole program's fallback to `log` off.
    None,
    /// No thread has one of its own. Setting one would slow every event of the program.
    Global,
    Other(Dispatch),
}

static GLOBAL: OnceLock<Dispatch> = OnceLock::new();

impl Subscriber {
    fn current() -> Self {
        if has_only_global() {
            return Self::Global;
        }
        dispatcher::get_default(|dispatch| {
            if dispatch.is::<NoSubscriber>() {
                Self::None
            } else {
                Self::Other(dispatch.clone())
            }
        })
    }

    fn make_current(&self) -> Option<DefaultGuard> {
        let dispatch = match self {
            Self::None => None,
            Self::Global => GLOBAL.get().filter(|_| !has_only_global()),
            Self::Other(dispatch) => Some(dispatch),
        };
        dispatch.map(dispatcher::set_default)
    }
}

/// A nested `get_default` hides a thread's own dispatcher, so any that it shows is the global one.
fn has_only_global() -> bool {
    let is_global = |nested: &Dispatch| {
        let is_global = !nested.is::<NoSubscriber>();
        if is_global {
            GLOBAL.get_or_init(|| nested.clone());
        }
        is_global
    };
    dispatcher::get_default(|_| dispatcher::get_default(is_global))
}

/// Runs a task in its span, or in none.
fn run_in(span: &Span, task: impl FnOnce()) {
    let is_current = |id: Option<span::Id>| {
        dispatcher::get_default(|dispatch| dispatch.current_span().id() == id.as_ref())
    };
    if is_current(None) || is_current(span.id()) {
        return span.in_scope(task);
    }
    // The thread is in another's span, as when one task joins and so runs the next. A span cannot
    // be left from within, but a new root hides it, also from a layer that filters `span` out.
    let _root = task_span(None, None).entered();
    let _own = span.enter();
    // A span that the thread was in already, further out, does not become the current one.
    let is_buried = !span.is_none() && !is_current(span.id());
    let _child = is_buried.then(|| task_span(span.id(), None).entered());
    task();
}

/// The macros would ask the subscriber's filter first, and one such as `myapp=info` would say no.
fn task_span(parent: Option<span::Id>, label: Option<&str>) -> Span {
    static CALLSITE: DefaultCallsite = DefaultCallsite::new(&METADATA);
    static METADATA: Metadata<'_> = metadata! {
        name: "task",
        target: TARGET,
        level: Level::INFO,
        fields: &["label"],
        callsite: &CALLSITE,
        kind: metadata::Kind::SPAN,
    };
    // This makes the call site known to subscribers.
    CALLSITE.interest();
    let fields = METADATA.fields();
    let name = fields.field("label").expect("it is declared above");
    let values = [(&name, Some(&label as &dyn field::Value))];
    Span::child_of(parent, &METADATA, &fields.value_set(&values))
}

/// A series outlives the request that scheduled it, so it keeps nothing of that span.
struct EachRun {
    subscriber: Subscriber,
    label: Option<Cow<'static, str>>,
}

impl Wrap for EachRun {
    fn run(&mut self, task: TaskRun<'_>) {
        let _dispatch = self.subscriber.make_current();
        task_span(None, self.label.as_deref()).in_scope(|| task.run());
    }
}

struct Context {
    subscriber: Subscriber,
    span: Span,
}

impl Context {
    fn current() -> Self {
        let subscriber = Subscriber::current();
        let span = match subscriber {
            Subscriber::None => Span::none(),
            _ => Span::current(),
        };
        Self { subscriber, span }
    }

    fn has_subscriber(&self) -> bool {
        !matches!(self.subscriber, Subscriber::None)
    }
}

impl Wrap for Context {
    fn run(&mut self, task: TaskRun<'_>) {
        let _dispatch = self.subscriber.make_current();
        run_in(&self.span, || task.run());
    }

    /// `instrument` enters its span only when it polls.
    fn submitted(&mut self) {
        let polled_in = Self::current();
        if !polled_in.span.is_none() || !self.has_subscriber() {
            *self = polled_in;
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // `tracing-subscriber` closes a span's parents through the thread's dispatcher, not the
        // span's own.
        if !self.span.is_none() {
            let _dispatch = self.subscriber.make_current();
            drop(mem::replace(&mut self.span, Span::none()));
        }
    }
}

/// Users' text goes in fields, where subscribers quote it, and never in the message.
struct Log;

impl Observer for Log {
    fn reconfigured(&self, pool: &str, before: &Settings, after: &Settings) {
        let resized = Settings {
            core_threads: after.core_threads,
            max_threads: after.max_threads,
            ..before.clone()
        };
        if resized != *before {
            info!(
                target: TARGET,
                pool,
                core_threads = after.core_threads,
                max_threads = after.max_threads,
                old_core_threads = before.core_threads,
                old_max_threads = before.max_threads,
                "pool resized"
            );
        }
        if resized != *after {
            info!(target: TARGET, pool, settings = ?after, old_settings = ?before, "pool reconfigured");
        }
    }

    fn thread_refused(&self, pool: &str, error: &io::Error) {
        warn!(target: TARGET, pool, error = error.to_string(), "thread failed to start");
    }

    fn slow_task(&self, pool: &str, task: &RunningTask) {
        warn!(
            target: TARGET,
            pool,
            id = task.id,
            label = task.label,
            location = task.location.map(ToString::to_string),
            key = task.key.as_ref().map(ToString::to_string),
            group = task.group.as_ref().map(ToString::to_string),
            thread = task.thread,
            os_thread_id = task.os_thread_id,
            age = ?task.age,
            "task is slow"
        );
    }

    fn run_failed(&self, pool: &str, series: &Meta, cause: FailedRun) {
        let cause = match cause {
            FailedRun::Panicked => "panicked",
            FailedRun::TimedOut => "timed out",
            FailedRun::Expired => "expired",
        };
        warn!(
            target: TARGET,
            pool,
            label = series.label.as_deref(),
            location = series.location.map(ToString::to_string),
            cause,
            "run of a series failed"
        );
    }

    fn limit_moved(&self, pool: &str, old_limit: usize, limit: usize, reason: Reason) {
        match reason {
            // Several times a second.
            Reason::Probe => trace!(target: TARGET, pool, limit, old_limit, %reason, "limit moved"),
            _ => info!(target: TARGET, pool, limit, old_limit, %reason, "limit moved"),
        }
    }

    fn panicked(&self, pool: &str, panic: &Panic) {
        error!(target: TARGET, pool, panic = panic.to_string(), "panic contained");
    }
}
