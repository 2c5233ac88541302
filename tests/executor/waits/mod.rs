//! Tasks that wait for their own pool.

mod helping;
mod nesting;
mod recursion;
