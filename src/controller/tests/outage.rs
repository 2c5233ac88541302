//! The controller recovers when its downstream does.

use super::downstream::Kind::{Sleep, Slots, Thrash};
use super::downstream::Outage;
use super::scenario::{Load, MAX, Scenario, TimeOut, Times};
use super::score::controller;
use super::simulation::World;
use crate::controller::Controller;

const LOADS: [Load; 3] = [
    Load::Closed { clients: 1000 },
    Load::Open {
        share: 1.5,
        queue: 500,
    },
    Load::Open {
        share: 0.7,
        queue: 500,
    },
];

/// Services that collapse, queue or have no knee, under each load, with tasks of 10 to 100 ms.
fn services(time_out: TimeOut) -> impl Iterator<Item = Scenario> {
    let kinds = [
        (Thrash, 4, 0.01),
        (Thrash, 12, 0.02),
        (Slots, 8, 0.03),
        (Sleep, 50, 0.1),
    ];
    kinds
        .into_iter()
        .flat_map(move |(kind, knee, task_seconds)| {
            LOADS.into_iter().flat_map(move |load| {
                [Times::Constant, Times::Exponential].map(|times| Scenario {
                    task_seconds,
                    times,
                    time_out,
                    load,
                    ..Scenario::new(kind, knee)
                })
            })
        })
}

/// A pool that has found its size, and its answers a second.
fn settled(scenario: Scenario, seed: u64) -> (World<Controller>, f64) {
    let mut world = World::new(scenario, seed, controller);
    world.run_for(f64::max(10.0, 100.0 * scenario.task_seconds));
    let answered = world
        .run_for(f64::max(5.0, 50.0 * scenario.task_seconds))
        .answered;
    (world, answered)
}

/// Ends the outage. Gives the answers a second around 10 s later, or after that if they are fewer.
fn answered_after_it(mut world: World<Controller>) -> f64 {
    world.downstream.outage = None;
    world.run_for(8.0);
    let seconds = f64::max(4.0, 10.0 * world.scenario.task_seconds);
    world
        .run_for(seconds)
        .answered
        .min(world.run_for(10.0).answered)
}

#[track_caller]
fn assert_recovers(scenarios: impl Iterator<Item = Scenario>, outage: Outage, lengths: &[f64]) {
    let mut seeds = 0..;
    for scenario in scenarios {
        for (&seconds, seed) in lengths.iter().zip(&mut seeds) {
            let (mut world, before) = settled(scenario, seed);
            world.downstream.outage = Some(outage);
            world.run_for(seconds - 1.0);
            assert_eq!(world.run_for(1.0).answered, 0.0, "it is down");
            let share = answered_after_it(world) / before;
            assert!(
                share >= 0.8,
                "{share:.2} after {seconds} s of {outage:?}, seed {seed}: {scenario:?}"
            );
        }
    }
}

#[test]
fn it_recovers_from_calls_that_hung() {
    assert_recovers(services(TimeOut::Never), Outage::Hang, &[3.0, 20.0, 3600.0]);
}

#[test]
fn it_recovers_from_tasks_that_timed_out() {
    assert_recovers(
        services(TimeOut::Pool(1.0)),
        Outage::Hang,
        &[3.0, 20.0, 300.0],
    );
}

#[test]
fn it_recovers_from_time_outs_that_it_cannot_see() {
    assert_recovers(
        services(TimeOut::Client(1.0)),
        Outage::Hang,
        &[3.0, 20.0, 120.0],
    );
}

#[test]
fn it_recovers_from_calls_that_failed_fast() {
    assert_recovers(services(TimeOut::Never), Outage::Fail(0.002), &[6.0]);
    assert_recovers(
        services(TimeOut::Client(1.0)),
        Outage::FailInTurn(0.0001),
        &[6.0],
    );
}

#[test]
fn tasks_of_a_second_recover() {
    let scenarios = |time_out| {
        LOADS.into_iter().map(move |load| Scenario {
            task_seconds: 1.0,
            time_out,
            load,
            ..Scenario::new(Sleep, 50)
        })
    };
    for time_out in [TimeOut::Never, TimeOut::Pool(5.0), TimeOut::Client(5.0)] {
        assert_recovers(scenarios(time_out), Outage::Hang, &[7.0, 120.0]);
    }
    assert_recovers(scenarios(TimeOut::Never), Outage::Fail(0.1), &[7.0, 60.0]);
}

#[test]
fn tasks_that_time_out_are_no_reason_to_grow() {
    let scenario = Scenario {
        time_out: TimeOut::Pool(0.2),
        ..Scenario::new(Thrash, 4)
    };
    let (mut world, _) = settled(scenario, 0);
    world.downstream.outage = Some(Outage::Hang);
    let limits = world.run_for(600.0).limits;
    assert!(limits.last() <= Some(&8), "{limits:?}");
}

#[test]
fn a_service_that_comes_back_weaker_is_not_crushed() {
    let scenario = Scenario {
        time_out: TimeOut::Pool(0.2),
        ..Scenario::new(Thrash, 32)
    };
    for seed in 0..4 {
        let (mut world, before) = settled(scenario, seed);
        world.downstream.outage = Some(Outage::Hang);
        world.run_for(20.0 + seed as f64);
        // At its old size, every task would time out.
        world.downstream.move_knee(4);
        let share = answered_after_it(world) / (before * 4.0 / 32.0);
        assert!(share >= 0.8, "{share}, seed {seed}");
    }
}

/// Equal tasks that have become long look just like time-outs, so the checks go on.
#[test]
fn checks_have_a_bounded_cost_when_tasks_have_only_become_longer() {
    for times in [Times::Constant, Times::Exponential, Times::Mixed] {
        for task_seconds in [0.1, 1.0] {
            let light = Scenario {
                times,
                load: Load::Open {
                    share: 0.04,
                    queue: 500,
                },
                ..Scenario::new(Sleep, 100)
            };
            let (mut world, _) = settled(light, 0);
            world.scenario.task_seconds = task_seconds;
            world.scenario.load = Load::Open {
                share: 3.0,
                queue: 500,
            };
            world.run_for(60.0);
            let share = world.run_for(60.0).running / MAX as f64;
            let least = if times == Times::Constant && task_seconds == 1.0 {
                0.75
            } else {
                0.9
            };
            assert!(share >= least, "{share}: {times:?}, {task_seconds} s");
        }
    }
}
