//! Starts a consumer, and drains it at a signal.

mod delivery;
mod lease;
mod reader;
mod stream;

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use corepool::{Inspector, Queue, Sampling, ThreadPool, WorkerLocal};
use metrics_exporter_prometheus::PrometheusBuilder;
use redis::{Connection, RedisError};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::delivery::STUCK_AFTER;
use crate::lease::Lease;
use crate::reader::Reader;
pub use crate::stream::Message;
use crate::stream::Stream;

const THREADS: usize = 4;
/// The most messages that are read and not yet acknowledged.
const PREFETCH: usize = 16;

pub type Handler = fn(&mut Connection, &Message) -> Result<()>;

/// Consumes one Redis stream, in order for each key.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    stream: Stream,
    /// How often a message is tried before it goes to the stream STREAM:dead
    #[arg(long, default_value = "12")]
    attempts: NonZero<u32>,
    /// How long one attempt may take
    #[arg(long, default_value = "10", value_name = "SECONDS")]
    time_limit: NonZero<u32>,
    /// How long the messages in hand may take after SIGTERM
    #[arg(long, default_value = "20", value_name = "SECONDS")]
    grace: u64,
    /// Serve Prometheus metrics on this address, such as 127.0.0.1:9000
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    /// Serve the pool on this Unix socket, for `corepool top`
    #[arg(long, value_name = "PATH")]
    inspect: Option<PathBuf>,
}

/// What the reader and the tasks share.
struct Consumer {
    stream: Stream,
    lease: Lease,
    connections: WorkerLocal<Connection, RedisError>,
    handle: Handler,
    attempts: NonZero<u32>,
}

pub fn run(handle: Handler) -> Result<()> {
    let args = Args::parse();
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    if let Some(address) = args.metrics {
        let exporter = PrometheusBuilder::new().with_http_listener(address);
        exporter.install().context("cannot serve the metrics")?;
    }
    let time_limit = Duration::from_secs(args.time_limit.get().into());
    let pool = ThreadPool::fixed(THREADS)
        .name("consumer")
        .queue(Queue::Bounded(PREFETCH - THREADS))
        .max_run_time(time_limit)
        .metrics()
        .timing(Sampling::Every)
        .build()?;
    let serve = |path| Inspector::builder().pool(&pool).serve(path);
    let _inspector = args.inspect.map(serve).transpose()?;

    let stream = args.stream;
    stream.connect().context("cannot connect to Redis")?;
    let consumer = Arc::new(Consumer {
        stream: stream.clone(),
        // Each attempt renews the lease, which then outlasts the attempt.
        lease: Lease::new(&stream, time_limit + STUCK_AFTER),
        connections: WorkerLocal::new(move || stream.connect()),
        handle,
        attempts: args.attempts,
    });
    let reader = Reader {
        pool: &pool,
        consumer: &consumer,
        stop: &stop,
    };
    reader.run();

    eprintln!("draining");
    let is_idle = pool.wait_idle(Duration::from_secs(args.grace));
    let all_done = is_idle && !consumer.lease.is_in_doubt();
    // This comes before the interrupt, so that no message is blamed for that.
    consumer.lease.doubt();
    let report = pool.drain_blocking(Duration::ZERO);
    // While a handler still runs, the next process must wait for the lease to run out.
    if is_idle || report.terminated {
        let release = |mut redis| consumer.lease.release(&mut redis);
        let released = consumer.stream.connect().and_then(release);
        released.context("cannot release the lease")?;
    }
    ensure!(
        all_done,
        "the drain failed; unfinished messages stay pending"
    );
    Ok(())
}
