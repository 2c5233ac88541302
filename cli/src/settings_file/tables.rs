//! Which tables of a file are pools.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::entry::{Entry, canonical};
use super::placeholders;
use super::pool::{self, PoolInFile};
use crate::output::quote;

/// Keys that only a thread pool has. A cache has a `max_size` too, and a server a `keep_alive`.
const TELLING_KEYS: [&str; 14] = [
    "corethreads",
    "coresize",
    "corepoolsize",
    "maxthreads",
    "queuecapacity",
    "whenfull",
    "rejectedexecutionhandler",
    "rejectionpolicy",
    "allowcoretimeout",
    "allowcorethreadtimeout",
    "maxqueuewait",
    "maxruntime",
    "maxrunningpergroup",
    "maxqueuedperkey",
];
/// A table of this name at the top level is a pool, and so is each table under its plural.
const TELLING_NAMES: [&str; 3] = ["pool", "threadpool", "executor"];
const MAX_POOLS: usize = 1000;

/// The pools in `table`, or in the whole file. There may be none.
pub fn read(file: &[Entry], table: Option<&str>) -> Result<Vec<PoolInFile>> {
    let is_spring = file
        .iter()
        .any(|entry| entry.key_within("spring").is_some());
    let names = match table {
        None => pool_tables(file, is_spring),
        Some(table) => {
            let Some(entries) = within(file, table) else {
                return Ok(Vec::new());
            };
            // A table that holds only tables stands for the pools in it.
            if entries.is_empty() || entries.iter().any(is_top_level) {
                vec![Some(table.to_owned())]
            } else {
                let whole_keys = entries.into_iter().map(|entry| Entry {
                    key: format!("{table}.{}", entry.key),
                    ..entry
                });
                pool_tables(&whole_keys.collect::<Vec<_>>(), false)
            }
        }
    };
    ensure!(
        names.len() <= MAX_POOLS,
        "over {MAX_POOLS} pools, which is the limit; choose one with --table"
    );
    let read = |table: Option<String>| {
        let settings = match &table {
            None => pool::settings(file)?,
            Some(table) => {
                let mut entries = within(file, table).unwrap_or_default();
                let resolved = match is_spring {
                    true => entries
                        .iter_mut()
                        .try_for_each(|entry| placeholders::resolve(entry, file)),
                    false => Ok(()),
                };
                resolved
                    .and_then(|()| pool::settings(&entries))
                    .with_context(|| format!("in {}", quote(table)))?
            }
        };
        Ok(PoolInFile {
            table,
            settings,
            notes: Vec::new(),
        })
    };
    names.into_iter().map(read).collect()
}

/// The entries of `table`, without its name. `None` if the file has no such table.
fn within(file: &[Entry], table: &str) -> Option<Vec<Entry>> {
    let mut found: Option<Vec<_>> = None;
    for entry in file {
        match entry
            .key
            .strip_prefix(table)
            .map(|rest| (rest, rest.strip_prefix('.')))
        {
            Some((_, Some(key))) => found.get_or_insert_default().push(Entry {
                key: key.to_owned(),
                ..entry.clone()
            }),
            Some(("", _)) if entry.value.is_object() => _ = found.get_or_insert_default(),
            _ => {}
        }
    }
    found
}

/// In the file's order. The top level is `None`, and stands alone.
fn pool_tables(entries: &[Entry], is_spring: bool) -> Vec<Option<String>> {
    let is_telling = |key: &str| TELLING_KEYS.contains(&&*canonical(key));
    if entries.iter().all(is_top_level) || entries.iter().any(|entry| is_telling(&entry.key)) {
        return vec![None];
    }
    let mut seen = HashSet::new();
    let is_springs_own = |entry: &Entry| {
        is_spring
            && ["spring", "server"]
                .iter()
                .any(|table| entry.key_within(table).is_some())
    };
    (entries.iter().filter(|entry| !is_springs_own(entry)))
        .filter_map(|entry| match entry.value.is_object() {
            true => Some((&*entry.key, "")),
            false => entry.key.rsplit_once('.'),
        })
        .filter(|&(table, key)| (is_telling(key) || has_telling_name(table)) && seen.insert(table))
        .map(|(table, _)| Some(table.to_owned()))
        .collect()
}

fn is_top_level(entry: &Entry) -> bool {
    !entry.key.contains('.') && !entry.value.is_object()
}

fn has_telling_name(table: &str) -> bool {
    let name = match table.rsplit('.').nth(1) {
        Some(parent) => canonical(parent)
            .strip_suffix('s')
            .unwrap_or_default()
            .to_owned(),
        None => canonical(table),
    };
    TELLING_NAMES.contains(&&*name)
}
