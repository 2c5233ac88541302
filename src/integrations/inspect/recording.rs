//! A pool's arrivals, passed on to one client in batches.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::messages::{Batch, End, Row};
use super::pool::Fate;
use super::protocol::{Client, Failure, clipped};
use super::service::{Closed, Service};
use super::tap::{Arrival, CAPACITY, Tap};

/// The tap is emptied this often, and not as rows come, so that no worker has a thread to wake.
const PERIOD: Duration = Duration::from_millis(20);
/// A row is written when its task ends, so the last arrivals get this long to do that.
const GRACE: Duration = Duration::from_secs(5);
/// A reader that stalls loses rows. It loses its recording only this long after the end.
const STALL: Duration = Duration::from_secs(30);

pub(super) fn record(service: &Service, tap: Tap, client: &impl Client) -> Result<(), Failure> {
    let started = SystemTime::now() - tap.start.elapsed();
    let recording = Recording {
        service,
        client,
        tap,
        started,
    };
    let cut_short = recording.relay()?;
    let (last, unfinished) = recording.await_last_arrivals()?;
    let last = recording.batch(
        last,
        Some(End {
            cut_short: cut_short.map(str::to_owned),
            unfinished,
        }),
    );
    // The client may begin another recording as soon as it has this batch.
    drop(recording);
    Ok(client.send_within(&last, STALL)?)
}

struct Recording<'a, C> {
    service: &'a Service,
    client: &'a C,
    tap: Tap,
    /// The wall clock is read once, so that a correction of it does not bend the trace.
    started: SystemTime,
}

impl<C: Client> Recording<'_, C> {
    /// Until the time is up. Gives the reason if it ended sooner.
    fn relay(&self) -> Result<Option<&'static str>, Failure> {
        loop {
            let arrivals = self.tap.take();
            let is_behind = arrivals.len() > CAPACITY / 2;
            self.send(arrivals)?;
            let pause = if is_behind { Duration::ZERO } else { PERIOD };
            if !self.tap.has_pool() {
                return Ok(Some("the pool has terminated"));
            } else if let Err(Closed) = self.service.sleep(pause.min(self.time_left())) {
                return Ok(Some("the program has stopped serving its pools"));
            } else if self.time_left().is_zero() {
                return Ok(None);
            }
        }
    }

    /// Gives the arrivals that are not yet sent, and how many may never be.
    fn await_last_arrivals(&self) -> Result<(Vec<Arrival>, usize), Failure> {
        let deadline = Instant::now() + GRACE;
        // A task that ends during this count is awaited in vain. That is better than to miss one,
        // and taking the earlier rows first makes it rare.
        let mut arrivals = self.tap.take();
        let mut awaited = self.tap.unfinished();
        let mut dropped = self.tap.dropped();
        arrivals.extend(self.tap.take());
        while awaited > 0 && Instant::now() < deadline && self.service.sleep(PERIOD).is_ok() {
            self.send(arrivals)?;
            let at_most = self.tap.unfinished();
            arrivals = self.tap.take();
            let dropped_before = std::mem::replace(&mut dropped, self.tap.dropped());
            let ended = arrivals.len() + dropped - dropped_before;
            awaited = awaited.saturating_sub(ended).min(at_most);
        }
        Ok((arrivals, awaited))
    }

    fn time_left(&self) -> Duration {
        self.tap.end.saturating_duration_since(Instant::now())
    }

    /// An empty batch is sent too, since that is how a client that has gone is noticed.
    fn send(&self, arrivals: Vec<Arrival>) -> Result<(), Failure> {
        let batch = self.batch(arrivals, None);
        Ok(self.client.send_within(&batch, self.time_left() + STALL)?)
    }

    fn batch(&self, arrivals: Vec<Arrival>, end: Option<End>) -> Batch {
        Batch {
            rows: arrivals.iter().map(|arrival| self.row(arrival)).collect(),
            dropped_rows: self.tap.dropped(),
            end,
        }
    }

    fn row(&self, arrival: &Arrival) -> Row {
        let at = self.started + (arrival.at - self.tap.start);
        let (outcome, duration) = match arrival.fate {
            Fate::Ran(duration) => ("ran", Some(duration)),
            Fate::Refused => ("refused", None),
            Fate::Dropped => ("dropped", None),
        };
        Row {
            arrival_unix_micros: at
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_micros() as i64,
            duration_nanos: duration.map(|duration| duration.as_nanos() as u64),
            label: arrival.label.as_deref().map(clipped),
            outcome: outcome.to_owned(),
        }
    }
}
