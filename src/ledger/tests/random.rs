//! Random lives of a pool. `COREPOOL_SEEDS=17..18` picks the seeds.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use fastrand::Rng;

use super::simulation::{Call, Doing, Simulation};
use super::tasks::{Record, meta};
use super::waiting::Wait;
use super::world::{CLOCK, ms};
use crate::group_limits::GroupLimits;
use crate::ledger::{Event, Help, Ledger, Sender};
use crate::settings::{Growth, KeepTimers, Policy, Queue, Settings};
use crate::state::State;
use crate::sync::Tick;
use crate::task::{Kind, Meta, Phase, Until};

const SEEDS: Range<u64> = 0..if cfg!(miri) { 2 } else { 1000 };
const MOST_FAILURES: usize = 3;
const STEPS: usize = 200;
/// Far more steps than any pool of this size needs to come to rest.
const PATIENCE: usize = 2000;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

fn settings(rng: &mut Rng, kind: Queue) -> Settings {
    use Policy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    let max_threads = rng.usize(1..=4);
    Settings {
        core_threads: rng.usize(..=max_threads),
        max_threads,
        queue: match kind {
            Queue::Bounded(_) => Queue::Bounded(rng.usize(1..=5)),
            Queue::Priority(_) => Queue::Priority(rng.usize(1..=5)),
            other => other,
        },
        keep_alive: ms(pick(rng, &[1, 10, 60_000])),
        allow_core_timeout: rng.bool(),
        when_full: pick(rng, &[Abort, Block, CallerRuns, Discard, DiscardOldest]),
        growth: pick(
            rng,
            &[Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive],
        ),
        max_queue_wait: one_in(rng, 4).then(|| ms(20)),
        max_running_per_group: rng.bool().then(|| rng.usize(1..=2)),
        max_queued_per_key: one_in(rng, 3).then(|| rng.usize(1..=2)),
        ..Settings::default()
    }
}

fn group_limits(rng: &mut Rng) -> GroupLimits {
    let mut limits = GroupLimits::new().weight(rng.u32(1..=3));
    if rng.bool() {
        limits = limits.max_running(rng.usize(1..=2));
    }
    if one_in(rng, 3) {
        limits = limits.rate(rng.u32(1..=3), ms(20));
    }
    limits
}

impl Simulation {
    fn random_meta(&mut self) -> Meta {
        let (now, rng) = (self.now(), &mut self.rng);
        let finish_by = one_in(rng, 16).then(|| now.plus(ms(rng.u64(0..40))));
        let kind = pick(rng, &[Kind::Plain, Kind::Plain, Kind::Retrying]);
        let key = rng.bool().then(|| rng.u8(..3));
        let group = rng.bool().then(|| rng.u8(..2));
        Meta {
            priority: rng.i32(0..3),
            max_queue_wait: one_in(rng, 5).then(|| ms(rng.u64(0..20))),
            max_run_time: one_in(rng, 8).then(|| ms(5)),
            timeout: one_in(rng, 8).then(|| ms(rng.u64(1..30))),
            finish_by: finish_by.unwrap_or(Tick::NEVER),
            ..meta(kind, key, group)
        }
    }

    fn checked(&mut self, step: impl FnOnce(&mut Self)) {
        let was_idle = self.seems_idle();
        step(self);
        self.check_step(was_idle);
    }

    /// Moves one thread that would go on by itself. False if there is none.
    fn move_any(&mut self) -> bool {
        let is_due = |until| self.is_unparked[CLOCK] || until <= self.now();
        let can_move = |thread: &usize| match thread.checked_sub(CLOCK + 1) {
            None if *thread == CLOCK => self.clock.is_some_and(is_due),
            None => self.can_move(*thread),
            Some(call) => match &self.calls[call] {
                Call::AwaitStart(_, flag) | Call::AwaitRoom(_, flag) => flag.is_raised(),
                _ => true,
            },
        };
        let threads: Vec<_> = (0..=CLOCK + self.calls.len()).filter(can_move).collect();
        match self.rng.choice(threads) {
            None => return false,
            Some(CLOCK) => self.tick(),
            Some(slot @ ..CLOCK) => self.step(slot),
            Some(thread) => {
                let call = self.calls.remove(thread - CLOCK - 1);
                self.go_on(call);
            }
        }
        true
    }

