//! What the simulation's submitters do.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::simulation::{Call, Newcomer, Simulation};
use super::tasks::Record;
use super::world::Flag;
use crate::ledger::{
    Answer, Event, Eviction, Placement, Request, Sender, Starter, Threads, Waiter,
};
use crate::reason::RejectReason;
use crate::settings::Policy;
use crate::state::State;
use crate::stats::DropCause;
use crate::task::{InlineFn, Kind, Meta, Runner, Ticket, Work, WorkerId};

const MOST_CALLERS: usize = 4;

impl Simulation {
    pub(super) fn new_request(&mut self, meta: Meta) -> Request {
        if meta.kind == Kind::Retrying {
            self.start_clock();
            self.unlock();
        }
        let waits = [
            meta.max_queue_wait,
            meta.timeout,
            self.ledger.settings().max_queue_wait,
        ];
        let wait = waits.into_iter().flatten().min().unwrap_or(Duration::MAX);
        let mut record = Record::new(meta);
        record.deadline = self.now().plus(wait).min(record.task.meta().finish_by);
        let stamp = self.ledger.arrive(record.task.meta());
        let request = Request::of(record.task.clone(), stamp);
        self.tasks.push(record);
        request
    }

    /// Gives the task's index.
    pub(super) fn submit(&mut self, meta: Meta, sender: Sender, lines_up: bool) -> usize {
        let task = self.new_request(meta);
        self.send(Some(task), sender, lines_up);
        self.tasks.len() - 1
    }

    /// Sends a bare closure, by the fast path if that is open.
    pub(super) fn execute(&mut self) {
        let token = Arc::clone(&self.bare);
        let work = Work::Inline(InlineFn::new(move || drop(token)));
        if let Some((vacancy, stamp)) = self.ledger.admit_fast(None, 0) {
            vacancy.fill(work, stamp);
            if self.ledger.is_work_noticed() {
                return self.ledger.check();
            }
            return self.end_flow();
        }
        let (priority, stamp) = (0, self.ledger.arrive(work.meta()));
        let task = Request {
            work,
            priority,
            stamp,
        };
        self.send(Some(task), Sender::Outsider, false);
    }

    pub(super) fn send(&mut self, task: Option<Request>, sender: Sender, lines_up: bool) {
        task.as_ref().inspect(|task| self.give_turn(task));
        let task = match task.map(|task| self.ledger.admit_plainly(task)) {
            Some(Ok(())) => return self.end_flow(),
            refused => refused.and_then(Result::err),
        };
        let threads = Threads::NotAsked;
        self.place(Newcomer {
            task,
            sender,
            threads,
            lines_up,
        });
    }

    pub(super) fn use_permit(&mut self, meta: Meta) {
        let Some(room) = self.permits.pop() else {
            return;
        };
        let line = self.ledger.waits.line();
        let passes_line = (meta.key.as_ref()).is_some_and(|key| line.first_of_key(key).is_some());
        let task = self.new_request(meta);
        match self.ledger.give_back(room) {
            Ok(()) => self.enqueue(task),
            Err(reason) => self.refuse(Some(task), reason),
        }
        let record = self.tasks.last_mut().unwrap();
        record.had_permit = true;
        // It has its place already, and so does not wait for those of its key that are in line.
        record.turn.take_if(|_| passes_line);
        self.unlock();
    }

    pub(super) fn drop_permit(&mut self) {
        _ = self.permits.pop().map(|room| self.ledger.give_back(room));
        self.unlock();
    }

    pub(super) fn schedule(&mut self, meta: Meta, delay: Duration) {
        if self.ledger.state() == State::Running {
            let mut record = Record::new(meta);
            let due = self.now().plus(delay);
            record.set_due(due);
            self.start_clock();
            self.ledger.schedule(&record.task, due);
            self.tasks.push(record);
            self.end_flow();
        }
    }

    pub(super) fn give_turn(&mut self, task: &Request) {
        self.last_turn += 1;
        if let Some(index) = task.work.header().and_then(|task| self.index_of(task)) {
            self.tasks[index].turn = Some(self.last_turn);
        }
    }

    fn enqueue(&mut self, task: Request) {
        self.give_turn(&task);
        self.ledger.enqueue(task);
    }

    fn refuse(&mut self, task: Option<Request>, reason: RejectReason) {
        self.refusals.push(reason);
        if let Some(task) = task {
            task.work.refuse(reason, &self.world.counters);
        }
    }

    /// Ends the hold of the lock.
    pub(super) fn place(&mut self, new: Newcomer) {
        let meta = new
            .task
            .as_ref()
            .map_or(Meta::of(Kind::Plain), Request::meta);
        match self.ledger.place(meta, new.sender, new.threads) {
            Placement::Room => match new.task {
                Some(task) => self.enqueue(task),
                None => self.permits.push(self.ledger.reserve(new.sender)),
            },
            placement @ (Placement::OwnThread | Placement::AnotherThread) => {
                let asker = Some((new, placement == Placement::OwnThread));
                self.calls
                    .push(Call::Start(self.ledger.begin_start(), asker));
            }
            Placement::AwaitThread => {
                let decided = self.watch(Event::StartDecided);
                self.calls.push(Call::AwaitStart(new, decided));
            }
            Placement::Again => self.calls.push(Call::Place(new)),
            Placement::Full => self.apply_policy(new),
            Placement::Refused(reason) => self.refuse(new.task, reason),
        }
        self.unlock();
    }

