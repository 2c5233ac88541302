//! Models: small races on the real pool, which loom runs under every schedule within a bound.
//!
//! ```text
//! RUSTFLAGS="--cfg corepool_loom" cargo test -p corepool --lib --profile loom models::
//! ```
//!
//! Each model runs with spinning on and off. A lost wake-up shows as a deadlock. "Catches" names a
//! fault that was put into the pool, and made the model fail. "Checks" makes no such claim.

mod batches;
mod cancel;
mod handle;
mod idle;
mod joins;
mod keep_alive;
mod keys;
mod locals;
mod memory;
mod props;
mod rates;
mod results;
mod rig;
mod room;
mod scope;
mod shutdown;
mod starting;
mod time_limits;
mod timers;
mod waking;
