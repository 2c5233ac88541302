//! From valid settings to a map that reads back equal.

use std::time::Duration;

use serde::ser::{Error, Serialize, SerializeMap, Serializer};

use super::duration;
use super::vocabulary::{Key, QueueKind, UNLIMITED, Word};
use crate::settings::{Queue, Settings};

/// Writes every value in force, as a map that reads back equal. Invalid settings are an error.
///
/// ```
/// let mut settings = corepool::Settings::default();
/// settings.max_threads = usize::MAX;
/// let text = toml::to_string(&settings)?;
/// assert!(text.contains(r#"max_threads = "unlimited""#));
/// # Ok::<(), toml::ser::Error>(())
/// ```
impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.validate().map_err(Error::custom)?;
        let entries: Vec<_> = Key::ALL
            .iter()
            .filter_map(|&key| Some((key.name(), Value::of(self, key)?)))
            .collect();
        let mut map = serializer.serialize_map(Some(entries.len()))?;
        for (key, value) in &entries {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

enum Value<'a> {
    Text(&'a str),
    Count(usize),
    Bool(bool),
    Duration(Duration),
}

impl<'a> Value<'a> {
    fn of(settings: &'a Settings, key: Key) -> Option<Self> {
        Some(match key {
            Key::Name => Self::Text(settings.name.as_deref()?),
            Key::ThreadNamePrefix => Self::Text(settings.thread_name_prefix.as_deref()?),
            Key::CoreThreads => Self::Count(settings.core_threads),
            Key::MaxThreads => Self::Count(settings.max_threads),
            Key::Queue => Self::Text(QueueKind::from(settings.queue).name()),
            Key::QueueCapacity => match settings.queue {
                Queue::Bounded(capacity) | Queue::Priority(capacity) => Self::Count(capacity),
                Queue::Unbounded | Queue::Handoff => return None,
            },
            Key::KeepAlive => Self::Duration(settings.keep_alive),
            Key::AllowCoreTimeout => Self::Bool(settings.allow_core_timeout),
            Key::WhenFull => Self::Text(settings.when_full.name()),
            Key::Growth => Self::Text(settings.growth.name()),
            Key::MaxQueueWait => Self::Duration(settings.max_queue_wait?),
            Key::MaxRunTime => Self::Duration(settings.max_run_time?),
            Key::MaxRunningPerGroup => Self::Count(settings.max_running_per_group?),
            Key::MaxQueuedPerKey => Self::Count(settings.max_queued_per_key?),
        })
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A binary format gets only text, which is all that the reader asks of it.
        let typed = serializer.is_human_readable();
        match *self {
            Self::Text(text) => serializer.serialize_str(text),
            Self::Count(usize::MAX) => serializer.serialize_str(UNLIMITED),
            // TOML's integers end at `i64::MAX`.
            Self::Count(count) => match i64::try_from(count) {
                Ok(count) if typed => serializer.serialize_i64(count),
                _ => serializer.serialize_str(&count.to_string()),
            },
            Self::Bool(value) if typed => serializer.serialize_bool(value),
            Self::Bool(value) => serializer.serialize_str(value.name()),
            Self::Duration(value) => serializer.serialize_str(&duration::print(value)),
        }
    }
}
