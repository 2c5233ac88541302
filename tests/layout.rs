//! The rows of `docs/architecture.md`: a module uses only the rows above its own, and no files of
//! one folder import each other in a circle.

#![cfg(not(corepool_loom))]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const ROWS: [&[&str]; 11] = [
    &[
        "sync",
        "reason",
        "state",
        "histogram",
        "key",
        "group_limits",
        "controller",
    ],
    &["settings", "stats"],
    &["task"],
    &["queue"],
    &["ledger"],
    &["engine"],
    &["api"],
    &["scope", "schedule"],
    &["batch"],
    &["integrations"],
    &["lib", "manual"],
];

/// The library's files, each without its comments and its tests.
fn sources() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let files = files
        .filter(|file| file.file_type().is_file())
        .filter_map(|file| {
            let path = file.path().strip_prefix(&root).unwrap().with_extension("");
            let text = fs::read_to_string(file.path()).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            // Within a module that is written inline, this names the file itself.
            let lines = lines.filter(|line| !line.ends_with("    use super::*;"));
            let code: Vec<_> = lines
                .filter(|line| !line.trim().starts_with("//"))
                .collect();
            let is_test = path.iter().any(|part| part == "tests" || part == "models");
            (!is_test).then(|| (path, code.join("\n")))
        });
    files.collect()
}

/// The word after each `prefix`. It is empty for a list in braces.
fn names_after<'a>(prefix: &str, code: &'a str) -> impl Iterator<Item = &'a str> {
    let is_end = |c: char| !c.is_alphanumeric() && c != '_';
    let rests = code.split(prefix).skip(1);
    rests.map(move |rest| rest.split(is_end).next().unwrap())
}

fn row(module: &str) -> usize {
    let row = ROWS.iter().position(|row| row.contains(&module));
    row.unwrap_or_else(|| panic!("`{module}` is in no row"))
}

#[test]
fn a_module_uses_only_the_rows_above_it() {
    for (path, code) in sources() {
        let own = path.iter().next().unwrap().to_str().unwrap();
        for used in names_after("crate::", &code).filter(|used| *used != own) {
            assert!(row(used) < row(own), "{} uses `{used}`", path.display());
        }
    }
}

#[test]
fn the_ledgers_methods_are_in_three_files_and_its_fields_are_private() {
    let mut files = sources();
    files.retain(|path, _| path.starts_with("ledger"));
    let has_methods = |code: &&String| code.contains("> Ledger<");
    assert!((1..=3).contains(&files.values().filter(has_methods).count()));

    let owners = [
        "Ledger",
        "Backlog",
        "Workers",
        "Waits",
        "Timers",
        "LifeCycle",
        "SharedQueue",
        "Capacity",
    ];
    for owner in owners {
        let names = [
            format!("struct {owner} {{"),
            format!("struct {owner}<O> {{"),
        ];
        let find = |code: &String| {
            let (_, rest) = names.iter().find_map(|name| code.split_once(name))?;
            Some(rest.split_once("\n}")?.0.to_owned())
        };
        let fields = files.values().find_map(find).expect(owner);
        assert!(!fields.contains("pub"), "{owner} has an open field");
    }
}

/// The file or the folder that `path` imports as `name` from the module `folder`.
fn resolve(sources: &BTreeMap<PathBuf, String>, folder: &Path, name: &str) -> Option<PathBuf> {
    let choices = [folder.join(name), folder.join(name).join("mod")];
    choices.into_iter().find(|it| sources.contains_key(it))
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let sources = sources();
    let imports = |(path, code): (&PathBuf, &String)| {
        let own = path.iter().next().unwrap().to_str().unwrap();
        let up = if path.ends_with("mod") { 2 } else { 1 };
        let parent = path.ancestors().nth(up).unwrap();
        let siblings = names_after("super::", code).map(|name| (parent, name));
        let prefix = format!("crate::{own}::");
        let cousins = names_after(&prefix, code).map(|name| (Path::new(own), name));
        let files = siblings.chain(cousins).filter_map(|(folder, name)| {
            let file = resolve(&sources, folder, name);
            // `sync` picks one of two files for its primitives, and the ledger's methods name it.
            let is_ledger = name.is_empty() && code.contains("> Ledger<");
            assert!(
                file.is_some() || name == "primitives" || is_ledger,
                "{} must name a file, not `{name}`",
                path.display()
            );
            file
        });
        (path.clone(), files.collect::<BTreeSet<_>>())
    };
    let mut left: BTreeMap<_, _> = sources.iter().map(imports).collect();
    // Releasing the lock carries out effects, and those take the lock. That is the one circle.
    let lock = left.get_mut(Path::new("engine/lock")).unwrap();
    assert!(lock.remove(Path::new("engine/effects")));
    assert!(left.len() > 50, "the sources were not found");
    while let Some((leaf, _)) = left
        .iter()
        .find(|(_, used)| used.iter().all(|u| !left.contains_key(u)))
    {
        left.remove(&leaf.clone());
    }
    assert!(
        left.is_empty(),
        "in a circle, or importing one: {:?}",
        left.keys()
    );
}
