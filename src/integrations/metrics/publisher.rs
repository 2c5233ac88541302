//! Writes the series of one name, for all the pools that have it.
//!
//! A recorder is user code, which may call back into a pool or wait for its end. So it runs under
//! no lock, and no thread waits for another's recorder for longer than [`PATIENCE`].
//!
//! No handle outlasts a refresh: a recorder may be installed after the pool is built, and may forget
//! a series that has been idle.

use std::cell::Cell;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::facade::{self, Facade, Handle};
use super::fork::{self, PerProcess};
use super::groups::GroupLabels;
use super::member::Member;
use super::peaks::Peaks;
use super::refresher::Refresher;
use super::series::{self, Level};
use super::turn::{Occasion, Turn};
use crate::api::Executor;
use crate::task::contain;

const REFRESH: Duration = Duration::from_secs(1);
/// How long a thread waits for another to come out of the recorder, before it goes on without it.
const PATIENCE: Duration = Duration::from_millis(250);

static BY_NAME: PerProcess<Mutex<HashMap<String, Weak<Publisher>>>> = PerProcess::new();

thread_local! {
    static IS_PUBLISHING: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Publisher {
    facades: [Box<dyn Facade>; 2],
    turn: Turn,
    roll: Mutex<Roll>,
    peaks: Mutex<Peaks>,
    groups: Mutex<GroupLabels>,
}

#[derive(Default)]
struct Roll {
    /// A pool that has ended stays here, and alive, until its last values are written.
    members: Vec<(Arc<Member>, Executor)>,
    /// It runs while a member is live.
    refresher: Option<Refresher>,
}

impl Roll {
    fn add(&mut self, member: &Arc<Member>) {
        if !(self.members.iter()).any(|(other, _)| Arc::ptr_eq(other, member)) {
            self.members.push((Arc::clone(member), member.pool()));
        }
    }
}

/// The series as they were registered for one refresh.
#[derive(Default)]
struct Handles {
    /// In the order of [`series::COUNTERS`], with a handle for each facade.
    counters: Vec<[Handle<u64>; 2]>,
    gauges: Vec<(&'static Level, [Handle<f64>; 2])>,
}

impl Publisher {
    pub(super) fn named(name: &str) -> Arc<Self> {
        let mut by_name = BY_NAME.get_or_init(Mutex::default).lock().unwrap();
        by_name.retain(|_, publisher| publisher.strong_count() > 0);
        by_name
            .get(name)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let publisher = Arc::new(Self {
                    facades: facade::each_version(name),
                    turn: Turn::default(),
                    roll: Mutex::default(),
                    peaks: Mutex::new(Peaks::new(Instant::now())),
                    groups: Mutex::default(),
                });
                by_name.insert(name.to_owned(), Arc::downgrade(&publisher));
                publisher
            })
    }

    /// Keeps a live pool's values fresh from now on, unless the thread for that is refused.
    pub(super) fn join(self: &Arc<Self>, member: &Arc<Member>) -> io::Result<()> {
        if !member.is_live() {
            return Ok(());
        }
        let mut roll = self.roll.lock().unwrap();
        roll.add(member);
        if roll.refresher.is_none() {
            let (name, publisher) = (member.pool().name().to_owned(), Arc::clone(self));
            let refresh = move || fork::between_forks(|| publisher.refresh_all());
            roll.refresher = Some(Refresher::start(name + "-metrics", REFRESH, refresh)?);
        }
        Ok(())
    }

    /// Publishes the last values of a pool that has ended.
    pub(super) fn leave(&self, member: &Arc<Member>) {
        let mut roll = self.roll.lock().unwrap();
        let is_last = !roll.members.iter().any(|(other, _)| other.is_live());
        let refresher = roll.refresher.take_if(|_| is_last);
        roll.add(member);
        drop(roll);
        if let Some(refresher) = refresher {
            refresher.stop(PATIENCE);
        }
        self.publish(&member.pool(), Occasion::End);
    }

    pub(super) fn refresh(&self, member: &Arc<Member>) {
        // A recorder that asks for a refresh each time it is called would otherwise never return.
        if !IS_PUBLISHING.get() {
            self.roll.lock().unwrap().add(member);
            self.publish(&member.pool(), Occasion::Refresh);
        }
    }

    pub(super) fn record(&self, wait: Duration, run: Duration) {
        self.peaks.lock().unwrap().record(wait, run);
        for facade in &self.facades {
            facade.record(wait, run);
        }
    }

    fn refresh_all(&self) {
        let first = self.roll.lock().unwrap().members.first().cloned();
        if let Some((_, pool)) = first {
            self.publish(&pool, Occasion::Refresh);
        }
    }

    /// A recorder's panic is counted in `caller`.
    fn publish(&self, caller: &Executor, occasion: Occasion) {
        let was_publishing = IS_PUBLISHING.replace(true);
        // Registering is the slow part and needs no order, so it stays outside the turn.
        let handles = contain(&*caller.shared, || self.register()).unwrap_or_default();
        self.turn.take(occasion, PATIENCE, || {
            contain(&*caller.shared, || self.write(&handles));
        });
        IS_PUBLISHING.set(was_publishing);
    }

    fn register(&self) -> Handles {
        let is_timed = (self.roll.lock().unwrap().members.iter()).any(|(pool, _)| pool.is_timed);
        let timed = series::TIMED_GAUGES.iter().filter(|_| is_timed);
        let facades = self.facades.each_ref();
        if is_timed {
            facades
                .iter()
                .for_each(|facade| facade.announce_histograms());
        }
        Handles {
            counters: (series::COUNTERS.iter())
                .map(|count| facades.map(|facade| facade.counter(count)))
                .collect(),
            gauges: (series::GAUGES.iter().chain(timed))
                .map(|level| (level, facades.map(|facade| facade.gauge(level))))
                .collect(),
        }
    }

    fn write(&self, handles: &Handles) {
        let mut roll = self.roll.lock().unwrap();
        let ended: Vec<_> = (roll.members.extract_if(.., |(pool, _)| !pool.is_live())).collect();
        let mut members = roll.members.clone();
        drop(roll);
        // The gauges are those of the live pools, or else of the one that ended last.
        let shown = members.len().max(1);
        members.extend(ended.into_iter().rev());
        if members.is_empty() {
            return;
        }

        let peaks = self.peaks.lock().unwrap().read(Instant::now());
        let readings: Vec<_> = members.iter().map(|(pool, _)| pool.read(peaks)).collect();
        for (counter, handles) in handles.counters.iter().enumerate() {
            let pools = members.iter().zip(&readings);
            let rise = pools.map(|((pool, _), now)| pool.rise(counter, now)).sum();
            handles.iter().for_each(|increment| increment(rise));
        }
        for (level, handles) in &handles.gauges {
            let value = level.of(&readings[..shown]);
            handles.iter().for_each(|set| set(value));
        }
        self.write_groups(&members);
    }

    fn write_groups(&self, members: &[(Arc<Member>, Executor)]) {
        let Some(cap) = members.iter().filter_map(|(pool, _)| pool.max_groups).max() else {
            return;
        };
        let grouped = members.iter().filter(|(pool, _)| pool.max_groups.is_some());
        let groups = grouped.flat_map(|(_, pool)| pool.groups()).collect();
        let tally = self.groups.lock().unwrap().tally(groups, cap);
        for (group, tasks) in tally {
            for facade in &self.facades {
                facade.set_for_group(&series::GROUP_RUNNING, &group, tasks.running);
                facade.set_for_group(&series::GROUP_QUEUED, &group, tasks.queued);
            }
        }
    }
}
