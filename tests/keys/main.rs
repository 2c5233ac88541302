//! Keys, groups and retries, through the public API. `docs/keys-and-groups.md` has the rules.

#![cfg(not(corepool_loom))]

#[allow(
    dead_code,
    unused_imports,
    reason = "the executor's tests use the rest"
)]
#[path = "../executor/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod freeing;
mod groups;
mod joins;
mod names;
mod order;
mod retries;
mod rig;
mod room;
mod stress;
