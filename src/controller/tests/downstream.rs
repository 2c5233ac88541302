//! What the simulated tasks spend their time on.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// How a downstream with a knee at `k` behaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Tasks do not disturb each other.
    Sleep,
    /// All tasks share `k` cores.
    Cpu,
    /// It serves `k` tasks at a time, in order.
    Slots,
    /// Past `k`, throughput falls with the square of the tasks: to a quarter at twice `k`.
    Collapse,
    /// Past `k`, throughput falls to half at twice `k`, and to no less than a tenth.
    Thrash,
    /// Throughput bends gently, and is within 5% of its most at 1.5 times `k`.
    Soft,
}

/// What calls do while the downstream is down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outage {
    /// They get nowhere, and go on when it is back, unless they time out before.
    Hang,
    /// They fail after this many seconds. The pool takes them for tasks that went well.
    Fail(f64),
    /// The same, but one at a time, as when the cost of a failure is that of the CPU.
    FailInTurn(f64),
}

/// A running task.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call {
    /// In nanoseconds of the downstream's clock.
    start: u64,
    /// Tells calls apart that are otherwise the same.
    number: u64,
    pub(super) work: u64,
    pub(super) pool: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Answer,
    Error,
    TimeOut,
}

/// Serves the running tasks. Work is counted in the nanoseconds that a task would take alone.
pub(super) struct Downstream {
    kind: Kind,
    knee: usize,
    /// The work that a task would have got if it had been served from the start.
    progress: f64,
    /// The `progress` at which each served task ends.
    served: BinaryHeap<Reverse<(u64, Call)>>,
    line: VecDeque<Call>,
    /// The time at which each of these calls fails.
    failing: VecDeque<(f64, Call)>,
    now: f64,
    calls: u64,
    time_out: Option<f64>,
    pub(super) outage: Option<Outage>,
    /// The work done so far, on all tasks.
    pub(super) work_done: f64,
    /// What the rest of the machine leaves of the usual speed.
    pub(super) speed: f64,
}

impl Downstream {
    pub(super) fn new(kind: Kind, knee: usize, time_out: Option<f64>) -> Self {
        Self {
            kind,
            knee,
            progress: 0.0,
            served: BinaryHeap::new(),
            line: VecDeque::new(),
            failing: VecDeque::new(),
            now: 0.0,
            calls: 0,
            time_out,
            outage: None,
            work_done: 0.0,
            speed: 1.0,
        }
    }

    pub(super) fn move_knee(&mut self, knee: usize) {
        self.knee = knee;
        self.serve_line();
    }

    pub(super) fn start(&mut self, work: u64, pool: usize) {
        let start = (self.now * 1e9) as u64;
        self.calls += 1;
        let call = Call {
            start,
            number: self.calls,
            work,
            pool,
        };
        match self.outage {
            Some(Outage::Fail(seconds)) => self.failing.push_back((self.now + seconds, call)),
            Some(Outage::FailInTurn(seconds)) => {
                let turn = self.failing.back().map_or(self.now, |(at, _)| *at);
                self.failing.push_back((turn + seconds, call));
            }
            Some(Outage::Hang) | None => self.line.push_back(call),
        }
        self.serve_line();
    }

    /// The seconds until a task ends, if nothing changes, and how it ends.
    pub(super) fn next_end(&self) -> (f64, End) {
        let mut first = (f64::INFINITY, End::Answer);
        if let Some(Reverse((end, _))) = self.served.peek()
            && self.outage != Some(Outage::Hang)
        {
            first.0 = (*end as f64 - self.progress) / self.pace();
        }
        if let Some((at, _)) = self.failing.front()
            && at - self.now < first.0
        {
            first = (at - self.now, End::Error);
        }
        if let Some(time_out) = self.time_out
            && let Some(call) = self.oldest()
            && let left = call.start as f64 / 1e9 + time_out - self.now
            && left < first.0
        {
            first = (left, End::TimeOut);
        }
        (first.0.max(0.0), first.1)
    }

    pub(super) fn run_for(&mut self, seconds: f64) {
        self.now += seconds;
        if self.outage != Some(Outage::Hang) {
            let work = seconds * self.pace();
            self.progress += work;
            self.work_done += work * self.served.len() as f64;
        }
    }

    /// Ends the task that is due to end in this way.
    pub(super) fn end(&mut self, end: End) -> Call {
        let call = match end {
            End::Answer => self.served.pop().map(|Reverse((_, call))| call),
            End::Error => self.failing.pop_front().map(|(_, call)| call),
            End::TimeOut => {
                let oldest = self.oldest();
                self.served
                    .retain(|Reverse((_, call))| Some(*call) != oldest);
                oldest
            }
        };
        self.serve_line();
        call.expect("a task is due")
    }

    /// Calls are served in order, so none in the line is older.
    fn oldest(&self) -> Option<Call> {
        self.served.iter().map(|Reverse((_, call))| *call).min()
    }

    fn serve_line(&mut self) {
        while (self.kind != Kind::Slots || self.served.len() < self.knee)
            && let Some(call) = self.line.pop_front()
        {
            self.served
                .push(Reverse((self.progress as u64 + call.work, call)));
        }
    }

    /// The work that each served task gets in a second.
    fn pace(&self) -> f64 {
        let load = self.served.len() as f64 / self.knee as f64;
        let slowdown = match self.kind {
            Kind::Cpu if load > 1.0 => load,
            Kind::Collapse if load > 1.0 => load * load * load,
            Kind::Thrash if load > 1.0 => load * load.min(10.0),
            Kind::Soft => (1.0 + load.powi(4)).powf(0.25),
            _ => 1.0,
        };
        1e9 * self.speed / slowdown
    }
}
