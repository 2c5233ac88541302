//! The public types, over the functions of the [engine](crate::engine).

mod builder;
mod destination;
mod ending;
mod executor;
mod groups;
mod idle;
mod io_errors;
mod permit;
mod presets;
mod rejected;
mod reserve;
mod retry;
mod run;
mod spawn;
mod submit;
mod task_builder;
mod thread_pool;
mod worker_local;

pub use builder::Builder;
pub(crate) use destination::Destination;
pub use ending::{ShutdownReport, Terminated};
pub use executor::Executor;
pub use permit::Permit;
pub use rejected::Rejected;
pub use reserve::Reserve;
pub use run::{Run, RunError};
pub(crate) use submit::{LARGE, new_task, submit, submit_body};
pub use task_builder::TaskBuilder;
pub use thread_pool::ThreadPool;
pub use worker_local::WorkerLocal;
