//! The ledger's tests, which start no thread.
//!
//! A [simulation](simulation::Simulation) stands in for the engine. It moves one imagined thread at
//! a time, by one hold of a lock, and wakes a thread only if an effect says so.

mod deadlocks;
mod oracle;
mod parts;
mod promises;
mod random;
mod scenarios;
mod sending;
mod shares;
mod simulation;
mod tasks;
mod waiting;
mod working;
mod world;
