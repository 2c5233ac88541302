//! Getting a worker's thread from the system or the user's factory.
//!
//! A new thread first waits at its [`Mailbox`]. So the pool commits to it only once the start has
//! succeeded, and a failure has nothing to undo.

use std::sync::{Arc, LazyLock};
use std::{env, io, mem};

use super::lock::{Locked, lock};
use super::shared::Shared;
use super::threads::depart;
use super::worker::work;
use crate::queue::Taken;
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Condvar, Mutex, os};
use crate::task::{WorkerId, contain};

struct Orders {
    id: WorkerId,
    first_task: Option<Taken>,
    own_handle: JoinHandle<()>,
}

#[derive(Default)]
enum Mail {
    #[default]
    Awaited,
    Delivered(Orders),
    /// One side has gone: the start failed, or the body was dropped or has its orders.
    Closed,
}

impl Mail {
    fn close(&mut self) -> Option<Orders> {
        match mem::replace(self, Self::Closed) {
            Self::Delivered(orders) => Some(orders),
            Self::Awaited | Self::Closed => None,
        }
    }
}

#[derive(Default)]
struct Mailbox {
    /// Taken after the main lock, if both are.
    mail: Mutex<Mail>,
    changed: Condvar,
}

/// A worker that has not begun. If a factory drops it unrun, the pool takes back its orders.
struct Recruit {
    shared: Arc<Shared>,
    mailbox: Arc<Mailbox>,
}

impl Recruit {
    fn run(self) {
        // A factory that calls the body on its own thread would wait here for its own return.
        if self.shared.id.is_visited() {
            return;
        }
        let mut mail = self.mailbox.mail.lock();
        while matches!(*mail, Mail::Awaited) {
            mail = self.mailbox.changed.wait(mail);
        }
        let orders = mail.close();
        drop(mail);
        if let Some(orders) = orders {
            let (shared, id) = (&*self.shared, orders.id);
            if thread::current().name() == Some(&shared.thread_name(id.0)) {
                os::show_thread_name(&shared.thread_prefix, &id.0.to_string());
            }
            shared
                .hooks
                .in_context(|| work(shared, id, orders.first_task));
            if !shared.is_forked() {
                depart(shared, orders.own_handle);
            }
        }
    }
}

impl Drop for Recruit {
    fn drop(&mut self) {
        let orders = self.mailbox.mail.lock().close();
        if let Some(orders) = orders {
            self.shared.note_failed_start(&body_dropped());
            lock(&self.shared).lose_worker(orders.id, orders.first_task);
        }
    }
}

fn body_dropped() -> io::Error {
    io::Error::other("the thread factory dropped the worker's body without running it")
}

/// More than was asked for, so that the part which nesting leaves alone takes nothing from that.
fn stack_size(asked: Option<usize>) -> usize {
    /// What the standard library does.
    static USUAL: LazyLock<usize> = LazyLock::new(|| {
        let chosen = env::var("RUST_MIN_STACK")
            .ok()
            .and_then(|bytes| bytes.parse().ok());
        chosen.unwrap_or(2 << 20)
    });
    let size = asked.unwrap_or(*USUAL);
    // Where address space is scarce, a thousand threads must still fit.
    let is_scarce = cfg!(not(target_pointer_width = "64"));
    size.saturating_add(if is_scarce { size / 6 } else { size })
}

/// Runs user code.
fn spawn(shared: &Shared, id: WorkerId, mailbox: &Arc<Mailbox>) -> io::Result<JoinHandle<()>> {
    let builder = thread::Builder::new().name(shared.thread_name(id.0));
    let builder = builder.stack_size(stack_size(shared.stack_size));
    shared.pool_ref.note_thread();
    let recruit = Recruit {
        shared: shared.arc(),
        mailbox: Arc::clone(mailbox),
    };
    let body = move || recruit.run();
    let factory = shared.factory.lock().clone();
    let spawn = move || match factory {
        Some(factory) => factory(builder, Box::new(body)),
        None => builder.spawn(body),
    };
    let spawned = shared.id.visit(|| contain(shared, spawn));
    spawned.unwrap_or_else(|| Err(io::Error::other("the thread factory panicked")))
}

/// Starts a worker, with the lock released meanwhile. If that succeeds, `first_task` is called in
/// the hold of the lock that counts the worker in. If not, `refused` gets the error with no lock
/// held, since it may be the factory's own type.
pub(super) fn start_worker(
    pool: &mut Locked<'_>,
    first_task: impl FnOnce(&mut Locked<'_>, WorkerId) -> Option<Taken>,
    refused: impl FnOnce(io::Error),
) -> bool {
    let (shared, id) = (pool.shared(), pool.begin_start());
    let mailbox = Arc::new(Mailbox::default());
    let spawned = pool.unlocked(|| spawn(shared, id, &mailbox));

    let mut mail = mailbox.mail.lock();
    mailbox.changed.notify_all();
    match (spawned, &*mail) {
        (Ok(own_handle), Mail::Awaited) => {
            pool.finish_start();
            let first_task = first_task(pool, id);
            if first_task.is_some() {
                pool.warm_up();
            }
            *mail = Mail::Delivered(Orders {
                id,
                first_task,
                own_handle,
            });
            true
        }
        (spawned, _) => {
            mail.close();
            drop(mail);
            pool.fail_start();
            pool.unlocked(|| {
                // A handle may hold the payload of its thread's panic.
                let error = contain(shared, || spawned.err()).flatten();
                let error = error.unwrap_or_else(body_dropped);
                shared.note_failed_start(&error);
                contain(shared, || refused(error));
            });
            false
        }
    }
}

/// Starts the threads that a backlog, the line, a join or a due timer calls for.
pub(super) fn grow(shared: &Shared) {
    let mut pool = lock(shared);
    while pool.take_thread_order() {
        start_worker(&mut pool, |pool, id| pool.start_joined(id), drop);
    }
}

/// Starts up to `most` core threads, and says how many.
pub(crate) fn prestart(shared: &Shared, most: usize) -> io::Result<usize> {
    let mut error = None;
    let mut pool = lock(shared);
    // Fixed now, since threads may time out faster than they start.
    let wanted = most.min(pool.missing_core_threads());
    let mut start = |_: &usize| {
        pool.missing_core_threads() > 0 && start_worker(&mut pool, |_, _| None, |e| error = Some(e))
    };
    let started = (0..wanted).take_while(&mut start).count();
    error.map_or(Ok(started), Err)
}
