//! Random tasks from several threads, on every kind of pool. `SEED=n` picks other tasks.

use std::env;
use std::iter::{RepeatN, repeat_n};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;

use crate::fixtures::*;

const SUBMITTERS: usize = 3;
const KEYS_EACH: usize = 3;
const TASKS_EACH: usize = 80;
const GROUPS: usize = 2;
const GROUP_LIMIT: usize = 2;
const MAX_THREADS: usize = 4;

/// What the tasks see of each other. A broken rule is a panic, which the pool counts.
#[derive(Default)]
struct Books {
    /// The number of each key's latest task. It is locked while one runs.
    keys: [Mutex<usize>; SUBMITTERS * KEYS_EACH],
    running: [AtomicUsize; GROUPS],
    /// Tasks whose closures still exist.
    unfinished: AtomicUsize,
}

struct Task {
    books: Arc<Books>,
    number: usize,
    key: Option<usize>,
    group: Option<usize>,
    failures: RepeatN<()>,
}

impl Task {
    fn attempt(&mut self) -> Result<(), ()> {
        let _turn = self.key.map(|key| {
            let mut latest = self.books.keys[key].try_lock().expect("one at a time");
            assert!(*latest <= self.number, "{} ran after {latest}", self.number);
            *latest = self.number;
            latest
        });
        let running = self.group.map(|group| &self.books.running[group]);
        let others = running.map_or(0, |running| running.fetch_add(1, SeqCst));
        assert!(others < GROUP_LIMIT, "past the group's limit");
        thread::sleep(Duration::from_micros(20));
        running.map(|running| running.fetch_sub(1, SeqCst));
        self.failures.next().map_or(Ok(()), Err)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.books.unfinished.fetch_sub(1, SeqCst);
    }
}

/// Each submitter has keys of its own, so that their order of admission is known.
fn submit_all(pool: &ThreadPool, books: &Arc<Books>, submitter: usize, mut rng: Rng) {
    let bound = pool.settings().queue.capacity().saturating_add(MAX_THREADS);
    let mut handles = Vec::new();
    for number in 0..TASKS_EACH {
        let key = (rng.u8(..5) > 0).then(|| submitter * KEYS_EACH + rng.usize(..KEYS_EACH));
        let group = rng.bool().then(|| rng.usize(..GROUPS));
        let mut options = match rng.u8(..4) {
            0 => pool.reserve_blocking().unwrap().task(),
            _ => pool.task(),
        };
        options = options.priority(rng.i32(0..3));
        if let Some(key) = key {
            options = options.key(key);
        }
        if let Some(group) = group {
            options = options.group(group);
        }
        if rng.u8(..8) == 0 {
            options = options.max_queue_wait(Duration::from_micros(rng.u64(..500)));
        }
        books.unfinished.fetch_add(1, SeqCst);
        let (books, failures) = (Arc::clone(books), repeat_n((), rng.usize(..3)));
        let mut task = Task {
            books,
            number,
            key,
            group,
            failures,
        };
        let delays = [0, rng.u64(..300)].map(Duration::from_micros);
        match rng.u8(..8) {
            0 | 1 => _ = options.execute(move || _ = task.attempt()),
            2 | 3 => handles.extend(options.submit(move || task.attempt()).ok()),
            4 => _ = block_on(options.run(move || task.attempt())),
            _ => handles.extend(options.submit_retrying(delays, move || task.attempt()).ok()),
        }
        match rng.u8(..20) {
            0..3 => _ = rng.choice(&handles).map(TaskHandle::cancel),
            3 => pool
                .resize(rng.usize(..2), rng.usize(1..=MAX_THREADS))
                .unwrap(),
            _ => {}
        }
        let stats = pool.stats();
        assert!(
            stats.active + stats.queued + stats.permits <= bound,
            "{stats:?}"
        );
    }
    for handle in handles {
        assert!(handle.wait_timeout(PATIENCE), "{:?}", pool.stats());
    }
}

fn stress(queue: Queue) {
    let mut rng = Rng::with_seed(env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    for policy in POLICIES {
        for growth in EVERY_GROWTH {
            println!("{policy:?}, {growth:?}");
            let builder = sized(1, MAX_THREADS, queue)
                .when_full(policy)
                .growth(growth);
            let pool = builder.max_running_per_group(GROUP_LIMIT).build().unwrap();
            let mut rng = rng.fork();
            bounded(move || {
                let books = Arc::<Books>::default();
                thread::scope(|scope| {
                    for submitter in 0..SUBMITTERS {
                        let (pool, books, rng) = (&pool, &books, rng.fork());
                        scope.spawn(move || submit_all(pool, books, submitter, rng));
                    }
                });
                let stats = finish(&pool);
                assert_eq!(
                    (stats.panicked, stats.queued, pool.groups()),
                    (0, 0, vec![])
                );
                assert!(stats.completed > 0);
                eventually("every closure is gone", || {
                    books.unfinished.load(SeqCst) == 0
                });
            });
        }
    }
}

#[test]
fn on_a_bounded_queue() {
    stress(Queue::Bounded(5));
}

#[test]
fn on_a_priority_queue() {
    stress(Queue::Priority(5));
}

#[test]
fn on_a_hand_off() {
    stress(Queue::Handoff);
}

#[test]
fn on_an_unbounded_queue() {
    stress(Queue::Unbounded);
}
