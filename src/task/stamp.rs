//! When a task arrived, in one word.

use std::num::NonZeroU64;

use crate::sync::Tick;

/// When a task arrived, and whether it is in the timing sample. Most tasks have none.
///
/// Bit 0 is always set, so that `Option<Stamp>` is one word too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(NonZeroU64);

const SAMPLED: u64 = 0b10;
const TIME_SHIFT: u32 = 2;

impl Stamp {
    pub(crate) fn new(arrived: Tick) -> Self {
        Self(NonZeroU64::MIN | arrived.0 << TIME_SHIFT)
    }

    pub(crate) fn sampled(self) -> Self {
        Self(self.0 | SAMPLED)
    }

    pub(crate) fn is_sampled(self) -> bool {
        self.0.get() & SAMPLED != 0
    }

    pub(crate) fn arrived(self) -> Tick {
        Tick(self.0.get() >> TIME_SHIFT)
    }

    pub(super) fn to_bits(self) -> u64 {
        self.0.get()
    }

    pub(super) fn from_bits(bits: u64) -> Option<Self> {
        NonZeroU64::new(bits).filter(|_| bits % 2 == 1).map(Self)
    }
}
