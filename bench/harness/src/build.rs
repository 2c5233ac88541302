//! What the benchmark's binary brings: corepool, and the cargo features that it was built with.

use anyhow::Result;

use crate::contestant::Contestant;
use crate::metric::Sample;
use crate::workload::{Extra, Workload};

#[derive(Clone, Copy, Debug)]
pub struct Build {
    pub features: &'static [Feature],
    /// Takes one sample of corepool or a variant of it, in this process.
    pub sample_corepool: fn(Contestant, &Workload) -> Result<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Mimalloc,
    Timing,
    Unreleased,
    Watched,
}

impl Feature {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Mimalloc => "mimalloc",
            Self::Timing => "timing",
            Self::Unreleased => "unreleased",
            Self::Watched => "watched",
        }
    }
}

impl Build {
    pub(crate) fn has(self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub(crate) fn lacks_for_pool(self, pool: Contestant) -> Option<Feature> {
        (pool == Contestant::CorepoolTimed && !self.has(Feature::Timing)).then_some(Feature::Timing)
    }

    pub(crate) fn lacks_for_workload(self, workload: &Workload) -> Option<Feature> {
        let needed = match workload.extra {
            Some(Extra::Watched) => Some(Feature::Watched),
            _ => workload.is_unreleased().then_some(Feature::Unreleased),
        };
        needed.filter(|feature| !self.has(*feature))
    }
}
