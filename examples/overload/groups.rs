//! Groups that want more than their weight or their rate gives them.

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use corepool::{GroupLimits, OnDrop, ThreadPool};

const THREADS: usize = 4;
const LENGTH: Duration = Duration::from_secs(5);

type Outcome = Result<(), Box<dyn Error>>;

/// A group's clients, each of which waits for its answer before it sends the next request.
#[derive(Clone, Copy)]
struct Tenant {
    weight: u32,
    clients: usize,
    task_time: Duration,
}

fn tenant(weight: u32, clients: usize, millis: u64) -> Tenant {
    Tenant {
        weight,
        clients,
        task_time: Duration::from_millis(millis),
    }
}

/// Gives the time that one client's tasks have run.
fn client(pool: &ThreadPool, group: usize, task_time: Duration) -> Duration {
    let (start, mut total) = (Instant::now(), Duration::ZERO);
    while start.elapsed() < LENGTH {
        let task = pool.task().group(group).spawn(move || {
            let started = Instant::now();
            thread::sleep(task_time);
            started.elapsed()
        });
        total += task.join().expect("nothing stops the task");
    }
    total
}

fn shares(name: &str, tenants: &[Tenant]) -> Outcome {
    let pool = &ThreadPool::fixed(THREADS).build()?;
    let times = thread::scope(|scope| {
        let start = |(group, tenant): (usize, &Tenant)| {
            pool.set_group(group, GroupLimits::new().weight(tenant.weight));
            let task_time = tenant.task_time;
            let clients =
                (0..tenant.clients).map(|_| scope.spawn(move || client(pool, group, task_time)));
            Vec::from_iter(clients)
        };
        let all = Vec::from_iter(tenants.iter().enumerate().map(start));
        let total = |clients: Vec<_>| {
            clients
                .into_iter()
                .flat_map(thread::ScopedJoinHandle::<Duration>::join)
                .sum()
        };
        all.into_iter().map(total).collect::<Vec<Duration>>()
    });
    let total: Duration = times.iter().sum();
    let share = |time: &Duration| format!("{:.1}%", 100.0 * time.div_duration_f64(total));
    println!(
        "{name}: {}",
        Vec::from_iter(times.iter().map(share)).join(" ")
    );
    Ok(())
}

fn rate(starts: u32, period: Duration) -> Outcome {
    let pool = ThreadPool::fixed(THREADS).on_drop(OnDrop::Stop).build()?;
    pool.set_group("limited", GroupLimits::new().rate(starts, period));
    let (report, times) = mpsc::channel();
    let periods = LENGTH.div_duration_f64(period) as u32;
    for _ in 0..=starts * periods {
        let report = report.clone();
        (pool.task().group("limited")).execute(move || _ = report.send(Instant::now()))?;
    }
    drop(report);

    let mut waits = Vec::new();
    while !pool.wait_idle(Duration::from_millis(5)) {
        let sent = Instant::now();
        let other = pool.task().group("other").spawn(move || sent.elapsed());
        waits.push(other.join()?);
    }
    let mut times = Vec::from_iter(times);
    times.sort();
    waits.sort();
    let in_window = |first: usize| times.partition_point(|it| *it < times[first] + period) - first;
    println!(
        "{starts} in {period:?}: at most {} in any window, {:.1}% of the allowance, \
         and another group's p99 wait is {:?}",
        (0..times.len()).map(in_window).max().unwrap_or(0),
        100.0 * (period * periods).div_duration_f64(times[times.len() - 1] - times[0]),
        waits[waits.len() * 99 / 100],
    );
    Ok(())
}

pub fn compare() -> Outcome {
    println!("Shares of the time of {THREADS} threads, for clients that wait for each answer.");
    shares(
        "weights 3 and 1, 8 clients each",
        &[tenant(3, 8, 5), tenant(1, 8, 5)],
    )?;
    shares(
        "the same, with tasks of 2 and 20 ms",
        &[tenant(3, 8, 2), tenant(1, 8, 20)],
    )?;
    let lengths = Vec::from_iter((1..=16).map(|millis| tenant(1, 1, millis)));
    shares("16 single clients, with tasks of 1 to 16 ms", &lengths)?;
    println!("\nA rate under a backlog.");
    rate(20, Duration::from_secs(1))?;
    rate(200, Duration::from_millis(250))
}
