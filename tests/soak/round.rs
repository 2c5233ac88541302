//! One pool's life: random settings, actors that use it, and an owner that changes and ends it.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use corepool::{
    Builder, Executor, Growth, Job, KeepTimers, Policy, Queue, Settings, State, ThreadPool,
};
use fastrand::Rng;
use strum::VariantArray;

use crate::actor::{Action, Actor, moment, pick};
use crate::books::{Books, Count, run_job};

const MOST_THREADS: usize = 6;

pub struct Round {
    seed: u64,
    rng: Rng,
    executor: Executor,
    books: Arc<Books>,
    /// What each actor began last.
    doing: Vec<Mutex<Option<Action>>>,
    begun: Count,
}

#[derive(Clone, Copy, VariantArray)]
enum Ending {
    Drop,
    Detach,
    Shutdown,
    ShutdownNow,
    Gracefully,
    Drain,
    DrainAsync,
}

impl Round {
    pub fn new(seed: u64) -> (Self, ThreadPool) {
        let (mut rng, books) = (Rng::with_seed(seed), Arc::default());
        let pool = random_builder(&mut rng, &books).build().unwrap();
        let round = Self {
            seed,
            executor: pool.executor(),
            books,
            doing: (0..rng.usize(1..=4)).map(|_| Mutex::default()).collect(),
            begun: Count::default(),
            rng,
        };
        (round, pool)
    }

    /// Gives the number of tasks.
    pub fn play(&self, pool: ThreadPool) -> usize {
        let mut rng = self.rng.clone();
        // A few kinds of action at a time go deeper than all at once, and mask each other less.
        let menu: Arc<[_]> = (0..rng.usize(1..=8))
            .map(|_| pick(&mut rng, Action::VARIANTS))
            .collect();
        let depth = rng.u8(..4);
        let turns = pick(&mut rng, &[3, 30, 200]);
        let all_turns = turns * self.doing.len() as u64;
        // Half the pools are left until their actors are done, so that no shutdown hides a hang.
        let cut_at = rng.bool().then(|| rng.u64(..all_turns));
        let ending = pick(&mut rng, Ending::VARIANTS);
        let (meddles, mut owner_rng) = (rng.bool(), rng.fork());

        thread::scope(|scope| {
            let mut actors = Vec::new();
            for doing in &self.doing {
                let executor = self.executor.clone();
                let mut actor = Actor::new(executor, &self.books, rng.fork(), &menu, depth);
                actors.push(scope.spawn(move || {
                    for _ in 0..turns {
                        let action = actor.choose();
                        *doing.lock().unwrap() = Some(action);
                        self.begun.bump();
                        actor.act(action);
                    }
                    *doing.lock().unwrap() = None;
                    actor.collect();
                }));
            }
            let mut completed = 0;
            // Changes stop with the last action, since they too would wake a stranded task.
            while self.begun.get() < cut_at.unwrap_or(all_turns) {
                let stats = pool.stats();
                assert!(
                    stats.active <= stats.threads && stats.completed >= completed,
                    "{stats:?}"
                );
                completed = stats.completed;
                if meddles {
                    meddle(&pool, &mut owner_rng);
                }
                thread::sleep(moment(&mut owner_rng));
            }
            // Any other pool may still be paused, since every ending must undo that.
            if cut_at.is_none() {
                pool.resume();
                actors.drain(..).for_each(|actor| actor.join().unwrap());
            }
            end(pool, ending, &mut rng);
            assert_eq!(self.executor.state(), State::Terminated);
        });

        let stats = self.executor.stats();
        let max = if meddles {
            MOST_THREADS
        } else {
            self.executor.settings().max_threads
        };
        assert!(stats.largest <= max, "past a max of {max}: {stats:?}");
        self.books.audit(&stats)
    }

    pub fn describe(&self) -> String {
        let Self { seed, executor, .. } = self;
        let doing: Vec<_> = self.doing.iter().map(|at| *at.lock().unwrap()).collect();
        let (state, settings, stats) = (executor.state(), executor.settings(), executor.stats());
        format!("pool of seed {seed}: {state:?}, actors in {doing:?}\n{settings:?}\n{stats:?}")
    }
}

