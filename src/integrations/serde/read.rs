//! From a map of keys and values to valid settings.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use super::excerpt::excerpt;
use super::scalar::{Cause, Scalar};
use super::vocabulary::{KEEP_ALIVE_SECONDS, Key, QueueKind, Word, same_word};
use crate::settings::{GrowthSource, Queue, Settings, SettingsError};

/// Reads a map of keys, and validates the result. A key that is left out takes its default.
///
/// Keys match in any case, with or without dashes and underscores, and Spring's names are aliases.
///
/// ```
/// use corepool::{Policy, Queue, Settings};
///
/// let settings: Settings = toml::from_str(
///     r#"
///     core_threads = 4
///     max-size = 16
///     queueCapacity = 1000
///     keep_alive = "1m 30s"
///     rejectedExecutionHandler = "CallerRunsPolicy"
///     "#,
/// )?;
/// assert_eq!(settings.queue, Queue::Bounded(1000));
/// assert_eq!(settings.when_full, Policy::CallerRuns);
/// # Ok::<(), toml::de::Error>(())
/// ```
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Draft::default())
    }
}

/// The keys read so far. Those whose meaning depends on another key wait outside `settings`.
#[derive(Default)]
struct Draft {
    settings: Settings,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    queue: Option<QueueKind>,
    queue_capacity: Option<usize>,
    /// How each key was spelled, so that errors use the words of the source.
    seen: Vec<(Key, String)>,
}

impl Draft {
    fn spelling(&self, key: Key) -> Option<&str> {
        let (_, spelling) = self.seen.iter().find(|(seen, _)| *seen == key)?;
        Some(spelling)
    }

    fn identify(&self, spelling: &str) -> Result<Key, String> {
        let key = Key::parse(spelling).ok_or_else(|| {
            format!(
                "unknown key `{}`; the keys are {}",
                excerpt(spelling),
                Key::choices()
            )
        })?;
        match self.spelling(key) {
            None => Ok(key),
            Some(first) => Err(format!(
                "{} is given twice, as `{first}` and as `{}`; keep one, or spell them alike \
                 if one source should override another",
                key.name(),
                excerpt(spelling)
            )),
        }
    }

    fn set(&mut self, key: Key, spelling: &str, value: Scalar<'_>) -> Result<(), Cause> {
        let settings = &mut self.settings;
        match key {
            Key::Name => settings.name = value.optional(Scalar::text)?,
            Key::ThreadNamePrefix => settings.thread_name_prefix = value.optional(Scalar::text)?,
            Key::CoreThreads => self.core_threads = Some(value.count()?),
            Key::MaxThreads => self.max_threads = Some(value.count()?),
            Key::Queue => self.queue = Some(value.word()?),
            Key::QueueCapacity => self.queue_capacity = Some(value.count()?),
            Key::KeepAlive if same_word(spelling, KEEP_ALIVE_SECONDS) => {
                settings.keep_alive = value.seconds()?;
            }
            Key::KeepAlive => settings.keep_alive = value.duration()?,
            Key::AllowCoreTimeout => settings.allow_core_timeout = value.word()?,
            Key::WhenFull => settings.when_full = value.word()?,
            Key::Growth => settings.growth = value.word()?,
            Key::MaxQueueWait => settings.max_queue_wait = value.optional(Scalar::duration)?,
            Key::MaxRunTime => settings.max_run_time = value.optional(Scalar::duration)?,
            Key::MaxRunningPerGroup => {
                settings.max_running_per_group = value.optional(Scalar::count)?
            }
            Key::MaxQueuedPerKey => settings.max_queued_per_key = value.optional(Scalar::count)?,
        }
        Ok(())
    }

    fn queue(&self) -> Result<Queue, String> {
        let kind = self.queue.unwrap_or(QueueKind::Bounded);
        let or_default = self.queue_capacity.unwrap_or(Settings::DEFAULT_CAPACITY);
        let cause = match (kind, self.queue_capacity) {
            (QueueKind::Bounded, Some(0)) | (QueueKind::Handoff, None | Some(0)) => {
                return Ok(Queue::Handoff);
            }
            (QueueKind::Bounded, _) => return Ok(Queue::Bounded(or_default)),
            (QueueKind::Unbounded, None | Some(usize::MAX)) => return Ok(Queue::Unbounded),
            (QueueKind::Priority, Some(0)) => "needs a capacity of at least 1",
            (QueueKind::Priority, _) => return Ok(Queue::Priority(or_default)),
            (QueueKind::Unbounded, Some(_)) => "has no limit; remove one of the two keys",
            (QueueKind::Handoff, Some(_)) => "holds no tasks; remove one of the two keys",
        };
        let key = self
            .spelling(Key::QueueCapacity)
            .unwrap_or(Key::QueueCapacity.name());
        Err(format!(
            "`{key}` = {or_default} contradicts `queue` = {:?}, which {cause}",
            kind.name()
        ))
    }

