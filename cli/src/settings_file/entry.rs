//! One value of a file under its whole key, such as `pools.db.core_threads` or `pools[0].name`.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value};

use crate::output::quote;

/// Aliases and long keys can make a small file grow without bound.
const MAX_EXPANDED_BYTES: usize = 64 << 20;
const IGNORED: [char; 2] = ['-', '_'];

#[derive(Clone)]
pub struct Entry {
    pub key: String,
    /// An object only for a table that is empty.
    pub value: Value,
    /// `None` if the format's parser does not tell.
    pub line: Option<usize>,
    /// `None` for the file that the user named.
    pub file: Option<Rc<str>>,
    /// It is in a top-level table that YAML's aliases copy to other places.
    pub is_template: bool,
}

impl Entry {
    /// One that stands in no file.
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        Self {
            key: key.to_owned(),
            value: value.into(),
            line: None,
            file: None,
            is_template: false,
        }
    }

    /// A value whose key `Budget::nest` has yet to give.
    pub fn bare(value: impl Into<Value>) -> Vec<Self> {
        vec![Self::new("", value)]
    }

    /// A table with no entries still counts as one.
    pub fn table(entries: Vec<Self>) -> Vec<Self> {
        if entries.is_empty() {
            Self::bare(Map::new())
        } else {
            entries
        }
    }

    /// The value as Spring sees it, which has only text. A list has commas between its items.
    pub fn text(&self) -> String {
        fn text(value: &Value) -> String {
            match value {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
                other => other.to_string(),
            }
        }
        text(&self.value)
    }

    /// Null, empty text, or a list or a table with nothing in it.
    pub fn is_empty(&self) -> bool {
        self.value.is_object() || self.text().is_empty()
    }

    /// The rest of the key if it is in `table`, in any case and with or without dashes and underscores.
    pub fn key_within(&self, table: &str) -> Option<&str> {
        let rest = letters(table).try_fold(&*self.key, |key, letter| {
            (key.trim_start_matches(IGNORED))
                .strip_prefix(|own: char| own.to_ascii_lowercase() == letter)
        })?;
        after_table(rest.trim_start_matches(IGNORED))
    }

    pub fn is(&self, key: &str) -> bool {
        self.key_within(key) == Some("")
    }

    /// Whether it is the list `key`, or one of its items.
    pub fn is_item_of(&self, key: &str) -> bool {
        (self.key_within(key))
            .is_some_and(|rest| without_index(rest).is_empty() && !rest.contains('.'))
    }

    /// Puts the place before an error about this entry.
    pub fn locate(&self, mut error: anyhow::Error) -> anyhow::Error {
        if let Some(line) = self.line {
            error = error.context(format!("line {line}"));
        }
        match &self.file {
            Some(file) => error.context(file.to_string()),
            None => error,
        }
    }

    /// `cause` ends a sentence that begins with the key.
    pub fn fault(&self, cause: &str) -> anyhow::Error {
        self.locate(anyhow!("{} {cause}", quote(&self.key)))
    }
}

/// Each key from the last document that has it. A list is replaced as a whole.
pub fn merge<'a>(documents: impl Iterator<Item = &'a [Entry]>) -> Vec<Entry> {
    let numbered = documents.enumerate().flat_map(|(at, entries)| {
        (entries.iter()).map(move |entry| (canonical(without_index(&entry.key)), at, entry))
    });
    let numbered = Vec::from_iter(numbered);
    let last: HashMap<_, _> = numbered.iter().map(|(key, at, _)| (key, *at)).collect();
    let kept = numbered.iter().filter(|(key, at, _)| last[key] == *at);
    kept.map(|&(_, _, entry)| entry.clone()).collect()
}

/// What follows a table's name in a key, without the dot. `None` if the name goes on.
pub fn after_table(rest: &str) -> Option<&str> {
    (rest.strip_prefix('.')).or((rest.is_empty() || rest.starts_with('[')).then_some(rest))
}

/// The part of `key` before its first `[0]` or `[]`.
pub fn without_index(key: &str) -> &str {
    let is_index = |rest: &str| {
        rest.trim_start_matches(|letter: char| letter.is_ascii_digit())
            .starts_with(']')
    };
    let mut brackets = key.match_indices('[').map(|(at, _)| at);
    &key[..brackets
        .find(|at| is_index(&key[at + 1..]))
        .unwrap_or(key.len())]
}

fn letters(key: &str) -> impl Iterator<Item = char> {
    let letters = key.chars().filter(|letter| !IGNORED.contains(letter));
    letters.map(|letter| letter.to_ascii_lowercase())
}

/// The same for all spellings of a key.
pub fn canonical(key: &str) -> String {
    letters(key).collect()
}

/// The bytes that a parser has made so far.
#[derive(Default)]
pub struct Budget(usize);

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 += size_of::<Entry>() + bytes;
        let within = (self.0 <= MAX_EXPANDED_BYTES).then_some(());
        within.context("over 64 MiB with its keys and aliases written out, which is too large for a settings file")
    }

    /// A list of plain values is one value. The items of any other stand under `[0]`, `[1]` and so on.
    pub fn list(&mut self, items: Vec<Vec<Entry>>) -> Result<Vec<Entry>> {
        let is_plain = |entry: &Entry| {
            entry.key.is_empty() && !(entry.value.is_array() || entry.value.is_object())
        };
        if items.iter().flatten().all(is_plain) {
            let values = items.into_iter().flatten().map(|entry| entry.value);
            return Ok(Entry::bare(Value::from_iter(values)));
        }
        let mut entries = Vec::new();
        for (index, item) in items.into_iter().enumerate() {
            entries.extend(self.nest(&format!("[{index}]"), None, item)?);
        }
        Ok(entries)
    }

    /// Puts `entries` under `key`, which stands on `line`.
    pub fn nest(
        &mut self,
        key: &str,
        line: Option<usize>,
        mut entries: Vec<Entry>,
    ) -> Result<Vec<Entry>> {
        for entry in &mut entries {
            self.spend(key.len() + entry.key.len())?;
            entry.key = match &*entry.key {
                "" => key.to_owned(),
                rest if rest.starts_with('[') => format!("{key}{rest}"),
                rest => format!("{key}.{rest}"),
            };
            entry.line = entry.line.or(line);
        }
        Ok(entries)
    }
}
