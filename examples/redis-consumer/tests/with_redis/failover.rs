//! The broker fails. With one attempt each, a message that was blamed for it would be a dead letter.

use std::fs;
use std::net::TcpListener;

use relay::Relay;

use crate::harness::{Process, STREAMS, Server, consumer_at, eventually, faulty_consumer_at};

/// Each worker has a connection by the end.
fn start(server: &mut Server) -> (Relay, [Process; 2]) {
    let relay = Relay::start(server.port);
    let consumers = STREAMS.map(|stream| consumer_at(relay.port(), stream, &["--attempts", "1"]));
    server.produce(0..300);
    server.await_handled(300);
    (relay, consumers)
}

fn await_mid_work(server: &mut Server) {
    server.produce(300..1000);
    server.await_handled(320);
}

#[track_caller]
fn assert_finishes(server: &mut Server, count: usize) {
    server.await_handled(count);
    server.assert_all_in_order(count);
    server.watch("all are acknowledged", |server| {
        STREAMS.map(|stream| server.held(stream)) == [0; 2]
    });
    assert_eq!(server.dead_letters(), [[""; 2]; 0]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_leaves_a_primary_that_has_become_a_replica() {
    let mut old = Server::start();
    let mut new = old.start_replica();
    let (relay, mut consumers) = start(&mut old);
    await_mid_work(&mut old);
    old.await_copied(&mut new);
    new.run("REPLICAOF NO ONE");
    old.run(&format!("REPLICAOF 127.0.0.1 {}", new.port));
    for consumer in &mut consumers {
        consumer.await_log("cannot read: ReadOnly");
    }
    relay.move_to(new.port);
    new.produce(1000..1300);
    assert_finishes(&mut new, 1300);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_leaves_a_silent_host_and_a_port_that_never_answers() {
    let mut old = Server::start();
    let mut new = old.start_replica();
    let (relay, _consumers) = start(&mut old);
    await_mid_work(&mut old);
    relay.fall_silent();
    let before = relay.accepted();
    old.await_copied(&mut new);
    new.run("REPLICAOF NO ONE");
    eventually("both try the mute port", || relay.accepted() >= before + 2);
    relay.move_to(new.port);
    new.produce(1000..1300);
    assert_finishes(&mut new, 1300);
    eventually("only the readers and workers have connections", || {
        relay.open() <= 2 * (1 + 4)
    });
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_read_that_reaches_the_server_late_strands_no_message() {
    let mut server = Server::start();
    let _consumer = server.consumer(STREAMS[0], &[]);
    server.run("XADD orders:0 * key 0 body 0");
    server.await_handled(1);
    // A script does not wake the consumer's own read before its end.
    let late_read = "
        redis.call('XADD', 'orders:0', '*', 'key', 0, 'body', 1)
        redis.call('XREADGROUP', 'GROUP', 'workers', 'owner', 'STREAMS', 'orders:0', '>')
        redis.call('XADD', 'orders:0', '*', 'key', 0, 'body', 2)";
    redis::cmd("EVAL")
        .arg((late_read, 0))
        .exec(&mut server.redis)
        .unwrap();
    server.await_handled(3);
    assert_eq!(server.handled()[0], [0, 1, 2]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_goes_on_with_a_server_that_has_lost_everything() {
    let (mut old, mut new) = (Server::start(), Server::start());
    let (relay, _consumers) = start(&mut old);
    new.produce(0..100);
    relay.move_to(new.port);
    drop(old);
    assert_finishes(&mut new, 100);
}

/// The broker fails after the handler has begun, and is back once the handler has seen that.
fn fail_under_the_handler(fail: impl FnOnce(&mut Server, &Relay), mend: fn(&mut Server, &Relay)) {
    let (mut server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let (relay, file) = (Relay::start(server.port), folder.path().join("go"));
    let mut add = redis::cmd("XADD");
    add.arg((STREAMS[0], "1-0", "body", 7, "await-file", file.to_str()));
    add.exec(&mut server.redis).unwrap();
    let mut consumer = faulty_consumer_at(relay.port(), &["--attempts", "1"]);
    consumer.await_log("awaiting the file");
    fail(&mut server, &relay);
    fs::write(file, "").unwrap();
    consumer.await_log("1-0 ");
    mend(&mut server, &relay);
    server.watch("it is acknowledged", |server| server.held(STREAMS[0]) == 0);
    assert_eq!(server.handled()[0], [7]);
    assert_eq!(server.dead_letters(), [[""; 2]; 0]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn silence_under_the_handler_uses_up_no_attempt() {
    fail_under_the_handler(
        |_, relay| relay.fall_silent(),
        |server, relay| relay.move_to(server.port),
    );
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_read_only_server_under_the_handler_uses_up_no_attempt() {
    // Its new primary never answers, so it keeps its data.
    let primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = primary.local_addr().unwrap().port();
    let demote =
        |server: &mut Server, _: &Relay| server.run(&format!("REPLICAOF 127.0.0.1 {port}"));
    fail_under_the_handler(demote, |server, _| server.run("REPLICAOF NO ONE"));
}
