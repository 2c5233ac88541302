//! Starting the threads that are no workers, and seeing every thread off.

use std::any::Any;
use std::io;
use std::sync::Arc;

use super::lock::lock;
use super::shared::{Departed, Shared};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Mutex, os};
use crate::task::{Role, contain};

/// Runs no user code. The ledger must count the thread as auxiliary if this succeeds.
pub(super) fn spawn_auxiliary(
    shared: &Shared,
    suffix: &str,
    body: impl FnOnce(&Shared) + Send + 'static,
) -> io::Result<()> {
    let builder = thread::Builder::new().name(shared.thread_name(suffix));
    shared.pool_ref.note_thread();
    let (prefix, suffix) = (shared.thread_prefix.clone(), suffix.to_owned());
    let (shared, slot) = (shared.arc(), Arc::new(Mutex::new(None)));
    let (own_handle, mut handle) = (Arc::clone(&slot), slot.lock());
    *handle = Some(builder.spawn(move || {
        shared.id.take_role(Role::Auxiliary);
        os::show_thread_name(&prefix, &suffix);
        body(&shared);
        let own_handle = own_handle.lock().take();
        depart(&shared, own_handle.expect("its starter left its handle"));
    })?);
    Ok(())
}

/// The last act of one of the pool's threads. It waits for no other, so threads leave side by side.
pub(super) fn depart(shared: &Shared, own_handle: JoinHandle<()>) {
    shared
        .departed
        .lock()
        .push((os::thread_id(), Some(own_handle)));
    lock(shared).depart();
}

/// Joins the threads that have left so far, but for the calling one.
pub(super) fn join_departed(shared: &Shared) {
    report(shared, join(shared));
}

/// After termination.
pub(super) fn join_all(shared: &Shared) {
    if !shared.is_forked() {
        let turn = shared.joining.lock();
        let panics = join(shared);
        drop(turn);
        report(shared, panics);
    }
}

fn join(shared: &Shared) -> Vec<Box<dyn Any + Send>> {
    let own = thread::current().id();
    let take =
        |(id, handle): &mut Departed| Some((*id, handle.take_if(|it| it.thread().id() != own)?));
    let threads: Vec<_> = shared.departed.lock().iter_mut().filter_map(take).collect();
    let join = |(id, thread): (_, JoinHandle<()>)| {
        let panic = thread.join().err();
        let mut departed = shared.departed.lock();
        let index = departed
            .iter()
            .rposition(|other| other.0 == id && other.1.is_none());
        index.map(|index| departed.swap_remove(index));
        panic
    };
    threads.into_iter().filter_map(join).collect()
}

/// A thread can panic only in what a user's factory wrapped around its body.
fn report(shared: &Shared, panics: Vec<Box<dyn Any + Send>>) {
    for payload in panics {
        contain(shared, || std::panic::resume_unwind(payload));
    }
}
