//! Consumes one Redis stream on a pool. See the README.

use anyhow::{Context, Result};
use redis::{Connection, TypedCommands};
use redis_consumer::Message;

/// The work itself: put yours here. It may get a message twice.
fn handle(redis: &mut Connection, message: &Message) -> Result<()> {
    let key = message.get("key").context("no field `key`")?;
    let body = message.get("body").context("no field `body`")?;
    redis.rpush([b"handled:", key].concat(), body)?;
    Ok(())
}

fn main() -> Result<()> {
    redis_consumer::run(handle)
}
