//! Offers a pool ten times the work it can do, and shows what each kind of queue makes of that.
//!
//! Arrivals are open-loop: they keep to their schedule whatever the pool does, and latency counts
//! from that schedule. Goodput is the answers that come before the client has given up.

use std::error::Error;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, hint, thread};

use corepool::{Queue, ThreadPool};

const THREADS: u32 = 8;
const SERVICE_TIME: Duration = Duration::from_millis(20);
/// Requests a second.
const CAPACITY: u32 = THREADS * 1000 / SERVICE_TIME.as_millis() as u32;
const ARRIVAL_RATE: u32 = 10 * CAPACITY;
const REQUEST_BYTES: usize = 4096;
/// An answer that takes longer is of no use to the client.
const PATIENCE: Duration = Duration::from_millis(250);
const SECONDS: u32 = 5;
/// Left out of goodput and latency, since any queue does well while it is still short.
const WARM_UP: Duration = Duration::from_secs(1);

struct Case {
    name: &'static str,
    queue: Queue,
    max_queue_wait: Option<Duration>,
}

const CASES: [Case; 4] = [
    Case {
        name: "unbounded",
        queue: Queue::Unbounded,
        max_queue_wait: None,
    },
    Case {
        name: "bounded 1000",
        queue: Queue::Bounded(1000),
        max_queue_wait: None,
    },
    Case {
        name: "bounded 1000, deadline",
        queue: Queue::Bounded(1000),
        max_queue_wait: Some(Duration::from_millis(150)),
    },
    // As good as the deadline, for as long as the service time stays what it was sized for.
    Case {
        name: "bounded 60",
        queue: Queue::Bounded(60),
        max_queue_wait: None,
    },
];

pub fn measure_named(name: &str) -> Result<(), Box<dyn Error>> {
    let case = CASES.iter().find(|case| name == case.name);
    measure(case.ok_or("usage: overload [budget | groups]")?)
}

pub fn compare() -> Result<(), Box<dyn Error>> {
    println!(
        "Capacity {CAPACITY}/s ({THREADS} threads, {SERVICE_TIME:?} a request). \
         Offered {ARRIVAL_RATE}/s for {SECONDS} s. Clients wait {PATIENCE:?}.\n"
    );
    println!(
        "{:<22} {:>14} {:>8} {:>8} {:>8} {:>7}  resident MiB, each second",
        "queue", "goodput", "p99", "refused", "expired", "queued"
    );
    // A process each, so that no case inherits the memory of another.
    for case in &CASES {
        let status = Command::new(env::current_exe()?).arg(case.name).status()?;
        if !status.success() {
            return Err(format!("{}: {status}", case.name).into());
        }
    }
    Ok(())
}

fn measure(case: &Case) -> Result<(), Box<dyn Error>> {
    let mut builder = ThreadPool::fixed(THREADS as usize).queue(case.queue);
    if let Some(limit) = case.max_queue_wait {
        builder = builder.max_queue_wait(limit);
    }
    let pool = builder.build()?;

    let (answer, answers) = mpsc::channel();
    let mut memory = Vec::new();
    let start = Instant::now();
    for number in 1..=SECONDS * ARRIVAL_RATE {
        let arrival = start + Duration::from_secs(1) * number / ARRIVAL_RATE;
        thread::sleep(arrival.saturating_duration_since(Instant::now()));

        let (request, answer) = (vec![1_u8; REQUEST_BYTES], answer.clone());
        // A server would answer a refusal with 503. Here the pool's count of them is enough.
        _ = pool.execute(move || {
            hint::black_box(request);
            thread::sleep(SERVICE_TIME);
            _ = answer.send((arrival, Instant::now()));
        });
        if number % ARRIVAL_RATE == 0 {
            memory.push(format!("{:5.1}", resident_mib()?));
        }
    }
    let (window, stats) = (start + WARM_UP..Instant::now(), pool.stats());
    pool.shutdown_now();

    let mut latencies: Vec<Duration> = answers
        .try_iter()
        .filter(|(_, answered)| window.contains(answered))
        .map(|(arrival, answered)| answered - arrival)
        .collect();
    latencies.sort();
    let p99 = latencies.get(latencies.len() * 99 / 100);
    let in_time = latencies.partition_point(|latency| *latency <= PATIENCE);
    let goodput = in_time as f64 / (window.end - window.start).as_secs_f64();
    println!(
        "{:<22} {goodput:>5.0}/s {:>5.1}% {:>5} ms {:>8} {:>8} {:>7} {}",
        case.name,
        100.0 * goodput / f64::from(CAPACITY),
        p99.ok_or("no request was answered")?.as_millis(),
        stats.rejected,
        stats.dropped_by.expired,
        stats.queued,
        memory.join(" ")
    );
    Ok(())
}

fn resident_mib() -> Result<f64, &'static str> {
    let usage = memory_stats::memory_stats().ok_or("this system does not report memory use")?;
    Ok(usage.physical_mem as f64 / f64::from(1 << 20))
}
