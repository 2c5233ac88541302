//! The right to handle a stream's messages, which one process has at a time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::{Connection, RedisResult};
use uuid::Uuid;

use crate::stream::Stream;

/// It never takes a free lease: another process may have had it, and handled our messages.
const EXTEND: &str = "
    if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
    return redis.call('PEXPIRE', KEYS[1], ARGV[2])";

pub struct Lease {
    stream: Stream,
    process: String,
    millis: u128,
    /// It guards no other data. The pool orders it between the tasks of a key.
    in_doubt: AtomicBool,
}

impl Lease {
    pub fn new(stream: &Stream, length: Duration) -> Self {
        Self {
            stream: stream.clone(),
            process: Uuid::new_v4().to_string(),
            millis: length.as_millis(),
            in_doubt: AtomicBool::new(false),
        }
    }

    /// False if another process has it. Makes the group, if that is new. The pool must be idle.
    pub fn take(&self, redis: &mut Connection) -> RedisResult<bool> {
        let Stream { name, group, .. } = &self.stream;
        let mut eval = redis::cmd("EVAL");
        eval.arg((include_str!("take_lease.lua"), 3));
        eval.arg((name, self.key("lease"), self.key("joined")));
        let taken = eval.arg((group, &self.process, self.millis)).query(redis)?;
        self.in_doubt.store(false, Relaxed);
        Ok(taken)
    }

    /// This is a write, so it also shows that the connection leads to a primary that answers.
    pub fn renew(&self, redis: &mut Connection) -> Result<()> {
        ensure!(self.extend(redis, self.millis)?, "the lease has run out");
        Ok(())
    }

    pub fn release(&self, redis: &mut Connection) -> RedisResult<()> {
        self.extend(redis, 0).map(drop)
    }

    /// Until the next `take`, each task leaves its message pending.
    pub fn doubt(&self) {
        self.in_doubt.store(true, Relaxed);
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt.load(Relaxed)
    }

    fn extend(&self, redis: &mut Connection, millis: u128) -> RedisResult<bool> {
        let script = (EXTEND, 1, self.key("lease"), &self.process, millis);
        redis::cmd("EVAL").arg(script).query(redis)
    }

    fn key(&self, purpose: &str) -> String {
        format!("{}:{}:{purpose}", self.stream.name, self.stream.group)
    }
}
