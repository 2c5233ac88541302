//! The messages between an inspector and the `corepool` command. Each is one line of JSON with a
//! version. A client sends one [`Request`], and reads the replies.
//!
//! These types are public only for that command, and may change in any release. What stays is the
//! JSON, which `docs/inspecting.md` describes. A reader ignores the fields that it does not know.

#![allow(missing_docs, reason = "the manual describes the fields")]

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::state::State;
use crate::stats::Stats;

/// New fields and commands keep the version. A change of meaning needs a new one.
pub const VERSION: u64 = 1;

/// A message as it is sent.
pub fn to_line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u64,
        #[serde(flatten)]
        message: T,
    }
    let version = VERSION;
    let mut line = serde_json::to_vec(&Versioned { version, message })?;
    line.push(b'\n');
    Ok(line)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Request {
    Dump,
    Watch {
        #[serde(rename = "interval_seconds", with = "seconds")]
        interval: Duration,
    },
    Record {
        pool: String,
        #[serde(rename = "duration_seconds", with = "seconds")]
        duration: Duration,
    },
    Set {
        pool: String,
        /// Pairs and not a map, so that a key which is given twice is seen.
        changes: Vec<(String, Value)>,
    },
    Pause {
        pool: String,
    },
    Resume {
        pool: String,
    },
    Cancel {
        pool: String,
        id: u64,
    },
}

mod seconds {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(time.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)?)
            .ok()
            .filter(|time| !time.is_zero() && *time <= LONGEST)
            .ok_or_else(|| Error::custom("a time must be above zero and at most 24 hours"))
    }
}

/// The reply to any request that is not carried out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub error: String,
}

/// The reply to `dump`, and each reply to `watch`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub pid: u32,
    pub changes_allowed: bool,
    pub pools: Vec<Pool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pool {
    pub name: String,
    pub state: State,
    pub settings: Settings,
    pub stats: Stats,
    /// Since the look before this one.
    pub recent: Period,
    pub last_minute: Option<Period>,
    pub timing: Option<Timing>,
    pub group_count: usize,
    pub groups: Vec<Group>,
    pub running: Vec<Task>,
}

/// The keys and values of a settings file. As a map, it can hold those of a later release.
pub type Settings = BTreeMap<String, Value>;

/// What a pool did over some time.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Period {
    pub seconds: f64,
    pub completed: u64,
    pub rejected: u64,
    pub dropped: u64,
    pub expired: u64,
    pub timed_out: u64,
    pub panicked: u64,
    pub failed_runs: u64,
    pub failed_starts: u64,
    pub wait_seconds: Option<Times>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Timing {
    pub wait_seconds: Option<Times>,
    pub run_seconds: Option<Times>,
    pub oldest_queued_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Times {
    pub count: u64,
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub running: usize,
    pub queued: usize,
    /// `None` for a group that was given none.
    pub limits: Option<Limits>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Limits {
    pub weight: u32,
    pub max_running: Option<usize>,
    pub rate: Option<Rate>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rate {
    pub starts: u32,
    pub period_seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: u64,
    pub label: Option<String>,
    pub location: Option<String>,
    pub key: Option<String>,
    pub group: Option<String>,
    pub thread: String,
    pub os_thread_id: Option<u64>,
    pub age_seconds: f64,
    #[serde(default)]
    pub interrupted: bool,
}

/// The reply to `set`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Changed {
    pub old_settings: Settings,
    pub settings: Settings,
    pub warnings: Vec<String>,
}

/// The reply to `pause` and to `resume`.
#[derive(Debug, Serialize)]
pub struct Paused {
    pub paused: bool,
}

/// The reply to `cancel`, with the task's id.
#[derive(Debug, Serialize)]
pub struct Cancelled {
    pub cancelled: u64,
}

/// Each reply to `record`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub rows: Vec<Row>,
    /// Since the recording began.
    pub dropped_rows: usize,
    pub end: Option<End>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub arrival_unix_micros: i64,
    pub duration_nanos: Option<u64>,
    pub label: Option<String>,
    pub outcome: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct End {
    /// Why it ended before its time.
    pub cut_short: Option<String>,
    /// At most this many tasks arrived and have no row.
    pub unfinished: usize,
}
