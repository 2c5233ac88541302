//! Feeds the pool. Whatever goes wrong with the broker, it starts over from what is pending.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Result, ensure};
use corepool::{RejectReason, ThreadPool};

use crate::Consumer;
use crate::delivery::{Delivery, back_off};

/// The longest wait between two looks at the signal, while Redis answers.
const POLL: Duration = Duration::from_millis(250);
const START_OVER_AFTER: Duration = Duration::from_secs(1);
const TRIM_EVERY: Duration = Duration::from_secs(1);

pub struct Reader<'a> {
    pub pool: &'a ThreadPool,
    pub consumer: &'a Arc<Consumer>,
    pub stop: &'a AtomicBool,
}

impl Reader<'_> {
    /// Returns at the signal.
    pub fn run(&self) {
        while let Err(error) = self.read() {
            // The signal itself fails a read that is waiting, and the tasks can still finish.
            if self.is_stopped() {
                return;
            }
            eprintln!("cannot read: {error:#}");
            self.consumer.lease.doubt();
            thread::sleep(START_OVER_AFTER);
            // The pending messages are read again, so they must leave the pool first.
            while !self.is_stopped() && !self.pool.wait_idle(POLL) {}
            if self.is_stopped() {
                return;
            }
            self.consumer.connections.reset();
        }
    }

    fn is_stopped(&self) -> bool {
        // The flag guards no other data.
        self.stop.load(Relaxed)
    }

    fn read(&self) -> Result<()> {
        let Consumer { stream, lease, .. } = &**self.consumer;
        let redis = &mut stream.connect()?;
        eprintln!("waiting for the lease");
        while !lease.take(redis)? {
            thread::sleep(POLL);
            if self.is_stopped() {
                return Ok(());
            }
        }
        eprintln!("reading");
        let (mut last_id, mut next_trim) = ("0".to_owned(), Instant::now());
        while !self.is_stopped() {
            ensure!(!lease.is_in_doubt(), "a worker could not renew the lease");
            lease.renew(redis)?;
            if next_trim <= Instant::now() {
                stream.trim(redis)?;
                next_trim = Instant::now() + TRIM_EVERY;
            }
            // Room comes first, and only as many messages are read as there are permits.
            let first = match self.pool.reserve_timeout(POLL) {
                Err(RejectReason::Full) => continue,
                permit => permit?,
            };
            let more = iter::from_fn(|| self.pool.try_reserve().ok());
            let permits: Vec<_> = iter::once(first).chain(more).collect();
            let messages = stream.read(redis, &last_id, permits.len(), POLL)?;
            for (permit, message) in iter::zip(permits, messages) {
                last_id.clone_from(&message.id);
                let task = permit
                    .task()
                    .key(message.get("key").unwrap_or_default().to_vec());
                let mut delivery = Delivery::new(Arc::clone(self.consumer), message);
                task.submit_retrying(back_off(), move || delivery.attempt())?;
            }
        }
        Ok(())
    }
}
