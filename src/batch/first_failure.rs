//! How a map's tasks learn of each other's failures, long before the map's reader does.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The order in which a map gives its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    OfInput,
    OfFinishing,
}

/// Bars items from starting once one has failed. Items are numbered by their place in the input.
#[derive(Clone)]
pub(super) struct FirstFailure {
    order: Order,
    /// It guards no other data, so it needs no ordering.
    barred_from: Arc<AtomicU64>,
}

impl FirstFailure {
    pub(super) fn new(order: Order) -> Self {
        let barred_from = Arc::new(AtomicU64::new(u64::MAX));
        Self { order, barred_from }
    }

    /// In the input's order, the items before a failed one still run: their results come first.
    pub(super) fn note(&self, item: u64) {
        let barred_from = match self.order {
            Order::OfInput => item + 1,
            Order::OfFinishing => 0,
        };
        self.barred_from.fetch_min(barred_from, Relaxed);
    }

    #[inline]
    pub(super) fn bars(&self, item: u64) -> bool {
        item >= self.barred_from.load(Relaxed)
    }
}
