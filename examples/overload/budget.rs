//! A pool whose only limit is `timeout`, with a budget of five mean task times.
//!
//! Arrivals are Poisson, and keep to their schedule whatever the pool does. Each case runs beside a
//! plain FIFO pool that gets the same requests and has no limit.

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use corepool::{OnDrop, ThreadPool};
use fastrand::Rng;

const THREADS: usize = 8;
const MEAN: Duration = Duration::from_millis(20);
const BUDGET: Duration = MEAN.saturating_mul(5);
const LENGTH: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug)]
enum Times {
    Equal,
    /// Four in five take half the mean, and the rest three times the mean.
    Mixed,
    Exponential,
}

impl Times {
    fn draw(self, rng: &mut Rng) -> Duration {
        MEAN.mul_f64(match self {
            Self::Equal => 1.0,
            Self::Mixed if rng.u8(..5) == 0 => 3.0,
            Self::Mixed => 0.5,
            Self::Exponential => exponential(rng),
        })
    }
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

/// A request that a worker has started.
struct Run {
    number: usize,
    took: Duration,
    was_cut_short: bool,
    is_in_time: bool,
}

/// Gives the runs, and the number of requests.
fn offer(times: Times, load: f64, budget: Duration) -> (Vec<Run>, usize) {
    let builder = ThreadPool::fixed(THREADS).on_drop(OnDrop::Stop);
    let pool = builder.build().expect("the settings are valid");
    let (mut rng, gap) = (Rng::with_seed(1), MEAN.div_f64(THREADS as f64 * load));
    let (start, (report, runs)) = (Instant::now(), mpsc::channel());
    let (mut arrival, mut requests) = (start, 0);
    while arrival < start + LENGTH {
        arrival += gap.mul_f64(exponential(&mut rng));
        thread::sleep(arrival.saturating_duration_since(Instant::now()));
        let (number, time, report) = (requests, times.draw(&mut rng), report.clone());
        requests += 1;
        let request = move || {
            let started = Instant::now();
            let was_cut_short = corepool::sleep(time).is_err();
            _ = report.send(Run {
                number,
                took: started.elapsed(),
                was_cut_short,
                is_in_time: !was_cut_short && arrival.elapsed() <= BUDGET,
            });
        };
        let queued = pool.task().timeout(budget).execute(request);
        queued.expect("the queue has no limit");
    }
    (runs.try_iter().collect(), requests)
}

fn measure(times: Times, load: f64) -> String {
    let fifo = thread::spawn(move || offer(times, load, Duration::MAX).0);
    let ((runs, requests), fifo) = (offer(times, load, BUDGET), fifo.join().unwrap());
    let useful = |runs: &[Run]| {
        let in_time = runs.iter().filter(|run| run.is_in_time);
        let time: Duration = in_time.map(|run| run.took).sum();
        100.0 * time.div_duration_f64(LENGTH * THREADS as u32)
    };
    let cut_short = runs.iter().filter(|run| run.was_cut_short).count();
    let mut is_answered = vec![false; requests];
    for run in &runs {
        is_answered[run.number] = run.is_in_time;
    }
    let lost = (fifo.iter()).filter(|run| run.is_in_time && !is_answered[run.number]);
    format!(
        "{:<12} {load:>4}x {:>7.1}% {:>7.1}% {:>9.1}% {:>9.2}%",
        format!("{times:?}"),
        useful(&runs),
        useful(&fifo),
        100.0 * cut_short as f64 / runs.len() as f64,
        100.0 * lost.count() as f64 / requests as f64,
    )
}

pub fn compare() -> Result<(), Box<dyn Error>> {
    println!("{THREADS} threads, {MEAN:?} a request on average, and a budget of {BUDGET:?}.");
    println!(
        "Useful: the workers' time that gave answers in time, with the budget and under FIFO."
    );
    println!("Lost: the requests that FIFO answered in time, and the budget did not.\n");
    println!("times         load   useful     FIFO  cut short       lost");
    for load in [0.7, 2.0, 10.0] {
        let all = [Times::Equal, Times::Mixed, Times::Exponential];
        for case in all.map(|times| thread::spawn(move || measure(times, load))) {
            println!("{}", case.join().map_err(|_| "a case has panicked")?);
        }
    }
    Ok(())
}
