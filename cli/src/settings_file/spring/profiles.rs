//! Which profiles are in force: the keys under `spring.profiles`.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, anyhow};

use super::placeholders;
use crate::output::quote;
use crate::settings_file::entry::{self, Entry};

const PROFILES: &str = "spring.profiles";
const ACTIVE: &str = "spring.profiles.active";
const INCLUDE: &str = "spring.profiles.include";
const DEFAULT: &str = "spring.profiles.default";
const GROUPS: &str = "spring.profiles.group";
const VALIDATE: &str = "spring.profiles.validate";
/// The profile that is in force when no other is, unless the file names another.
pub const NO_PROFILE: &str = "default";

pub struct Profiles {
    /// `None` if only the build or the deployment knows them.
    active: Option<Vec<String>>,
    included: Vec<String>,
    default: Option<Vec<String>>,
    groups: BTreeMap<String, Vec<String>>,
}

impl Profiles {
    /// `documents` are those with no condition, and `always` has their keys merged.
    pub fn new(documents: &[&[Entry]], always: &[Entry]) -> Result<Self> {
        let names = |entries: &[Entry], key: &str| -> Result<Option<Vec<String>>> {
            let items = items(entries, key, always)?;
            items
                .map(|items| items.iter().map(name).collect())
                .transpose()
        };
        let variable = |key| Vec::from_iter(placeholders::lookup(key, &[]));
        let overridable = |key| match &variable(key)[..] {
            [] => names(always, key),
            variable => names(variable, key),
        };

        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for entry in always.iter().filter(|entry| is_choice(entry)) {
            if let Some(rest) = entry.key_within(GROUPS).filter(|rest| !rest.is_empty()) {
                // The names of groups are exact, unlike other keys.
                let group = entry::without_index(rest);
                let key = format!("{GROUPS}{}", &rest[group.len()..]);
                let name = group.trim_matches(['[', ']']).to_owned();
                groups.entry(name).or_default().push(Entry {
                    key,
                    ..entry.clone()
                });
            } else if ![ACTIVE, INCLUDE, DEFAULT]
                .iter()
                .any(|key| entry.is_item_of(key))
            {
                return Err(
                    entry.fault("is not understood, so it is unclear which profiles are active")
                );
            }
        }
        let members = |(group, entries): (String, Vec<Entry>)| {
            Ok((group, names(&entries, GROUPS)?.unwrap_or_default()))
        };

        // Every source adds to these, the last one first, while a later `active` replaces an earlier.
        let mut included = names(&variable(INCLUDE), INCLUDE)?.unwrap_or_default();
        for entries in documents.iter().rev() {
            included.extend(names(entries, INCLUDE)?.unwrap_or_default());
        }
        let is_open = variable(ACTIVE).is_empty()
            && (always.iter())
                .any(|entry| entry.is_item_of(ACTIVE) && !placeholders::has_value(entry, always));
        Ok(Self {
            active: if is_open {
                None
            } else {
                Some(overridable(ACTIVE)?.unwrap_or_default())
            },
            included,
            default: overridable(DEFAULT)?,
            groups: groups.into_iter().map(members).collect::<Result<_>>()?,
        })
    }

    /// `None` unless the environment or the file settles which profiles are in force.
    pub fn active(&self) -> Option<Vec<&str>> {
        let active = self.active.as_ref()?;
        (!active.is_empty() || self.default.is_some()).then(|| as_strs(active).collect())
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    /// All that are in force with `active`, in Spring's order: each group before its members.
    pub fn accepted<'a>(&'a self, active: &[&'a str]) -> Vec<&'a str> {
        let mut pending = Vec::from_iter(as_strs(&self.included).chain(active.iter().copied()));
        if pending.is_empty() {
            pending = (self.default.as_deref())
                .map_or(vec![NO_PROFILE], |names| as_strs(names).collect());
        }
        pending.reverse();
        let (mut accepted, mut seen) = (Vec::new(), HashSet::new());
        while let Some(name) = pending.pop() {
            if seen.insert(name) {
                accepted.push(name);
                pending.extend(
                    self.groups
                        .get(name)
                        .into_iter()
                        .flat_map(|members| as_strs(members).rev()),
                );
            }
        }
        accepted
    }
}

fn as_strs(names: &[String]) -> impl DoubleEndedIterator<Item = &str> {
    names.iter().map(String::as_str)
}

fn name(item: &Entry) -> Result<String> {
    let name = item.text();
    if name.is_empty() || name.starts_with('!') {
        return Err(item.fault(&format!(
            "has {}, which is no name of a profile",
            quote(&name)
        )));
    }
    Ok(name)
}

/// Whether it has a say in which profiles are active.
fn is_choice(entry: &Entry) -> bool {
    entry.key_within(PROFILES).is_some()
        && !(entry.is_item_of(PROFILES) || entry.is(VALIDATE) || entry.is_empty())
}

/// For entries that apply only under a condition, which Spring settles after it has chosen the profiles.
pub fn refuse_choices<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
    match entries.into_iter().find(|entry| is_choice(entry)) {
        Some(entry) => Err(entry.fault(
            "is not allowed in a document or a file that applies only under a profile or a platform",
        )),
        None => Ok(()),
    }
}

/// The list under `key`: `a,b`, or `[a, b]`, or `key[0]` and `key[1]`. `keys` are for placeholders.
pub fn items(entries: &[Entry], key: &str, keys: &[Entry]) -> Result<Option<Vec<Entry>>> {
    let mut given = Vec::from_iter(entries.iter().filter(|entry| entry.is_item_of(key)));
    let item = |entry: &Entry, text: &str| Entry {
        value: text.trim().into(),
        ..entry.clone()
    };
    let resolved = |entry: &Entry| {
        placeholders::resolved(entry, keys).map(|entry| item(&entry, &entry.text()))
    };
    let index = |entry: &Entry| {
        entry
            .key_within(key)?
            .trim_matches(['[', ']'])
            .parse::<usize>()
            .ok()
    };
    match given[..] {
        [] => Ok(None),
        [entry] if index(entry).is_none() => {
            if let Some(values) = entry.value.as_array() {
                let each = |value| {
                    resolved(&Entry {
                        value,
                        ..entry.clone()
                    })
                };
                return values
                    .iter()
                    .cloned()
                    .map(each)
                    .collect::<Result<_>>()
                    .map(Some);
            }
            let text = if entry.is_empty() {
                String::new()
            } else {
                resolved(entry)?.text()
            };
            Ok(Some(
                text.split_terminator(',')
                    .map(|text| item(entry, text))
                    .collect(),
            ))
        }
        _ => {
            given.sort_by_key(|entry| index(entry));
            if let Some((_, entry)) =
                (given.iter().enumerate()).find(|(at, entry)| index(entry) != Some(*at))
            {
                return Err(entry.locate(anyhow!(
                    "{} is given twice, or its list does not count from [0] without a gap",
                    quote(&entry.key)
                )));
            }
            given
                .into_iter()
                .map(resolved)
                .collect::<Result<_>>()
                .map(Some)
        }
    }
}
