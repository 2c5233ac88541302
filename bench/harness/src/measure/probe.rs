//! What a runtime's other tasks feel, while it awaits calls.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_lite::future::block_on;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Runtime;

use super::latency;
use crate::metric::Sample;
use crate::workload::{PROBE_PAUSE, Probe};

/// Returns after about `time`, with the probe's figures if there is one. Another thread must drive
/// the runtime meanwhile.
pub fn run(probe: Option<Probe>, runtime: &Runtime, time: Duration) -> Result<Option<Sample>> {
    let end = Instant::now() + time;
    let times = match probe {
        None => {
            thread::sleep(time);
            return Ok(None);
        }
        Some(Probe::Timer) => block_on(runtime.spawn(timers(end)))?,
        Some(Probe::Echo) => echoes(runtime, end)?,
    };
    Ok(Some(latency::percentiles(times)))
}

/// tokio rounds a timer up to a whole millisecond, which is in every pool's figure.
async fn timers(end: Instant) -> Vec<Duration> {
    let mut times = Vec::new();
    while times.is_empty() || Instant::now() < end {
        let due = Instant::now() + PROBE_PAUSE;
        tokio::time::sleep_until(due.into()).await;
        times.push(due.elapsed());
    }
    times
}

/// This thread is the client, and a task on the runtime is the server.
fn echoes(runtime: &Runtime, end: Instant) -> Result<Vec<Duration>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    server.set_nonblocking(true)?;
    runtime.spawn(async move {
        let mut server = tokio::net::TcpStream::from_std(server)?;
        while let Ok(byte) = server.read_u8().await {
            server.write_u8(byte).await?;
        }
        anyhow::Ok(())
    });

    let mut times = Vec::new();
    while times.is_empty() || Instant::now() < end {
        thread::sleep(PROBE_PAUSE);
        let (sent, mut echo, start) = ([times.len() as u8], [0], Instant::now());
        client.write_all(&sent)?;
        client.read_exact(&mut echo)?;
        times.push(start.elapsed());
        ensure!(echo == sent, "the echo is wrong");
    }
    Ok(times)
}
