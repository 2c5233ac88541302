//! The program's side of an exchange: reading a request within its limits, and sending replies.

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::messages::{Refusal, Request, VERSION, to_line};

pub(super) const MAX_REQUEST_BYTES: usize = 64 << 10;
/// How long a client has to send its request, and to take a reply.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

const MAX_EXCERPT_CHARS: usize = 80;
const MAX_CAUSE_CHARS: usize = 200;
const MAX_TEXT_CHARS: usize = 1024;

impl Request {
    pub(super) fn parse(line: &[u8]) -> Result<Self, Failure> {
        let garbled = |error: serde_json::Error| {
            let cause = cut(&error.to_string(), MAX_CAUSE_CHARS);
            Failure::Refused(format!("the request is not understood: {cause}"))
        };
        let request: Value = serde_json::from_slice(line).map_err(garbled)?;
        if request["version"] != VERSION {
            return Err(Failure::Refused(format!(
                "the request's version is {}, and this program speaks version {VERSION}",
                excerpt(&request["version"].to_string())
            )));
        }
        Self::deserialize(request).map_err(garbled)
    }
}

pub(super) enum Failure {
    /// The client is told why.
    Refused(String),
    /// The client has gone, or does not read.
    Lost,
}

impl From<io::Error> for Failure {
    fn from(_: io::Error) -> Self {
        Self::Lost
    }
}

/// Where replies go.
pub(super) trait Client {
    /// Fails unless the client takes all of the bytes within `patience`.
    fn write(&self, bytes: &[u8], patience: Duration) -> io::Result<()>;

    fn send(&self, reply: &impl Serialize) -> io::Result<()> {
        self.send_within(reply, PATIENCE)
    }

    fn send_within(&self, reply: &impl Serialize, patience: Duration) -> io::Result<()> {
        self.write(&to_line(reply)?, patience)
    }

    fn refuse(&self, cause: &str, patience: Duration) {
        // If this fails there is nobody left to tell.
        let _ = self.send_within(
            &Refusal {
                error: cause.to_owned(),
            },
            patience,
        );
    }
}

/// Input as an error quotes it.
pub(super) fn excerpt(text: &str) -> String {
    cut(text, MAX_EXCERPT_CHARS)
}

/// A label or key as a reply holds it. One may be as long as a query or a file.
pub(super) fn clipped(text: &str) -> String {
    cut(text, MAX_TEXT_CHARS)
}

fn cut(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
