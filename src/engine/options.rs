//! What a pool is built with, beside its settings.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::hooks::{Factory, Handler, Hooks};
use super::observer::{Integration, Observer};
use super::shared::Shared;
use crate::settings::{KeepTimers, OnDrop};
use crate::sync::{Budget, Clock};

/// Makes an observer, given its pool. Each pool that is built gets its own.
type Recipe = Arc<dyn Fn(&Arc<Shared>) -> Box<dyn Observer> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) stack_size: Option<usize>,
    pub(crate) factory: Option<Factory>,
    pub(crate) handler: Option<Handler>,
    pub(crate) hooks: Hooks,
    pub(crate) keep_timers: KeepTimers,
    pub(crate) on_drop: OnDrop,
    pub(crate) budget: Budget,
    pub(crate) run_on_join: bool,
    pub(crate) spin: bool,
    pub(crate) clock: Clock,
    pub(crate) observers: BTreeMap<Integration, Recipe>,
    /// One task in this many is timed.
    pub(crate) sample_every: Option<NonZeroU32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            stack_size: None,
            factory: None,
            handler: None,
            hooks: Hooks::default(),
            keep_timers: KeepTimers::default(),
            on_drop: OnDrop::default(),
            budget: Budget::default(),
            run_on_join: true,
            spin: true,
            clock: Clock::default(),
            observers: BTreeMap::new(),
            sample_every: None,
        }
    }
}
