//! The controller keeps up when tasks suddenly come at a rate that needs 50 threads.

use super::downstream::Kind::Sleep;
use super::scenario::{Load, Machine, Scenario, Times};
use super::score::controller;
use super::simulation::World;

/// A task time, the most that may be refused in the first minute, and the runs.
const GOALS: [(f64, f64, u64); 3] = [(0.01, 0.01, 1), (0.1, 0.03, 8), (1.0, 0.08, 40)];

fn needing(threads: f64, task_seconds: f64, times: Times) -> Scenario {
    Scenario {
        task_seconds,
        times,
        load: Load::Open {
            share: threads / 50.0,
            queue: 500,
        },
        ..Scenario::new(Sleep, 50)
    }
}

/// The share that is refused in the first minute of `surge`, which follows a minute of `before`.
fn refused(before: Option<Scenario>, surge: Scenario, seed: u64) -> f64 {
    let mut world = World::new(before.unwrap_or(surge), seed, controller);
    if before.is_some() {
        world.run_for(60.0);
        world.scenario = surge;
    }
    let outcome = world.run_for(60.0);
    outcome.refused as f64 / outcome.arrived as f64
}

/// The first few random tasks can mislead, so one run in twenty may miss the goal.
#[track_caller]
fn assert_keeps_up(before: impl Fn(Scenario) -> Option<Scenario>) {
    for (task_seconds, goal, runs) in GOALS {
        for times in [Times::Constant, Times::Exponential, Times::HeavyTailed] {
            let surge = needing(50.0, task_seconds, times);
            let shares: Vec<_> = (0..runs)
                .map(|seed| refused(before(surge), surge, seed))
                .collect();
            let missed = shares.iter().filter(|&&share| share > goal).count() as u64;
            let allowed = if times == Times::Constant {
                0
            } else {
                runs / 20
            };
            let mean = shares.iter().sum::<f64>() / runs as f64;
            assert!(missed <= allowed && mean <= goal, "{shares:.3?}: {surge:?}");
        }
    }
}

#[test]
fn an_idle_pool_keeps_up() {
    assert_keeps_up(|_| None);
}

#[test]
fn a_pool_that_had_a_light_load_keeps_up() {
    assert_keeps_up(|surge| Some(needing(2.0, surge.task_seconds, surge.times)));
}

#[test]
fn a_pool_that_had_shorter_tasks_keeps_up() {
    assert_keeps_up(|surge| Some(needing(2.0, 0.01, surge.times)));
}

#[test]
fn a_pool_on_a_noisy_machine_keeps_up() {
    for (task_seconds, goal, _) in GOALS {
        let surge = Scenario {
            machine: Machine::Noisy,
            ..needing(50.0, task_seconds, Times::Exponential)
        };
        let share = refused(None, surge, 0);
        assert!(share <= goal, "{share}: {surge:?}");
    }
}

#[test]
fn tasks_of_two_very_different_lengths_mostly_keep_up() {
    let surge = needing(50.0, 1.0, Times::Mixed);
    let met = (0..60)
        .filter(|&seed| refused(None, surge, seed) <= 0.08)
        .count();
    assert!(met >= 45, "{met} of 60");
}
