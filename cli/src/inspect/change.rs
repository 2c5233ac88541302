//! `corepool set`, `pause`, `resume` and `cancel`.

use std::collections::BTreeSet;

use anyhow::Result;
use corepool::__inspect::{Changed, Request};
use serde_json::Value;

use super::args::PoolArgs;
use super::client::{Replies, understand};
use super::settings::text;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub struct SetArgs {
    #[command(flatten)]
    target: PoolArgs,
    /// Keys and values as in a settings file, such as max_threads=32. The value `none` removes an optional limit
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = key_and_value)]
    changes: Vec<(String, Value)>,
}

#[derive(clap::Args)]
pub struct CancelArgs {
    #[command(flatten)]
    target: PoolArgs,
    /// The task's id, as `top` and `dump` show it
    id: u64,
}

fn key_and_value(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("must be a key, `=` and a value with no spaces between, as in max_threads=32")?;
    // A line that is copied from a settings file has quotes.
    let value = value.trim().trim_matches(['"', '\'']);
    if value.is_empty() {
        return Err("has no value; to remove an optional limit, write `none`");
    }
    let is_none = value.eq_ignore_ascii_case("none");
    Ok((key.trim().to_owned(), (!is_none).then_some(value).into()))
}

pub fn set(args: &SetArgs, format: Format) -> Result<()> {
    let (pool, changes) = (args.target.pool.clone(), args.changes.clone());
    let reply = ask(&args.target, &Request::Set { pool, changes })?;
    let Changed {
        old_settings,
        settings,
        warnings,
    } = understand(reply.clone())?;
    let keys: BTreeSet<_> = old_settings.keys().chain(settings.keys()).collect();
    let changed = keys.into_iter().filter_map(|key| {
        let (old, new) = (text(&old_settings, key), text(&settings, key));
        (old != new).then(|| format!("{key}: {old} -> {new}"))
    });
    let mut lines: Vec<_> = changed.collect();
    if lines.is_empty() {
        lines.push("The pool already has these settings.".to_owned());
    }
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    report(format, &reply, &lines.join("\n"))
}

pub fn pause(args: &PoolArgs, format: Format) -> Result<()> {
    let reply = ask(
        args,
        &Request::Pause {
            pool: args.pool.clone(),
        },
    )?;
    let text = "The pool is paused. Running tasks go on, and new ones wait for `corepool resume`.";
    report(format, &reply, text)
}

pub fn resume(args: &PoolArgs, format: Format) -> Result<()> {
    let reply = ask(
        args,
        &Request::Resume {
            pool: args.pool.clone(),
        },
    )?;
    report(format, &reply, "The pool is starting tasks again.")
}

pub fn cancel(args: &CancelArgs, format: Format) -> Result<()> {
    let (pool, id) = (args.target.pool.clone(), args.id);
    let reply = ask(&args.target, &Request::Cancel { pool, id })?;
    let text = format!("Task {id} is cancelled. It keeps its thread until it heeds the interrupt.");
    report(format, &reply, &text)
}

fn ask(target: &PoolArgs, request: &Request) -> Result<Value> {
    Replies::to(request, &target.socket)?.receive_json()
}

fn report(format: Format, reply: &Value, text: &str) -> Result<()> {
    match format {
        Format::Text => output::print(&format!("{text}\n")),
        Format::Json => format.print(reply),
    }
}
