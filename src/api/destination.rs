//! A pool, and the room that is held in it for a task, if any is.

use std::borrow::Cow;
use std::sync::Arc;

use crate::engine::{self, Refused, Shared, WhenFull};
use crate::ledger::Room;
use crate::reason::RejectReason;
use crate::sync::Tick;
use crate::task::{TaskRef, Work};

/// Where a task is going. Dropping it gives its room back.
pub(crate) struct Destination<'a> {
    pub(crate) shared: Cow<'a, Arc<Shared>>,
    room: Option<Room>,
}

impl<'a> Destination<'a> {
    #[inline]
    pub(super) fn new(shared: Cow<'a, Arc<Shared>>, room: Option<Room>) -> Self {
        Self { shared, room }
    }

    /// Uses up the room. `otherwise` applies if none is held.
    #[inline]
    pub(crate) fn when_full(&mut self, otherwise: WhenFull) -> WhenFull {
        self.room.take().map_or(otherwise, WhenFull::Reserved)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.room.is_some()
    }

    /// A timer finds its room when it is due, so it is refused a permit, whose room it would lose.
    pub(crate) fn schedule(&self, task: TaskRef, due: Tick) -> Result<(), Refused> {
        if self.has_room() {
            return Err(Refused::new(Work::Cell(task), RejectReason::PermitForTimer));
        }
        engine::schedule(&self.shared, task, due)
    }

    #[inline]
    pub(crate) fn into_owned(mut self) -> Destination<'static> {
        Destination::new(Cow::Owned(Arc::clone(&self.shared)), self.room.take())
    }
}

impl Drop for Destination<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(room) = self.room.take() {
            engine::give_back(&self.shared, room);
        }
    }
}
