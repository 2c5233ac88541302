//! A pool's settings, as a program sends them.

use corepool::__inspect::{Pool, Settings};
use serde_json::Value;

/// The value as `set` takes it.
pub fn text(settings: &Settings, key: &str) -> String {
    match settings.get(key) {
        None => "none".to_owned(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    }
}

/// `None` for no limit.
pub fn count(pool: &Pool, key: &str) -> Option<usize> {
    pool.settings.get(key)?.as_u64()?.try_into().ok()
}

/// The queue's capacity. `None` for no limit.
pub fn capacity(pool: &Pool) -> Option<usize> {
    match &*text(&pool.settings, "queue") {
        "handoff" => Some(0),
        _ => count(pool, "queue_capacity"),
    }
}

/// The most threads that may be busy now. `None` for no limit.
pub fn ceiling(pool: &Pool) -> Option<usize> {
    match pool.stats.limit {
        0 => count(pool, "max_threads"),
        chosen => Some(chosen),
    }
}

/// Every key but the names, which cannot change.
pub fn line(settings: &Settings) -> String {
    const FIRST: [&str; 6] = [
        "core_threads",
        "max_threads",
        "queue",
        "queue_capacity",
        "growth",
        "when_full",
    ];
    let is_name = |key: &&String| ["name", "thread_name_prefix"].contains(&key.as_str());
    let mut keys: Vec<_> = settings.keys().filter(|key| !is_name(key)).collect();
    keys.sort_by_key(|key| FIRST.iter().take_while(|first| *first != key).count());
    let pair = |key: &&String| format!("{key}={}", text(settings, key));
    keys.iter().map(pair).collect::<Vec<_>>().join(" ")
}
