//! The settings of one simulation.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::downstream::Kind;

pub(super) const CORE: usize = 2;
pub(super) const MAX: usize = 200;

/// How task times are spread around their mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Times {
    /// Within 2% of the mean, so that tasks end in waves.
    Constant,
    /// Tasks end at random.
    Exponential,
    /// One task in five takes 16 times as long as the others.
    Mixed,
    /// Log-normal: the median is under half the mean, and one in 1,000 takes 22 times the mean.
    HeavyTailed,
}

impl Times {
    /// A task's time, as a multiple of the mean.
    pub(super) fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::Constant => 0.98 + 0.04 * rng.f64(),
            Self::Exponential => exponential(rng),
            Self::Mixed if rng.f64() < 0.2 => 4.0,
            Self::Mixed => 0.25,
            Self::HeavyTailed => {
                const SIGMA: f64 = 1.25;
                let normal = (2.0 * exponential(rng)).sqrt() * (TAU * rng.f64()).cos();
                (SIGMA * normal - SIGMA * SIGMA / 2.0).exp()
            }
        }
    }
}

/// A draw with a mean of 1.
pub(super) fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Load {
    /// Each client sends a task when its last one ends.
    Closed { clients: usize },
    /// Tasks come at random, enough to keep `share` of the knee busy. A full queue refuses them.
    Open { share: f64, queue: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Machine {
    Quiet,
    /// About once a second the speed jumps to between 70% and 100%. Steps are 2 ms late on
    /// average, and one in 100 is up to 100 ms late.
    Noisy,
}

/// What ends a task after this many seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TimeOut {
    Never,
    Pool(f64),
    /// The pool takes such a task for one that went well.
    Client(f64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Scenario {
    pub(super) kind: Kind,
    pub(super) knee: usize,
    /// The knee moves here after `seconds`, and the run lasts as long again.
    pub(super) moves_to: Option<usize>,
    /// After `seconds`, every task takes this many times as long, and the run lasts as long again.
    pub(super) slows_by: Option<f64>,
    pub(super) times: Times,
    pub(super) task_seconds: f64,
    pub(super) time_out: TimeOut,
    pub(super) load: Load,
    pub(super) machine: Machine,
    pub(super) pools: usize,
    /// The time to find the knee. Its last third is measured.
    pub(super) seconds: f64,
}

impl Scenario {
    /// One pool that always has tasks of 10 ms waiting, for 30 s on a quiet machine.
    pub(super) fn new(kind: Kind, knee: usize) -> Self {
        Self {
            kind,
            knee,
            moves_to: None,
            slows_by: None,
            times: Times::Constant,
            task_seconds: 0.01,
            time_out: TimeOut::Never,
            load: Load::Closed { clients: 1000 },
            machine: Machine::Quiet,
            pools: 1,
            seconds: 30.0,
        }
    }

    pub(super) fn moving_to(self, knee: usize) -> Self {
        Self {
            moves_to: Some(knee),
            ..self
        }
    }

    pub(super) fn slowing_by(self, factor: f64) -> Self {
        Self {
            slows_by: Some(factor),
            ..self
        }
    }

    /// The smallest fixed size that gives the most throughput (within 2%) at the end of the run.
    pub(super) fn best_size(&self) -> usize {
        let knee = self.moves_to.unwrap_or(self.knee);
        match self.kind {
            Kind::Sleep => MAX,
            Kind::Soft => knee * 2,
            Kind::Cpu | Kind::Slots | Kind::Collapse | Kind::Thrash => knee,
        }
    }
}
