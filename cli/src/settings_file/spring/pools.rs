//! Spring Boot's executor and scheduler, and the application's own pools, as the settings that
//! behave the same.

use anyhow::{Result, anyhow};
use corepool::Queue;

use super::{placeholders, values};
use crate::output::{list, quote, time};
use crate::settings_file::Dialect;
use crate::settings_file::entry::{Entry, canonical};
use crate::settings_file::pool::{self, PoolInFile};
use crate::settings_file::tables::{self, Table};

pub const EXECUTOR: &str = "spring.task.execution";
const SCHEDULER: &str = "spring.task.scheduling";
const VIRTUAL_THREADS: &str = "spring.threads.virtual.enabled";
const EXCLUDE: &str = "spring.autoconfigure.exclude";
const PREFIX: &str = "thread-name-prefix";

/// Java's pools start a thread above core only when their queue is full.
const QUEUE_FIRST: (&str, &str) = ("growth", "queue_first");
const UNBOUNDED: (&str, &str) = ("queue", "unbounded");

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Integer,
    Positive,
    /// Zero or less is a hand-off.
    Capacity,
    Boolean,
    Duration,
    /// Spring cuts it to whole seconds.
    KeepAlive,
    Mode,
}

/// A pool that Spring Boot makes itself.
struct BuiltIn {
    table: &'static str,
    configuration: &'static str,
    /// Each key that shapes the pool, with the setting that it is and Spring Boot's default.
    keys: &'static [(&'static str, Kind, &'static str, &'static str)],
    implied: &'static [(&'static str, &'static str)],
}

const BUILT_IN: [BuiltIn; 2] = [
    BuiltIn {
        table: EXECUTOR,
        configuration: "TaskExecutionAutoConfiguration",
        keys: &[
            (PREFIX, Kind::Text, PREFIX, "task-"),
            ("pool.core-size", Kind::Integer, "core-size", "8"),
            ("pool.max-size", Kind::Integer, "max-size", "unlimited"),
            (
                "pool.queue-capacity",
                Kind::Capacity,
                "queue-capacity",
                "unlimited",
            ),
            ("pool.keep-alive", Kind::KeepAlive, "keep-alive", "60s"),
            (
                "pool.allow-core-thread-timeout",
                Kind::Boolean,
                "allow-core-thread-timeout",
                "true",
            ),
        ],
        implied: &[QUEUE_FIRST],
    },
    BuiltIn {
        table: SCHEDULER,
        configuration: "TaskSchedulingAutoConfiguration",
        keys: &[
            (PREFIX, Kind::Text, PREFIX, "scheduling-"),
            ("pool.size", Kind::Positive, "core-size", "1"),
        ],
        implied: &[QUEUE_FIRST, UNBOUNDED],
    },
];

/// No setting stands for these, but Spring does not start with a wrong value.
const OTHER_KEYS: [(&str, Kind); 5] = [
    ("shutdown.await-termination", Kind::Boolean),
    ("shutdown.await-termination-period", Kind::Duration),
    (
        "pool.shutdown.accept-tasks-after-context-close",
        Kind::Boolean,
    ),
    ("simple.concurrency-limit", Kind::Integer),
    ("mode", Kind::Mode),
];

pub fn is_built_in(table: &str) -> bool {
    BUILT_IN.iter().any(|pool| pool.is(table))
}

/// Whether it is from the output of `check`, which has corepool's keys under Spring's tables.
pub fn is_converted(entry: &Entry) -> bool {
    (BUILT_IN.iter()).any(|pool| entry.key.strip_prefix(pool.table) == Some(".core_threads"))
}

/// The pools in `table`, or in the whole file. Spring's own come first.
pub fn read(file: &[Entry], table: Option<&str>) -> Result<Vec<PoolInFile>> {
    if let Some(pool) = BUILT_IN
        .iter()
        .find(|pool| table.is_some_and(|table| pool.is(table)))
    {
        return Ok(vec![pool.read(file, &[])?]);
    }
    let mut own = tables::find(file, table, Dialect::Spring)?;
    own.retain(|table| !table.name.as_deref().is_some_and(is_built_in));
    let mut pools = Vec::new();
    for pool in &BUILT_IN {
        let is_wanted = |entry: &Entry| table.is_none_or(|table| entry.key_within(table).is_some());
        if (file.iter()).any(|entry| entry.key_within(pool.table).is_some() && is_wanted(entry)) {
            pools.push(pool.read(file, &own)?);
        }
    }
    let has_built_in = !pools.is_empty();
    for table in own {
        let is_template = table.entries.first().is_some_and(|entry| entry.is_template);
        let pool = own_pool(table, file)?;
        // A template must be valid too, but is no pool of its own.
        if !(is_template && has_built_in) {
            pools.push(pool);
        }
    }
    Ok(pools)
}

