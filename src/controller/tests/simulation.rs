//! A discrete-event simulation of pools, their load and their downstream.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use super::downstream::{Downstream, End, Kind};
use super::rivals::Sizer;
use super::scenario::{CORE, Load, MAX, Machine, Scenario, TimeOut, exponential};
use crate::controller::{Next, Observation};

/// The measured part of a run.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    /// The work done in a second. Unlike a count of tasks, it owes nothing to lucky draws.
    pub(super) throughput: f64,
    /// The part of that work which ended in an answer.
    pub(super) answered: f64,
    /// The mean number of running tasks, in all pools.
    pub(super) running: f64,
    pub(super) steps_a_second: f64,
    pub(super) arrived: u64,
    pub(super) refused: u64,
    /// Every limit that a step gave.
    pub(super) limits: BTreeSet<usize>,
    /// The tasks that each pool ended.
    pub(super) ended: Vec<u64>,
}

pub(super) fn simulate<S: Sizer>(scenario: &Scenario, seed: u64, sizer: impl Fn() -> S) -> Outcome {
    let mut world = World::new(*scenario, seed, sizer);
    if let Some(knee) = scenario.moves_to {
        world.run_for(scenario.seconds);
        world.downstream.move_knee(knee);
    }
    if let Some(factor) = scenario.slows_by {
        world.run_for(scenario.seconds);
        world.scenario.task_seconds *= factor;
    }
    world.run_for(scenario.seconds * 2.0 / 3.0);
    world.run_for(scenario.seconds / 3.0)
}

struct Pool<S> {
    sizer: S,
    limit: usize,
    seen: Observation,
    /// `None` while the sizer sleeps until tasks wait.
    next_step: Option<f64>,
}

#[derive(Clone, Copy)]
enum Event {
    TaskEnds(End),
    TaskArrives,
    SpeedChanges,
    Step(usize),
    Stop,
}

pub(super) struct World<S> {
    pub(super) scenario: Scenario,
    now: f64,
    pools: Vec<Pool<S>>,
    pub(super) downstream: Downstream,
    next_arrival: f64,
    next_speed_change: f64,
    background_speed: f64,
    // Each source of chance has its own generator, so that every sizer meets the same world.
    task_times: Rng,
    arrivals: Rng,
    speeds: Rng,
    delays: Rng,
}

impl<S: Sizer> World<S> {
    pub(super) fn new(scenario: Scenario, seed: u64, sizer: impl Fn() -> S) -> Self {
        let (waiting, next_arrival) = match scenario.load {
            Load::Closed { clients } => (clients, f64::INFINITY),
            Load::Open { .. } => (0, 0.0),
        };
        let time_out = match scenario.time_out {
            TimeOut::Never => None,
            TimeOut::Pool(seconds) | TimeOut::Client(seconds) => Some(seconds),
        };
        let mut rng = Rng::with_seed(seed);
        let pool = |index| Pool {
            sizer: sizer(),
            limit: CORE,
            seen: Observation {
                waiting,
                core: CORE,
                max: MAX,
                ..Observation::default()
            },
            next_step: Some(index as f64 * rng.f64()),
        };
        Self {
            scenario,
            now: 0.0,
            pools: (0..scenario.pools).map(pool).collect(),
            downstream: Downstream::new(scenario.kind, scenario.knee, time_out),
            next_arrival,
            next_speed_change: 0.0,
            background_speed: 1.0,
            task_times: rng.fork(),
            arrivals: rng.fork(),
            speeds: rng.fork(),
            delays: rng.fork(),
        }
    }

    pub(super) fn run_for(&mut self, seconds: f64) -> Outcome {
        let stop = self.now + seconds;
        let mut outcome = Outcome {
            ended: vec![0; self.pools.len()],
            ..Outcome::default()
        };
        let mut running: usize = self.pools.iter().map(|pool| pool.seen.running).sum();
        self.downstream.work_done = 0.0;
        loop {
            let (at, event) = self.next_event(stop);
            outcome.running += running as f64 * (at - self.now) / seconds;
            self.downstream.run_for(at - self.now);
            self.now = at;
            let index = match event {
                Event::TaskEnds(end) => {
                    let index = self.end_task(end, &mut outcome);
                    running -= 1;
                    outcome.ended[index] += 1;
                    index
                }
                Event::TaskArrives => self.admit_task(&mut outcome),
                Event::Step(index) => {
                    self.step(index);
                    outcome.limits.insert(self.pools[index].limit);
                    outcome.steps_a_second += 1.0 / seconds;
                    index
                }
                Event::SpeedChanges => {
                    self.change_speed();
                    continue;
                }
                Event::Stop => break,
            };
            running += self.start_tasks(index);
        }
        Outcome {
            throughput: self.downstream.work_done / seconds,
            answered: outcome.answered / seconds,
            ..outcome
        }
    }

