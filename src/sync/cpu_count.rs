//! How many CPUs a new pool can use.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::thread::available_parallelism;
use std::time::{Duration, Instant};

use super::os;

/// How long a change of a container's quota may go unseen.
const SHELF_LIFE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Answer {
    cpus: usize,
    allowed: Option<usize>,
    asked: Instant,
}

thread_local!(static LAST: Cell<Option<Answer>> = const { Cell::new(None) });

/// On Linux the standard library reads the cgroup's files for this, which takes longer than all the
/// rest of building a pool. So a thread keeps its answer for a while, unless its affinity changes.
pub(crate) fn available_cpus() -> usize {
    let allowed = os::allowed_cpus();
    let is_fresh = |last: &Answer| last.allowed == allowed && last.asked.elapsed() < SHELF_LIFE;
    let answer = LAST.get().filter(is_fresh).unwrap_or_else(|| Answer {
        cpus: available_parallelism().map_or(1, NonZeroUsize::get),
        allowed,
        asked: Instant::now(),
    });
    LAST.set(Some(answer));
    answer.cpus
}
