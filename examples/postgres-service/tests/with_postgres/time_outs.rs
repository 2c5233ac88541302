//! What becomes of a request whose time is up.

use std::thread;
use std::time::Duration;

use crate::service::Answer;
use crate::waiting::eventually;
use crate::{id, lock_notes, running_inserts, start, start_behind_relay, stored, use_workers};

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_query_runs_on_after_its_time_out() {
    let (server, _service, client) = start(2);
    let mut observer = server.connect();
    let endless = client
        .with_timeout_ms(2000)
        .post_aside("/notes", "sleep 3600");
    eventually("it is seen running", || running_inserts(&mut observer) == 1);
    assert_eq!(endless.join().unwrap().status, 504);

    // The short limits pass before the query has reached the server.
    let mut timed_out = 1;
    for limit in 0..30 {
        let answer = client.with_timeout_ms(limit).post("/notes", "sleep 3600");
        assert!(matches!(answer.status, 503 | 504), "{answer:?}");
        timed_out += usize::from(answer.status == 504);
        client.await_status("active 0");
        eventually("no query runs", || running_inserts(&mut observer) == 0);
    }
    assert!(client.status_has(&format!("timed_out {timed_out}")));
    let after = id(client.post("/notes", "after"));
    assert_eq!(stored(&server), [(after, "after".into())].into());
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_cancel_hits_the_next_request() {
    const TRIES: usize = 150;
    const LIMIT_MS: u32 = 30;
    let (server, _service, client) = start(1);
    let hasty = client.with_timeout_ms(LIMIT_MS);
    let (mut sleep_ms, mut timed_out, mut answered) = (f64::from(LIMIT_MS), 0, Vec::new());
    for _ in 0..TRIES {
        let first = hasty.post_aside("/notes", &format!("sleep {}", sleep_ms / 1e3));
        eventually("it has begun", || {
            first.is_finished() || client.status_has("active 1")
        });
        // This waits for the one worker, and is running when a late cancel would arrive.
        answered.push(id(client.post("/notes", "sleep 0.02")));
        // The first query's length homes in on where it ends just as its time is up.
        match first.join().unwrap() {
            Answer { status: 504, .. } => {
                timed_out += 1;
                sleep_ms -= 0.5;
            }
            // It expired before the worker woke.
            Answer { status: 503, .. } => {}
            answer => {
                answered.push(id(answer));
                sleep_ms += 0.5;
            }
        }
    }
    println!("{timed_out} of {TRIES} timed out");
    assert!(
        0 < timed_out && timed_out < TRIES,
        "the tries missed the race"
    );
    let stored = stored(&server);
    assert!(answered.iter().all(|id| stored.contains_key(id)));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn no_write_begins_after_its_time_out() {
    let (server, _service, client) = start(2);
    for _ in 0..20 {
        let answer = client.with_timeout_ms(0).post("/notes", "late");
        assert!(matches!(answer.status, 503 | 504), "{answer:?}");
        client.await_status("active 0");
    }
    // Even an insert that was rolled back would have used up an id.
    assert_eq!(id(client.post("/notes", "first")), 1);
    assert_eq!(stored(&server).len(), 1);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_write_that_the_network_held_up_is_not_committed_later() {
    let (server, relay, _service, client) = start_behind_relay(1);
    let (lock, mut observer) = (lock_notes(&server), server.connect());
    let request = client.with_timeout_ms(2000).post_aside("/notes", "late");
    eventually("it is writing", || running_inserts(&mut observer) == 1);
    relay.fall_silent();
    drop(lock);
    assert_eq!(request.join().unwrap().status, 504);
    relay.deliver_late();
    relay.move_to(server.port);
    id(client.post("/notes", "after"));
    assert!(stored(&server).values().eq(["after"]));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_query_that_times_out_costs_no_session() {
    let (server, relay, _service, client) = start_behind_relay(1);
    let mut observer = server.connect();
    id(client.post("/notes", "before"));
    let before = relay.accepted();
    for _ in 0..3 {
        let request = client
            .with_timeout_ms(1000)
            .post_aside("/notes", "sleep 3600");
        eventually("it is writing", || running_inserts(&mut observer) == 1);
        assert_eq!(request.join().unwrap().status, 504);
        client.await_status("active 0");
    }
    id(client.post("/notes", "after"));
    assert_eq!(relay.accepted(), before);
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn twice_the_capacity_brings_no_storm_of_sessions() {
    const WORKERS: usize = 4;
    const REQUESTS: usize = 400;
    let (server, relay, _service, client) = start_behind_relay(WORKERS);
    use_workers(WORKERS, &server, &client);
    let (before, hasty) = (relay.accepted(), client.with_timeout_ms(500));
    // The workers can do 40 a second, and 80 come.
    let send = |_| {
        thread::sleep(Duration::from_micros(12_500));
        hasty.post_aside("/notes", "sleep 0.1")
    };
    let requests: Vec<_> = (0..REQUESTS).map(send).collect();
    let statuses: Vec<_> = requests
        .into_iter()
        .map(|request| request.join().unwrap().status)
        .collect();
    let count = |status| statuses.iter().filter(|own| **own == status).count();
    let (counts, sessions) = ([200, 503, 504].map(count), relay.accepted() - before);
    println!("200, 503 and 504: {counts:?}; new sessions: {sessions}");
    assert_eq!(counts.iter().sum::<usize>(), REQUESTS);
    assert!(counts[0] > counts[2], "most that start are answered");
    assert!(sessions <= WORKERS);
}
