//! The pools that a file describes: flat settings, tables of a larger file, or a Spring application's.
//!
//! Every format is read into the same list of dotted keys, so the rest knows nothing of formats.

mod args;
mod entry;
mod formats;
mod pool;
mod spring;
mod tables;

use anyhow::{Context, Result, bail, ensure};

pub use self::args::Args;
use self::formats::Source;
pub use self::pool::PoolInFile;
use crate::output::{list, quote};

/// Whose rules a file is read by.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Corepool,
    Spring,
}

/// At least one pool. Errors fit on one line.
pub fn read_all(args: &Args) -> Result<Vec<PoolInFile>> {
    find(args)
        .and_then(|pools| match &args.table {
            _ if !pools.is_empty() => Ok(pools),
            Some(table) => bail!("--table: no table {} with settings in it", quote(table)),
            None => bail!(
                "no pool found: it takes keys such as core_threads, at the top level or in a \
                 table, or spring.task.execution; name any other table with --table"
            ),
        })
        .with_context(|| args.file.display().to_string())
}

fn find(args: &Args) -> Result<Vec<PoolInFile>> {
    let source = Source::read(&args.file)?;
    let documents = source.parse(Dialect::Corepool)?;
    if spring::owns(args, &documents) {
        return spring::read(args, &source);
    }
    ensure!(
        args.profile.iter().all(|name| name == spring::NO_PROFILE),
        "--profile: the file has no keys of Spring's, and so no profiles"
    );
    let entries = entry::merge(documents.iter().map(Vec::as_slice));
    let tables = tables::find(&entries, args.table.as_deref(), Dialect::Corepool)?;
    tables.into_iter().map(tables::Table::into_pool).collect()
}

/// Of several pools, Spring's executor is the one that a file is usually about.
pub fn read_one(args: &Args) -> Result<PoolInFile> {
    let mut pools = read_all(args)?;
    let names = list((pools.iter().filter_map(|pool| pool.table.as_deref())).map(quote));
    let is_alone = pools.len() == 1;
    let mut first = pools.swap_remove(0);
    if !is_alone {
        ensure!(
            first.table.as_deref() == Some(spring::EXECUTOR),
            "{} has several pools ({names}); choose one with --table",
            args.file.display(),
        );
        first.notes.push(format!(
            "this is the first of the pools {names}; --table chooses"
        ));
    }
    Ok(first)
}
