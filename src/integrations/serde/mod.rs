//! [`Settings`](crate::Settings) in any serde format, as `docs/settings.md` describes it.
//!
//! The impls are written by hand. Derived ones could not match keys loosely, name both spellings
//! of a repeated key, or read numbers from a source that has only strings.

pub(crate) mod duration;
mod excerpt;
mod read;
mod scalar;
mod vocabulary;
mod write;
