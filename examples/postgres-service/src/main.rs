//! Stores notes in PostgreSQL, with time-outs that cancel the query, a pause for failovers, and a drain.

mod error;
mod routes;
mod session;
mod store;

use std::io;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use clap::Parser;
use corepool::{Inspector, OnDrop, Queue, Sampling, ThreadPool};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use store::Store;

/// Together they stay within the 30 s that Kubernetes allows by default.
const POOL_GRACE: Duration = Duration::from_secs(20);
const ANSWER_GRACE: Duration = Duration::from_secs(5);

/// Stores notes in PostgreSQL, with time-outs that cancel the query, a pause for failovers, and a drain.
#[derive(Parser)]
struct Args {
    /// The database, such as postgresql://user@127.0.0.1/notes. Its table is created if it is missing.
    #[arg(long)]
    database: tokio_postgres::Config,
    /// Where to listen. Port 0 takes a free one.
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// How many workers, and so connections, there may be.
    #[arg(long, default_value = "8")]
    threads: NonZero<usize>,
    /// A Unix socket at which to serve the pool, for `corepool top` and `corepool dump`.
    #[arg(long, value_name = "SOCKET")]
    inspect: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let pool = ThreadPool::fixed(args.threads.get())
        .name("db")
        .queue(Queue::Bounded(256))
        // Exports are the only group, and slow clients must not take every worker.
        .max_running_per_group(args.threads.get().div_ceil(2))
        .on_drop(OnDrop::Stop)
        .timing(Sampling::Every)
        .build()?;
    let inspect = |socket| Inspector::builder().pool(&pool).serve(socket);
    let _inspector = args.inspect.map(inspect).transpose()?;
    let pool = Arc::new(pool);
    let store = Store::open(args.database, pool.executor())?;
    serve(args.listen, routes::new(store, Arc::clone(&pool)), &pool)
}

/// Serves until a signal comes, and then drains.
#[tokio::main(flavor = "current_thread")]
async fn serve(address: SocketAddr, routes: Router, pool: &ThreadPool) -> Result<()> {
    // Before the address is announced, so that no signal comes too early.
    let stop = stop_signal()?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    println!("listening on http://{}", listener.local_addr()?);

    let (close, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, routes).with_graceful_shutdown(async { _ = closed.await });
    let server = tokio::spawn(server.into_future());
    stop.await;
    drop(close);
    let drain = pool.drain(POOL_GRACE);
    println!("draining");
    let report = drain.await;
    match tokio::time::timeout(ANSWER_GRACE, server).await {
        Ok(served) => served??,
        Err(_) => eprintln!("closing the connections that are still open"),
    }
    ensure!(report.is_complete(), "gave up on some queries: {report:?}");
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

#[test]
fn it_listens_on_loopback_by_default() {
    let args = Args::parse_from(["service", "--database", "host=127.0.0.1"]);
    assert!(args.listen.ip().is_loopback());
}
