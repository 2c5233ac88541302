//! Cutting a map's input into tasks.

use std::sync::Arc;

use super::chunk::{Chunk, Items, Mapped, Tray};
use super::function::Function;
use super::intake::Intake;
use super::member::Member;
use super::sizer::{Sample, Sizer, Stopwatch};
use crate::engine::{self, Shared};
use crate::task::{Meta, Phase};

/// An elastic pool's max may be unlimited, so the default window counts at most this many workers
/// above core.
const MOST_ELASTIC_WORKERS: usize = 32;

pub(super) type Task<'scope, Item, T> = Member<'scope, Mapped<'scope, Item, T>>;
pub(super) type Spawn<'scope, Item, T> =
    Box<dyn FnMut(Chunk<'scope, Item, T>) -> Task<'scope, Item, T> + Send + 'scope>;

/// How many tasks a map has under way, and how many items each takes.
pub(super) struct Plan {
    pub(super) window: usize,
    /// `None` if the map sizes its own chunks.
    pub(super) chunk_size: Option<usize>,
}

impl Plan {
    /// Options and limits on time are meant for each item, so with any of them each has its own task.
    pub(super) fn new(shared: &Shared, meta: &Meta) -> Self {
        let settings = engine::settings(shared);
        let workers = settings.core_threads.saturating_add(MOST_ELASTIC_WORKERS);
        let no_options = Meta {
            location: meta.location,
            ..Meta::new(meta.kind)
        };
        let has_limit = settings.max_run_time.or(settings.max_queue_wait).is_some();
        Self {
            window: workers.min(settings.max_threads).saturating_mul(2),
            chunk_size: (has_limit || *meta != no_options).then_some(1),
        }
    }
}

/// The sending half of a map.
pub(super) struct Sender<'scope, I: Iterator, T> {
    pub(super) plan: Plan,
    pub(super) intake: Intake<I>,
    pub(super) function: Function<'scope, I::Item, T>,
    spawn: Spawn<'scope, I::Item, T>,
    sizer: Sizer,
    /// What tasks have given back, for later ones.
    spare_functions: Vec<Function<'scope, I::Item, T>>,
    #[allow(clippy::vec_box, reason = "a tray travels in its box")]
    spare_trays: Vec<Box<Tray<I::Item, T>>>,
}

impl<'scope, I: Iterator, T> Sender<'scope, I, T> {
    pub(super) fn new(
        plan: Plan,
        input: I,
        function: Function<'scope, I::Item, T>,
        spawn: Spawn<'scope, I::Item, T>,
    ) -> Self {
        Self {
            plan,
            intake: Intake::new(input),
            function,
            spawn,
            sizer: Sizer::new(size_of::<I::Item>() + size_of::<T>()),
            spare_functions: Vec::new(),
            spare_trays: Vec::new(),
        }
    }

    /// Sends the input's next items. Gives their task and their number, or `None` at the input's end.
    #[inline]
    pub(super) fn send_next(&mut self, given: u64) -> Option<(Task<'scope, I::Item, T>, usize)> {
        let first = self.intake.next_index();
        let task = match self.plan.chunk_size {
            Some(1) => {
                let item = self.intake.next()?;
                self.send(first, Items::One(item))
            }
            Some(size) => {
                let (item, mut tray) = (self.intake.next()?, self.tray(0));
                tray.items.push(item);
                self.intake.take_more(size - 1, &mut tray.items);
                self.send(first, Items::Many(tray))
            }
            None => self.send_timed(self.sizer.size(given, self.plan.window))?,
        };
        Some((task, (self.intake.next_index() - first) as usize))
    }

    /// Sends an item that a chunk has handed back.
    pub(super) fn send_again(&mut self, index: u64, item: I::Item) -> Task<'scope, I::Item, T> {
        self.send(index, Items::TimedOne(item))
    }

    /// An input may block, as a channel does, and the items taken so far must not wait with it. So
    /// the task is sent with those that the input promises, and the others are added until it starts.
    #[inline(never)]
    fn send_timed(&mut self, size: usize) -> Option<Task<'scope, I::Item, T>> {
        let (first, watch) = (self.intake.next_index(), Stopwatch::start(size));
        let promised = self.intake.size_hint().0.min(size);
        let item = self.intake.next()?;
        if size == 1 {
            self.sizer.note_input(watch.stop(1));
            return Some(self.send(first, Items::TimedOne(item)));
        }
        let mut tray = self.tray(self.sizer.most());
        tray.items.push(item);
        while tray.items.len() < promised
            && !watch.is_up(tray.items.len())
            && let Some(item) = self.intake.next()
        {
            tray.items.push(item);
        }
        let mut sample = watch.stop(tray.items.len());
        let may_have_more = self.intake.size_hint().1 != Some(0);
        let feed = (may_have_more && (promised..size).contains(&sample.items)).then(|| tray.open());
        let task = self.send(first, Items::TimedMany(tray));
        if let Some(feed) = feed {
            let (watch, mut items) = (Stopwatch::start(size), sample.items);
            while items < size
                && !watch.is_up(items)
                && let Some(item) = self.intake.next()
            {
                if let Err(item) = feed.add(item) {
                    self.intake.put_back(item);
                    break;
                }
                items += 1;
            }
            let took = sample.took + watch.stop(items).took;
            sample = Sample { items, took };
        }
        self.sizer.note_input(sample);
        Some(task)
    }

    #[inline]
    fn send(&mut self, first: u64, items: Items<I::Item, T>) -> Task<'scope, I::Item, T> {
        let function = self.spare_functions.pop();
        let function = function.unwrap_or_else(|| Arc::clone(&self.function));
        let task = (self.spawn)(Chunk::new(first, items, function));
        if task.handle().header().phase() == Phase::Stopped {
            self.intake.close();
        }
        task
    }

    fn tray(&mut self, capacity: usize) -> Box<Tray<I::Item, T>> {
        (self.spare_trays.pop()).unwrap_or_else(|| Tray::with_capacity(capacity))
    }

    #[inline]
    pub(super) fn reuse_function(&mut self, function: Function<'scope, I::Item, T>) {
        self.spare_functions.push(function);
    }

    /// The tray must be empty.
    pub(super) fn reuse_tray(&mut self, mut tray: Box<Tray<I::Item, T>>) {
        if let Some(sample) = tray.sample.take() {
            self.note_run(sample);
        }
        self.spare_trays.push(tray);
    }

    pub(super) fn note_run(&mut self, sample: Sample) {
        self.sizer.note_run(sample);
    }
}
