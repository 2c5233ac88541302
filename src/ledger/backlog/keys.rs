//! The keys that are taken, and the tasks that wait for each.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

use crate::key::Key;
use crate::task::{Header, Mark, TaskRef, Ticket};

/// The table is in this many parts, so that no growth of it holds the lock for long.
const SHARDS: usize = 256;

/// A key has worked out its hash already.
#[derive(Default)]
struct Known(u64);

impl Hasher for Known {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key writes one number");
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

/// The tasks of one key.
struct Lane {
    /// It is queued, running or between attempts.
    holder: TaskRef,
    waiting: BTreeMap<Ticket, TaskRef>,
}

type Shard = HashMap<Key, Lane, BuildHasherDefault<Known>>;

#[derive(Default)]
pub(super) struct Keys {
    shards: Vec<Shard>,
    /// The places that the shards have, and those in use.
    capacity: usize,
    len: usize,
    waiting: usize,
}

/// From bits that the shard's own table does not use.
fn shard_of(key: &Key) -> usize {
    (key.hash_code() >> 32) as usize % SHARDS
}

impl Keys {
    /// How many keys are taken.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// How many tasks wait for one.
    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    fn get(&self, key: &Key) -> Option<&Lane> {
        self.shards.get(shard_of(key))?.get(key)
    }

    pub(super) fn holder(&self, key: &Key) -> Option<&TaskRef> {
        self.get(key).map(|lane| &lane.holder)
    }

    pub(super) fn count_waiting(&self, key: &Key) -> usize {
        self.get(key).map_or(0, |lane| lane.waiting.len())
    }

    /// Gives the task a key that is free.
    pub(super) fn take(&mut self, key: &Key, holder: TaskRef) {
        self.shards.resize_with(SHARDS, Shard::default);
        let (shard, waiting) = (&mut self.shards[shard_of(key)], BTreeMap::new());
        let before = shard.capacity();
        shard.insert(key.clone(), Lane { holder, waiting });
        self.capacity = (self.capacity + shard.capacity()).saturating_sub(before);
        self.len += 1;
    }

    /// Adds a task, by its ticket, behind a key that is taken.
    pub(super) fn wait(&mut self, key: &Key, task: TaskRef) {
        let lane = self.shards[shard_of(key)]
            .get_mut(key)
            .expect("the key is taken");
        lane.waiting.insert(task.ticket(), task);
        self.waiting += 1;
    }

    pub(super) fn stop_waiting(&mut self, key: &Key, task: &Header) {
        let lane = self.shards[shard_of(key)]
            .get_mut(key)
            .expect("the key is taken");
        lane.waiting.remove(&task.ticket()).expect("the task waits");
        self.waiting -= 1;
    }

    /// Frees the key if this task has it. Gives the task that has it next.
    pub(super) fn release(&mut self, key: &Key, task: &Header) -> Option<TaskRef> {
        /// Up to this many places are kept, so that a steady flow allocates nothing.
        const SPARE: usize = 4 * SHARDS;
        let shard = self.shards.get_mut(shard_of(key))?;
        let lane = shard.get_mut(key).filter(|lane| lane.holder.is(task))?;
        if let Some((_, next)) = lane.waiting.pop_first() {
            self.waiting -= 1;
            if !lane.waiting.is_empty() {
                next.mark(Mark::Followed);
            }
            lane.holder = next.clone();
            return Some(next);
        }
        let before = shard.capacity();
        shard.remove(key);
        self.len -= 1;
        if self.capacity > SPARE && shard.len() * 8 < before {
            shard.shrink_to(shard.len() * 2);
        }
        self.capacity = (self.capacity + shard.capacity()).saturating_sub(before);
        None
    }

    /// The tasks that wait for the key, in their order.
    pub(super) fn waiting_for(&self, key: &Key) -> impl Iterator<Item = &TaskRef> + use<'_> {
        (self.get(key).into_iter()).flat_map(|lane| lane.waiting.values())
    }
}
