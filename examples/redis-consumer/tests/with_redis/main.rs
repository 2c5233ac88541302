//! The real program against a real server, which each test starts on loopback.

#![cfg(unix)]

mod alerts;
mod failover;
mod handlers;
mod harness;
mod replacement;
mod upkeep;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Instant;

use redis::TypedCommands;

use crate::alerts::{Scrape, assert_would_fire, scrape};
use crate::harness::{LIMIT, STREAMS, Server, free_port};

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn every_message_is_handled_in_order_through_kills_and_an_outage() {
    let mut server = Server::start();
    server.produce(0..2000);
    let [first, second] = STREAMS.map(|stream| server.consumer(stream, &[]));
    server.watch("the first is at work", |server| {
        !server.handled()[0].is_empty()
    });
    drop(first);
    // This stands for the wait until the lease runs out, which the second kill goes through.
    server.run("DEL orders:0:workers:lease");
    let first = server.consumer(STREAMS[0], &[]);
    server.await_handled(2000);

    server.begin_outage();
    server.produce(2000..3000);
    server.watch("both are full", |server| {
        STREAMS.map(|s| server.held(s)) == [LIMIT; 2]
    });
    server.await_failures(4 * LIMIT);
    // This kill is certain to leave messages pending.
    drop(first);
    let mut first = server.consumer(STREAMS[0], &[]);
    first.await_log("failed");
    server.await_failures(2 * LIMIT);
    assert_eq!(server.count(), 2000);
    server.end_outage();

    server.await_handled(3000);
    for (mut consumer, stream) in [first, second].into_iter().zip(STREAMS) {
        consumer.terminate();
        consumer.await_exit(0);
        let dead = server.redis.xlen(format!("{stream}:dead")).unwrap();
        assert_eq!((server.held(stream), dead), (0, 0));
    }
    server.assert_all_in_order(3000);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn the_next_messages_of_a_key_wait_for_its_retries() {
    let mut server = Server::start();
    server.run("SET handled:0 not-a-list");
    server.produce(0..200);
    let _consumers = STREAMS.map(|stream| server.consumer(stream, &[]));
    server.watch("only key 0 is left", |server| {
        server.redis.llen("handled:48").unwrap() == 4 && server.held(STREAMS[0]) == 4
    });
    server.run("DEL handled:0");
    server.await_handled(200);
    server.assert_all_in_order(200);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn sigterm_finishes_what_was_read_and_reads_no_more() {
    let mut server = Server::start();
    server.begin_outage();
    server.produce(0..200);
    let mut consumer = server.consumer(STREAMS[0], &[]);
    server.watch("it is full", |server| server.held(STREAMS[0]) == LIMIT);
    consumer.terminate();
    server.end_outage();
    consumer.await_exit(0);
    assert_eq!((server.count(), server.held(STREAMS[0])), (LIMIT, 0));
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn lost_connections_lose_no_message_and_no_order() {
    let mut server = Server::start();
    let mut consumers = STREAMS.map(|stream| server.consumer(stream, &[]));
    server.produce(0..300);
    server.await_handled(300);
    for start in [300, 600, 900] {
        server.produce(start..start + 300);
        server.await_handled(start + 100);
        server.run("CLIENT KILL TYPE normal");
    }
    consumers[0].await_log("cannot read");
    server.await_handled(1200);
    server.assert_all_in_order(1200);
}

#[test]
#[ignore = "left out, since it needs redis-server and promtool; run it with --ignored"]
fn a_healthy_consumer_trips_no_alert() {
    const COMPLETED: &str = r#"executor_completed_tasks_total{name="consumer"}"#;
    let mut server = Server::start();
    let address = format!("127.0.0.1:{}", free_port());
    let _watched = server.consumer(STREAMS[0], &["--metrics", &address]);
    let _other = server.consumer(STREAMS[1], &[]);
    let (mut scrapes, mut sent) = (Vec::<Scrape>::new(), 0);
    // The pool publishes once a second. Until it has four times, bursts fill it half of the time.
    while scrapes.len() < 4 {
        let start = Instant::now();
        server.produce(sent..sent + 100);
        sent += 100;
        server.await_handled(sent);
        thread::sleep(start.elapsed());
        let now = scrape(&address);
        if scrapes
            .last()
            .is_none_or(|last| last.values[COMPLETED] < now.values[COMPLETED])
        {
            scrapes.push(now);
        }
    }
    assert_would_fire(&scrapes, &[]);

    // It did ask for permits in vain, often enough for an alert that took those for lost work.
    for scrape in &mut scrapes {
        scrape
            .values
            .retain(|series, _| !series.contains("denied_permits"));
    }
    assert_would_fire(&scrapes, &["PoolTurnsWorkAway"]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn the_pool_is_served_on_a_socket_until_the_end() {
    let (mut server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let path = folder.path().join("consumer.sock");
    let mut consumer = server.consumer(STREAMS[0], &["--inspect", path.to_str().unwrap()]);
    server.produce(0..1);
    server.await_handled(1);
    let mut socket = UnixStream::connect(&path).unwrap();
    writeln!(socket, r#"{{"version": 1, "command": "dump"}}"#).unwrap();
    let reply = BufReader::new(socket).lines().next().unwrap().unwrap();
    let reply: serde_json::Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(reply["pools"][0]["name"], "consumer", "{reply}");
    consumer.terminate();
    consumer.await_exit(0);
    assert!(!path.exists());
}
