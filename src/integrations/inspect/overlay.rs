//! Some keys laid over the settings in force. The reader of settings files reads the result, so a
//! change has a file's aliases, units and errors.

use std::iter;

use serde::Deserialize;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use super::snapshot::written;
use crate::settings::{Queue, Settings};

type Entry = (String, Value);

/// The reader's advice on sources that were merged by mistake. Here the merge is meant.
const MERGE_ADVICE: &str = "; if `Settings::default()`";

pub(super) fn overlay(current: &Settings, changes: &[Entry]) -> Result<Settings, String> {
    let (replaced, kept): (Vec<Entry>, Vec<Entry>) = written(current)
        .into_iter()
        .partition(|entry| is_replaced(entry, changes));
    let read_without = |left_out: Option<&str>| {
        let kept = kept.iter().filter(|(key, _)| Some(&**key) != left_out);
        read(changes.iter().chain(kept))
    };

    // A queue has two keys, and the one that is not given yields to the one that is.
    let outcome = if replaced.iter().any(|(key, _)| key == "queue") {
        read_without(None).or_else(|_| read_without(Some("queue_capacity")))
    } else if matches!(current.queue, Queue::Priority(_)) {
        read_without(None)
    } else {
        read_without(None).or_else(|_| read_without(Some("queue")))
    };
    outcome.map_err(|error| {
        let mut message = error.to_string();
        message.truncate(message.find(MERGE_ADVICE).unwrap_or(message.len()));
        message
    })
}

/// The reader stops at a key that it has already seen, in any spelling. It also stops at a change
/// that is wrong, and then nothing else matters.
fn is_replaced(entry: &Entry, changes: &[Entry]) -> bool {
    let mut stopped = true;
    let end = iter::from_fn(|| {
        stopped = false;
        None
    });
    let _ = read(changes.iter().chain([entry]).chain(end));
    stopped
}

fn read<'a>(entries: impl Iterator<Item = &'a Entry>) -> serde_json::Result<Settings> {
    let entries = entries.map(|(key, value)| (key.as_str(), value));
    Settings::deserialize(MapDeserializer::new(entries))
}
