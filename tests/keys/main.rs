//! Keys, groups and retries, through the public API. `docs/keys-and-groups.md` has the rules.

#![cfg(not(corepool_loom))]

#[path = "../support/fixtures.rs"]
mod fixtures;
#[path = "../support/mod.rs"]
mod support;

mod fairness;
mod freeing;
mod group_limits;
mod groups;
mod joins;
mod names;
mod order;
mod retries;
mod room;
mod stress;
