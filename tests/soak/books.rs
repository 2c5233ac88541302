//! What became of each task, as its closure and its submitter saw it, and the audit against stats.

use std::cell::Cell;
use std::panic;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use corepool::{Job, RunError, Stats, TaskError};

thread_local! {
    /// Set for the next task that runs on this thread, if it is a job that was handed back.
    static AS_JOB: Cell<bool> = const { Cell::new(false) };
    static IN_JOB: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn bump(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Books {
    records: Mutex<Vec<Arc<Record>>>,
    ran_as_job: Count,
    panics: Count,
    pub callbacks_given: Count,
    pub callbacks_called: Count,
    pub refused_permits: Count,
    pub refused_threads: Count,
}

/// What a submitter was told of its task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Told {
    /// It was accepted, and no more.
    Accepted,
    Rejected,
    Ran,
    Dropped,
    /// A task of the pool is told this of one that was handed back, and may yet be run as a job.
    Stopped,
    /// It was cancelled between two attempts, which counts as a drop and not as a run.
    CutShort,
    /// The join of a retrying task has ended, and the task may yet be cut short.
    LeftRetrying,
}

/// If nothing was told, the task may not even have been submitted.
#[derive(Debug, Default)]
pub struct Record {
    runs: Count,
    runs_as_job: Count,
    drops: Count,
    may_wait_in_line: AtomicBool,
    told: OnceLock<Told>,
}

impl Record {
    /// Tells tasks apart while their records live.
    pub fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Such a task may still be refused after the wait for it has ended.
    pub fn may_wait_in_line(&self) {
        self.may_wait_in_line.store(true, Relaxed);
    }

    pub fn tell(&self, told: Told) {
        self.told.set(told).expect("a submitter is told once");
    }

    /// Notes a result, whose value must be the task's own.
    pub fn settle(&self, result: Result<usize, impl Into<RunError>>) {
        self.tell(match result.map_err(Into::into) {
            Ok(id) => {
                assert_eq!(id, self.id(), "another task's result");
                Told::Ran
            }
            Err(RunError::Task(TaskError::Panicked(_))) => Told::Ran,
            Err(RunError::Task(
                TaskError::Interrupted | TaskError::TimedOut | TaskError::WouldDeadlock,
            )) => Told::Accepted,
            Err(RunError::Task(TaskError::Stopped)) => Told::Stopped,
            Err(RunError::Task(_)) => Told::Dropped,
            Err(_) => Told::Rejected,
        });
    }

    pub fn runs(&self) -> u64 {
        self.runs.get()
    }

    pub fn has_run_as_job(&self) -> bool {
        self.runs_as_job.get() > 0
    }

    pub fn is_gone(&self) -> bool {
        self.drops.get() > 0
    }
}

/// What a task's closure captures.
pub struct Token {
    pub books: Arc<Books>,
    pub record: Arc<Record>,
}

impl Token {
    pub fn note_run(&self) {
        self.record.runs.bump();
        if AS_JOB.take() {
            self.record.runs_as_job.bump();
            self.books.ran_as_job.bump();
        }
    }

    pub fn note_only_run(&self) {
        self.note_run();
        assert_eq!(self.record.runs(), 1, "a task ran twice");
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.record.drops.bump();
    }
}

/// A result whose destructor panics.
pub struct Bomb(pub Arc<Books>);

impl Drop for Bomb {
    fn drop(&mut self) {
        self.0.panic();
    }
}

pub fn run_job(job: Job) {
    AS_JOB.set(true);
    let was_in_job = IN_JOB.replace(true);
    job.run();
    IN_JOB.set(was_in_job);
    AS_JOB.set(false);
}

/// Whether this thread runs a task that has left its pool, and is free of its key and its limits.
pub fn is_in_job() -> bool {
    IN_JOB.get()
}

impl Books {
    pub fn token(self: &Arc<Self>) -> (Token, Arc<Record>) {
        let record = Arc::<Record>::default();
        self.records.lock().unwrap().push(Arc::clone(&record));
        let token = Token {
            books: Arc::clone(self),
            record: Arc::clone(&record),
        };
        (token, record)
    }

    /// A panic that the pool must contain and count.
    pub fn panic(&self) -> ! {
        self.panics.bump();
        panic::resume_unwind(Box::new("on purpose"))
    }

    /// Checks a terminated pool's stats against the books, and gives the number of tasks.
    pub fn audit(&self, stats: &Stats) -> usize {
        let records = self.records.lock().unwrap();
        let (mut runs, mut rejected, mut dropped, mut perhaps_dropped) = (0, 0, 0, 0);
        let mut perhaps_cut_short = 0;
        for record in records.iter() {
            assert_eq!(record.drops.get(), 1, "not dropped once: {record:?}");
            runs += record.runs();
            match (record.told.get(), record.runs()) {
                (Some(Told::Ran | Told::Accepted), 1..) => {}
                (Some(Told::Stopped | Told::Accepted), 0)
                    if record.may_wait_in_line.load(Relaxed) =>
                {
                    perhaps_dropped += 1
                }
                (Some(Told::LeftRetrying), 0) => dropped += 1,
                (Some(Told::LeftRetrying), 1) => perhaps_cut_short += 1,
                (Some(Told::Dropped | Told::Stopped | Told::Accepted), 0) => dropped += 1,
                (Some(Told::Stopped), 1) if record.runs_as_job.get() == 1 => {}
                (Some(Told::Rejected), 0) => rejected += 1,
                (Some(Told::CutShort), 1) => (runs, dropped) = (runs - 1, dropped + 1),
                (None, _) => perhaps_dropped += 1,
                _ => panic!("a submitter was told another fate: {record:?}"),
            }
        }
        let counted_runs = stats.completed + stats.caller_ran + self.ran_as_job.get();
        let possible_runs = runs - perhaps_cut_short..=runs;
        assert!(
            possible_runs.contains(&counted_runs),
            "{counted_runs} runs, not {possible_runs:?}: {stats:?}"
        );
        dropped += runs - counted_runs;
        // Each run that a series loses to an expiry counts as a drop too.
        let drops = dropped..=dropped + perhaps_dropped + stats.failed_runs;
        assert!(drops.contains(&stats.dropped), "{drops:?} drops: {stats:?}");
        // Each use of a discarding policy counts too, and a handler may have taken any task.
        rejected += self.refused_permits.get() + stats.caller_ran;
        assert!(stats.rejected >= rejected, "{rejected} refusals: {stats:?}");
        assert_eq!(stats.panicked, self.panics.get(), "panics: {stats:?}");
        assert_eq!(stats.failed_starts, self.refused_threads.get(), "{stats:?}");
        let callbacks = (self.callbacks_called.get(), self.callbacks_given.get());
        assert_eq!(callbacks.0, callbacks.1, "callbacks");
        let held = [stats.threads, stats.active, stats.queued, stats.permits];
        assert_eq!((held, stats.waiting, stats.scheduled), ([0; 4], 0, 0));
        assert_eq!(stats.tasks, stats.completed);
        records.len()
    }
}
