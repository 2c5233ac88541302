//! All of corepool's benchmark but corepool itself, which comes in through a [`Build`].
//!
//! `workload` and `contestant` say what there is. For each sample, `runner` starts the program
//! again with the command `sample`, in which `measure` drives one of the `pools`; the JDK's samples
//! come from a warmed-up JVM instead. `report` prints the `results`.

mod args;
mod baseline;
mod build;
mod cli;
mod contestant;
mod describe;
mod jdk;
pub mod measure;
mod metric;
mod peer;
pub mod pools;
mod process;
mod report;
mod results;
mod runner;
pub mod workload;

pub use build::{Build, Feature};
pub use cli::main;
pub use contestant::Contestant;
pub use metric::Sample;
