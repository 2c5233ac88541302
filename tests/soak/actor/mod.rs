//! A thread that uses a pool, and writes down what it is told.

mod batches;
mod keyed;
mod nesting;
mod results;
mod single;
mod timers;

use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use corepool::{Executor, GroupLimits, Permit, Rejected, TaskBuilder, TaskHandle};
use fastrand::Rng;
use futures::FutureExt;
use futures::executor::block_on;
use strum::VariantArray;

use crate::books::{Books, Record, Told, is_in_job};
use crate::lane::Lane;

const GROUPS: u8 = 3;

#[derive(Clone, Copy, Debug, VariantArray)]
pub enum Action {
    Execute,
    Burst,
    Submit,
    Join,
    Cancel,
    DropResult,
    UsePermit,
    DropWait,
    Interrupt,
    Run,
    DropRun,
    Timer,
    Series,
    Keyed,
    Retry,
    TimeOut,
    WaitIdle,
    InvokeAll,
    InvokeAny,
    TaskSet,
    Map,
    Scope,
    Spawn,
    Callback,
    Stream,
    SetGroup,
    CancelGroup,
    /// Another action, from within a task.
    Nest,
    /// Another action, while a permit lies unused.
    HoldPermit,
}

pub fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[rng.usize(..among.len())]
}

/// About as long as a wake-up takes, give or take a lot, and never zero.
pub fn moment(rng: &mut Rng) -> Duration {
    let scale = rng.u32(10..20);
    Duration::from_nanos(rng.u64(1..1 << scale))
}

pub struct Actor {
    pool: Executor,
    books: Arc<Books>,
    rng: Rng,
    menu: Arc<[Action]>,
    /// How many more levels of tasks may act in their turn.
    depth: u8,
    unjoined: Vec<(TaskHandle<usize>, Arc<Record>)>,
    lanes: [Lane; 2],
}

impl Actor {
    pub fn new(
        pool: Executor,
        books: &Arc<Books>,
        rng: Rng,
        menu: &Arc<[Action]>,
        depth: u8,
    ) -> Self {
        Self {
            pool,
            books: Arc::clone(books),
            rng,
            menu: Arc::clone(menu),
            depth,
            unjoined: Vec::new(),
            lanes: [Lane::new(), Lane::new()],
        }
    }