    pub(super) fn come_to_rest(&mut self) {
        for _ in 0..PATIENCE {
            let mut has_moved = false;
            self.checked(|pool| has_moved = pool.move_any());
            if !has_moved {
                return self.check_rest();
            }
        }
        panic!("a livelock");
    }

    fn any_in_task(&mut self) -> Option<usize> {
        let slots: Vec<_> = (0..CLOCK).filter(|slot| self.is_in_task(*slot)).collect();
        self.rng.choice(slots)
    }

    fn end_any_task(&mut self) {
        if let Some(slot) = self.any_in_task() {
            self.step(slot);
        }
    }

    fn cancel_any(&mut self) {
        let live = self.tasks.iter().filter(|it| !it.task.phase().is_settled());
        let live: Vec<_> = live.map(|it| it.task.clone()).collect();
        match self.rng.choice(live) {
            Some(task) if task.phase() == Phase::Running => {
                task.interrupt(Phase::Interrupted)
                    .unwrap()
                    .deliver(&self.world.counters);
            }
            Some(task) => self.withdraw(&task),
            None => {}
        }
    }

    fn join_any(&mut self) {
        let can_join =
            |it: &Record| !it.task.phase().is_settled() && it.task.phase() != Phase::Loose;
        let tasks = (0..self.tasks.len()).filter(|index| can_join(&self.tasks[*index]));
        // Nobody has a task's handle until its submitter has returned.
        let is_being_sent = |task: usize| {
            (self.threads())
                .any(|it| matches!(it.doing, Doing::AwaitingRoom(.., sent) if sent == Some(task)))
        };
        let mut tasks = Vec::from_iter(tasks.filter(|it| !is_being_sent(*it)));
        self.rng.shuffle(&mut tasks);
        tasks.truncate(pick(&mut self.rng, &[1, 1, 1, 2, 3]));
        if let Some(slot) = self.any_in_task().filter(|_| !tasks.is_empty()) {
            use Help::{LastResort, Never, NoStack, WhenBusy};
            let help = pick(
                &mut self.rng,
                &[
                    WhenBusy, WhenBusy, WhenBusy, WhenBusy, LastResort, Never, Never, NoStack,
                ],
            );
            let wait = Wait {
                is_timed: help == LastResort || help != WhenBusy && one_in(&mut self.rng, 4),
                ..Wait::join(tasks[0], help)
            };
            self.begin_wait(slot, Wait { tasks, ..wait });
        }
    }

    /// Ends one of the waits that `may_end` allows. That gets `None` for a wait for room.
    fn give_up_any(&mut self, may_end: fn(Option<&Wait>) -> bool) {
        let waits = |slot: &usize| {
            self.threads[*slot].as_ref().is_some_and(|it| {
                matches!(it.doing, Doing::Blocked(_) | Doing::AwaitingRoom(..))
                    && may_end(it.frames.last().unwrap().wait.as_ref())
            })
        };
        let slots = Vec::from_iter((0..CLOCK).filter(waits));
        if let Some(slot) = self.rng.choice(slots) {
            self.give_up_wait(slot);
        }
    }

    /// One of the pool's own tasks does something that may make it wait, or stops waiting.
    fn wait_somehow(&mut self, meta: Meta) {
        let (kind, slot) = (Kind::Scoped, self.any_in_task());
        match (self.rng.u8(..12), slot) {
            (0..5, _) => self.join_any(),
            (5..7, Some(slot)) => self.send_from(slot, Some(meta)),
            (7..10, Some(slot)) => self.send_from(slot, Some(Meta { kind, ..meta })),
            (10, Some(slot)) => self.send_from(slot, None),
            (11, _) => self.give_up_any(|wait| wait.is_none_or(|it| it.until == Until::Settled)),
            _ => {}
        }
    }

