//! An inspector in a host that has not ignored SIGPIPE. That setting is the whole process's, so the
//! test has one to itself.

#![cfg(all(feature = "inspect", unix, not(corepool_loom)))]
#![allow(
    unsafe_code,
    reason = "the standard library cannot set what a signal does"
)]

mod support;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use corepool::{Inspector, ThreadPool};

#[test]
fn a_client_that_leaves_does_not_end_the_program() {
    // SAFETY: the default action is no handler, so no code of ours runs in a signal.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let (pool, folder) = (
        ThreadPool::single().name("db").build().unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let path = folder.path().join("pools.sock");
    let _inspector = Inspector::builder().pool(&pool).serve(&path).unwrap();
    let is_recording = || {
        let mut client = UnixStream::connect(&path).unwrap();
        let request = r#"{"version":1,"command":"record","pool":"db","duration_seconds":3600}"#;
        writeln!(client, "{request}").unwrap();
        let mut reply = String::new();
        BufReader::new(client).read_line(&mut reply).unwrap();
        reply.contains("rows")
    };
    assert!(is_recording());
    // A pool takes one recording at a time, and the first ends only when a write to its client fails.
    support::eventually("the first recording has ended", is_recording);
}
