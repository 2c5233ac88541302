//! Many tasks at once, and many results of one task. A batch waits for room whatever the policy,
//! and its tasks are never evicted.

mod channel;
mod chunk;
mod error;
mod first_failure;
mod flight;
mod function;
mod handback;
mod intake;
mod invocation;
mod invoke;
mod map;
mod mapping;
mod member;
mod outcomes;
mod race;
mod sender;
mod sizer;
mod task_set;
mod task_stream;
mod try_map;

pub use error::BatchError;
pub use map::Map;
pub use task_set::TaskSet;
pub use task_stream::{StreamSender, TaskStream};
pub use try_map::TryMap;
