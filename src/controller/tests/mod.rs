//! The controller in seeded, simulated time.
//!
//! `rules` drives it by hand. `knee`, `surge` and `outage` run it in `simulation`, and `sweep`
//! prints a wider table.

mod downstream;
mod knee;
mod outage;
mod rivals;
mod rules;
mod scenario;
mod score;
mod simulation;
mod surge;
mod sweep;
