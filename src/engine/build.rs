//! Putting a pool together.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use super::activity::Activities;
use super::control::update_switches;
use super::lock::lock;
use super::options::Options;
use super::shared::Shared;
use super::switches::Switches;
use super::worker_side::WorkerSide;
use crate::ledger::Ledger;
use crate::queue::halves;
use crate::settings::{Queue, Settings};
use crate::sync::{Backoff, Contention, Mutex, available_cpus};
use crate::task::{PoolId, PoolRef, StopSignal};

/// The settings must be valid.
pub(crate) fn build(settings: Settings, options: Options) -> Arc<Shared> {
    let (name, thread_prefix) = names(&settings);
    let may_spin = options.spin && (cfg!(corepool_loom) || available_cpus() > 1);
    let backoff = match settings.queue {
        _ if !may_spin => Backoff::None,
        // Its batches are small, since each has one priority.
        Queue::Priority(_) => Backoff::Long,
        _ => Backoff::Short,
    };
    let (back, front) = halves(settings.queue);
    let side = WorkerSide::new(options.clock.clone(), backoff, front);
    let ledger = Ledger::new(
        side.clone(),
        back,
        settings,
        options.keep_timers,
        options.sample_every,
    );
    let is_tracked = options.sample_every.is_some() || options.hooks.slow_task.is_some();
    let id = PoolId::new();
    let shared = Arc::new_cyclic(|me: &Weak<Shared>| {
        let pool_ref = PoolRef::new(me.clone(), id, may_spin, options.budget);
        let stop = StopSignal::new(pool_ref.clone());
        Shared {
            main: Mutex::new(ledger).into(),
            after_fork: OnceLock::new(),
            side,
            arena: Arc::default(),
            switches: Switches::default(),
            outrun_edits: Arc::default(),
            deferred: Mutex::default(),
            departed: Mutex::default(),
            joining: Mutex::default(),
            handler: Mutex::new(options.handler),
            factory: Mutex::new(options.factory),
            thread_error: Mutex::default(),
            activities: is_tracked.then(|| Activities::new(Arc::clone(&stop))),
            stop,
            me: me.clone(),
            pool_ref,
            id,
            observers: Default::default(),
            name,
            thread_prefix,
            stack_size: options.stack_size,
            clock: options.clock,
            contention: Contention::new(backoff),
            hooks: options.hooks,
            run_on_join: options.run_on_join,
        }
    });
    for (integration, make) in options.observers {
        shared.add_observer(integration, make(&shared));
    }
    update_switches(&mut lock(&shared));
    shared.observe(|observer| observer.built());
    shared
}

/// The pool's name, and the start of its threads'.
fn names(settings: &Settings) -> (String, String) {
    static UNNAMED: AtomicU64 = AtomicU64::new(1);
    let (name, separator) = match &settings.name {
        Some(name) => (name.clone(), "-"),
        None => (
            format!("pool-{}", UNNAMED.fetch_add(1, Relaxed)),
            "-thread-",
        ),
    };
    let prefix = settings.thread_name_prefix.clone();
    let prefix = prefix.unwrap_or_else(|| format!("{name}{separator}"));
    (name, prefix)
}
