//! Which tables of a file are pools.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::Dialect;
use super::entry::{Entry, after_table, canonical, without_index};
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
/// A web server's threads follow other rules than a task executor's.
const SERVERS: [&str; 3] = ["server.tomcat", "server.jetty", "server.undertow"];
const MAX_POOLS: usize = 1000;

pub struct Table {
    /// `None` for the top level.
    pub name: Option<String>,
    /// Without the name before their keys.
    pub entries: Vec<Entry>,
}

impl Table {
    pub fn into_pool(self) -> Result<PoolInFile> {
        let settings = match &self.name {
            None => pool::settings(&self.entries)?,
            Some(name) => {
                pool::settings(&self.entries).with_context(|| format!("in {}", quote(name)))?
            }
        };
        Ok(PoolInFile {
            table: self.name,
            settings,
            notes: Vec::new(),
        })
    }
}

/// The pools in `table`, or in the whole file. There may be none.
pub fn find(file: &[Entry], table: Option<&str>, dialect: Dialect) -> Result<Vec<Table>> {
    let names = match table {
        None if is_one_pool(file, dialect) => {
            return Ok(vec![Table {
                name: None,
                entries: file.to_vec(),
            }]);
        }
        None => pool_tables(file.iter(), dialect),
        Some(table) => match within(file, table, dialect) {
            None => Vec::new(),
            Some(entries) if entries.is_empty() || entries.iter().any(is_top_level) => vec![table],
            // A table that holds only tables stands for the pools in it.
            Some(_) => {
                let is_inside = |entry: &&Entry| key_within(entry, table, dialect).is_some();
                pool_tables(file.iter().filter(is_inside), dialect)
            }
        },
    };
    ensure!(
        names.len() <= MAX_POOLS,
        "over {MAX_POOLS} pools, which is the limit; choose one with --table"
    );
    let table = |name: &str| Table {
        name: Some(name.to_owned()),
        entries: within(file, name, dialect).unwrap_or_default(),
    };
    Ok(names.into_iter().map(table).collect())
}

/// To Spring, `mailPool` and `mail-pool` are one table.
fn key_within<'a>(entry: &'a Entry, table: &str, dialect: Dialect) -> Option<&'a str> {
    match dialect {
        Dialect::Spring => entry.key_within(table),
        Dialect::Corepool => after_table(entry.key.strip_prefix(table)?),
    }
}

/// The entries of `table`, without its name. `None` if the file has no such table.
fn within(file: &[Entry], table: &str, dialect: Dialect) -> Option<Vec<Entry>> {
    let mut found: Option<Vec<_>> = None;
    for entry in file {
        match key_within(entry, table, dialect) {
            Some("") if entry.value.is_object() => _ = found.get_or_insert_default(),
            Some("") | None => {}
            Some(key) => found.get_or_insert_default().push(Entry {
                key: key.to_owned(),
                ..entry.clone()
            }),
        }
    }
    found
}

fn is_one_pool(file: &[Entry], dialect: Dialect) -> bool {
    file.iter().any(|entry| is_telling(&entry.key))
        || (dialect == Dialect::Corepool && file.iter().all(is_top_level))
}

/// In the file's order.
fn pool_tables<'a>(entries: impl Iterator<Item = &'a Entry>, dialect: Dialect) -> Vec<&'a str> {
    let (mut tables, mut seen) = (Vec::new(), HashSet::new());
    for entry in entries {
        let split = if entry.value.is_object() {
            Some((&*entry.key, ""))
        } else {
            entry.key.rsplit_once('.')
        };
        let Some((table, key)) = split else {
            continue;
        };
        let is_in = |table: &str| entry.key_within(table).is_some();
        let (is_pool, identity) = match dialect {
            Dialect::Corepool => (is_telling(key) || has_telling_name(table), table.to_owned()),
            Dialect::Spring if SERVERS.into_iter().any(is_in) => continue,
            // Spring has pools of connections too.
            Dialect::Spring => (
                is_telling(key) || (has_telling_name(table) && !is_in("spring")),
                canonical(table),
            ),
        };
        if is_pool && seen.insert(identity) {
            tables.push(table);
        }
    }
    tables
}

fn is_telling(key: &str) -> bool {
    TELLING_KEYS.contains(&&*canonical(key))
}

fn is_top_level(entry: &Entry) -> bool {
    !entry.key.contains('.') && !entry.value.is_object()
}

fn has_telling_name(table: &str) -> bool {
    let mut parts = table.rsplit('.');
    let last = parts.next().unwrap_or_default();
    let list = Some(without_index(last)).filter(|list| *list != last);
    let name = match list.or(parts.next()) {
        Some(plural) => canonical(plural)
            .strip_suffix('s')
            .unwrap_or_default()
            .to_owned(),
        None => canonical(table),
    };
    TELLING_NAMES.contains(&&*name)
}