impl BuiltIn {
    fn is(&self, table: &str) -> bool {
        matches!(
            canonical(table).strip_prefix(self.table),
            Some("" | ".pool")
        )
    }

    fn read(&self, file: &[Entry], own: &[Table]) -> Result<PoolInFile> {
        // In YAML, `core-size:4` with no space is no key, but the text of the key above it.
        if let Some(entry) = file
            .iter()
            .find(|entry| self.is(&entry.key) && !entry.is_empty())
        {
            let text = quote(&entry.text());
            return Err(entry.fault(&format!(
                "must hold keys, but is {text}; a colon needs a plain space after it"
            )));
        }
        let (mut entries, mut notes, mut defaulted) = (Vec::new(), Vec::new(), Vec::new());
        for &(key, kind, setting, default) in self.keys {
            let whole_key = format!("{}.{key}", self.table);
            let value = bind(&whole_key, kind, file, &mut notes)?;
            if value.is_none() {
                defaulted.extend(key.rsplit('.').next());
            }
            let entry = value.unwrap_or_else(|| Entry::new(setting, default));
            entries.push(Entry {
                key: setting.to_owned(),
                ..entry
            });
        }
        for (key, kind) in OTHER_KEYS {
            bind(
                &format!("{}.{key}", self.table),
                kind,
                file,
                &mut Vec::new(),
            )?;
        }
        entries.extend(
            self.implied
                .iter()
                .map(|&(key, value)| Entry::new(key, value)),
        );
        if !defaulted.is_empty() {
            notes.push(format!(
                "Spring Boot's defaults apply to {}",
                defaulted.join(", ")
            ));
        }
        let mut settings = pool::settings(&entries).map_err(|error| {
            // The error is about values that the file may not show.
            let remarks: String = notes.iter().map(|note| format!("; {note}")).collect();
            anyhow!("in `{}`: {error:#}{remarks}", self.table)
        })?;
        if settings.queue.capacity() == usize::MAX {
            settings.queue = Queue::Unbounded;
        }
        notes.extend(self.unused_keys(file, own));
        notes.extend(self.replacements(file)?);
        Ok(PoolInFile {
            table: Some(self.table.to_owned()),
            settings,
            notes,
        })
    }

    /// What the file asks of Spring that no setting can say.
    fn unused_keys(&self, file: &[Entry], own: &[Table]) -> Vec<String> {
        let is_used = |key: &str| {
            matches!(key, "" | "pool")
                || self.keys.iter().any(|(known, ..)| canonical(known) == key)
        };
        let is_of_own_pool = |entry: &Entry| {
            (own.iter().flat_map(|table| &table.name))
                .any(|table| entry.key_within(table).is_some())
        };
        let (shutdown, others): (Vec<_>, Vec<_>) = (file.iter())
            .filter_map(|entry| {
                entry
                    .key_within(self.table)
                    .filter(|_| !is_of_own_pool(entry))
            })
            .filter(|key| !is_used(&canonical(key)))
            .partition(|key| canonical(key).split('.').any(|part| part == "shutdown"));
        let mut notes = Vec::new();
        if !shutdown.is_empty() {
            notes.push(format!(
                "shutdown.* is the program's job, so call `shutdown` and `await_termination` in place of {}",
                list(shutdown.into_iter().map(quote))
            ));
        }
        if !others.is_empty() {
            notes.push(format!(
                "left out, as Spring Boot's pool has no such size or limit: {}",
                list(others.into_iter().map(quote))
            ));
        }
        notes
    }

