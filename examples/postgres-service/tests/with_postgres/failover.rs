//! The database goes away, in each of the ways that it can.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::server::Server;
use crate::service::{Client, Service};
use crate::waiting::eventually;
use crate::{id, lock_notes, running_inserts, start, start_behind_relay, stored, use_workers};

const WORKERS: usize = 8;

/// A second server that has the table.
fn start_successor() -> Server {
    let server = Server::start();
    Service::start(&server.url(), 1).client();
    server
}

/// The README's promise, from the moment when the database is back.
#[track_caller]
fn assert_recovers(client: &Client) {
    let start = Instant::now();
    eventually("it answers", || {
        client.post("/notes", "after").status == 200
    });
    println!("it answered after {:?}", start.elapsed());
    assert!(start.elapsed() < Duration::from_secs(10));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_request_fails_across_a_pause_and_a_restart() {
    let (mut server, _service, client) = start(4);
    let mut answered = BTreeMap::new();
    for round in 0..3 {
        let post = |n| {
            let note = format!("note {round}.{n}");
            (client.post_aside("/notes", &note), note)
        };
        let lock = lock_notes(&server);
        let mut requests: Vec<_> = (0..6).map(post).collect();
        client.await_status("active 4");
        client.await_status("queued 2");
        let pause = client.post_aside("/pause", "");
        client.await_status("paused true");
        assert!(!pause.is_finished(), "queries are still running");
        drop(lock);
        assert_eq!(pause.join().unwrap().status, 200);

        server.restart(|| {
            requests.extend((6..20).map(post));
            client.await_status("queued 16");
        });
        assert_eq!(client.post("/resume", "").status, 200);
        let row = |(request, note): (thread::JoinHandle<_>, _)| (id(request.join().unwrap()), note);
        answered.extend(requests.into_iter().map(row));
    }
    assert_eq!(answered.len(), 60);
    assert_eq!(stored(&server), answered);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn it_recovers_from_a_restart_that_nobody_announced() {
    let (mut server, _service, client) = start(1);
    id(client.post("/notes", "before"));
    server.restart(|| {
        assert_eq!(client.post("/notes", "on a dead connection").status, 503);
        assert_eq!(client.post("/notes", "down").status, 503);
    });
    id(client.post("/notes", "after"));
    assert!(stored(&server).values().eq(["before", "after"]));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_request_fails_across_a_pause_and_a_silent_old_host() {
    let new = start_successor();
    let (old, relay, _service, client) = start_behind_relay(WORKERS);
    use_workers(WORKERS, &old, &client);
    assert_eq!(client.post("/pause", "").status, 200);
    relay.fall_silent();
    let requests: Vec<_> = (0..20)
        .map(|_| client.post_aside("/notes", "held"))
        .collect();
    client.await_status("queued 20");
    relay.move_to(new.port);
    assert_eq!(client.post("/resume", "").status, 200);
    for request in requests {
        id(request.join().unwrap());
    }
    assert_eq!(stored(&new).len(), 20);
    eventually("the old connections are closed", || relay.open() <= WORKERS);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_request_fails_if_the_host_fell_silent_while_the_workers_were_idle() {
    let new = start_successor();
    let (old, relay, _service, client) = start_behind_relay(WORKERS);
    use_workers(WORKERS, &old, &client);
    relay.fall_silent();
    relay.move_to(new.port);
    use_workers(WORKERS, &new, &client);
    assert_eq!(relay.open(), WORKERS);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn it_leaves_a_host_that_falls_silent_under_every_worker() {
    let new = start_successor();
    let (old, relay, _service, client) = start_behind_relay(WORKERS);
    let (lock, mut observer) = (lock_notes(&old), old.connect());
    let requests: Vec<_> = (0..WORKERS)
        .map(|_| client.post_aside("/notes", "lost"))
        .collect();
    eventually("each is writing", || {
        running_inserts(&mut observer) == WORKERS as i64
    });
    relay.fall_silent();
    drop(lock);
    let before = relay.accepted();
    relay.move_to(new.port);
    assert_recovers(&client);
    for request in requests {
        assert_eq!(request.join().unwrap().status, 504);
    }
    use_workers(WORKERS, &new, &client);
    assert_eq!(
        (relay.accepted() - before, relay.open()),
        (WORKERS, WORKERS)
    );

    // The old host has heard no more of them, and lets go of their locks by itself.
    let mut take_lock = || observer.batch_execute("DO $$ BEGIN LOCK notes NOWAIT; END $$");
    eventually("the table is free", || take_lock().is_ok());
    assert_eq!(stored(&old), BTreeMap::new());
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_port_that_never_answers_keeps_no_worker() {
    let (server, relay, _service, client) = start_behind_relay(WORKERS);
    relay.fall_silent();
    let before = relay.accepted();
    let post = |_| client.post_aside("/notes", "to a mute port");
    let requests: Vec<_> = (0..WORKERS).map(post).collect();
    eventually("each connects", || relay.accepted() == before + WORKERS);
    relay.move_to(server.port);
    assert_recovers(&client);
    for request in requests {
        assert_eq!(request.join().unwrap().status, 503);
    }
    use_workers(WORKERS, &server, &client);
    assert_eq!(
        (relay.accepted() - before, relay.open()),
        (2 * WORKERS, WORKERS)
    );
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_request_fails_after_the_server_has_ended_idle_sessions() {
    let (server, _service, client) = start(WORKERS);
    use_workers(WORKERS, &server, &client);
    let end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE query = 'COMMIT'";
    assert_eq!(server.connect().query(end, &[]).unwrap().len(), WORKERS);
    use_workers(WORKERS, &server, &client);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn it_does_not_settle_on_a_server_that_takes_no_writes() {
    let standby = start_successor();
    let read_only = "ALTER DATABASE postgres SET default_transaction_read_only = on";
    standby.connect().batch_execute(read_only).unwrap();
    let (primary, relay, _service, client) = start_behind_relay(1);
    relay.move_to(standby.port);
    assert_eq!(client.post("/notes", "refused").status, 503);
    relay.move_to(primary.port);
    id(client.post("/notes", "after"));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_silent_failover_under_load_loses_no_answered_write_and_opens_few_connections() {
    const WRITERS: usize = 2 * WORKERS;
    let new = start_successor();
    let (old, relay, _service, client) = start_behind_relay(WORKERS);
    let (written, mut observer) = (AtomicUsize::new(0), new.connect());
    // Each writes until it has been answered by the new server, whose ids are higher.
    observer
        .batch_execute("ALTER SEQUENCE notes_id_seq RESTART 1000000")
        .unwrap();
    let write = |writer| {
        let (start, mut answers) = (Instant::now(), Vec::new());
        while start.elapsed() < Duration::from_secs(40) {
            let note = format!("note {writer}.{}", answers.len());
            let answer = client.post("/notes", &note);
            written.fetch_add(1, SeqCst);
            answers.push((note, answer.status));
            if answer.status == 200 && id(answer) >= 1_000_000 {
                return answers;
            }
        }
        panic!("the new server never answered");
    };
    let answers: Vec<_> = thread::scope(|threads| {
        let writers: Vec<_> = (0..WRITERS)
            .map(|n| threads.spawn(move || write(n)))
            .collect();
        eventually("the load is on", || written.load(SeqCst) > 100);
        relay.fall_silent();
        let before = relay.accepted();
        eventually("the mute port is tried", || relay.accepted() > before);
        relay.move_to(new.port);
        assert_recovers(&client);
        let answers = writers
            .into_iter()
            .flat_map(|writer| writer.join().unwrap())
            .collect();
        assert!(relay.accepted() - before <= 3 * WORKERS);
        answers
    });
    relay.deliver_late();
    let notes: Vec<_> = [old, new]
        .iter()
        .flat_map(|server| stored(server).into_values())
        .collect();
    for (note, status) in answers {
        match status {
            200 => assert!(notes.contains(&note), "{note} is lost"),
            503 => assert!(!notes.contains(&note), "{note} was stored"),
            _ => assert_eq!(status, 504),
        }
    }
}
