//! How groups share the workers' time.

use std::time::Duration;

use super::simulation::Simulation;
use super::tasks::plain;
use super::world::{CLOCK, ms};
use crate::group_limits::GroupLimits;
use crate::key::Key;
use crate::ledger::Sender;
use crate::settings::{KeepTimers, Queue, Settings};
use crate::task::Meta;

/// A client sends a new task for each answer, once the worker that gave it has taken its next task
/// or has chosen to wait.
struct Client {
    group: Option<Key>,
    weight: u32,
    task_length: Duration,
    in_flight: usize,
}

fn client(name: impl Into<Key>, millis: u64, in_flight: usize) -> Client {
    Client {
        group: Some(name.into()),
        weight: 1,
        task_length: ms(millis),
        in_flight,
    }
}

fn send(pool: &mut Simulation, client: &Client) {
    let group = client.group.clone();
    pool.submit(Meta { group, ..plain() }, Sender::Outsider, false);
    pool.come_to_rest();
}

fn start(workers: usize, clients: &[Client]) -> Simulation {
    let settings = Settings {
        core_threads: workers,
        max_threads: workers,
        queue: Queue::Unbounded,
        ..Settings::default()
    };
    let mut pool = Simulation::new(settings, KeepTimers::None, 0);
    for client in clients {
        if let Some(group) = client.group.clone() {
            pool.set_group(group, GroupLimits::new().weight(client.weight));
        }
        (0..client.in_flight).for_each(|_| send(&mut pool, client));
    }
    pool
}

fn shares(workers: usize, clients: &[Client], time: Duration) -> Vec<f64> {
    go_on(&mut start(workers, clients), clients, time)
}

/// Each client's part of the time of the tasks that end from now on.
fn go_on(pool: &mut Simulation, clients: &[Client], time: Duration) -> Vec<f64> {
    let (mut used, until) = (vec![Duration::ZERO; clients.len()], pool.now().plus(time));
    while pool.now() < until {
        let end_of = |slot: usize| {
            let frame = pool.threads[slot].as_ref()?.frames.last()?;
            let client = clients
                .iter()
                .position(|it| it.group == frame.taken.task.meta().group)?;
            Some((frame.began.plus(clients[client].task_length), slot, client))
        };
        let (end, slot, client) = (0..CLOCK).filter_map(end_of).min().unwrap();
        pool.advance(end.since(pool.now()));
        pool.step(slot);
        if !pool.anticipates(clients[client].group.as_ref()) {
            pool.come_to_rest();
        }
        used[client] += clients[client].task_length;
        pool.forget_ended_tasks();
        if clients[client].in_flight > 0 {
            send(pool, &clients[client]);
        }
        pool.come_to_rest();
    }
    let total: Duration = used.iter().sum();
    used.iter().map(|it| it.div_duration_f64(total)).collect()
}

#[track_caller]
fn assert_even(shares: &[f64]) {
    let least = shares.iter().copied().fold(1.0, f64::min);
    assert!(shares.iter().all(|it| *it <= least * 1.1), "{shares:.4?}");
}

#[test]
fn clients_that_wait_for_each_answer_get_equal_time_whatever_their_names_and_task_lengths() {
    for (workers, lengths) in [
        (1, [5; 4]),
        (2, [5; 4]),
        (1, [2, 3, 5, 8]),
        (2, [20, 2, 10, 5]),
        (4, [3, 12, 5, 8]),
    ] {
        let name = |index: usize| format!("{}-{index}", ["zoe", "amy", "mel"][index % 3]);
        let clients = Vec::from_iter((0..16).map(|it| client(name(it), lengths[it % 4], 1)));
        assert_even(&shares(workers, &clients, ms(8000) / workers as u32));
    }
}

#[test]
fn a_lone_client_with_short_tasks_gets_its_share_beside_clients_with_long_ones() {
    for (workers, others) in [(1, 1), (1, 3), (1, 15), (2, 2), (2, 15), (4, 4), (4, 7)] {
        for (short, long) in [(1, 20), (5, 50), (2, 5), (1, 100)] {
            let length = |index| if index == 0 { short } else { long };
            let clients = Vec::from_iter((0..=others).map(|it| client(it, length(it), 1)));
            let time = ms(long * 60 * (others + 1)) / workers as u32;
            assert_even(&shares(workers, &clients, time));
        }
    }
}

#[test]
fn a_lone_client_gets_its_share_beside_long_tasks_that_have_no_group() {
    for in_flight in [1, 4] {
        let unnamed = Client {
            group: None,
            ..client("", 20, in_flight)
        };
        assert_even(&shares(1, &[client("a", 2, 1), unnamed], ms(2000)));
    }
}

#[test]
fn a_client_that_has_used_less_than_its_share_has_no_credit_when_it_floods() {
    let clients = [
        client("lone", 2, 1),
        client("busy", 8, 32),
        client("once", 2000, 0),
    ];
    let mut pool = start(4, &clients);
    send(&mut pool, &clients[2]);
    go_on(&mut pool, &clients, ms(2500));
    // The flood comes while the client's last prompt task has yet to start.
    pool.set_paused(true);
    go_on(&mut pool, &clients, ms(2));
    (0..32).for_each(|_| send(&mut pool, &clients[0]));
    pool.set_paused(false);
    pool.come_to_rest();
    let shares = go_on(&mut pool, &clients, ms(50));
    assert!(shares[1] > 0.4, "{shares:?}");
}

#[test]
fn tasks_with_no_group_get_the_share_of_one_group() {
    let unnamed = Client {
        group: None,
        ..client("", 7, 12)
    };
    assert_even(&shares(
        2,
        &[client("a", 2, 4), unnamed, client("b", 20, 4)],
        ms(2000),
    ));
}

#[test]
fn a_weight_of_three_to_one_gives_three_quarters_of_the_time() {
    for (workers, heavy_length, light_length) in [(1, 5, 5), (4, 5, 5), (2, 2, 20), (2, 20, 2)] {
        let heavy = Client {
            weight: 3,
            ..client("heavy", heavy_length, 8)
        };
        let shares = shares(
            workers,
            &[client("light", light_length, 8), heavy],
            ms(1000),
        );
        assert!((0.7..=0.8).contains(&shares[1]), "{shares:?}");
    }
}