    /// The keys that keep Spring from making this pool.
    fn replacements(&self, file: &[Entry]) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let virtual_threads = bind(VIRTUAL_THREADS, Kind::Boolean, file, &mut notes)?;
        if virtual_threads.is_some_and(|entry| entry.text() == "true") {
            notes.push(format!(
                "{VIRTUAL_THREADS} is on, so on Java 21 and later Spring uses no pool"
            ));
        }
        if (file.iter())
            .any(|entry| entry.is_item_of(EXCLUDE) && entry.text().contains(self.configuration))
        {
            notes.push(format!(
                "{EXCLUDE} has {}, so Spring makes no such pool",
                self.configuration
            ));
        }
        Ok(notes)
    }
}

/// The value that Spring binds to `key`, as the text that means the same to the library.
fn bind(key: &str, kind: Kind, file: &[Entry], notes: &mut Vec<String>) -> Result<Option<Entry>> {
    if let Some(second) = file.iter().filter(|entry| entry.is(key)).nth(1) {
        return Err(second.fault("is given twice; keep one"));
    }
    let Some(entry) = placeholders::lookup(key, file) else {
        return Ok(None);
    };
    if entry.value.is_array() || entry.value.is_object() {
        return Err(entry.fault("must be one value"));
    }
    if placeholders::from_environment(key).is_some() {
        notes.push(format!("{key} is from a variable of the environment"));
    }
    let text = placeholders::resolved(&entry, file)?.text();
    let value = match kind {
        Kind::Text => Ok(text.clone()),
        Kind::Integer => values::integer(&text).map(|number| number.to_string()),
        Kind::Positive => values::integer(&text).and_then(|number| {
            (number > 0)
                .then(|| number.to_string())
                .ok_or("must be at least 1")
        }),
        Kind::Capacity => values::integer(&text).map(|number| number.max(0).to_string()),
        Kind::Boolean => values::boolean(&text).map(|value| value.to_string()),
        // Spring takes an empty duration for none.
        Kind::Duration if text.is_empty() => return Ok(None),
        Kind::Duration => values::duration(&text).map(|_| text.clone()),
        Kind::KeepAlive => values::duration(&text).and_then(|exact| {
            let seconds = i32::try_from(exact.as_secs()).map_err(|_| "is too long for Spring")?;
            if exact.subsec_nanos() > 0 {
                let (text, exact) = (quote(&text), time(exact.as_secs_f64()));
                notes.push(format!(
                    "keep-alive {text} is {exact}, which Spring cuts to {seconds} s"
                ));
            }
            Ok(format!("{seconds}s"))
        }),
        Kind::Mode if ["auto", "force"].contains(&&*canonical(text.trim())) => Ok(text.clone()),
        Kind::Mode => Err("must be auto or force"),
    };
    match value {
        Ok(value) => Ok(Some(Entry {
            value: value.into(),
            ..entry
        })),
        Err(cause) => Err(entry.fault(&format!("= {}: {cause}", quote(&text)))),
    }
}

/// The application hands these keys to a `ThreadPoolTaskExecutor` of its own.
fn own_pool(mut table: Table, file: &[Entry]) -> Result<PoolInFile> {
    let has = |entries: &[Entry], key: &str| entries.iter().any(|entry| entry.is(key));
    // Spring's own layout, which applications copy, has the prefix beside `pool`.
    if let Some(parent) = table
        .name
        .as_deref()
        .and_then(|name| name.strip_suffix(".pool"))
        && let Some(prefix) = file
            .iter()
            .find(|entry| entry.is(&format!("{parent}.{PREFIX}")))
        && !has(&table.entries, PREFIX)
    {
        table.entries.push(Entry {
            key: PREFIX.to_owned(),
            ..prefix.clone()
        });
    }
    for entry in &mut table.entries {
        *entry = placeholders::resolved(entry, file)?;
    }
    let mut implied = Vec::new();
    if !has(&table.entries, QUEUE_FIRST.0) {
        implied.push(QUEUE_FIRST);
    }
    if !has(&table.entries, UNBOUNDED.0) && !has(&table.entries, "queue-capacity") {
        implied.push(UNBOUNDED);
    }
    table.entries.extend(
        implied
            .into_iter()
            .map(|(key, value)| Entry::new(key, value)),
    );
    let mut pool = table.into_pool()?;
    pool.notes.push(
        "the application makes this pool itself, so compare what the file leaves out with its code; \
         growth and the queue default to Spring's, and the rest to corepool's"
            .to_owned(),
    );
    Ok(pool)
}
