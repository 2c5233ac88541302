//! Spring's `${NAME:default}`, from the environment, or else from the file's other keys.

use std::env;

use anyhow::{Result, bail, ensure};

use crate::output::quote;
use crate::settings_file::entry::Entry;

/// In one value, with those that it leads to. Only a circle has more.
const MAX_PLACEHOLDERS: u32 = 64;

/// `entry` as text with its placeholders replaced, unless it is null.
pub fn resolved(entry: &Entry, file: &[Entry]) -> Result<Entry> {
    if entry.value.is_null() {
        return Ok(entry.clone());
    }
    let mut expansion = Expansion {
        file,
        placeholders: 0,
    };
    let text = (expansion.expand(&entry.text()))
        .map_err(|error| entry.locate(error.context(quote(&entry.key))))?;
    let is_mavens = text.len() > 2 && text.starts_with('@') && text.ends_with('@');
    if is_mavens {
        return Err(entry.fault(&format!(
            "is {}, which only the build fills in",
            quote(&text)
        )));
    }
    Ok(Entry {
        value: text.into(),
        ..entry.clone()
    })
}

/// False for what only the build or the deployment knows, such as Maven's `@profile@`.
pub fn has_value(entry: &Entry, file: &[Entry]) -> bool {
    resolved(entry, file).is_ok_and(|entry| {
        !entry
            .text()
            .split(',')
            .any(|item| item.trim().starts_with('@'))
    })
}

/// A variable of the environment overrides the file.
pub fn lookup(key: &str, file: &[Entry]) -> Option<Entry> {
    let variable = from_environment(key).map(|value| Entry::new(key, value));
    variable.or_else(|| file.iter().rfind(|entry| entry.is(key)).cloned())
}

/// The variable that Spring takes for `name`: `pool.core-size` is also `POOL_CORESIZE` and `POOL_CORE_SIZE`.
pub fn from_environment(name: &str) -> Option<String> {
    let upper = name.to_uppercase().replace('.', "_");
    let spellings = [
        name.to_owned(),
        upper.replace('-', ""),
        upper.replace('-', "_"),
    ];
    spellings.iter().find_map(|name| env::var(name).ok())
}

struct Expansion<'a> {
    file: &'a [Entry],
    placeholders: u32,
}

impl Expansion<'_> {
    fn expand(&mut self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = split_outside_braces(rest, '}')
        {
            expanded += before;
            expanded += &self.value_of(inside)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn value_of(&mut self, placeholder: &str) -> Result<String> {
        self.placeholders += 1;
        ensure!(
            self.placeholders <= MAX_PLACEHOLDERS,
            "over {MAX_PLACEHOLDERS} placeholders; does {} refer to itself?",
            quote(placeholder)
        );
        let (name, default) = split_outside_braces(placeholder, ':').unzip();
        let name = self.expand(name.unwrap_or(placeholder))?;
        let value = lookup(&name, self.file).map(|entry| entry.text());
        match value.as_deref().or(default) {
            Some(value) => self.expand(value),
            None => bail!(
                "the placeholder {} has no value; set it in the environment, or give it a default \
                 after a colon",
                quote(&name)
            ),
        }
    }
}

/// At the first `mark` that no inner placeholder holds.
fn split_outside_braces(text: &str, mark: char) -> Option<(&str, &str)> {
    let mut depth = 0_u32;
    text.split_once(|letter| {
        let is_it = letter == mark && depth == 0;
        match letter {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_it
    })
}
