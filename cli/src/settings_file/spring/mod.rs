//! A Spring Boot application's pools: the right ones, or an error that names what was not understood.

mod document;
mod files;
mod placeholders;
mod pools;
mod profiles;
mod values;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};

use self::document::{Document, NO_PLATFORM, ON_PLATFORM};
use self::files::Files;
pub use self::pools::EXECUTOR;
pub use self::profiles::NO_PROFILE;
use self::profiles::Profiles;
use super::args::Args;
use super::entry::{self, Entry};
use super::formats::Source;
use super::pool::PoolInFile;
use crate::output::{list, quote};

const IMPORT: &str = "spring.config.import";
const PLATFORM: &str = "spring.main.cloud-platform";
/// With more than this, the file is not read once for each to see if they agree.
const MAX_COMPARED: usize = 32;

/// Whether `documents`, or those of a file that Spring reads with them, are for Spring.
pub fn owns(args: &Args, documents: &[Vec<Entry>]) -> bool {
    let entries = || documents.iter().flatten();
    !entries().any(pools::is_converted)
        && (entries().any(is_springs)
            || args.table.as_deref().is_some_and(pools::is_built_in)
            || (entries().next().is_none() && files::has_springs_name(&args.file))
            || (!args.alone && files::has_spring_neighbour(&args.file)))
}

fn is_springs(entry: &Entry) -> bool {
    entry.key_within("spring").is_some()
}

/// There may be none.
pub fn read(args: &Args, source: &Source) -> Result<Vec<PoolInFile>> {
    let files = Files::open(args, source)?;
    let unconditional = files
        .documents
        .iter()
        .filter(|document| document.is_unconditional());
    let unconditional = Vec::from_iter(unconditional.map(|document| &document.entries[..]));
    let always = entry::merge(unconditional.iter().copied());
    let application = Application {
        args,
        profiles: Profiles::new(&unconditional, &always)?,
        files: &files,
        always: &always,
    };
    application.on_any_platform()
}

struct Application<'a> {
    args: &'a Args,
    files: &'a Files,
    profiles: Profiles,
    /// The keys that hold under every profile and on every platform.
    always: &'a [Entry],
}

impl Application<'_> {
    fn on_any_platform(&self) -> Result<Vec<PoolInFile>> {
        if let Some(entry) = placeholders::lookup(PLATFORM, self.always) {
            return self.under_any_profile(document::platform(&entry, self.always)?);
        }
        let elsewhere = self.under_any_profile(NO_PLATFORM);
        for platform in BTreeSet::from_iter(self.files.platforms()) {
            ensure!(
                agree(&elsewhere, &self.under_any_profile(platform)),
                "`{ON_PLATFORM}`: the pool differs on {platform} from elsewhere; choose with \
                 the variable SPRING_MAIN_CLOUD_PLATFORM={platform} or ={NO_PLATFORM}"
            );
        }
        elsewhere
    }

    /// Under the chosen profiles, or the active ones, or else under all alike.
    fn under_any_profile(&self, platform: &str) -> Result<Vec<PoolInFile>> {
        let mut named: BTreeSet<_> = self
            .files
            .profiles()
            .chain(self.profiles.groups())
            .collect();
        named.remove(NO_PROFILE);
        let mut chosen = Vec::from_iter(self.args.profile.iter().map(|name| name.trim()));
        if let Some(unknown) =
            (chosen.iter()).find(|&&name| name != NO_PROFILE && !named.contains(name))
        {
            let known = list([NO_PROFILE].into_iter().chain(named).map(quote));
            bail!(
                "--profile: no {} in this file, which has {known}",
                quote(unknown)
            );
        }
        if let Some(own) = self
            .files
            .own_profile
            .as_deref()
            .filter(|own| !chosen.contains(own))
        {
            chosen.push(own);
        }
        if chosen == [NO_PROFILE] {
            return self.under(&[], platform);
        } else if !chosen.is_empty() {
            return self.under(&chosen, platform);
        } else if let Some(active) = self.profiles.active() {
            return self.under(&active, platform);
        }

        ensure!(
            named.len() <= MAX_COMPARED,
            "over {MAX_COMPARED} profiles; choose with --profile"
        );
        let mut outcomes = Vec::from_iter(
            named
                .iter()
                .map(|&name| (name, self.under(&[name], platform))),
        );
        let with_none = self.under(&[], platform);
        if named.is_empty() {
            return with_none;
        } else if !with_none.as_ref().is_ok_and(Vec::is_empty) {
            outcomes.push((NO_PROFILE, with_none));
        }
        let listed = list(outcomes.iter().map(|(name, _)| quote(name)));
        let (_, last) = outcomes.pop().expect("a profile is named");
        ensure!(
            outcomes.iter().all(|(_, outcome)| agree(outcome, &last)),
            "the profiles {listed} disagree about the pool; choose with --profile"
        );
        Ok(noting(last?, [format!("this is the pool under {listed}")]))
    }

    fn under(&self, active: &[&str], platform: &str) -> Result<Vec<PoolInFile>> {
        let accepted = self.profiles.accepted(active);
        let of_profiles = self.files.of_profiles(&accepted)?;
        let all = || self.files.documents.iter().chain(&of_profiles);
        let applying =
            Vec::from_iter(all().filter(|document| document.applies(&accepted, platform)));
        let entries = || applying.iter().flat_map(|document| &document.entries);

        let mut notes = Vec::new();
        if accepted != [NO_PROFILE] {
            let names = list(accepted.iter().copied().map(quote));
            notes.push(format!("read with {names} active; --profile chooses"));
        }
        let others: BTreeSet<_> = entries()
            .filter_map(|entry| entry.file.as_deref())
            .collect();
        if !others.is_empty() {
            let names = list(others.into_iter().map(quote));
            notes.push(format!(
                "read together with {names}, as Spring does; --alone reads one file"
            ));
        }
        if all().any(Document::has_old_condition) {
            notes.push(document::OLD_CONDITION_NOTE.to_owned());
        }
        let is_import = |entry: &&Entry| entry.key_within(IMPORT).is_some() && !entry.is_empty();
        if let Some(entry) = entries().find(is_import) {
            let problem = format!(
                "`{IMPORT}` {} is not followed, and could change the pool",
                quote(&entry.text())
            );
            if !self.args.alone {
                return Err(entry.locate(anyhow!("{problem}; --alone reads the file without it")));
            }
            notes.push(problem);
        }
        let merged = entry::merge(applying.iter().map(|document| &document.entries[..]));
        Ok(noting(
            pools::read(&merged, self.args.table.as_deref())?,
            notes,
        ))
    }
}

fn agree(a: &Result<Vec<PoolInFile>>, b: &Result<Vec<PoolInFile>>) -> bool {
    let is_same =
        |(a, b): (&PoolInFile, &PoolInFile)| a.table == b.table && a.settings == b.settings;
    match (a, b) {
        (Ok(a), Ok(b)) => a.len() == b.len() && a.iter().zip(b).all(is_same),
        (Err(a), Err(b)) => format!("{a:#}") == format!("{b:#}"),
        _ => false,
    }
}

fn noting(mut pools: Vec<PoolInFile>, notes: impl IntoIterator<Item = String>) -> Vec<PoolInFile> {
    for note in notes {
        for pool in &mut pools {
            pool.notes.push(note.clone());
        }
    }
    pools
}
