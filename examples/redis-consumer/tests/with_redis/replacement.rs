//! One process ends, and another takes its stream.

use redis::TypedCommands;
use relay::Relay;
use rustix::process::Signal;

use crate::harness::{LIMIT, STREAMS, Server, consumer_at};

fn produce_for_key_0(server: &mut Server, count: usize) -> Vec<String> {
    let bodies: Vec<_> = (0..count).map(|n| n.to_string()).collect();
    for body in &bodies {
        server.run(&format!("XADD orders:0 * key 0 body {body}"));
    }
    bodies
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_rolling_update_handles_each_message_once_and_in_order() {
    let mut server = Server::start();
    let bodies = produce_for_key_0(&mut server, 1000);
    server.begin_outage();
    let mut old = server.consumer(STREAMS[0], &[]);
    server.watch("it is full", |server| server.held(STREAMS[0]) == LIMIT);
    let [mut new, mut unneeded] = [(); 2].map(|()| server.consumer(STREAMS[0], &[]));
    new.await_log("waiting for the lease");
    unneeded.await_log("waiting for the lease");
    unneeded.terminate();
    unneeded.await_exit(0);
    server.end_outage();
    server.await_handled(100);
    assert!(!new.log().contains("reading"));

    old.terminate();
    old.await_exit(0);
    server.await_handled(1000);
    new.terminate();
    new.await_exit(0);
    assert_eq!(server.handled_for_key_0(), bodies);
    assert!(!server.redis.exists("orders:0:workers:lease").unwrap());
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_process_that_slept_through_its_lease_drops_the_messages_in_hand() {
    let mut server = Server::start();
    let bodies = produce_for_key_0(&mut server, 40);
    server.begin_outage();
    let mut old = server.consumer(STREAMS[0], &[]);
    // The next attempt is then 1.6 s away, so the signal finds no handler running.
    old.await_log("with 6 attempts left");
    old.signal(Signal::STOP);
    server.end_outage();
    server.run("DEL orders:0:workers:lease");
    let mut new = server.consumer(STREAMS[0], &[]);
    server.await_handled(40);
    new.terminate();
    new.await_exit(0);

    old.signal(Signal::CONT);
    server.run("XADD orders:0 * key 0 body 40");
    server.await_handled(41);
    assert_eq!(
        server.handled_for_key_0(),
        [bodies, vec!["40".into()]].concat()
    );
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_drain_that_runs_out_of_time_exits_with_1() {
    // The first is between two attempts, and the others are in their handlers.
    for (message, attempts) in [
        ("note no-body", "12"),
        ("fault hang", "1"),
        ("fault wait", "1"),
    ] {
        let mut server = Server::start();
        server.run(&format!("XADD orders:0 * {message}"));
        let mut consumer =
            server.faulty_consumer(&["--grace", "1", "--attempts", attempts, "--time-limit", "60"]);
        server.watch("it is read", |server| server.held(STREAMS[0]) == 1);
        consumer.terminate();
        consumer.await_exit(1);
        assert_eq!(
            (server.held(STREAMS[0]), server.dead_letters().len()),
            (1, 0)
        );
    }
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_drain_that_loses_the_broker_exits_with_1() {
    let mut server = Server::start();
    let relay = Relay::start(server.port);
    server.run("XADD orders:0 * key 0 note no-body");
    let mut consumer = consumer_at(relay.port(), STREAMS[0], &[]);
    consumer.await_log("attempts left");
    consumer.terminate();
    relay.fall_silent();
    relay.move_to(server.port);
    consumer.await_exit(1);
    assert_eq!(server.held(STREAMS[0]), 1);
}
