//! Offers pools more work than they can do, and shows what each kind of limit makes of that.
//!
//! ```text
//! cargo run --release --example overload            # each kind of queue, at ten times the capacity
//! cargo run --release --example overload -- budget  # one time budget, from 70% to ten times
//! cargo run --release --example overload -- groups  # weights and rates
//! ```
//!
//! A request sleeps, as a call to a database would, so the capacity does not depend on the machine.

mod budget;
mod groups;
mod queues;

use std::env;
use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    match env::args().nth(1).as_deref() {
        None => queues::compare(),
        Some("budget") => budget::compare(),
        Some("groups") => groups::compare(),
        Some(case) => queues::measure_named(case),
    }
}