    pub fn choose(&mut self) -> Action {
        pick(&mut self.rng, &self.menu)
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Execute => self.execute(),
            Action::Burst => (0..self.rng.usize(..40)).for_each(|_| self.execute()),
            Action::Submit => self.submit(),
            Action::Join => {
                self.submit();
                self.collect();
            }
            Action::Cancel => self.cancel(),
            Action::DropResult => self.drop_result(),
            Action::UsePermit => self.use_permit(),
            Action::DropWait => {
                let mut wait = self.pool.reserve();
                let _permit = (&mut wait).now_or_never();
                self.dally();
            }
            Action::Interrupt => self.interrupt(),
            Action::Run => self.run(),
            Action::DropRun => self.drop_run(),
            Action::Timer => self.timer(),
            Action::Series => self.series(),
            Action::Keyed => (0..self.rng.usize(..8)).for_each(|_| self.keyed()),
            Action::Retry => self.retry(),
            Action::TimeOut => self.time_out(),
            Action::WaitIdle => _ = self.pool.wait_idle(moment(&mut self.rng)),
            Action::InvokeAll => self.invoke_all(),
            Action::InvokeAny => self.invoke_any(),
            Action::TaskSet => self.task_set(),
            Action::Map => self.map(),
            Action::Scope => self.scope(),
            Action::Spawn => self.spawn(),
            Action::Callback => self.callback(),
            Action::Stream => self.stream(),
            Action::SetGroup => self.set_group(),
            Action::CancelGroup => _ = self.pool.cancel_group(self.rng.u8(..GROUPS)),
            Action::Nest => self.nest(),
            Action::HoldPermit => self.hold_permit(),
        }
    }

    /// Joins every handle that was kept.
    pub fn collect(&mut self) {
        for (handle, record) in mem::take(&mut self.unjoined) {
            record.settle(handle.join());
        }
    }

    /// A task that gives its record's id, and now and then sleeps or panics.
    fn plain_task(&mut self) -> (impl FnOnce() -> usize + Send + use<>, Arc<Record>) {
        let (token, record) = self.books.token();
        let (roll, nap) = (self.rng.u8(..32), moment(&mut self.rng).subsec_nanos());
        let task = move || {
            token.note_only_run();
            match roll {
                0 => _ = corepool::sleep(Duration::from_nanos(nap.into())),
                1 | 2 => token.books.panic(),
                _ => {}
            }
            token.record.id()
        };
        (task, record)
    }

    /// As [`Self::plain_task`], and now and then it uses the pool too.
    fn task(&mut self) -> (impl FnOnce() -> usize + Send + use<>, Arc<Record>) {
        let inner = self.inner().filter(|_| self.rng.u8(..8) == 0);
        self.task_with(inner)
    }

    fn task_with(
        &mut self,
        inner: Option<Box<Self>>,
    ) -> (impl FnOnce() -> usize + Send + use<>, Arc<Record>) {
        let (task, record) = self.plain_task();
        let task = move || {
            let id = task();
            if let Some(mut inner) = inner {
                inner.take_turn();
            }
            id
        };
        (task, record)
    }

    /// A task that returns only when it is interrupted.
    fn endless_task(&mut self) -> (impl FnOnce() -> usize + Send + use<>, Arc<Record>) {
        let (token, record) = self.books.token();
        let task = move || {
            token.note_only_run();
            // A job that was handed back has no pool to interrupt it.
            if !is_in_job() {
                corepool::sleep(Duration::MAX).unwrap_err();
            }
            token.record.id()
        };
        (task, record)
    }

    fn tasks(&mut self) -> (Vec<impl FnOnce() -> usize + Send + use<>>, Vec<Arc<Record>>) {
        let (tasks, records): (_, Vec<_>) = (0..self.rng.usize(..8)).map(|_| self.task()).unzip();
        records.iter().for_each(|record| record.may_wait_in_line());
        (tasks, records)
    }

    fn set_group(&mut self) {
        let (rng, mut limits) = (&mut self.rng, GroupLimits::new());
        if rng.bool() {
            limits = limits.weight(rng.u32(1..4));
        }
        if rng.bool() {
            limits = limits.max_running(rng.usize(1..=2));
        }
        if rng.bool() {
            limits = limits.rate(rng.u32(1..4), moment(rng));
        }
        self.pool.set_group(rng.u8(..GROUPS), limits);
    }

    fn dally(&mut self) {
        match self.rng.u8(..16) {
            0 => thread::sleep(moment(&mut self.rng)),
            _ => (0..self.rng.u32(..200)).for_each(|_| std::hint::spin_loop()),
        }
    }

    fn timeout(&mut self) -> Duration {
        if self.rng.bool() {
            moment(&mut self.rng)
        } else {
            Duration::MAX
        }
    }

    fn keep<F>(&mut self, sent: Result<TaskHandle<usize>, Rejected<F>>, record: Arc<Record>) {
        match sent {
            Ok(handle) => self.unjoined.push((handle, record)),
            Err(_) => record.tell(Told::Rejected),
        }
    }

    fn permit(&mut self) -> Option<Permit> {
        let reserved = match self.rng.u8(..4) {
            0 => self.pool.try_reserve(),
            1 => self.pool.reserve_timeout(moment(&mut self.rng)),
            2 => self.pool.reserve_blocking(),
            _ => block_on(self.pool.reserve()),
        };
        reserved
            .inspect_err(|_| self.books.refused_permits.bump())
            .ok()
    }
}

/// Gives a task a priority, and sometimes a group, a key that all actors share, and a time limit.
fn vary<'a>(task: TaskBuilder<'a>, rng: &mut Rng) -> TaskBuilder<'a> {
    let mut task = task.priority(rng.i32(-1..=1));
    if rng.u8(..3) == 0 {
        task = task.group(rng.u8(..GROUPS));
    }
    if rng.u8(..4) == 0 {
        task = task.key(pick(rng, &["left", "right"]));
    }
    match rng.u8(..16) {
        0 | 1 => task.max_queue_wait(moment(rng)),
        2 => task.label("labelled"),
        3 => task.max_run_time(moment(rng)),
        4 | 5 => task.timeout(moment(rng) * 4),
        _ => task,
    }
}