    fn limit_any_group(&mut self) {
        let (name, limits) = (self.rng.u8(..2), group_limits(&mut self.rng));
        self.set_group(name.into(), limits);
    }

    fn reconfigure(&mut self) {
        let settings = settings(&mut self.rng, self.ledger.settings().queue);
        self.was_reconfigured = true;
        self.ledger
            .set_stamps_all(settings.max_queue_wait.is_some());
        self.ledger.reconfigure(settings);
        self.unlock();
    }

    pub(super) fn stop(&mut self) {
        let mut unstarted = Vec::new();
        self.ledger.stop();
        while self.ledger.collect(&mut unstarted) {
            self.unlock();
        }
        self.unlock();
        let records = unstarted
            .iter()
            .filter_map(|work| self.index_of(work.header()?));
        let records: Vec<_> = records.map(|index| &self.tasks[index]).collect();
        for (index, record) in records.iter().enumerate() {
            let passes =
                |earlier: &&Record| earlier.shares_key(record) && record.is_earlier_than(earlier);
            assert!(
                !records[..index].iter().any(passes),
                "a key came back out of order"
            );
        }
        unstarted
            .into_iter()
            .for_each(|work| work.stop(&self.world.counters));
    }

    fn end_somehow(&mut self) {
        match self.rng.u8(..5) {
            0 => self.end(Ledger::shut_down),
            1 => self.end(|ledger| ledger.drain(KeepTimers::OneShot, Tick::NEVER)),
            2 => self.stop(),
            3 => {
                let grace = ms(self.rng.u64(..12));
                self.drain(grace);
            }
            _ => self.end(|ledger| ledger.drain(KeepTimers::None, Tick::NEVER)),
        }
    }

    /// Each bit of `troubles` allows one kind, so that many lives are free of it.
    fn act(&mut self, troubles: u8) {
        let allows = |bit: u8| troubles & 1 << bit != 0;
        let (meta, toss) = (self.random_meta(), self.rng.bool());
        let is_own = toss && self.frames().next().is_some();
        let sender = if is_own {
            Sender::OwnTask
        } else {
            Sender::Outsider
        };
        let time = ms(self.rng.u64(0..12));
        // In these lives the tasks wait far more often, and there is no bare closure to hinder the oracle.
        let is_tangled = allows(5);
        match self.rng.u8(..if is_tangled { 140 } else { 100 }) {
            0..16 => _ = self.submit(meta, sender, false),
            16..19 => _ = self.submit(meta, sender, true),
            19..24 if !is_tangled => self.execute(),
            24..28 => self.send(None, sender, true),
            28..32 => self.use_permit(meta),
            32 => self.drop_permit(),
            33..35 => {
                let kind = if toss { Kind::Timer } else { Kind::Series };
                // A series that may not wait at all would skip its runs for ever.
                let max_queue_wait = meta.max_queue_wait.filter(|it| !it.is_zero());
                self.schedule(
                    Meta {
                        kind,
                        max_queue_wait,
                        ..meta
                    },
                    time,
                );
            }
            35..38 => self.cancel_any(),
            38..44 => self.advance(time),
            44..58 => self.end_any_task(),
            58..62 if allows(0) => self.wait_somehow(meta),
            62..64 if allows(1) => self.set_paused(toss),
            64 if allows(2) => self.reconfigure(),
            65..67 if allows(3) && !is_tangled => self.refuses_threads = toss,
            67 if allows(4) && toss => self.end_somehow(),
            68..70 if self.idle_watcher.is_none() => {
                self.idle_watcher = Some(self.watch(Event::Idle))
            }
            70 => self.check_stats(),
            71 => {
                let waits = |call: &Call| matches!(call, Call::AwaitRoom(..));
                if let Some(index) = self.calls.iter().position(waits) {
                    let call = self.calls.remove(index);
                    self.go_on(call);
                }
            }
            72..76 | 100..110 => self.come_to_rest(),
            76 if allows(2) => {
                self.was_reconfigured = true;
                self.limit_any_group();
            }
            110.. => self.wait_somehow(meta),
            _ => _ = self.move_any(),
        }
    }

