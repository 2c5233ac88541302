//! The rules that hold at every step, shown on a pool that is driven by hand.

use std::time::Duration;

use fastrand::Rng;

use crate::controller::{Controller, Interval, Next, Observation, Reason, Step, Window};

const MS: Duration = Duration::from_millis(1);

/// A full pool with a backlog.
struct Rig {
    controller: Controller,
    seen: Observation,
    next: Next,
    ended: f64,
}

impl Rig {
    fn new(core: usize, max: usize) -> Self {
        Self {
            controller: Controller::new(core),
            seen: Observation {
                running: core,
                waiting: 1000,
                core,
                max,
                ..Observation::default()
            },
            next: Next::At(Duration::ZERO),
            ended: 0.0,
        }
    }

    /// A pool on a downstream that ends 2,000 tasks a second, just as it starts to try fewer
    /// threads. Also gives the size that it came from.
    fn trying_fewer(refusals_a_step: u64) -> (Self, usize) {
        let mut rig = Self::new(2, 200);
        for _ in 0..10_000 {
            let home = rig.controller.search.home();
            rig.seen.refused += refusals_a_step;
            let step = rig.run(rig.seen.running.min(20) as f64 * 100.0);
            if step.limit < home && rig.seen.now > 10_000 * MS {
                return (rig, home);
            }
        }
        panic!("the controller never tried fewer threads");
    }

    fn step(&mut self) -> Step {
        let step = self.controller.step(self.seen);
        self.next = step.next;
        step
    }

    /// Ends tasks at this rate until the next step, and takes it.
    fn run(&mut self, tasks_a_second: f64) -> Step {
        let Next::At(at) = self.next else {
            panic!("tasks wait, but the controller sleeps")
        };
        self.ended += tasks_a_second * (at - self.seen.now).as_secs_f64();
        self.seen.ended = self.ended as u64;
        self.seen.now = at;
        let step = self.step();
        if tasks_a_second > 0.0 || step.limit > self.seen.running {
            self.seen.running = step.limit;
        }
        step
    }

    /// Ends no task until the limit moves for a stall. Gives the time that took.
    fn stall(&mut self) -> Duration {
        let start = self.seen.now;
        while self.run(0.0).reason != Some(Reason::Stall) {
            assert!(self.seen.now < start + 60_000 * MS, "no thread was added");
        }
        self.seen.now - start
    }
}

#[test]
fn nothing_happens_while_nothing_waits() {
    let (mut rig, _) = Rig::trying_fewer(0);
    let limit = rig.controller.limit();
    rig.seen.waiting = 0;
    for ended in [1000, 0, 0, 5, 1000] {
        rig.seen.now += 1000 * MS;
        rig.seen.ended += ended;
        assert_eq!(
            rig.step(),
            Step {
                limit,
                reason: None,
                next: Next::WhenTasksWait
            }
        );
    }
}

#[test]
fn idle_threads_do_not_count_against_a_size() {
    let full = Observation {
        running: 10,
        waiting: 1,
        ..Observation::default()
    };
    let drained = Observation {
        now: 1000 * MS,
        ended: 600,
        running: 2,
        waiting: 0,
        ..full
    };
    let mut window = Window::new(Duration::ZERO, 10);
    window.record(&Interval::between(&full, &drained, 10));
    // On average six of the ten threads ended those tasks.
    assert_eq!(window.measure().unwrap().throughput.round(), 1000.0);
}

#[test]
fn a_refusal_ends_a_probe_of_fewer_threads() {
    let (mut rig, home) = Rig::trying_fewer(0);
    rig.seen.refused += 1;
    let step = rig.step();
    assert_eq!((step.limit, step.reason), (home, Some(Reason::Refusal)));
    for _ in 0..100 {
        assert!(rig.run(2000.0).limit >= home);
    }
}

#[test]
fn refusals_from_before_the_probe_do_not_end_it() {
    let (mut rig, home) = Rig::trying_fewer(1);
    rig.seen.refused += 1;
    assert!(rig.step().limit < home);
}

#[test]
fn a_stall_adds_a_thread_every_500_ms_up_to_max() {
    let mut rig = Rig::new(2, 5);
    for limit in 3..=5 {
        assert_eq!(rig.stall(), 500 * MS);
        assert_eq!(rig.controller.limit(), limit);
    }
    for _ in 0..100 {
        assert_eq!(rig.run(0.0).limit, 5);
    }
}

#[test]
fn tasks_that_wait_for_a_25th_are_freed_in_under_3_s() {
    for (core, earlier_tasks) in [(1, 0), (2, 0), (2, 1000)] {
        let mut rig = Rig::new(core, core);
        while rig.seen.ended < earlier_tasks {
            rig.run(200.0);
        }
        rig.seen.max = 200;
        let start = rig.seen.now;
        while rig.seen.running < 25 {
            rig.run(0.0);
        }
        assert_eq!(rig.seen.now - start, 2500 * MS);

        // These may be hung calls, so no more come at once.
        let running = rig.seen.running;
        (0..20).for_each(|_| _ = rig.stall());
        assert_eq!(rig.seen.running, running + 20);
    }
}

