//! The arguments that name a settings file, and a pool in it.

use std::path::PathBuf;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The settings: TOML, or by its extension, YAML, JSON or .properties
    #[arg(value_name = "FILE.toml")]
    pub(super) file: PathBuf,
    /// The table of a larger file that holds the settings, such as pools.db
    #[arg(long, value_name = "A.B")]
    pub(super) table: Option<String>,
    /// The Spring profiles that are active, or `default` for none
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(super) profile: Vec<String>,
    /// Read a Spring file without what it imports, and without the application*.yml beside it
    #[arg(long)]
    pub(super) alone: bool,
}
