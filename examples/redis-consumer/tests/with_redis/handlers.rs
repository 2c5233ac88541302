//! Messages and handlers that go wrong.

use redis::TypedCommands;

use crate::harness::{STREAMS, Server};

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_message_that_always_fails_is_kept_as_a_dead_letter() {
    let mut server = Server::start();
    server.run("XADD orders:0 2-0 key 0 note no-body");
    server.run("XADD orders:0 3-0 key 0 body 7");
    server.run("SET orders:0:dead not-a-stream");
    let mut consumer = server.consumer(STREAMS[0], &["--attempts", "3"]);
    consumer.await_log("WRONGTYPE");
    assert_eq!((server.count(), server.held(STREAMS[0])), (0, 2));

    server.run("DEL orders:0:dead");
    server.watch("all are acknowledged", |server| {
        server.held(STREAMS[0]) == 0
    });
    assert_eq!(server.handled()[0], [7]);
    assert_eq!(consumer.log().matches("no field `body`").count(), 3);
    assert_eq!(server.dead_letters(), [["2-0", "no field `body`"]]);
    let dead = server.redis.xrange_all("orders:0:dead").unwrap().ids;
    assert_eq!(dead[0].get::<String>("note").unwrap(), "no-body");
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn an_entry_that_was_trimmed_while_pending_gets_no_attempts() {
    let mut server = Server::start();
    server.run("XADD orders:0 1-0 key 0 body trimmed");
    server.run("XGROUP CREATE orders:0 workers 0");
    server.run("XREADGROUP GROUP workers owner STREAMS orders:0 >");
    server.run("XADD orders:0 MAXLEN 1 2-0 key 0 body 7");
    let _consumer = server.consumer(STREAMS[0], &["--attempts", "1000"]);
    server.await_handled(1);
    server.watch("both are acknowledged", |server| {
        server.held(STREAMS[0]) == 0
    });
    assert_eq!(
        server.dead_letters(),
        [["1-0", "it was deleted while it was pending"]]
    );
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn names_and_values_need_not_be_text() {
    let mut server = Server::start();
    let odd: (&[u8], &[u8]) = (b"\xff\xfe", b"\x80");
    let good = [odd, (b"key", b"0"), (b"body", b"7")];
    server
        .redis
        .xadd(STREAMS[0], "1-0", &[odd, odd, (b"key", b"0")])
        .unwrap();
    server.redis.xadd(STREAMS[0], "2-0", &good).unwrap();
    let _consumer = server.consumer(STREAMS[0], &["--attempts", "1"]);
    server.await_handled(1);
    let range = redis::cmd("XRANGE")
        .arg(("orders:0:dead", "-", "+"))
        .query(&mut server.redis);
    let dead: Vec<(String, Vec<Vec<u8>>)> = range.unwrap();
    assert_eq!(dead[0].1[..4], [odd.0, odd.1, odd.0, odd.1]);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_handler_that_panics_or_runs_out_of_time_is_tried_again_in_order() {
    let mut server = Server::start();
    server.run("XADD orders:0 1-0 key 0 fault panic");
    server.run("XADD orders:0 2-0 key 0 fault wait");
    server.run("XADD orders:0 3-0 key 0 body 7");
    let consumer = server.faulty_consumer(&["--attempts", "2"]);
    server.await_handled(1);
    let expected = [
        ["1-0", "the handler panicked"],
        ["2-0", "the task was interrupted"],
    ];
    assert_eq!(server.dead_letters(), expected);
    assert_eq!(consumer.log().matches("1 attempts left").count(), 2);
}

#[test]
#[ignore = "left out, since it needs redis-server; run it with --ignored"]
fn a_handler_that_never_returns_ends_the_process_once() {
    let mut server = Server::start();
    server.run("XADD orders:0 1-0 key 0 fault hang");
    server.run("XADD orders:0 2-0 key 0 body 7");
    server.faulty_consumer(&[]).await_exit(1);
    assert_eq!(
        server.dead_letters(),
        [["1-0", "the handler never returned"]]
    );
    assert_eq!((server.count(), server.held(STREAMS[0])), (0, 1));

    server.run("DEL orders:0:workers:lease");
    let _next = server.faulty_consumer(&[]);
    server.await_handled(1);
}
