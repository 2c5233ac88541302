//! The pools that take part, and the workloads that each can run.

use std::fmt;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::workload::{Calls, Condition, Extra, Job, Keys, Work, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Contestant {
    /// Default settings but for sizes and queue
    Corepool,
    /// Core 2, max 65, growing when the queue is full
    CorepoolQueueFirst,
    /// Core 2, max 65, growing when no worker is free
    CorepoolThreadsFirst,
    /// A priority queue, with tasks of 8 priorities in turn
    CorepoolPriority,
    /// Spinning turned off
    CorepoolNoSpin,
    /// Timing 1 task in 64
    CorepoolTimed,
    /// `Corepool` in the binary that `--baseline` names
    #[value(skip)]
    Baseline,
    /// Threads on a bounded crossbeam channel
    CrossbeamBounded,
    /// Threads on an unbounded crossbeam channel
    CrossbeamUnbounded,
    /// Keys hashed onto single threads, each on a bounded crossbeam channel
    Lanes,
    /// threadpool's `execute`
    Threadpool,
    /// rayon's `spawn`, `par_bridge` and `in_place_scope`
    Rayon,
    /// tokio's `spawn_blocking`, with as many threads as the other pools
    Tokio,
    /// The same on tokio's unstable sharded queue
    TokioSharded,
    /// tokio's `spawn_blocking`, with its default limit of 512 threads
    #[value(name = "tokio-512")]
    Tokio512,
    /// blocking's `unblock`
    Blocking,
    /// rusty_pool's `execute` and `evaluate`
    #[value(name = "rusty_pool")]
    RustyPool,
    /// threadfin's `execute`
    Threadfin,
    /// qubit-thread-pool's `FixedThreadPool`
    Qubit,
    /// affinitypool's `spawn`
    Affinitypool,
    /// pariter's `parallel_map`
    Pariter,
    /// scheduled-thread-pool's `execute_after`
    ScheduledThreadPool,
    /// `ThreadPoolExecutor` on an `ArrayBlockingQueue`
    JdkArray,
    /// `ThreadPoolExecutor` on a `LinkedBlockingQueue`
    JdkLinked,
}

/// A contestant's place in the ratios.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// corepool with default settings, which every ratio is over.
    Corepool,
    /// The same from another build.
    Baseline,
    /// corepool with other settings.
    Variant,
    RustPeer,
    Jdk,
}

impl Contestant {
    pub fn family(self) -> Family {
        match self {
            Self::Corepool => Family::Corepool,
            Self::Baseline => Family::Baseline,
            Self::CorepoolQueueFirst
            | Self::CorepoolThreadsFirst
            | Self::CorepoolPriority
            | Self::CorepoolNoSpin
            | Self::CorepoolTimed => Family::Variant,
            Self::CrossbeamBounded
            | Self::CrossbeamUnbounded
            | Self::Lanes
            | Self::Threadpool
            | Self::Rayon
            | Self::Tokio
            | Self::TokioSharded
            | Self::Tokio512
            | Self::Affinitypool
            | Self::Pariter
            | Self::Blocking
            | Self::RustyPool
            | Self::Threadfin
            | Self::Qubit
            | Self::ScheduledThreadPool => Family::RustPeer,
            Self::JdkArray | Self::JdkLinked => Family::Jdk,
        }
    }

    /// The peer that users of this workload would weigh corepool against. It gets every sample and
    /// a row in the summary, even if another peer is faster.
    pub fn rival_in(workload: &Workload) -> Option<Self> {
        match workload.work {
            Work::Awaited(_) | Work::Calls(Calls::Steady { .. }) => Some(Self::Tokio),
            Work::Keys(Keys::Bounded { .. }) => Some(Self::CrossbeamBounded),
            Work::Map(_) => Some(Self::Pariter),
            _ => None,
        }
    }

    /// Whether this pool has what the workload needs, and is comparable in it.
    pub fn enters(self, workload: &Workload) -> bool {
        let calls = match (self.family(), workload.work) {
            (Family::Corepool | Family::Baseline, _) => return true,
            (Family::Jdk, _) => return workload.is_main(),
            (Family::Variant, _) if workload.extra.is_some() => return false,
            (_, Work::Streams { .. } | Work::BuildAndDrop) => return self == Self::Tokio,
            (_, Work::Calls(_))
                if matches!(workload.extra, Some(Extra::Spawn | Extra::Callback)) =>
            {
                return self == Self::Tokio;
            }
            (_, Work::Crowd(_)) => return false,
            (_, Work::Map(_)) => {
                return matches!(self, Self::CorepoolNoSpin | Self::Pariter | Self::Rayon);
            }
            (_, Work::ChunkedMap | Work::Scope) => {
                return matches!(self, Self::CorepoolNoSpin | Self::Rayon);
            }
            (_, Work::Keys(Keys::Bounded { .. })) => {
                return matches!(self, Self::CrossbeamBounded | Self::Lanes);
            }
            (_, Work::Keys(Keys::OneSlow)) => return self == Self::Lanes,
            (_, Work::Groups(_)) => return self == Self::CrossbeamBounded,
            (_, Work::Timers(_)) => return self == Self::ScheduledThreadPool,
            (_, Work::Awaited(awaited)) if awaited.probe.is_some() => {
                return matches!(self, Self::CorepoolNoSpin | Self::Tokio);
            }
            (family, Work::Awaited(awaited)) => {
                // The table is long, so one row stands for all with the pools that decide no ratio.
                let has_all = awaited.job == Job::Empty && awaited.in_flight == 64;
                let is_other = matches!(self, Self::TokioSharded | Self::Tokio512);
                return matches!(self, Self::Tokio | Self::Blocking | Self::Affinitypool)
                    || has_all && (is_other || family == Family::Variant);
            }
            (_, Work::Calls(calls)) => calls,
        };
        match (self, calls) {
            (Self::Lanes | Self::Tokio512 | Self::Pariter | Self::ScheduledThreadPool, _) => false,
            // It cancels a task whose future is dropped, so it cannot do without handles.
            (Self::Affinitypool, _) => matches!(
                calls,
                Calls::Handles | Calls::Window { .. } | Calls::RoundTrip | Calls::ColdWake
            ),
            // A sample takes as long on any pool, so a few stand for all.
            (_, Calls::Steady { .. }) => matches!(
                self,
                Self::CorepoolNoSpin | Self::CrossbeamBounded | Self::Tokio | Self::TokioSharded
            ),
            // Their two core threads would face one.
            (Self::CorepoolQueueFirst | Self::CorepoolThreadsFirst, _) => {
                workload.workers > 1 && workload.is_main()
            }
            // The slower pools would take minutes, so the quickest stands for them.
            (_, Calls::Tenfold) => self == Self::CrossbeamUnbounded,
            // It takes all of its memory before the first task.
            (Self::CrossbeamBounded, Calls::Memory) => false,
            (Self::CorepoolNoSpin, _) => true,
            _ if self.family() == Family::Variant => workload.condition == Condition::Quiet,
            (_, Calls::Bounded { .. }) => {
                matches!(self, Self::CrossbeamBounded | Self::Threadfin | Self::Qubit)
            }
            _ => true,
        }
    }
}

impl fmt::Display for Contestant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only the baseline has no name on the command line.
        let value = self.to_possible_value();
        f.pad(value.as_ref().map_or("baseline", PossibleValue::get_name))
    }
}
