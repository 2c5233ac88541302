//! The consumer, with a handler that fails or waits as a message's fields say.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use redis::{Connection, TypedCommands};
use redis_consumer::Message;

fn handle(redis: &mut Connection, message: &Message) -> Result<()> {
    match message.get("fault") {
        Some(b"panic") => panic!("as asked"),
        Some(b"wait") => corepool::sleep(Duration::MAX)?,
        Some(b"hang") => thread::sleep(Duration::MAX),
        _ => {}
    }
    if let Some(path) = message.get("await-file") {
        eprintln!("awaiting the file");
        while !fs::exists(str::from_utf8(path)?)? {
            thread::sleep(Duration::from_millis(5));
        }
    }
    let body = message.get("body").context("no field `body`")?;
    redis.rpush("handled:0", body)?;
    Ok(())
}

fn main() -> Result<()> {
    redis_consumer::run(handle)
}
