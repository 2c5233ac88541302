//! A callback for a task's result. It is the waker of the task's handle, and owns that handle.

use std::sync::Arc;
use std::task::Wake;

use super::canceller::in_chain;
use super::error::TaskError;
use super::handle::TaskHandle;
use super::phase::Mark;
use super::report::{Report, contain};
use super::wrappers::Wrappers;
use crate::sync::Mutex;

impl<T: Send + 'static> TaskHandle<T> {
    /// Calls `callback` once with the task's result, whatever becomes of the task.
    ///
    /// It runs under none of the pool's locks, within the span and the
    /// [decorators'](crate::Builder::decorator) context of this call. A panic in it is counted, and
    /// goes no further.
    ///
    /// | If the task | The callback runs on |
    /// |---|---|
    /// | has settled already | this thread, now |
    /// | returns or panics | its worker, which is busy and keeps the task's key until then |
    /// | is cancelled, evicted or stopped | the thread that does that, which may be an async runtime's |
    /// | expires or times out | one of the pool's threads |
    ///
    /// So keep it short, and [`spawn`](crate::Executor::spawn) what may block. To cancel the task
    /// later, take its [`canceller`](Self::canceller) first.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::single().build()?;
    /// let (sender, results) = std::sync::mpsc::channel();
    /// pool.spawn(|| 6 * 7).on_complete(move |result| sender.send(result).unwrap());
    /// assert_eq!(results.recv()??, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_complete(self, callback: impl FnOnce(Result<T, TaskError>) + Send + 'static) {
        let context = self.pool().get().map(|pool| pool.capture_context());
        self.header().mark(Mark::HasCallback);
        let waiting = Waiting {
            handle: self,
            callback,
            context: context.unwrap_or_default(),
        };
        Arc::new(Completion(Mutex::new(Some(waiting)))).wake();
    }
}

struct Waiting<T, F> {
    handle: TaskHandle<T>,
    callback: F,
    context: Wrappers,
}

impl<T, F: FnOnce(Result<T, TaskError>)> Waiting<T, F> {
    fn call(mut self, report: &dyn Report) {
        let mut call = self.handle.try_take().map(|result| (self.callback, result));
        self.context.run(report, &mut || {
            if let Some((callback, result)) = call.take() {
                contain(report, || callback(result));
            }
        });
        self.context.discard(report);
    }
}

/// The task's cell holds this, and this holds the cell. Settling the task breaks that circle.
struct Completion<T, F>(Mutex<Option<Waiting<T, F>>>);

impl<T, F> Wake for Completion<T, F>
where
    T: Send + 'static,
    F: FnOnce(Result<T, TaskError>) + Send + 'static,
{
    /// A task also wakes its handle when it gets a mark, such as that of a job that was handed back.
    /// Then this waits on.
    fn wake(self: Arc<Self>) {
        let is_due = |waiting: &mut Waiting<T, F>| {
            let task = waiting.handle.header();
            task.phase().is_settled()
                || waiting.handle.pool().is_forked()
                || !task.set_waker(&Arc::clone(&self).into())
                || task.state().has(Mark::LeftUndone)
        };
        let Some(waiting) = self.0.lock().take_if(is_due) else {
            return;
        };
        // A callback may attach the next one to a task that has settled, without end.
        let (kind, pool) = (
            waiting.handle.header().kind(),
            waiting.handle.pool().clone(),
        );
        in_chain(kind, waiting, &pool, Waiting::call);
    }
}
