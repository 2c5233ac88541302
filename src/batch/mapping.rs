//! The ways to begin a [`Map`].

use std::panic::Location;

use super::chunk::Chunk;
use super::function::Mapper;
use super::map::Map;
use super::member::Member;
use super::sender::Plan;
use crate::api::{Executor, TaskBuilder, new_task};
use crate::engine::{self, Submitted, WhenFull};
use crate::scope::Scope;
use crate::sync::Tick;
use crate::task::{Kind, Meta};

impl Executor {
    /// Applies `f` to each item on the pool, and gives the results in the input's order.
    ///
    /// On a worker of this pool, the iterator runs its own tasks while it waits.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let squares = pool.map(1_u64.., |n| n * n).take(4);
    /// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn map<I, F, T>(&self, input: I, f: F) -> Map<'static, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        self.task().map(input, f)
    }
}

impl TaskBuilder<'_> {
    /// As [`Executor::map`], with these options for each task.
    #[track_caller]
    pub fn map<I, F, T>(self, input: I, f: F) -> Map<'static, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> T + Send + Sync + 'static,
        T: Send + 'static,
    {
        let (destination, meta) = self.into_template(Kind::Batch);
        let (shared, mut destination) = (destination.shared.clone(), destination.into_owned());
        let plan = Plan::new(&shared, &meta);
        let spawn = move |chunk: Chunk<'static, I::Item, T>| {
            let (task, handle) = new_task(
                &destination.shared,
                move || chunk.run(),
                &meta,
                Submitted::Now,
            );
            let when_full = destination.when_full(WhenFull::Wait(Tick::NEVER));
            // A refusal shows in the handle.
            _ = engine::send(&destination.shared, task, when_full);
            Member::Owned(handle)
        };
        let f = Mapper::new(shared.pool_ref(), f);
        Map::new(plan, input.into_iter(), f, Box::new(spawn))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// As [`Executor::map`], but the items, `f` and the results may borrow.
    ///
    /// ```
    /// let pool = corepool::ThreadPool::fixed(2).build()?;
    /// let text = String::from(" a \n b ");
    /// let lines = pool.scope(|scope| scope.map(text.lines(), str::trim).collect::<Vec<_>>())?;
    /// assert_eq!(lines.into_iter().collect::<Result<Vec<_>, _>>()?, ["a", "b"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn map<I, F, T>(&'scope self, input: I, f: F) -> Map<'scope, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        let meta = Meta {
            location: Some(Location::caller()),
            ..self.meta.clone()
        };
        let plan = Plan::new(&self.shared, &meta);
        let spawn = move |chunk: Chunk<'scope, I::Item, T>| {
            Member::Scoped(self.spawn_as(move || chunk.run(), &meta))
        };
        let f = Mapper::new(self.shared.pool_ref(), f);
        Map::new(plan, input.into_iter(), f, Box::new(spawn))
    }
}