    fn apply_policy(&mut self, new: Newcomer) {
        let Some(task) = new.task.as_ref().filter(|_| !new.lines_up) else {
            // A future's task stands in line with no caller. A request for a permit has one.
            let has_caller = new.task.is_none();
            return self.line_up(new, has_caller);
        };
        let callers = self.threads().count() - self.workers().count();
        let caller = Starter::Caller(Runner::Caller(self.last_turn as u64));
        let may_run = callers < MOST_CALLERS && self.ledger.may_start(task.work.header(), caller);
        match self.ledger.settings().when_full {
            Policy::CallerRuns if may_run => {
                self.give_turn(task);
                if let Some(taken) = self.ledger.start(new.task.unwrap(), caller) {
                    let slot = self.add_thread(caller.runner());
                    self.enter(slot, taken, caller);
                }
            }
            Policy::CallerRuns | Policy::Block => self.line_up(new, true),
            Policy::DiscardOldest => match self.ledger.evict_for(task) {
                Eviction::Made => self.enqueue(new.task.unwrap()),
                Eviction::NothingToEvict => self.refuse(new.task, RejectReason::Full),
                Eviction::Again => self.calls.push(Call::Place(new)),
            },
            Policy::Abort => self.refuse(new.task, RejectReason::Full),
            Policy::Discard => {
                let work = new.task.unwrap().work;
                work.discard(DropCause::Discarded, &self.world.counters);
            }
        }
    }

    pub(super) fn line_up(&mut self, Newcomer { task, sender, .. }: Newcomer, has_caller: bool) {
        task.as_ref().inspect(|task| self.give_turn(task));
        let flag = Arc::<Flag>::default();
        let (caller, runner) = (has_caller.then(|| Arc::clone(&flag).into()), None);
        let ticket = self.ledger.join_line(Waiter {
            task,
            caller,
            runner,
            sender,
        });
        if let Some(ticket) = ticket.filter(|_| has_caller) {
            self.calls.push(Call::AwaitRoom(ticket, flag));
        }
    }

    /// For a caller that has been woken.
    pub(super) fn take_answer(&mut self, ticket: Ticket) -> Answer {
        match self.ledger.poll_line(ticket, &mut Waker::noop().clone()) {
            Poll::Ready(answer) => answer,
            Poll::Pending => panic!("a caller was woken with no answer"),
        }
    }

    pub(super) fn accept(&mut self, answer: Answer) {
        match answer {
            Answer::Room(room) => self.permits.push(room),
            Answer::Refused(reason, task) => self.refuse(task, reason),
            Answer::Done => {}
        }
        self.unlock();
    }

    /// Takes a call one step further. One that waits for room, and has not been woken, gives up.
    pub(super) fn go_on(&mut self, call: Call) {
        match call {
            Call::Place(new) | Call::AwaitStart(new, _) => self.place(new),
            Call::Start(id, asker) => self.decide_start(id, asker),
            Call::AwaitRoom(ticket, flag) => {
                let answer = if flag.is_raised() {
                    self.take_answer(ticket)
                } else {
                    self.ledger.leave_line(ticket)
                };
                self.accept(answer);
            }
            Call::Grow => self.grow(),
            Call::Withdraw(task) => self.withdraw(&task),
            Call::Resume(effect) => self.resume(effect),
        }
    }

    fn grow(&mut self) {
        if self.ledger.take_thread_order() {
            self.calls
                .push(Call::Start(self.ledger.begin_start(), None));
        }
        self.unlock();
    }

    fn decide_start(&mut self, id: WorkerId, asker: Option<(Newcomer, bool)>) {
        let starter = Starter::Worker(Runner::Worker(id));
        let slot = (!self.refuses_threads).then(|| self.add_thread(starter.runner()));
        if slot.is_some() {
            self.ledger.finish_start();
        } else {
            self.has_refused_thread = true;
            self.ledger.fail_start();
            self.unlock();
        }
        let Some((mut new, is_own)) = asker else {
            if let Some(slot) = slot
                && let Some(taken) = self.ledger.start_joined(id)
            {
                self.ledger.warm_up();
                self.enter(slot, taken, starter);
            }
            return self.grow();
        };
        new.threads = if self.refuses_threads {
            Threads::Refused
        } else {
            Threads::Started
        };
        let may_start = |task: &mut Request| {
            let ledger = &mut self.ledger;
            is_own
                && new.threads == Threads::Started
                && ledger.admits(task.meta(), new.sender)
                && ledger.may_start(task.work.header(), starter)
        };
        let Some(task) = new.task.take_if(may_start) else {
            return self.place(new);
        };
        self.give_turn(&task);
        if let Some(taken) = self.ledger.start(task, starter) {
            self.ledger.warm_up();
            self.enter(slot.unwrap(), taken, starter);
        }
        self.unlock();
    }
}
