//! How long a task usually takes, known without timing any task.

use std::time::Duration;

/// The estimate rests on about this many recent tasks, and more in a large pool.
const TASKS_REMEMBERED: f64 = 32.0;
/// It also rests on this much time, so that one late time slice does not pass for long tasks.
const SECONDS_REMEMBERED: f64 = 0.1;

/// The time that threads recently spent running, divided by the tasks that ended (Little's law).
#[derive(Debug, Default)]
pub(super) struct TaskTime {
    thread_seconds: f64,
    tasks: f64,
    /// Spent since a task last ended, and not yet counted.
    pending_seconds: f64,
}

impl TaskTime {
    /// Starts from a guess, which the first few tasks outweigh.
    pub(super) fn guess(task_time: Duration) -> Self {
        const TASKS: f64 = 4.0;
        Self {
            thread_seconds: task_time.as_secs_f64() * TASKS,
            tasks: TASKS,
            pending_seconds: 0.0,
        }
    }

    /// Zero until a task has ended.
    pub(super) fn usual(&self) -> Duration {
        Duration::from_secs_f64(self.thread_seconds / self.tasks.max(1.0))
    }

    /// The same in seconds, but it goes on rising while no task ends.
    pub(super) fn so_far(&self) -> f64 {
        self.thread_seconds() / self.tasks.max(1.0)
    }

    pub(super) fn thread_seconds(&self) -> f64 {
        self.thread_seconds + self.pending_seconds
    }

    pub(super) fn tasks(&self) -> f64 {
        self.tasks
    }

    pub(super) fn add(&mut self, running: f64, seconds: f64, ended: u64) {
        self.pending_seconds += running * seconds;
        if ended > 0 {
            let ended = ended as f64;
            let memory = TASKS_REMEMBERED + 4.0 * running;
            let by_time = 1.0 - self.pending_seconds / (running.max(1.0) * SECONDS_REMEMBERED);
            let kept = (memory / self.tasks.max(memory + ended)).max(by_time);
            self.thread_seconds = self.thread_seconds * kept + self.pending_seconds;
            self.tasks = self.tasks * kept + ended;
            self.pending_seconds = 0.0;
        }
    }

    /// A stall must not count as usual, or each one would make the pool wait longer in the next.
    pub(super) fn forget_stall(&mut self) {
        self.pending_seconds = 0.0;
    }
}
