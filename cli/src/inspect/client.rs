//! One request to a program, and its replies.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use corepool::__inspect::{Refusal, Request, VERSION, to_line};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output::{inert, quote, shorten};

/// How long a reply may be overdue.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 256 << 20;

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Replies(BufReader<Box<dyn Stream + Send>>);

impl Replies {
    pub fn to(request: &Request, socket: &Path) -> Result<Self> {
        let patience = match *request {
            Request::Watch { interval } => PATIENCE + interval,
            _ => PATIENCE,
        };
        let mut stream = connect(socket, patience).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::NotFound => "there is no such socket; is the program running?",
                ErrorKind::ConnectionRefused => {
                    "nothing is listening there; the program has ended, or this is not its socket"
                }
                ErrorKind::PermissionDenied => {
                    "permission denied; only the user who runs the program may connect"
                }
                _ => &error.to_string(),
            };
            anyhow!("cannot connect to {}: {cause}", socket.display())
        })?;
        // A program that turns the request away stops reading, and its reply says why.
        let _ = stream.write_all(&to_line(request)?);
        Ok(Self(BufReader::new(stream)))
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        understand(self.receive_json()?)
    }

    /// The next reply as the program wrote it.
    pub fn receive_json(&mut self) -> Result<Value> {
        let mut line = Vec::new();
        let read = (&mut self.0)
            .take(MAX_REPLY_BYTES)
            .read_until(b'\n', &mut line);
        match read.map_err(|error| error.kind()) {
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => bail!(
                "no answer within {PATIENCE:?}; if the program is only suspended, it may still act \
                 on the request"
            ),
            _ if line.len() as u64 == MAX_REPLY_BYTES => {
                bail!("the reply is over {MAX_REPLY_BYTES} bytes, which is the limit")
            }
            _ => ensure!(line.ends_with(b"\n"), "the program closed the connection"),
        }
        let reply: Value = serde_json::from_slice(&line).unwrap_or_default();
        let version = reply["version"].as_u64().with_context(|| {
            let line = quote(String::from_utf8_lossy(&line).trim_end());
            format!("this is not a corepool socket: it answered {line}")
        })?;
        ensure!(
            version == VERSION,
            "the program speaks version {version} of the messages, and this command version \
             {VERSION}; use the command of the program's corepool release"
        );
        if let Ok(Refusal { error }) = Refusal::deserialize(&reply) {
            bail!("{error}");
        }
        Ok(reply)
    }
}

/// All text in the result is safe to show.
pub fn understand<T: DeserializeOwned>(reply: Value) -> Result<T> {
    T::deserialize(with_inert_text(reply)).map_err(|error| {
        let cause = shorten(&error.to_string());
        anyhow!("the program's reply is not understood: {cause}")
    })
}

fn with_inert_text(value: Value) -> Value {
    match value {
        Value::String(text) => inert(&text).into(),
        Value::Array(items) => items.into_iter().map(with_inert_text).collect(),
        Value::Object(fields) => (fields.into_iter())
            .map(|(name, value)| (inert(&name), with_inert_text(value)))
            .collect(),
        other => other,
    }
}

#[cfg(unix)]
fn connect(socket: &Path, patience: Duration) -> io::Result<Box<dyn Stream + Send>> {
    let stream = std::os::unix::net::UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(Box::new(stream))
}

#[cfg(not(unix))]
fn connect(_socket: &Path, _patience: Duration) -> io::Result<Box<dyn Stream + Send>> {
    let cause = "this system has no Unix sockets";
    Err(io::Error::new(ErrorKind::Unsupported, cause))
}
