//! The streamed export.

use std::{io, thread};

use crate::server::Server;
use crate::waiting::eventually;
use crate::{id, lock_notes, start};

/// More than the buffers between the worker and a client can hold.
fn add_60_mb(server: &Server) {
    let sql = "INSERT INTO notes (text) SELECT repeat('x', 10000) FROM generate_series(1, 6000)";
    server.connect().batch_execute(sql).unwrap();
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn an_export_has_every_note_in_order() {
    let (server, _service, client) = start(1);
    let empty = client.get("/notes");
    assert_eq!((empty.status, &*empty.body), (200, ""));
    let sql = r#"INSERT INTO notes (text) SELECT E'"å"\n' FROM generate_series(1, 250)"#;
    server.connect().batch_execute(sql).unwrap();
    let line = |id| format!(r#"{{"id":{id},"text":"\"å\"\n"}}"#) + "\n";
    assert_eq!(
        client.get("/notes").body,
        String::from_iter((1..=250).map(line))
    );
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_stalled_client_frees_its_worker_and_gets_a_broken_response() {
    let (server, _service, client) = start(1);
    add_60_mb(&server);
    let stalled = client.with_timeout_ms(3000).begin_get("/notes").unwrap();
    assert_eq!(stalled.status(), 200);
    id(client.post("/notes", "it needs the one worker"));
    assert!(io::copy(&mut stalled.into_body().into_reader(), &mut io::sink()).is_err());
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn a_client_that_leaves_frees_its_worker() {
    let (server, _service, client) = start(1);
    add_60_mb(&server);
    drop(client.begin_get("/notes").unwrap());
    client.await_status("active 0");
    assert!(client.status_has("timed_out 0"));
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn an_export_that_fails_never_looks_complete() {
    let (server, _service, client) = start(1);
    let lock = lock_notes(&server);
    assert_eq!(client.with_timeout_ms(200).get("/notes").status, 504);
    drop(lock);

    add_60_mb(&server);
    let response = client.begin_get("/notes").unwrap();
    assert_eq!(response.status(), 200);
    let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE 'FETCH%'";
    let mut admin = server.connect();
    eventually("its session is ended", || {
        admin.query(end, &[]).unwrap().len() == 1
    });
    assert!(io::copy(&mut response.into_body().into_reader(), &mut io::sink()).is_err());
}

#[test]
#[ignore = "left out: it needs PostgreSQL installed, and `-- --include-ignored`"]
fn stalled_exports_leave_workers_for_other_requests() {
    let (server, _service, client) = start(2);
    add_60_mb(&server);
    let stalled = client.begin_get("/notes").unwrap();
    thread::scope(|threads| {
        let second = threads.spawn(|| client.begin_get("/notes").unwrap().status());
        client.await_status("queued 1");
        id(client.post("/notes", "in between"));
        assert!(client.status_has("timed_out 0"));
        drop(stalled);
        assert_eq!(second.join().unwrap(), 200);
    });
}
