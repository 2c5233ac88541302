//! The results of a chunk's items, in order.

use std::collections::VecDeque;

use crate::api::RunError;
use crate::sync::prefetch_after;

/// An error is rare and large. So the values lie close together, and the errors apart from them.
pub(super) struct Outcomes<T> {
    /// The next one is last, once they are [sealed](Self::seal).
    values: Vec<T>,
    /// Each comes with the number of values that lie between it and the next error, or the end.
    errors: VecDeque<(RunError, usize)>,
    /// The sum of those numbers.
    after_errors: usize,
}

impl<T> Outcomes<T> {
    pub(super) fn with_capacity(items: usize) -> Self {
        Self {
            values: Vec::with_capacity(items),
            errors: VecDeque::new(),
            after_errors: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.values.len() + self.errors.len()
    }

    #[inline]
    pub(super) fn push(&mut self, result: Result<T, RunError>) {
        match result {
            Ok(value) => {
                self.values.push(value);
                prefetch_after(self.values.as_ptr_range().end);
                if let Some((_, after)) = self.errors.back_mut() {
                    *after += 1;
                    self.after_errors += 1;
                }
            }
            Err(error) => self.errors.push_back((error, 0)),
        }
    }

    /// This comes between the last value's push and the first pop. A vector pops quicker than a deque.
    pub(super) fn seal(&mut self) {
        self.values.reverse();
    }

    /// `None` if an error comes next, or nothing does.
    #[inline]
    pub(super) fn pop_value(&mut self) -> Option<T> {
        (self.values.len() > self.after_errors).then(|| self.values.pop())?
    }

    pub(super) fn pop(&mut self) -> Option<Result<T, RunError>> {
        self.pop_value().map(Ok).or_else(|| {
            let (error, after) = self.errors.pop_front()?;
            self.after_errors -= after;
            Some(Err(error))
        })
    }
}

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;
    use crate::batch::function::barred;

    #[test]
    fn values_and_errors_come_out_in_the_order_in_which_they_went_in() {
        let mut outcomes = Outcomes::with_capacity(0);
        for pattern in 0..64 {
            let results = (0..6).map(|bit| (pattern >> bit & 1 == 1).then_some(bit));
            (results.clone()).for_each(|value| outcomes.push(value.ok_or_else(barred)));
            outcomes.seal();
            assert_eq!(outcomes.len(), 6);
            let popped = std::iter::from_fn(|| outcomes.pop());
            assert!(popped.map(Result::ok).eq(results));
        }
    }
}
