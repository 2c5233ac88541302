//! Puts random pools under random use for a while, and checks that nothing is lost or left behind.
//!
//! ```text
//! cargo test -p corepool --test soak -- [SECONDS [SEED]]
//! ```
//!
//! Each pool has a seed of its own, counting up from `SEED`. A seed fixes the pool's settings and
//! what is done to it, but not how its threads interleave. A failure names the seed to start from.

mod actor;
mod books;
mod lane;
mod round;

use std::alloc::System;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, panic, process, thread};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use round::Round;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const DEFAULT_DURATION: Duration = Duration::from_secs(5);
const POOLS_AT_ONCE: u64 = 2;
/// A pool lives for milliseconds. One that takes this long hangs.
const PATIENCE: Duration = Duration::from_secs(20);
/// For the whole run: what the standard library allocates once and keeps.
const HEAP_SLACK: usize = 4096;

/// The first seed of the pools that are running.
static SEED: AtomicU64 = AtomicU64::new(0);

fn main() {
    let Some((duration, first_seed)) = arguments() else {
        return;
    };
    println!("soaking for {duration:?} from seed {first_seed}");
    fail_on_any_panic();

    let (before, start) = (Footprint::now(), Instant::now());
    let (mut pools, mut tasks) = (0, 0);
    while pools == 0 || start.elapsed() < duration {
        let seed = first_seed.wrapping_add(pools);
        SEED.store(seed, Relaxed);
        tasks += play_rounds(seed);
        pools += POOLS_AT_ONCE;
        before.await_return();
    }
    let after = Footprint::now();
    println!("passed: {pools} pools, {tasks} tasks; {before:?} before, {after:?} after");
}

/// `None` if the soak is not to run. `cargo test` gives every test program the flags and the filters
/// of the usual harness, under which this is one test with the name "soak".
fn arguments() -> Option<(Duration, u64)> {
    let words = Vec::from_iter(env::args().skip(1));
    let numbers: Option<Vec<u64>> = words.iter().map(|word| word.parse().ok()).collect();
    match numbers.as_deref() {
        Some(&[seconds]) => return Some((Duration::from_secs(seconds), fastrand::u32(..).into())),
        Some(&[seconds, seed]) => return Some((Duration::from_secs(seconds), seed)),
        _ => {}
    }
    let (mut filters, mut skips, mut is_listing) = (Vec::new(), Vec::new(), false);
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        match word {
            "--ignored" => return None,
            "--list" => is_listing = true,
            "--skip" => skips.extend(words.next()),
            "--color" | "--format" | "--test-threads" => _ = words.next(),
            flag if flag.starts_with('-') => {}
            filter => filters.push(filter),
        }
    }
    let matches = |filters: &[&str]| filters.iter().any(|filter| "soak".contains(filter));
    if matches(&skips) || !filters.is_empty() && !matches(&filters) {
        return None;
    }
    if is_listing {
        println!("soak: test");
        return None;
    }
    Some((DEFAULT_DURATION, 1))
}

/// A pool would contain a failed check. The panics that are meant go round the hook.
fn fail_on_any_panic() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print(panic);
        eprintln!("FAILED at seed {}", SEED.load(Relaxed));
        process::exit(1);
    }));
}

/// Gives the number of tasks.
fn play_rounds(seed: u64) -> usize {
    let start = |offset| {
        let (round, pool) = Round::new(seed.wrapping_add(offset));
        let (round, (done, ended)) = (Arc::new(round), mpsc::channel());
        let played = Arc::clone(&round);
        let player = thread::spawn(move || _ = done.send(played.play(pool)));
        (round, ended, player)
    };
    let rounds: Vec<_> = (0..POOLS_AT_ONCE).map(start).collect();
    let mut tasks = 0;
    for (round, ended, player) in rounds {
        let Ok(count) = ended.recv_timeout(PATIENCE) else {
            // Describing the pool takes its locks, which may be what hangs.
            thread::spawn(move || eprintln!("{}", round.describe()));
            thread::sleep(Duration::from_secs(1));
            panic!("a pool hangs");
        };
        player.join().unwrap();
        tasks += count;
    }
    tasks
}

#[derive(Debug)]
struct Footprint {
    /// `None` on a system that does not tell.
    threads: Option<NonZeroUsize>,
    heap_bytes: usize,
}

impl Footprint {
    fn now() -> Self {
        let heap = HEAP.stats();
        Self {
            threads: num_threads::num_threads(),
            heap_bytes: heap.bytes_allocated.saturating_sub(heap.bytes_deallocated),
        }
    }

    /// A detached pool's threads end in their own time, and the system is slow to count any out.
    fn await_return(&self) {
        let start = Instant::now();
        loop {
            let now = Self::now();
            if now.threads == self.threads && now.heap_bytes <= self.heap_bytes + HEAP_SLACK {
                return;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "a leak: {self:?} became {now:?}"
            );
            thread::sleep(Duration::from_micros(100));
        }
    }
}
