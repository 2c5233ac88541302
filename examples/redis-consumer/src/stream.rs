//! The stream's commands.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use redis::streams::{StreamPendingReply, StreamReadOptions};
use redis::{Client, Commands, Connection, RedisError, RedisResult};

/// A host that is gone closes no connection, so silence is the only sign of it.
const TIMEOUT: Duration = Duration::from_secs(3);
/// Whoever has the lease reads under this name, and so finds what the last one left pending.
const CONSUMER: &str = "owner";

/// Names are bytes too. The `redis` crate's own type fails a whole reply for one that is not UTF-8.
type Fields = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Debug)]
pub struct Message {
    pub id: String,
    /// There are none if the entry was deleted from the stream while it was pending.
    pub fields: Fields,
}

impl Message {
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let field = self.fields.iter().find(|(own, _)| own == name.as_bytes());
        field.map(|(_, value)| value.as_slice())
    }
}

#[derive(Clone, clap::Args)]
pub struct Stream {
    /// The server, such as redis://127.0.0.1:6379
    #[arg(long)]
    url: String,
    /// The stream. What all of its groups have acknowledged is deleted from it
    #[arg(long = "stream", value_name = "STREAM")]
    pub name: String,
    /// The consumer group, which is made the first time
    #[arg(long, default_value = "workers")]
    pub group: String,
}

impl Stream {
    pub fn connect(&self) -> RedisResult<Connection> {
        let redis = Client::open(&*self.url)?.get_connection_with_timeout(TIMEOUT)?;
        redis.set_read_timeout(Some(TIMEOUT))?;
        redis.set_write_timeout(Some(TIMEOUT))?;
        Ok(redis)
    }

    /// Up to `count` messages that come after this id, the oldest first.
    ///
    /// They always come from the pending list. A read whose connection was given up can still reach
    /// the server, and what it makes pending would otherwise be passed over.
    pub fn read(
        &self,
        redis: &mut Connection,
        after: &str,
        count: usize,
        wait: Duration,
    ) -> Result<Vec<Message>> {
        let options = StreamReadOptions::default().group(&self.group, CONSUMER);
        let options = options.count(count).block(wait.as_millis() as usize);
        let mut read = |id: &str| -> Result<Vec<Message>> {
            type Reply = Vec<(Vec<u8>, Vec<(String, Fields)>)>;
            let reply: Reply = redis.xread_options(&[&self.name], &[id], &options)?;
            let entries = reply.into_iter().flat_map(|(_, entries)| entries);
            Ok(entries.map(|(id, fields)| Message { id, fields }).collect())
        };
        let pending = read(after)?;
        if !pending.is_empty() {
            return Ok(pending);
        }
        let (new, pending) = (read(">")?, read(after)?);
        ensure!(new.len() <= pending.len(), "the group was moved back");
        Ok(pending)
    }

    pub fn acknowledge(&self, redis: &mut Connection, message: &Message) -> RedisResult<()> {
        redis.xack(&self.name, &self.group, &[&message.id])
    }

    /// Copies a message to the dead-letter stream, with its id and the error.
    pub fn bury(&self, redis: &mut Connection, message: &Message, error: &str) -> RedisResult<()> {
        let mut add = redis::cmd("XADD");
        add.arg((format!("{}:dead", self.name), "*", &message.fields));
        add.arg(("dead-id", &message.id, "dead-error", error))
            .exec(redis)
    }

    /// Deletes the entries that every group has acknowledged, which XACK does not do.
    pub fn trim(&self, redis: &mut Connection) -> Result<()> {
        let groups = redis::TypedCommands::xinfo_groups(redis, &self.name)?.groups;
        ensure!(
            groups.iter().any(|group| group.name == self.group),
            "the group is gone; make it again with XGROUP CREATE, at the last id that was handled"
        );
        let mut needed = Vec::new();
        for group in &groups {
            let id = match redis.xpending(&self.name, &group.name)? {
                StreamPendingReply::Data(pending) => pending.start_id,
                _ => group.last_delivered_id.clone(),
            };
            let (millis, sequence) = id.split_once('-').context("an id has two parts")?;
            needed.push((millis.parse::<u64>()?, sequence.parse::<u64>()?, id));
        }
        let (.., oldest) = needed.iter().min().expect("our own group is there");
        Ok(redis::cmd("XTRIM")
            .arg((&self.name, "MINID", oldest))
            .exec(redis)?)
    }
}

/// Whether Redis would have failed any other message too.
pub fn is_outage(error: &RedisError) -> bool {
    const CODES: [&str; 7] = [
        "BUSY",
        "LOADING",
        "MASTERDOWN",
        "MISCONF",
        "NOREPLICAS",
        "OOM",
        "READONLY",
    ];
    error.is_io_error() || error.code().is_some_and(|code| CODES.contains(&code))
}
