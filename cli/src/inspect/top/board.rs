//! What `top` knows: the latest snapshot, each pool's recent past, and where the user is looking.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use corepool::__inspect::{Pool, Snapshot};

use crate::inspect::tables::per_second;
use crate::output::inert;

/// More than a chart in the widest terminal shows.
const MAX_SAMPLES: usize = 400;

#[derive(Clone, Copy)]
pub struct Sample {
    pub busy: f64,
    pub queued: f64,
    pub throughput: f64,
    pub wait_p99: Option<f64>,
    pub rejections: f64,
}

impl Sample {
    pub fn of(pool: &Pool) -> Self {
        let recent = &pool.recent;
        Self {
            busy: pool.stats.active as f64,
            queued: pool.stats.queued as f64,
            throughput: per_second(recent, recent.completed),
            wait_p99: recent.wait_seconds.map(|wait| wait.p99),
            rejections: per_second(recent, recent.rejected),
        }
    }
}

pub struct Board {
    pub snapshot: Snapshot,
    /// One for each of the snapshot's pools, with the newest sample first.
    pub histories: Vec<VecDeque<Sample>>,
    /// Why the snapshot is out of date.
    pub lost: Option<String>,
    pub stuck_after: Option<Duration>,
    pub chosen: usize,
    /// How many running tasks are above the view.
    pub scroll: usize,
    /// The most lines that the findings have needed, so that the charts do not jump up and down.
    pub notes_height: u16,
}

impl Board {
    pub fn new(snapshot: Snapshot, stuck_after: Option<Duration>) -> Self {
        let begin = |pool| VecDeque::from([Sample::of(pool)]);
        Self {
            histories: snapshot.pools.iter().map(begin).collect(),
            snapshot,
            lost: None,
            stuck_after,
            chosen: 0,
            scroll: 0,
            notes_height: 0,
        }
    }

    pub fn update(&mut self, update: Result<Snapshot>) {
        match update {
            Ok(snapshot) => self.advance(snapshot),
            Err(error) => self.lost = Some(inert(&format!("{error:#}"))),
        }
    }

    /// Pools come and go, so a history and the user's choice follow the name.
    fn advance(&mut self, snapshot: Snapshot) {
        let old = std::mem::replace(self, Self::new(snapshot, self.stuck_after));
        let mut pasts: Vec<_> = (old.snapshot.pools.iter().zip(old.histories))
            .enumerate()
            .collect();
        for (index, pool) in self.snapshot.pools.iter().enumerate() {
            let Some(at) = pasts.iter().position(|(_, (was, _))| was.name == pool.name) else {
                continue;
            };
            let (old_index, (_, past)) = pasts.remove(at);
            self.histories[index].extend(past.into_iter().take(MAX_SAMPLES - 1));
            if old_index == old.chosen {
                (self.chosen, self.scroll) = (index, old.scroll);
                self.notes_height = old.notes_height;
            }
        }
    }

    pub fn choose_pool(&mut self, step: isize) {
        let count = self.snapshot.pools.len().max(1) as isize;
        self.chosen = (self.chosen as isize + step).rem_euclid(count) as usize;
        (self.scroll, self.notes_height) = (0, 0);
    }

    /// The view, which knows its height, stops this at the last task.
    pub fn scroll_by(&mut self, rows: isize) {
        self.scroll = self.scroll.saturating_add_signed(rows);
    }
}
