//! From a file to its documents, each a list of entries. The extension tells the format.

mod json;
mod properties;
mod toml;
mod yaml;
mod yaml_scalar;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Dialect;
use super::entry::Entry;

const MAX_BYTES: u64 = 1 << 20;

/// A file's bytes, which are read once since it may be a pipe.
pub struct Source {
    bytes: Vec<u8>,
    extension: OsString,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_BYTES,
            "over 1 MiB, which is too large for a settings file"
        );
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        Ok(Self { bytes, extension })
    }

    pub fn parse(&self, dialect: Dialect) -> Result<Vec<Vec<Entry>>> {
        let text = || {
            let text = str::from_utf8(&self.bytes).context("must be saved as UTF-8");
            text.map(|text| text.trim_start_matches('\u{feff}'))
        };
        let mut documents = match self.extension.to_str() {
            Some("yml" | "yaml") => yaml::parse(text()?, dialect)?,
            Some("json") => vec![json::parse(text()?)?],
            Some("properties") => properties::parse(&self.bytes, dialect)?,
            _ => vec![toml::parse(text()?)?],
        };
        for entries in &mut documents {
            if let [entry] = &entries[..]
                && entry.key.is_empty()
                && entry.line.is_none()
            {
                ensure!(
                    entry.value.is_null() || entry.value.is_object(),
                    "must hold keys and their values"
                );
                entries.clear();
            }
        }
        Ok(documents)
    }
}
