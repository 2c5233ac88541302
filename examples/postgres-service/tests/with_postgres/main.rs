//! The service in front of a real PostgreSQL server, which each test starts for itself.
//!
//! They run with `-- --include-ignored`, and then fail if the server is not installed.

#![cfg(unix)]

mod export;
mod failover;
mod server;
mod service;
mod time_outs;
mod waiting;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use relay::Relay;
use server::Server;
use service::{Answer, Client, Service};
use waiting::eventually;

/// Makes the insert of a note such as `sleep 0.5` take that many seconds.
const SLOW_NOTES: &str = "
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_sleep(substring(NEW.text FROM '^sleep (.*)')::float);
        RETURN NEW;
    END $$;
    CREATE TRIGGER dawdle BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION dawdle();
";

fn start(threads: usize) -> (Server, Service, Client) {
    let server = Server::start();
    let (service, client) = start_service(&server, server.port, threads);
    (server, service, client)
}

fn start_behind_relay(threads: usize) -> (Server, Relay, Service, Client) {
    let server = Server::start();
    let relay = Relay::start(server.port);
    let (service, client) = start_service(&server, relay.port(), threads);
    (server, relay, service, client)
}

fn start_service(server: &Server, port: u16, threads: usize) -> (Service, Client) {
    let service = Service::start(&server::url(port), threads);
    let client = service.client();
    server.connect().batch_execute(SLOW_NOTES).unwrap();
    (service, client)
}

/// Has this many workers write at once, which takes a connection for each.
#[track_caller]
fn use_workers(count: usize, server: &Server, client: &Client) {
    let (lock, mut observer) = (lock_notes(server), server.connect());
    let requests: Vec<_> = (0..count)
        .map(|_| client.post_aside("/notes", "at once"))
        .collect();
    eventually("each is writing", || {
        running_inserts(&mut observer) == count as i64
    });
    drop(lock);
    for request in requests {
        id(request.join().unwrap());
    }
}

/// Holds up every write until the connection is dropped.
fn lock_notes(server: &Server) -> postgres::Client {
    let mut connection = server.connect();
    connection.batch_execute("BEGIN; LOCK TABLE notes").unwrap();
    connection
}

fn running_inserts(connection: &mut postgres::Client) -> i64 {
    let sql =
        "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'INSERT%'";
    connection.query_one(sql, &[]).unwrap().get(0)
}

fn stored(server: &Server) -> BTreeMap<i64, String> {
    let rows = server
        .connect()
        .query("SELECT id, text FROM notes", &[])
        .unwrap();
    rows.iter().map(|row| (row.get(0), row.get(1))).collect()
}

#[track_caller]
fn id(answer: Answer) -> i64 {
    assert_eq!(answer.status, 200, "{answer:?}");
    answer.body.trim().parse().unwrap()
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_drain_under_load_stores_exactly_the_writes_that_were_answered_200() {
    const WRITERS: usize = 12;
    let (server, mut service, client) = start(4);
    let written = AtomicUsize::new(0);
    let write_until_refused = |writer| {
        let mut rows = Vec::new();
        loop {
            let note = format!("note {writer}.{}", rows.len());
            match client.try_post("/notes", &note) {
                None | Some(Answer { status: 503, .. }) => return rows,
                Some(answer) => rows.push((id(answer), note)),
            }
            written.fetch_add(1, SeqCst);
        }
    };
    let (answered, before_the_signal) = thread::scope(|threads| {
        let spawn = |writer| threads.spawn(move || write_until_refused(writer));
        let writers: Vec<_> = (0..WRITERS).map(spawn).collect();
        eventually("the load is on", || written.load(SeqCst) > 100);
        let lock = lock_notes(&server);
        client.await_status("active 4");
        client.await_status("queued 8");
        let before_the_signal = written.load(SeqCst);
        service.terminate();
        drop(lock);
        let rows = writers
            .into_iter()
            .flat_map(|writer| writer.join().unwrap());
        (rows.collect::<BTreeMap<_, _>>(), before_the_signal)
    });
    assert!(service.await_exit().success());
    assert!(answered.len() >= before_the_signal + WRITERS);
    assert_eq!(stored(&server), answered);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_note_comes_back_as_it_was_sent_and_bad_input_is_refused() {
    let (server, _service, client) = start(1);
    let note = "'); -- å\r\n";
    let path = format!("/notes/{}", id(client.post("/notes", note)));
    assert_eq!(client.get(&path).body, note);
    assert_eq!(client.get("/notes/99").status, 404);
    assert_eq!(client.post("/notes", "\0").status, 400);
    assert_eq!(
        client.post("/notes", &"x".repeat((64 << 10) + 1)).status,
        413
    );
    assert_eq!(client.with_timeout_ms("1s").post("/notes", "").status, 400);
    assert_eq!(stored(&server).len(), 1);

    let mut lost = Service::start(&format!("{}_missing", server.url()), 1);
    assert_eq!(lost.await_exit().code(), Some(1));
    assert!(lost.output().contains("does not exist"));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn its_socket_names_a_query_that_is_held_up() {
    let (server, service, client) = start(1);
    assert!(!service.dump().contains("add note"));
    let lock = lock_notes(&server);
    let request = client.post_aside("/notes", "held up");
    eventually("it is shown", || service.dump().contains("add note"));
    drop(lock);
    id(request.join().unwrap());
}
