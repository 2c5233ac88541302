//! One task of a batch, on a pool or in a scope.

use crate::api::RunError;
use crate::scope::ScopedHandle;
use crate::task::{Interrupts, TaskHandle, Way};

pub(super) enum Member<'scope, T> {
    Owned(TaskHandle<T>),
    Scoped(ScopedHandle<'scope, T>),
}

impl<T> Member<'_, T> {
    #[inline]
    pub(super) fn handle(&self) -> &TaskHandle<T> {
        match self {
            Self::Owned(handle) => handle,
            Self::Scoped(scoped) => &scoped.handle,
        }
    }

    #[inline]
    pub(super) fn join(self) -> Result<T, RunError> {
        match self {
            Self::Owned(mut handle) => Ok(handle.join_as(Way::Batch, Interrupts::Ignored)?),
            Self::Scoped(handle) => handle.join_as(Interrupts::Ignored),
        }
    }
}