    fn next_event(&self, stop: f64) -> (f64, Event) {
        let mut first = (stop, Event::Stop);
        let mut offer = |at: f64, event| {
            if at < first.0 {
                first = (at, event);
            }
        };
        let (seconds, end) = self.downstream.next_end();
        offer(self.now + seconds, Event::TaskEnds(end));
        offer(self.next_arrival, Event::TaskArrives);
        offer(self.next_speed_change, Event::SpeedChanges);
        for (index, pool) in self.pools.iter().enumerate() {
            offer(pool.next_step.unwrap_or(f64::INFINITY), Event::Step(index));
        }
        first
    }

    fn end_task(&mut self, end: End, outcome: &mut Outcome) -> usize {
        let call = self.downstream.end(end);
        let seen = &mut self.pools[call.pool].seen;
        match (end, self.scenario.time_out) {
            (End::Answer, _) => outcome.answered += call.work as f64,
            (End::TimeOut, TimeOut::Pool(_)) => seen.failed += 1,
            _ => {}
        }
        seen.running -= 1;
        seen.ended += 1;
        if let Load::Closed { .. } = self.scenario.load {
            seen.waiting += 1;
        }
        call.pool
    }

    fn admit_task(&mut self, outcome: &mut Outcome) -> usize {
        let Load::Open { share, queue } = self.scenario.load else {
            unreachable!("only an open load has arrivals");
        };
        let knee = self.scenario.knee.max(self.scenario.moves_to.unwrap_or(0));
        let gap = self.scenario.task_seconds / (share * knee as f64);
        self.next_arrival += gap * exponential(&mut self.arrivals);
        outcome.arrived += 1;
        let index = self.arrivals.usize(..self.pools.len());
        let pool = &mut self.pools[index];
        if pool.seen.running < pool.limit || pool.seen.waiting < queue {
            pool.seen.waiting += 1;
        } else {
            pool.seen.refused += 1;
            outcome.refused += 1;
            pool.next_step.get_or_insert(self.now);
        }
        index
    }

    fn start_tasks(&mut self, index: usize) -> usize {
        let pool = &mut self.pools[index];
        let mut started = 0;
        while pool.seen.waiting > 0 && pool.seen.running < pool.limit {
            pool.seen.waiting -= 1;
            pool.seen.running += 1;
            started += 1;
            let seconds =
                self.scenario.task_seconds * self.scenario.times.draw(&mut self.task_times);
            self.downstream.start((seconds * 1e9) as u64, index);
        }
        if pool.seen.waiting > 0 && pool.next_step.is_none() {
            pool.next_step = Some(self.now);
        }
        started
    }

    fn step(&mut self, index: usize) {
        let delay = match self.scenario.machine {
            Machine::Quiet => 0.0001 * self.delays.f64(),
            Machine::Noisy if self.delays.f64() < 0.01 => 0.1 * self.delays.f64(),
            Machine::Noisy => 0.002 * exponential(&mut self.delays),
        };
        let pool = &mut self.pools[index];
        pool.seen.now = Duration::from_secs_f64(self.now);
        let step = pool.sizer.step(pool.seen);
        assert!((CORE..=MAX).contains(&step.limit), "{step:?}");
        pool.limit = step.limit;
        pool.next_step = match step.next {
            Next::At(time) => Some(time.as_secs_f64() + delay),
            Next::WhenTasksWait => None,
        };
    }

    fn change_speed(&mut self) {
        const PERIOD: f64 = 0.02;
        self.next_speed_change += PERIOD;
        if self.scenario.machine == Machine::Noisy && self.speeds.f64() < PERIOD {
            self.background_speed = 1.0 - 0.3 * self.speeds.f64();
        }
        // The scheduler gives up to a fifth of the cores' time to others.
        let taken = if self.scenario.kind == Kind::Cpu {
            0.2 * self.speeds.f64()
        } else {
            0.0
        };
        self.downstream.speed = self.background_speed * (1.0 - taken);
    }
}
