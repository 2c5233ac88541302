//! The stream's memory and its group.

use redis::TypedCommands;

use crate::harness::{STREAMS, Server};

fn await_length(server: &mut Server, length: usize) {
    server.watch("it is trimmed", |server| {
        server.redis.xlen(STREAMS[0]).unwrap() <= length
    });
    assert_eq!(server.redis.xlen(STREAMS[0]).unwrap(), length);
}

fn add(server: &mut Server, numbers: impl IntoIterator<Item = usize>) {
    for n in numbers {
        server.run(&format!("XADD orders:0 {n}-0 key 0 body {n}"));
    }
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_starts_at_maxmemory_and_uses_up_no_attempt() {
    let mut server = Server::start();
    add(&mut server, 1..=3);
    server.run("CONFIG SET maxmemory 1");
    let mut consumer = server.consumer(STREAMS[0], &["--attempts", "1"]);
    consumer.await_log("OOM");
    server.run("CONFIG SET maxmemory 0");
    server.await_handled(3);
    assert_eq!(server.handled()[0], [1, 2, 3]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_frees_a_server_that_its_history_has_filled() {
    let mut server = Server::start();
    let padding = "x".repeat(100_000);
    for n in 1..=100 {
        server.run(&format!("XADD orders:0 {n}-0 padding {padding}"));
    }
    server.run("XGROUP CREATE orders:0 workers $");
    add(&mut server, [101]);
    server.run("CONFIG SET maxmemory 6mb");
    assert_eq!(server.redis.set("a", 1).unwrap_err().code(), Some("OOM"));
    let _consumer = server.consumer(STREAMS[0], &["--attempts", "1"]);
    server.await_handled(1);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn it_trims_only_what_every_group_has_acknowledged() {
    let mut server = Server::start();
    add(&mut server, 1..=20);
    // As text, 9-0 would come after 20-0.
    server.run("XGROUP CREATE orders:0 audit 8-0");
    server.run("XREADGROUP GROUP audit auditor COUNT 2 STREAMS orders:0 >");
    let _consumer = server.consumer(STREAMS[0], &[]);
    server.await_handled(20);
    await_length(&mut server, (9..=20).count());
    server.run("XACK orders:0 audit 9-0 10-0");
    await_length(&mut server, (10..=20).count());
    server.run("XGROUP DESTROY orders:0 audit");
    await_length(&mut server, 1);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_group_that_is_gone_waits_for_an_operator() {
    let mut server = Server::start();
    add(&mut server, 1..=3);
    // This group keeps the history in the stream.
    server.run("XGROUP CREATE orders:0 audit 0");
    let mut consumer = server.consumer(STREAMS[0], &[]);
    server.await_handled(3);
    server.run("XGROUP DESTROY orders:0 workers");
    add(&mut server, [4]);
    consumer.await_log("XGROUP CREATE");
    drop(consumer);
    server.run("DEL orders:0:workers:lease");

    let mut restarted = server.consumer(STREAMS[0], &[]);
    restarted.await_log("XGROUP CREATE");
    server.run("XGROUP CREATE orders:0 workers 3-0");
    server.await_handled(4);
    assert_eq!(server.handled_for_key_0(), ["1", "2", "3", "4"]);

    // A replay that is asked for does happen.
    server.watch("it is acknowledged", |server| server.held(STREAMS[0]) == 0);
    server.run("XGROUP SETID orders:0 workers 2-0");
    server.await_handled(6);
    assert_eq!(server.handled()[0], [1, 2, 3, 4, 3, 4]);
}
