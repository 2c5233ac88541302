//! Which groups have series of their own.
//!
//! The facade cannot remove a series, so the cap is on all the names that a pool has ever published,
//! and one whose group is gone reads 0.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::stats::GroupStats;

/// The label of the groups that have none of their own, added up.
const OTHERS: &str = "(other)";
/// In bytes. Names come from outside, and a label is repeated in every scrape.
const LONGEST_LABEL: usize = 128;

#[derive(Clone, Copy, Default)]
pub(super) struct Tasks {
    pub(super) running: usize,
    pub(super) queued: usize,
}

#[derive(Default)]
pub(super) struct GroupLabels {
    given: Vec<Arc<str>>,
}

impl GroupLabels {
    /// The tasks under every label so far. While labels are left, new groups get them, the busiest
    /// first. Names that read alike, such as `7` and `"7"`, share one.
    pub(super) fn tally(
        &mut self,
        mut groups: Vec<GroupStats>,
        cap: usize,
    ) -> BTreeMap<Arc<str>, Tasks> {
        let labels = self.given.iter().cloned().chain([OTHERS.into()]);
        let mut tally: BTreeMap<_, _> = labels.map(|label| (label, Tasks::default())).collect();
        groups.sort_by_key(|group| Reverse(group.running + group.queued));
        for group in groups {
            let mut label = Arc::<str>::from(group.name.to_string());
            if !tally.contains_key(&label) {
                // To Prometheus, an empty label is no label.
                if self.given.len() < cap && (1..=LONGEST_LABEL).contains(&label.len()) {
                    self.given.push(Arc::clone(&label));
                } else {
                    label = OTHERS.into();
                }
            }
            let tasks = tally.entry(label).or_default();
            tasks.running += group.running;
            tasks.queued += group.queued;
        }
        tally
    }
}