#[test]
fn tasks_that_never_end_do_not_keep_holding_up_short_ones() {
    const ENDLESS: usize = 6;
    let mut rig = Rig::new(2, 2);
    while rig.seen.ended < 1000 {
        rig.run(200.0);
    }
    rig.seen.max = ENDLESS + 2;
    let start = rig.seen.now;
    while rig.seen.now < start + 60_000 * MS {
        let free = rig.seen.running.saturating_sub(ENDLESS);
        let before = rig.seen.running.min(ENDLESS);
        let step = rig.run(free as f64 * 100.0);
        rig.seen.running = rig.seen.running.max(before);
        let is_late = rig.seen.now > start + 20_000 * MS;
        assert!(
            !is_late || step.reason != Some(Reason::Check),
            "{:?}",
            rig.seen
        );
    }
}

#[test]
fn slow_tasks_stall_after_twice_their_usual_time() {
    // Four threads that end two tasks a second take 2 s for each.
    let mut rig = Rig::new(4, 4);
    while rig.seen.ended < 100 {
        rig.run(2.0);
    }
    rig.seen.max = 5;
    let waited = rig.stall();
    assert!(waited.abs_diff(4000 * MS) < 100 * MS, "{waited:?}");
    assert_eq!(rig.controller.limit(), 5);

    // That may have been chance, so the thread is only lent.
    for _ in 0..50 {
        rig.run(2.0);
    }
    assert_eq!(
        (rig.controller.search.home(), rig.controller.stall.lent()),
        (4, 0)
    );
}

#[test]
fn one_stall_does_not_lengthen_the_next() {
    let mut rig = Rig::new(2, 200);
    for _ in 0..10 {
        assert_eq!(rig.stall(), 500 * MS);
        rig.ended += 1.0;
        rig.run(0.0);
    }
}

#[test]
fn idle_time_is_no_stall() {
    let mut rig = Rig::new(2, 200);
    (rig.seen.running, rig.seen.waiting) = (0, 0);
    rig.step();
    (rig.seen.running, rig.seen.waiting) = (2, 1);
    rig.seen.now += 60_000 * MS;
    assert_eq!(rig.step().limit, 2);
    assert_eq!(rig.stall(), 500 * MS);
}

#[test]
fn a_stall_under_a_lowered_limit_makes_room_beside_the_running_tasks() {
    let (mut rig, home) = Rig::trying_fewer(0);
    rig.seen.running = home;
    rig.stall();
    assert_eq!(rig.controller.limit(), home + 1);
}

#[test]
fn a_limit_that_the_pool_raised_is_kept() {
    let mut rig = Rig::new(2, 200);
    rig.step();
    rig.controller.raised_to(3);
    assert_eq!((rig.step().limit, rig.step().reason), (3, None));

    let (mut rig, home) = Rig::trying_fewer(0);
    rig.controller.raised_to(rig.controller.limit() + 1);
    assert_eq!(rig.controller.limit(), home);
}

#[test]
fn the_limit_follows_core_and_max_at_once() {
    let mut rig = Rig::new(0, 10);
    rig.seen.waiting = 0;
    assert_eq!(rig.step().limit, 1);
    for (core, max, limit) in [(6, 10, 6), (0, 4, 4)] {
        (rig.seen.core, rig.seen.max) = (core, max);
        let step = rig.step();
        assert_eq!((step.limit, step.reason), (limit, Some(Reason::Bounds)));
    }
    assert_eq!(Reason::Bounds.to_string(), "core or max changed");
}

#[test]
fn any_observations_give_a_sound_step() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut rig = Rig::new(rng.usize(..4), usize::MAX);
        for _ in 0..2000 {
            let mut any = |bits: u32| {
                let bits = rng.u32(..=bits);
                rng.u64(..1 << bits)
            };
            rig.seen.now += Duration::from_micros(any(24));
            rig.seen.ended += any(16);
            rig.seen.failed += any(16) * any(1);
            rig.seen.refused += u64::from(any(3) > 4);
            rig.seen.running = any(8) as usize;
            rig.seen.waiting = any(16) as usize;
            if rng.u8(..) == 0 {
                rig.seen.core = rng.usize(..10);
                rig.seen.max = rig.seen.core.max(1) + rng.usize(..100);
            }
            let before = rig.controller.limit();
            let step = rig.step();
            assert!(
                (rig.seen.core.max(1)..=rig.seen.max).contains(&step.limit),
                "seed {seed}"
            );
            assert_eq!(step.reason.is_some(), step.limit != before, "seed {seed}");
            match step.next {
                Next::At(at) => assert!(at > rig.seen.now, "seed {seed}"),
                Next::WhenTasksWait => assert_eq!(rig.seen.waiting, 0, "seed {seed}"),
            }
        }
    }
}
