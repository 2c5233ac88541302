//! The joins, by what they wait on just now, so that a change finds the joins that it matters to.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::{iter, ptr};

use super::threads::Help;
use crate::key::Key;
use crate::task::{Header, Runner, WorkerId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    /// A task that any worker could start.
    Worker,
    /// A task, by its address. The join keeps it alive.
    Task(usize),
    Key(Key),
    Group(Key),
}

impl Subject {
    pub(super) fn task(task: &Header) -> Self {
        Self::Task(ptr::from_ref(task).addr())
    }
}

/// A join's place under a subject. Those that would run their task come first.
pub(super) type Place = (Help, Runner);

#[derive(Default)]
pub(super) struct Subjects {
    joins: BTreeSet<(Subject, Place)>,
    of_runner: BTreeMap<Runner, (Help, Vec<Subject>)>,
    /// The subjects that have changed, each with the last of its joins that has been looked at since.
    changed: BTreeMap<Subject, Option<Place>>,
}

impl Subjects {
    /// The first join under a subject, or the first `after` a place.
    pub(super) fn first(&self, subject: &Subject, after: Option<Place>) -> Option<Place> {
        let start = match after {
            Some(place) => Excluded((subject.clone(), place)),
            None => Included((
                subject.clone(),
                (Help::WhenBusy, Runner::Worker(WorkerId(0))),
            )),
        };
        let (found, place) = self.joins.range((start, Unbounded)).next()?;
        (found == subject).then_some(*place)
    }

    /// The joins under a subject that would run their task.
    pub(super) fn helpers(&self, subject: Subject) -> impl Iterator<Item = Runner> {
        let first = self.first(&subject, None);
        let places = iter::successors(first, move |place| self.first(&subject, Some(*place)));
        places.map_while(|(help, runner)| (help == Help::WhenBusy).then_some(runner))
    }

    pub(super) fn note_change(&mut self, subject: Subject) {
        if self.first(&subject, None).is_some() {
            self.changed.insert(subject, None);
        }
    }

    pub(super) fn take_changed(&mut self) -> Option<(Subject, Option<Place>)> {
        self.changed.pop_first()
    }

    /// The joins after this one are still to be looked at.
    pub(super) fn resume_after(&mut self, subject: Subject, place: Place) {
        self.changed.entry(subject).or_insert(Some(place));
    }

    /// Files a join under these subjects alone.
    ///
    /// A join that waits for a worker stands for the others of its key or its group. So when it no
    /// longer does, those must be looked at.
    pub(super) fn file(&mut self, (help, runner): Place, subjects: Vec<Subject>) {
        let (old_help, old) = self.of_runner.remove(&runner).unwrap_or((help, Vec::new()));
        let hands_over = old.contains(&Subject::Worker) && !subjects.contains(&Subject::Worker);
        for subject in old {
            let entry = (subject, (old_help, runner));
            self.joins.remove(&entry);
            if hands_over && matches!(entry.0, Subject::Key(_) | Subject::Group(_)) {
                self.note_change(entry.0);
            }
        }
        if !subjects.is_empty() {
            let entries = subjects.iter().map(|it| (it.clone(), (help, runner)));
            self.joins.extend(entries);
            self.of_runner.insert(runner, (help, subjects));
        }
    }
}