    /// Lets tasks return and time pass, until `is_done`.
    pub(super) fn run_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..PATIENCE {
            self.come_to_rest();
            if is_done(self) {
                return;
            } else if !self.permits.is_empty() {
                self.checked(Self::drop_permit);
            } else if self.any_in_task().is_some() {
                self.checked(Self::end_any_task);
            } else {
                self.checked(|pool| pool.give_up_any(|wait| wait.is_some_and(|it| it.is_timed)));
                self.come_to_rest();
                let time = ms(self.rng.u64(1..=12));
                self.advance(time);
            }
        }
        panic!(
            "the pool is stuck: {:?}",
            self.ledger.stats(&self.world.counters)
        );
    }

    /// All the work must get done with no shutdown to help it along, and then the pool must end.
    pub(super) fn wind_up(&mut self) {
        self.refuses_threads = false;
        self.checked(|pool| pool.set_paused(false));
        self.run_until(|pool| {
            let has_settled = pool.tasks.iter().all(|it| it.task.phase().is_settled());
            let is_empty = pool.frames().next().is_none() && pool.calls.is_empty();
            has_settled && is_empty && std::sync::Arc::strong_count(&pool.bare) == 1
        });
        self.check_fates();
        if self.ledger.state() == State::Running {
            self.end_somehow();
        }
        let terminated = self.watch(Event::Terminated);
        self.come_to_rest();
        assert!(terminated.is_raised(), "the pool has not terminated");
        assert!(self.workers().next().is_none() && self.clock.is_none());
    }
}

/// Says how many waits have failed, and rightly.
fn live(seed: u64) -> usize {
    use KeepTimers::{All, None, OneShot, Repeating};
    let rng = &mut Rng::with_seed(!seed);
    let kinds = [
        Queue::Bounded(1),
        Queue::Priority(1),
        Queue::Handoff,
        Queue::Unbounded,
    ];
    let settings = settings(rng, kinds[seed as usize % kinds.len()]);
    let mut pool = Simulation::new(settings, pick(rng, &[All, None, OneShot, Repeating]), seed);
    let troubles = rng.u8(..);
    (0..rng.u8(..3)).for_each(|_| pool.limit_any_group());
    let world = Rc::clone(&pool.world);
    let life = AssertUnwindSafe(|| {
        (0..STEPS).for_each(|_| pool.checked(|pool| pool.act(troubles)));
        pool.wind_up();
    });
    if catch_unwind(life).is_err() {
        pool.describe();
        let limits = Vec::from_iter(pool.groups.iter().map(|(name, it)| (name, it.limits)));
        let (life, settings) = (&pool.ledger.life, pool.ledger.settings());
        panic!(
            "seed {seed}, troubles {troubles:08b}, at {:?}: {life:?}, {settings:?}, {limits:?}",
            world.time
        );
    }
    pool.deadlocks
}

#[test]
fn every_life_of_a_pool_keeps_the_promises() {
    let chosen = std::env::var("COREPOOL_SEEDS").ok().map(|seeds| {
        let (first, end) = seeds.split_once("..").expect("a range, such as 17..18");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (seeds, mut deadlocks) = (chosen.unwrap_or(SEEDS), 0);
    let fails = |seed: &u64| {
        catch_unwind(|| live(*seed))
            .map(|it| deadlocks += it)
            .is_err()
    };
    let failed = Vec::from_iter(seeds.clone().filter(fails).take(MOST_FAILURES));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    println!("the oracle has agreed with {deadlocks} failed waits");
    assert!(
        deadlocks >= seeds.count() / 100 * 20,
        "too few waits fail to put the search to the test"
    );
}
