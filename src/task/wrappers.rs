//! The decorators' wrappers around one task's run.

use super::arena::Pooled;
use super::decorator::{TaskRun, Wrap};
use super::report::{Report, contain};

pub(crate) type Wrapper = Pooled<dyn Wrap>;

/// A pool that can carry the calling thread's context to another thread.
pub(crate) trait Decorate {
    /// For user code that is not a task, and that any thread may run.
    fn capture_context(&self) -> Wrappers;
}

/// The first one is outermost. It has a place of its own, so that one decorator allocates nothing.
#[derive(Default)]
pub(crate) struct Wrappers {
    first: Option<Wrapper>,
    others: Vec<Wrapper>,
}

impl FromIterator<Wrapper> for Wrappers {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Wrapper>>(wrappers: I) -> Self {
        let mut wrappers = wrappers.into_iter().fuse();
        let (first, others) = (wrappers.next(), wrappers.collect());
        Self { first, others }
    }
}

impl Wrappers {
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Calls `task` exactly once, within the wrappers.
    pub(super) fn run(&mut self, report: &dyn Report, task: &mut dyn FnMut()) {
        run_within(self.first.as_mut(), &mut self.others, report, task);
    }

    pub(super) fn submitted(&mut self, report: &dyn Report) {
        for wrapper in self.first.iter_mut().chain(&mut self.others) {
            contain(report, || wrapper.submitted());
        }
    }

    pub(super) fn discard(self, report: &dyn Report) {
        for wrapper in self.first.into_iter().chain(self.others) {
            contain(report, || drop(wrapper));
        }
    }
}

fn run_within(
    outer: Option<&mut Wrapper>,
    inner: &mut [Wrapper],
    report: &dyn Report,
    task: &mut dyn FnMut(),
) {
    let Some(outer) = outer else {
        return task();
    };
    let mut go_on = || match inner.split_first_mut() {
        Some((next, rest)) => run_within(Some(next), rest, report, task),
        None => task(),
    };
    let mut ran = false;
    contain(report, || {
        outer.run(TaskRun(&mut || {
            ran = true;
            go_on();
        }));
    });
    if !ran {
        go_on();
    }
}
