//! Tasks that wait for their own pool.

mod deadlocks;
mod helping;
mod interrupted;
mod nesting;
mod recursion;
mod who_runs;