fn random_builder(rng: &mut Rng, books: &Arc<Books>) -> Builder {
    let mut settings = Settings::default();
    let queues = [
        Queue::Bounded(1),
        Queue::Unbounded,
        Queue::Handoff,
        Queue::Priority(1),
    ];
    settings.queue = pick(rng, &queues);
    randomise(&mut settings, rng);
    let mut builder = ThreadPool::builder().settings(settings).spin(rng.bool());
    builder = builder
        .keep_timers(random_keep(rng))
        .run_on_join(rng.u8(..8) > 0);

    let sometimes = |rng: &mut Rng| {
        let rng = Mutex::new(rng.fork());
        move || rng.lock().unwrap().u8(..4) == 0
    };
    if rng.u8(..6) == 0 {
        let (refuses, books) = (sometimes(rng), Arc::clone(books));
        builder = builder.thread_factory(move |thread, body| {
            if refuses() {
                books.refused_threads.bump();
                return Err(io::ErrorKind::WouldBlock.into());
            }
            thread.spawn(body)
        });
    }
    if rng.u8(..6) == 0 {
        let (panics, books) = (sometimes(rng), Arc::clone(books));
        let hook = Arc::new(move || _ = panics().then(|| books.panic()));
        let [start, stop, before, after] = [(); 4].map(|()| Arc::clone(&hook));
        builder = builder
            .on_thread_start(move || start())
            .on_thread_stop(move || stop());
        builder = builder
            .before_task(move |_| before())
            .after_task(move |_, _| after());
    }
    if rng.u8(..6) == 0 {
        let takes = sometimes(rng);
        builder = builder.rejection_handler(move |task| match (takes(), takes()) {
            (true, true) => drop(task.into_job()),
            (true, false) => run_job(task.into_job()),
            (false, true) => task.run(),
            (false, false) => {}
        });
    }
    builder
}

fn randomise(settings: &mut Settings, rng: &mut Rng) {
    use Policy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    settings.max_threads = pick(rng, &[1, 1, 2, 2, 3, MOST_THREADS]);
    settings.core_threads = rng.usize(..=settings.max_threads);
    if let Queue::Bounded(capacity) | Queue::Priority(capacity) = &mut settings.queue {
        *capacity = pick(rng, &[1, 2, 8, 2000]);
    }
    settings.when_full = pick(
        rng,
        &[
            Abort,
            Block,
            Block,
            CallerRuns,
            CallerRuns,
            Discard,
            DiscardOldest,
        ],
    );
    settings.growth = pick(
        rng,
        &[Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive],
    );
    settings.keep_alive = if rng.bool() {
        moment(rng)
    } else {
        Duration::MAX
    };
    settings.allow_core_timeout = rng.bool();
    settings.max_queue_wait = (rng.u8(..5) == 0).then(|| moment(rng));
    settings.max_run_time = (rng.u8(..8) == 0).then(|| moment(rng));
    settings.max_running_per_group = rng.bool().then(|| rng.usize(1..=2));
    settings.max_queued_per_key = (rng.u8(..3) == 0).then(|| rng.usize(1..=3));
}

fn random_keep(rng: &mut Rng) -> KeepTimers {
    use KeepTimers::{All, None, OneShot, Repeating};
    pick(rng, &[None, OneShot, Repeating, All])
}

fn meddle(pool: &ThreadPool, rng: &mut Rng) {
    match rng.u8(..12) {
        // The factory may refuse.
        0 => _ = pool.prestart_core_threads(),
        1..4 => pool
            .reconfigure(|settings| randomise(settings, rng))
            .unwrap(),
        4 => pool.pause(),
        5..8 => pool.resume(),
        _ => {
            let max = rng.usize(1..=MOST_THREADS);
            pool.resize(rng.usize(..=max), max).unwrap();
        }
    }
}

fn grace(rng: &mut Rng) -> Duration {
    if rng.bool() {
        moment(rng)
    } else {
        Duration::MAX
    }
}

/// Returns when the pool has terminated.
fn end(pool: ThreadPool, ending: Ending, rng: &mut Rng) {
    let unstarted: Vec<Job> = match ending {
        Ending::Drop => return drop(pool),
        Ending::Detach => {
            let terminated = pool.terminated();
            pool.detach();
            return futures::executor::block_on(terminated);
        }
        Ending::Shutdown => {
            pool.shutdown();
            pool.set_keep_timers(random_keep(rng));
            Vec::new()
        }
        Ending::ShutdownNow => pool.shutdown_now(),
        Ending::Gracefully => pool.shutdown_gracefully(moment(rng)).unstarted,
        Ending::Drain => pool.drain_blocking(grace(rng)).unstarted,
        Ending::DrainAsync => futures::executor::block_on(pool.drain(grace(rng))).unstarted,
    };
    unstarted
        .into_iter()
        .filter(|_| rng.bool())
        .for_each(run_job);
    assert!(pool.await_termination(Duration::MAX));
}
