//! Spring Boot's `spring.task.execution`, as the settings that behave the same.

use std::time::Duration;

use anyhow::{Result, anyhow};
use corepool::Queue;

use super::entry::{Entry, canonical};
use super::placeholders;
use super::pool::{self, PoolInFile};
use crate::output::{list, quote, time};

const EXECUTOR: &str = "spring.task.execution";
const VIRTUAL_THREADS: &str = "spring.threads.virtual.enabled";

/// The keys that shape the pool, with Spring Boot's defaults. The library knows each by its last part.
const DEFAULTS: [(&str, &str); 6] = [
    ("thread-name-prefix", "task-"),
    ("pool.core-size", "8"),
    ("pool.max-size", "unlimited"),
    ("pool.queue-capacity", "unlimited"),
    ("pool.keep-alive", "60s"),
    ("pool.allow-core-thread-timeout", "true"),
];

pub fn is_executor(table: &str) -> bool {
    matches!(canonical(table).strip_prefix(EXECUTOR), Some("" | ".pool"))
}

pub fn has_executor(file: &[Entry]) -> bool {
    file.iter()
        .any(|entry| entry.key_within(EXECUTOR).is_some())
}

pub fn read(file: &[Entry]) -> Result<Vec<PoolInFile>> {
    // In YAML, `core-size:4` with no space is no key, but the text of the key above it.
    let is_text = |entry: &&Entry| !entry.value.is_object() && !entry.text().is_empty();
    if let Some(entry) = file
        .iter()
        .filter(|entry| is_executor(&entry.key))
        .find(is_text)
    {
        let (key, text) = (quote(&entry.key), quote(&entry.text()));
        return Err(entry.locate(anyhow!(
            "{key} must hold keys, but is {text}; a colon needs a plain space after it"
        )));
    }
    let mut notes = Vec::new();
    let mut entries = Vec::new();
    let mut defaulted = Vec::new();
    for (key, default) in DEFAULTS {
        let name = key.rsplit('.').next().unwrap_or(key);
        let whole_key = format!("{EXECUTOR}.{key}");
        let count = entries.len();
        // All of them, so that the library can refuse a key that is given twice.
        for entry in file.iter().filter(|entry| entry.is(&whole_key)) {
            let spelling = entry.key.rsplit('.').next().unwrap_or(name);
            let mut entry = Entry {
                key: spelling.to_owned(),
                value: entry.text().into(),
                line: entry.line,
            };
            placeholders::resolve(&mut entry, file)?;
            if let Some(value) = as_spring_reads(name, &entry, &mut notes) {
                entry.value = value.into();
            }
            entries.push(entry);
        }
        if entries.len() == count {
            entries.push(Entry {
                key: name.to_owned(),
                value: default.into(),
                line: None,
            });
            defaulted.push(name);
        }
    }
    let defaults_note = (!defaulted.is_empty())
        .then(|| format!("Spring Boot's defaults apply to {}", defaulted.join(", ")));
    let mut settings = pool::settings(&entries).map_err(|error| {
        // An error with no line is about several keys, whose values the file may not show.
        let remarks = notes
            .iter()
            .chain(&defaults_note)
            .filter(|_| error.chain().count() == 1);
        let remarks: String = remarks.map(|note| format!("; {note}")).collect();
        anyhow!("in `{EXECUTOR}`: {error:#}{remarks}")
    })?;
    if settings.queue.capacity() == usize::MAX {
        settings.queue = Queue::Unbounded;
    }
    notes.extend(defaults_note);
    notes.extend(unused_keys(file));
    Ok(vec![PoolInFile {
        table: Some(EXECUTOR.to_owned()),
        settings,
        notes,
    }])
}

/// The value that the library must be given, where Spring reads this one in another way.
fn as_spring_reads(name: &str, entry: &Entry, notes: &mut Vec<String>) -> Option<String> {
    let text = entry.text();
    let text = text.trim();
    match name {
        "queue-capacity" if text.parse::<i32>().is_ok_and(i32::is_negative) => Some("0".to_owned()),
        "keep-alive" => {
            let exact = match text.parse() {
                Ok(millis) => Duration::from_millis(millis),
                // If it is no duration, the library will say why.
                Err(_) => corepool::parse_duration(text).ok()?,
            };
            let seconds = exact.as_secs();
            if exact.subsec_nanos() > 0 {
                notes.push(format!(
                    "keep-alive {} is {}, which Spring cuts to {seconds} s",
                    quote(text),
                    time(exact.as_secs_f64())
                ));
            }
            Some(format!("{seconds}s"))
        }
        _ => None,
    }
}

/// What the file asks of Spring that no setting can say.
fn unused_keys(file: &[Entry]) -> Vec<String> {
    let is_used = |key: &str| {
        matches!(key, "" | "pool") || DEFAULTS.iter().any(|(known, _)| canonical(known) == key)
    };
    let (shutdown, others): (Vec<_>, Vec<_>) = (file.iter())
        .filter_map(|entry| entry.key_within(EXECUTOR))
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
    if file
        .iter()
        .any(|entry| entry.is(VIRTUAL_THREADS) && entry.text().trim().eq_ignore_ascii_case("true"))
    {
        notes.push(format!(
            "{VIRTUAL_THREADS} is on, so on Java 21 and later Spring uses no pool"
        ));
    }
    notes
}