    fn finish(mut self) -> Result<Settings, String> {
        let choices = [Key::Queue, Key::QueueCapacity, Key::Growth];
        if choices.iter().any(|&key| self.spelling(key).is_some()) {
            self.settings.growth_source = GrowthSource::Chosen;
        }
        let (core, max) = Settings::thread_counts(self.core_threads, self.max_threads);
        self.settings.set_threads(core, max);
        self.settings.queue = self.queue().map_err(|message| {
            self.with_hint(
                message,
                self.queue_capacity == Some(Settings::DEFAULT_CAPACITY),
            )
        })?;
        match self.settings.validate() {
            Ok(()) => Ok(self.settings),
            Err(error) => {
                let blames_default = error.setting() == "core_threads" && {
                    let (core, max) = Settings::thread_counts(None, None);
                    self.core_threads == Some(core) || self.max_threads == Some(max)
                };
                Err(self.with_hint(self.with_spellings(&error), blames_default))
            }
        }
    }

    /// Defaults that were written out and merged in no longer follow the keys that they depend on.
    fn with_hint(&self, message: String, blames_default: bool) -> String {
        let always_written = [
            Key::Queue,
            Key::KeepAlive,
            Key::AllowCoreTimeout,
            Key::WhenFull,
            Key::Growth,
        ];
        if blames_default
            && always_written
                .iter()
                .all(|&key| self.spelling(key).is_some())
        {
            message
                + "; if `Settings::default()` was merged in, as by figment's \
                   `Serialized::defaults`, leave it out: a missing key gets a default that fits \
                   the others"
        } else {
            message
        }
    }

    /// Adds the source's own word for each key that `error` calls by another name.
    fn with_spellings(&self, error: &SettingsError) -> String {
        let message = error.to_string();
        let mentions = |key: Key| message.split(' ').any(|word| word == key.name());
        let notes: String = self
            .seen
            .iter()
            .filter(|(key, spelling)| spelling != key.name() && mentions(*key))
            .map(|(key, spelling)| format!("; {} is written `{spelling}`", key.name()))
            .collect();
        message + &notes
    }
}

impl<'de> Visitor<'de> for Draft {
    type Value = Settings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of thread pool settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Settings, A::Error> {
        while let Some((key, spelling)) = map.next_key_seed(NextKey(&self))? {
            map.next_value_seed(NextValue {
                draft: &mut self,
                key,
                spelling: &spelling,
            })?;
            self.seen.push((key, excerpt(&spelling)));
        }
        self.finish().map_err(Error::custom)
    }
}

/// Keys and values are judged inside their own visitors, so that a format can add their position.
struct NextKey<'a>(&'a Draft);

impl<'de> DeserializeSeed<'de> for NextKey<'_> {
    type Value = (Key, String);

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NextKey<'_> {
    type Value = (Key, String);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a setting")
    }

    fn visit_str<E: Error>(self, spelling: &str) -> Result<Self::Value, E> {
        let key = self.0.identify(spelling).map_err(E::custom)?;
        Ok((key, spelling.to_owned()))
    }
}

struct NextValue<'a> {
    draft: &'a mut Draft,
    key: Key,
    spelling: &'a str,
}

impl NextValue<'_> {
    fn set<E: Error>(self, value: Scalar<'_>) -> Result<(), E> {
        let Self {
            draft,
            key,
            spelling,
        } = self;
        draft
            .set(key, spelling, value)
            .map_err(|cause| E::custom(format_args!("`{}` = {value}: {cause}", excerpt(spelling))))
    }
}

impl<'de> DeserializeSeed<'de> for NextValue<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(self)
        } else {
            // A binary format may not know what type comes next, so it is given only text.
            deserializer.deserialize_str(self)
        }
    }
}

impl<'de> Visitor<'de> for NextValue<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "text, a number or a boolean for `{}`",
            excerpt(self.spelling)
        )
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.set(Scalar::Bool(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.set(Scalar::Integer(value.into()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.set(Scalar::Integer(value.into()))
    }

    fn visit_i128<E: Error>(self, value: i128) -> Result<(), E> {
        self.set(Scalar::Integer(value))
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<(), E> {
        self.set(Scalar::Text(&value.to_string()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.set(Scalar::Float(value))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.set(Scalar::Text(value))
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.set(Scalar::Null)
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.set(Scalar::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.deserialize(deserializer)
    }
}
