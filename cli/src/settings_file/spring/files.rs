//! The files of one folder that Spring reads together: `application.yml`, `application-prod.yml`
//! and the same with its other extensions.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::document::Document;
use super::{is_springs, profiles};
use crate::settings_file::Dialect;
use crate::settings_file::args::Args;
use crate::settings_file::entry::{self, Entry};
use crate::settings_file::formats::Source;

const STEM: &str = "application";
/// A later one overrides an earlier one.
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "properties"];

/// A file by Spring's naming rule.
struct Member {
    path: PathBuf,
    name: Rc<str>,
    profile: Option<String>,
    rank: usize,
}

impl Member {
    fn new(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let (stem, extension) = name.rsplit_once('.')?;
        let profile = match stem.strip_prefix(STEM)? {
            "" => None,
            rest => Some(rest.strip_prefix('-')?.to_owned()),
        };
        Some(Self {
            rank: EXTENSIONS.iter().position(|&known| known == extension)?,
            name: name.into(),
            profile,
            path,
        })
    }

    fn parse(&self) -> Result<Vec<Vec<Entry>>> {
        let parsed = Source::read(&self.path).and_then(|source| source.parse(Dialect::Spring));
        let mut documents = parsed.with_context(|| self.name.to_string())?;
        for entry in documents.iter_mut().flatten() {
            entry.file = Some(self.name.clone());
        }
        Ok(documents)
    }
}

/// `file` and its neighbours, in the order in which they override. None, unless it has Spring's name.
fn family(file: &Path) -> Vec<Member> {
    if !has_springs_name(file) || !file.is_file() {
        return Vec::new();
    }
    let paths = fs::read_dir(Path::new(".").join(file).with_file_name(""))
        .into_iter()
        .flatten();
    let members = paths.filter_map(|item| Member::new(item.ok()?.path()));
    let mut members = Vec::from_iter(members.filter(|member| member.path.is_file()));
    members.sort_by_key(|member| member.rank);
    members
}

pub fn has_springs_name(file: &Path) -> bool {
    Member::new(file.to_owned()).is_some()
}

pub fn has_spring_neighbour(file: &Path) -> bool {
    let mut parsed = family(file)
        .into_iter()
        .filter_map(|member| member.parse().ok());
    parsed.any(|documents| documents.iter().flatten().any(is_springs))
}

pub struct Files {
    /// Those of the files that belong to no profile.
    pub documents: Vec<Document>,
    /// The profile that the given file is named after.
    pub own_profile: Option<String>,
    /// Read only when their profile is active, since Spring starts with another one broken.
    of_profiles: Vec<Member>,
    given: Option<Rc<str>>,
}

impl Files {
    pub fn open(args: &Args, source: &Source) -> Result<Self> {
        let members = if args.alone {
            Vec::new()
        } else {
            family(&args.file)
        };
        let given = Member::new(args.file.clone()).filter(|_| !members.is_empty());
        let (of_profiles, base): (Vec<_>, Vec<_>) = members
            .into_iter()
            .partition(|member| member.profile.is_some());
        let mut files = Self {
            documents: Vec::new(),
            own_profile: given.as_ref().and_then(|given| given.profile.clone()),
            of_profiles,
            given: given.map(|given| given.name),
        };
        let documents = match files.given {
            Some(_) => files.parse(&base)?,
            None => source.parse(Dialect::Spring)?,
        };
        files.documents = with_conditions(documents, &[])?;
        Ok(files)
    }

    fn parse<'a>(&self, members: impl IntoIterator<Item = &'a Member>) -> Result<Vec<Vec<Entry>>> {
        let mut documents = Vec::new();
        for member in members {
            // An error names the given file already.
            documents.extend(if self.given.as_ref() == Some(&member.name) {
                Source::read(&member.path)?.parse(Dialect::Spring)?
            } else {
                member.parse()?
            });
        }
        Ok(documents)
    }

    /// A later profile's files override an earlier one's.
    pub fn of_profiles(&self, accepted: &[&str]) -> Result<Vec<Document>> {
        let members = accepted.iter().flat_map(|&name| {
            (self.of_profiles.iter()).filter(move |member| member.profile.as_deref() == Some(name))
        });
        let documents = self.parse(members)?;
        profiles::refuse_choices(documents.iter().flatten())?;
        with_conditions(documents, &self.documents)
    }

    pub fn profiles(&self) -> impl Iterator<Item = &str> {
        let of_files = self
            .of_profiles
            .iter()
            .filter_map(|member| member.profile.as_deref());
        self.documents
            .iter()
            .flat_map(Document::profiles)
            .chain(of_files)
    }

    /// Those of the profiles' files too, as far as they can be read.
    pub fn platforms(&self) -> Vec<&'static str> {
        let profiles = self
            .of_profiles
            .iter()
            .filter_map(|member| member.profile.as_deref());
        let of_profiles = Vec::from_iter(
            profiles
                .flat_map(|name| self.of_profiles(&[name]))
                .flatten(),
        );
        (self.documents.iter().chain(&of_profiles))
            .filter_map(|document| document.platform)
            .collect()
    }
}

/// A placeholder in a condition may refer to a key that holds under no condition.
fn with_conditions(documents: Vec<Vec<Entry>>, earlier: &[Document]) -> Result<Vec<Document>> {
    let earlier = earlier
        .iter()
        .filter(|document| document.is_unconditional());
    let own = documents
        .iter()
        .filter(|entries| !entries.iter().any(super::document::is_condition));
    let keys = entry::merge(
        earlier
            .map(|document| &document.entries[..])
            .chain(own.map(Vec::as_slice)),
    );
    documents
        .into_iter()
        .map(|entries| Document::new(entries, &keys))
        .collect()
}
