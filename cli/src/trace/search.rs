//! The fewest threads that meet a goal on a trace.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::replay::Replay;
use super::traffic::Trace;
use crate::model::{Goal, MAX_PLACES, MAX_THREADS, Places, Pool};
use crate::output;

/// The fewest threads, from `least` up, for which some queue meets the goal on each of `traces`, and
/// that queue. It is the one that the target's spare time pays for, if that will do. `None` past
/// the limit on threads. The traces differ only in their arrivals.
pub fn smallest_pool(traces: &[Trace], goal: &Goal, least: u32) -> Option<(u32, u32)> {
    let trace = &traces[0];
    let progress = output::progress("replaying, pass {pos}: {msg}", 0);
    let summary = trace.summary();
    let slow_task = trace.task_seconds_at(goal.targets.percentile);
    let tasks = trace.tasks().len();

    // A longer queue rejects fewer tasks, and makes the others wait longer.
    let queue_that_serves = |threads: u32| {
        let paid = goal
            .targets
            .paid_places(threads, summary.mean_task_seconds, slow_task);
        let mut found = None;
        bisect(0..=MAX_PLACES.min(tasks as u32).max(paid), paid, |places| {
            progress.set_message(format!("{threads} threads, queue of {places}"));
            progress.inc(1);
            let pool = Pool {
                threads,
                places: Places::Limited(places),
            };
            let mut replays = traces
                .iter()
                .map(|trace| Replay::until_lost(trace, pool, goal));
            let Some(replay) = replays.find(|replay| !replay.meets(goal)) else {
                found = Some(places);
                return Ordering::Equal;
            };
            if !replay.rejects_too_many(goal) {
                Ordering::Less
            } else if !replay.has_too_many_late() {
                Ordering::Greater
            } else {
                // Too short and too long at once: no queue will do.
                Ordering::Equal
            }
        });
        found
    };

    let load = summary.mean_task_seconds * tasks as f64 / trace.end().as_secs_f64();
    let guess = (load / goal.max_utilisation).ceil() as u32;
    let mut smallest = None;
    bisect(
        least..=MAX_THREADS,
        guess,
        |threads| match queue_that_serves(threads) {
            Some(places) => {
                smallest = Some((threads, places));
                Ordering::Less
            }
            None => Ordering::Greater,
        },
    );
    smallest
}

/// Tries numbers until `direction` says `Equal` or none is left. Each try costs a replay, so it
/// starts at a guess and never more than doubles.
fn bisect(range: RangeInclusive<u32>, guess: u32, mut direction: impl FnMut(u32) -> Ordering) {
    let (mut low, mut high) = range.into_inner();
    let mut next = guess.clamp(low, high);
    loop {
        match direction(next) {
            Ordering::Less if next > low => high = next - 1,
            Ordering::Greater if next < high => low = next + 1,
            _ => return,
        }
        next = low.midpoint(high).min(2 * low.max(next));
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand_distr::{Distribution, Exp1};

    use super::super::source::Source;
    use super::super::traffic::Task;
    use super::*;
    use crate::model::{Model, Targets, Workload};
    use crate::percentile::Percentile;

    /// Eight tasks a second, of a second each, which come `burst` at a time.
    fn random_trace(seed: u64, tasks: usize, burst: usize) -> Trace {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut draw =
            |mean: f64| (Distribution::<f64>::sample(&Exp1, &mut rng) * mean * 1e9) as i64;
        let mut arrival = 0;
        let tasks = (0..tasks).map(|index| {
            if index % burst == 0 {
                arrival += draw(burst as f64 / 8.0);
            }
            Task {
                arrival,
                length: draw(1.0),
            }
        });
        Trace::new(tasks.collect(), Source::default())
    }

    #[test]
    fn a_replay_of_poisson_traffic_agrees_with_the_formula() {
        let pool = Pool {
            threads: 9,
            places: Places::Limited(6),
        };
        let workload = Workload {
            rate: 8.0,
            task_seconds: 1.0,
        };
        let exact = Model::new(workload, pool)
            .unwrap()
            .predict(&Percentile::USUAL);
        let trace = random_trace(1, 300_000, 1);
        let replayed = Replay::new(&trace, pool, Targets::NONE).predict(&Percentile::USUAL);
        let figures = |p: &crate::model::Prediction| {
            [
                p.throughput_per_second,
                p.utilisation,
                p.rejection_probability,
                p.wait_probability,
                p.mean_wait_seconds,
                p.wait_seconds.get(Targets::NONE.percentile).unwrap(),
                p.response_seconds.get(Targets::NONE.percentile).unwrap(),
            ]
        };
        for (replayed, exact) in figures(&replayed).into_iter().zip(figures(&exact)) {
            assert!(
                (replayed / exact - 1.0).abs() < 0.04,
                "{replayed} is not {exact}"
            );
        }
    }

    #[test]
    fn no_pool_with_fewer_threads_meets_the_goal() {
        for seed in 0..12 {
            let trace = random_trace(seed, 200, [1, 5, 20][seed as usize % 3]);
            let goal = Goal {
                max_utilisation: 0.85,
                max_rejection_probability: [0.001, 0.05][seed as usize % 2],
                targets: Targets {
                    wait_seconds: Some([0.2, 2.0][seed as usize / 6]),
                    ..Targets::NONE
                },
            };
            let meets = |threads, places| {
                let pool = Pool {
                    threads,
                    places: Places::Limited(places),
                };
                Replay::new(&trace, pool, goal.targets).meets(&goal)
            };
            let (threads, places) = smallest_pool(std::slice::from_ref(&trace), &goal, 1).unwrap();
            assert!(meets(threads, places), "seed {seed}");
            let mut smaller = (threads.saturating_sub(4).max(1)..threads)
                .flat_map(|threads| (0..100).map(move |places| (threads, places)));
            assert_eq!(
                smaller.find(|&(threads, places)| meets(threads, places)),
                None,
                "seed {seed}"
            );
        }
    }
}
