//! The commands that speak to a running program, through the socket of its `Inspector`.

mod args;
pub mod change;
mod client;
pub mod dump;
mod findings;
pub mod record;
mod settings;
mod tables;
pub mod top;

pub use self::args::PoolArgs;
