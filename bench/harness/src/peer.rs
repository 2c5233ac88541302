//! Takes one sample of a Rust peer, in this process.

use anyhow::{Result, bail};

use crate::contestant::Contestant;
use crate::measure;
use crate::metric::Sample;
use crate::pools::peers::{
    Affinitypool, Blocking, Channel, Lanes, Pariter, Qubit, Rayon, RustyPool, Scheduled,
    SpawnBlocking, Threadfin, Threadpool, Tokio, TokioCallbacks,
};
use crate::pools::{Callbacks, Shape};
use crate::workload::{Extra, Work, Workload};

pub fn sample(peer: Contestant, workload: &Workload) -> Result<Sample> {
    use Contestant as C;
    use Work::{
        Awaited, BuildAndDrop, Calls, ChunkedMap, Groups, Keys, Map, Scope, Streams, Timers,
    };

    let shape = Shape::of(workload)?;
    match (workload.work, peer) {
        (Calls(calls), C::CrossbeamBounded) => {
            measure::calls(Channel::bounded(shape), calls, workload)
        }
        (Calls(calls), C::CrossbeamUnbounded) => {
            measure::calls(Channel::unbounded(shape), calls, workload)
        }
        (Calls(calls), C::Threadpool) => measure::calls(Threadpool::new(shape), calls, workload),
        (Calls(calls), C::Rayon) => measure::calls(Rayon::new(shape)?, calls, workload),
        (Calls(calls), C::Tokio) if workload.extra == Some(Extra::Callback) => {
            measure::calls(Callbacks(TokioCallbacks::new(shape)?), calls, workload)
        }
        (Calls(calls), C::Tokio | C::TokioSharded) => {
            measure::calls(Tokio::new(shape)?, calls, workload)
        }
        (Calls(calls), C::Blocking) => measure::calls(Blocking::new(shape)?, calls, workload),
        (Calls(calls), C::RustyPool) => measure::calls(RustyPool::new(shape), calls, workload),
        (Calls(calls), C::Threadfin) => measure::calls(Threadfin::new(shape), calls, workload),
        (Calls(calls), C::Qubit) => measure::calls(Qubit::new(shape)?, calls, workload),
        (Calls(calls), C::Affinitypool) => {
            measure::calls(Affinitypool::new(shape), calls, workload)
        }

        (Awaited(awaited), C::Tokio | C::TokioSharded) => {
            measure::awaited(SpawnBlocking, awaited, Some(shape.workers), workload)
        }
        (Awaited(awaited), C::Tokio512) => measure::awaited(SpawnBlocking, awaited, None, workload),
        (Awaited(awaited), C::Blocking) => {
            measure::awaited(Blocking::new(shape)?, awaited, None, workload)
        }
        (Awaited(awaited), C::Affinitypool) => {
            measure::awaited(Affinitypool::new(shape), awaited, None, workload)
        }

        (Streams { capacity, length }, C::Tokio) => {
            measure::streams(SpawnBlocking, capacity, length, workload)
        }
        (BuildAndDrop, C::Tokio) => measure::build_and_drop(|| Tokio::new(shape), workload),

        (Map(_), C::Pariter) => measure::map(Pariter(shape), workload),
        (Map(_) | ChunkedMap, C::Rayon) => measure::map(Rayon::new(shape)?, workload),
        (Scope, C::Rayon) => measure::scope(Rayon::new(shape)?, workload),
        (Keys(keys), C::CrossbeamBounded) => measure::keys(Channel::bounded(shape), keys, workload),
        (Keys(keys), C::Lanes) => measure::keys(Lanes::new(shape), keys, workload),
        (Groups(groups), C::CrossbeamBounded) => {
            measure::groups(Channel::bounded(shape), groups, workload)
        }
        (Timers(timers), C::ScheduledThreadPool) => {
            measure::timers(Scheduled::new(shape), timers, workload)
        }

        _ => bail!("{peer} does not run {}", workload.name),
    }
}
