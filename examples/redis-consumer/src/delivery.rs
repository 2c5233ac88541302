//! One message, from its first attempt to its acknowledgement.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{iter, process};

use anyhow::{Result, anyhow, ensure};
use redis::Connection;

use crate::Consumer;
use crate::stream::{Message, is_outage};

/// How long a handler may run on after its interrupt. A call to Redis times out sooner.
pub const STUCK_AFTER: Duration = Duration::from_secs(5);

/// It has no end: a message keeps its room and its key until the broker has its acknowledgement.
pub fn back_off() -> impl Iterator<Item = Duration> {
    let double = |delay: &Duration| Some((*delay * 2).min(Duration::from_secs(5)));
    iter::successors(Some(Duration::from_millis(50)), double)
}

enum Step {
    Handle { attempts_left: u32 },
    Bury { error: String },
    Acknowledge,
}

pub struct Delivery {
    consumer: Arc<Consumer>,
    message: Arc<Message>,
    next: Step,
}

impl Delivery {
    pub fn new(consumer: Arc<Consumer>, message: Message) -> Self {
        let next = if message.fields.is_empty() {
            let error = "it was deleted while it was pending".into();
            Step::Bury { error }
        } else {
            let attempts_left = consumer.attempts.get();
            Step::Handle { attempts_left }
        };
        let message = Arc::new(message);
        Self {
            consumer,
            message,
            next,
        }
    }

    /// Gives `Ok` once the message is acknowledged, or is left for the reader to find again.
    pub fn attempt(&mut self) -> Result<()> {
        let consumer = Arc::clone(&self.consumer);
        if consumer.lease.is_in_doubt() {
            return Ok(());
        }
        let renewed = consumer.connections.with(|redis| {
            consumer.lease.renew(redis)?;
            anyhow::Ok(self.advance(redis))
        });
        let id = &self.message.id;
        match renewed.unwrap_or_else(|error| Err(error.into())) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                eprintln!("{id} is still pending: {error:#}");
                return Err(error);
            }
            Err(error) => {
                eprintln!("{id} will be read again: {error:#}");
                consumer.lease.doubt();
            }
        }
        Ok(())
    }

    /// Takes the steps that are left. After an error, the next call begins with the one that failed.
    fn advance(&mut self, redis: &mut Connection) -> Result<()> {
        if let Step::Handle { attempts_left } = self.next {
            ensure!(
                !corepool::is_interrupted(),
                "no time was left for the handler"
            );
            self.next = match self.handle(redis) {
                Ok(()) => Step::Acknowledge,
                Err(error) if error.downcast_ref().is_some_and(is_outage) => return Err(error),
                Err(error) if self.consumer.lease.is_in_doubt() => return Err(error),
                Err(error) if attempts_left > 1 => {
                    let attempts_left = attempts_left - 1;
                    self.next = Step::Handle { attempts_left };
                    return Err(
                        error.context(format!("failed, with {attempts_left} attempts left"))
                    );
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    Step::Bury { error }
                }
            };
        }
        let Self {
            consumer,
            message,
            next,
        } = self;
        if let Step::Bury { error } = next {
            consumer.stream.bury(redis, message, error)?;
            eprintln!("{} is a dead letter: {error}", message.id);
            *next = Step::Acknowledge;
        }
        Ok(consumer.stream.acknowledge(redis, message)?)
    }

    /// Nothing can end a thread, so a handler that ignores its interrupt ends the process.
    fn handle(&self, redis: &mut Connection) -> Result<()> {
        let (consumer, message) = (Arc::clone(&self.consumer), Arc::clone(&self.message));
        let (running, returned) = mpsc::channel::<()>();
        let _guard = corepool::on_interrupt_blocking(move || {
            if returned.recv_timeout(STUCK_AFTER) == Err(RecvTimeoutError::Timeout) {
                // If the message stayed pending, it would end the next process too.
                let error = "the handler never returned".into();
                let next = Step::Bury { error };
                eprintln!("exiting, since the handler is stuck on {}", message.id);
                _ = Self {
                    consumer,
                    message,
                    next,
                }
                .attempt();
                process::exit(1);
            }
        });
        // Declared after the guard, so that it is dropped first: the guard waits for its callback.
        let _running = running;
        // A panic would end the task, and let the key's next message pass this one.
        let handle = AssertUnwindSafe(|| (self.consumer.handle)(redis, &self.message));
        catch_unwind(handle).unwrap_or_else(|_| Err(anyhow!("the handler panicked")))
    }
}
