//! Blocks, and the arena that keeps the empty ones of a pool. The rules are those of the parent module.

use std::alloc::{self, Layout};
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::Arc;
// These are hints that publish nothing, so they need no ordering.
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::sanitizer::{allow, forbid};
use crate::sync::atomic::Ordering::AcqRel;
use crate::sync::{CACHE_LINE, Count, Mutex, MutexGuard, UnsafeCell, os};

pub(super) const LARGE: usize = 8 << 10;
/// It holds a task that has options, a decorator and 64 bytes of captures.
pub(super) const SMALL: usize = 512;
pub(super) const BLOCK_ALIGN: usize = 16;
pub(super) const FIRST_RECORD: usize = size_of::<Block>().next_multiple_of(BLOCK_ALIGN);

/// The claims that a cursor begins with. They outnumber a block's bytes, so that a block does not
/// count as sparse while it is being filled.
pub(super) const OPEN: u32 = 2 * LARGE as u32;
/// A further claim on a large block. It keeps the block alive for whoever finds it sparse.
const WATCH: u32 = 2 * OPEN;
/// A large block is sparse once its claims have fallen to this, so that at most half is in use.
const SPARSE: u32 = WATCH + LARGE as u32 / 2;
/// A flow has a few sparse blocks, which are being emptied. More than this are being pinned.
const MOST_SPARSE: usize = 12;
/// More large blocks in use than this hold a backlog, of which any one task may be left to pin its block.
const FEW_IN_USE: usize = 32;
/// With fewer tasks waiting than this, those blocks are in use by handles whose tasks are over.
const FEW_WAITING: usize = 2048;

/// How many empty blocks an arena keeps when its pool is idle, unless a batch has more.
const FEWEST_KEPT: usize = 4;
/// How many batches more it may keep when its pool is busy.
const MOST_EXTRA: usize = 252;

/// The head of a block.
pub(super) struct Block {
    claims: Count,
    arena: Arc<Arena>,
    /// Stands for the records, so that loom sees who uses them.
    records: UnsafeCell<()>,
}

fn block_layout(size: usize) -> Layout {
    Layout::from_size_align(size, BLOCK_ALIGN).expect("a block is small")
}

pub(super) fn allocate(layout: Layout) -> NonNull<u8> {
    // SAFETY: every layout here has room for a link or a head, and so is not empty.
    NonNull::new(unsafe { alloc::alloc(layout) })
        .unwrap_or_else(|| alloc::handle_alloc_error(layout))
}

/// A block with no record and no cursor.
pub(super) struct Empty(NonNull<Block>);

// SAFETY: A4.
unsafe impl Send for Empty {}

impl Empty {
    fn new(arena: &Arc<Arena>) -> Self {
        let block = allocate(block_layout(arena.block_size)).cast();
        let head = Block {
            claims: Count::new(0),
            arena: Arc::clone(arena),
            records: UnsafeCell::new(()),
        };
        // SAFETY: A4. The allocation is new, and large and aligned enough.
        unsafe { block.write(head) };
        Self(block)
    }

    fn head(&self) -> &Block {
        // SAFETY: A4.
        unsafe { self.0.as_ref() }
    }

    /// Workers' caches still hold the block from its last round. This takes the lines back all at
    /// once, where each record would wait for its own. Some CPUs ignore a prefetch here.
    fn prepare(&mut self) {
        let arena = &self.head().arena;
        let (size, watch) = (arena.block_size, if arena.is_large() { WATCH } else { 0 });
        // SAFETY: A4, and each offset is within the block.
        unsafe {
            (*self.0.as_ptr()).claims = Count::new(OPEN + watch);
            let (records, bytes) = (self.0.cast::<u8>().add(FIRST_RECORD), size - FIRST_RECORD);
            allow(records, bytes);
            for offset in (0..bytes).step_by(CACHE_LINE) {
                records.add(offset).write_volatile(0);
            }
            forbid(records, bytes);
        }
    }

    /// For a block from [`Arena::take_batch`]. The caller then has `OPEN` claims on it.
    pub(super) fn open(self) -> NonNull<Block> {
        let arena = &self.head().arena;
        if arena.is_large() {
            arena.in_use.fetch_add(1, Relaxed);
        }
        ManuallyDrop::new(self).0
    }
}

impl Drop for Empty {
    fn drop(&mut self) {
        let size = self.head().arena.block_size;
        // SAFETY: A4. It was allocated with this layout, and its head is initialised.
        unsafe {
            self.0.drop_in_place();
            // An allocator that the sanitizer does not know may hand the memory out again.
            allow(self.0.cast(), size);
            alloc::dealloc(self.0.as_ptr().cast(), block_layout(size));
        }
    }
}

/// Gives up this many claims on a block.
///
/// # Safety
/// The caller must have them, by A2.
#[inline]
pub(super) unsafe fn release_claims(block: NonNull<Block>, claims: u32) {
    // SAFETY: A2 keeps the block alive until the subtraction, and no reference to it lasts longer.
    let (count, records) = unsafe { (&(*block.as_ptr()).claims, &(*block.as_ptr()).records) };
    records.with(|_| ());
    // Pairs with every other such subtraction, so that the last one sees all uses of the records.
    let before = count.fetch_sub(claims, AcqRel);
    if before == claims {
        recycle(Empty(block));
    } else if before > SPARSE && before - claims <= SPARSE {
        // SAFETY: A2. Claims only fall, so no other call gets here for this block.
        unsafe { count_as_sparse(block) };
    }
}

/// # Safety
/// The caller must have the block's `WATCH`, by A2.
#[inline(never)]
unsafe fn count_as_sparse(block: NonNull<Block>) {
    // SAFETY: A2, by this function's contract.
    unsafe {
        let arena = &(*block.as_ptr()).arena;
        arena.sparse.fetch_add(1, Relaxed);
        release_claims(block, WATCH);
    }
}

#[inline(never)]
fn recycle(block: Empty) {
    block.head().records.with_mut(|_| ());
    let arena = Arc::clone(&block.head().arena);
    if arena.is_large() {
        arena.sparse.fetch_sub(1, Relaxed);
        arena.in_use.fetch_sub(1, Relaxed);
    }
    arena.keep(block);
}

/// A pool's supply of blocks of one size. The default one has large blocks.
pub(crate) struct Arena {
    block_size: usize,
    /// The same pool's arena of small blocks, unless this is that one.
    small: Option<Arc<Arena>>,
    spare: Mutex<Spare>,
    /// How many of its blocks have been opened and are not yet empty again, if they are large.
    in_use: AtomicUsize,
    /// How many of those are sparse.
    sparse: AtomicUsize,
    /// Whether many tasks wait in the pool. Any of them may be cancelled, and leave its neighbours.
    has_backlog: AtomicBool,
    /// Whether `spare.extra` is above zero.
    has_surplus: AtomicBool,
}

#[derive(Default)]
struct Spare {
    blocks: Vec<Empty>,
    /// How many to keep beyond the fewest. It rises when a block that was freed is then missed.
    extra: usize,
    freed: usize,
    is_closed: bool,
}

impl Default for Arena {
    fn default() -> Self {
        Self::new(LARGE, Some(Arc::new(Self::new(SMALL, None))))
    }
}

impl Arena {
    fn new(block_size: usize, small: Option<Arc<Self>>) -> Self {
        Self {
            block_size,
            small,
            spare: Mutex::default(),
            in_use: AtomicUsize::new(0),
            sparse: AtomicUsize::new(0),
            has_backlog: AtomicBool::new(false),
            has_surplus: AtomicBool::new(false),
        }
    }

    /// For a task that later ones may overtake, since it would be left alone in its block.
    #[inline]
    pub(crate) fn small(self: &Arc<Self>) -> &Arc<Self> {
        self.small.as_ref().unwrap_or(self)
    }

    pub(super) fn is_large(&self) -> bool {
        self.small.is_some()
    }

    /// Whether records that outlive their neighbours hold on to many of its blocks.
    pub(super) fn is_pinned(&self) -> bool {
        self.sparse.load(Relaxed) > MOST_SPARSE
    }

    #[inline]
    pub(super) fn has_many_in_use(&self) -> bool {
        self.in_use.load(Relaxed) > FEW_IN_USE
    }

    #[inline]
    pub(super) fn has_backlog(&self) -> bool {
        self.has_backlog.load(Relaxed)
    }

    /// Writes only a change, so that the cache line is mostly shared.
    #[inline]
    pub(crate) fn note_waiting(&self, tasks: usize) {
        if self.has_backlog() != (tasks > FEW_WAITING) {
            self.has_backlog.store(tasks > FEW_WAITING, Relaxed);
        }
    }

    /// How many blocks a thread takes at once.
    fn batch(&self) -> usize {
        LARGE / self.block_size
    }

    fn fewest_kept(&self) -> usize {
        FEWEST_KEPT.max(self.batch())
    }

    /// In a forked child, a thread that is gone may hold the lock.
    fn lock(&self) -> Option<MutexGuard<'_, Spare>> {
        match os::forks() {
            0 => Some(self.spare.lock()),
            _ => self.spare.try_lock(),
        }
    }

    /// Frees the block if there are enough. As an argument, it is dropped after the lock's guard.
    fn keep(&self, block: Empty) {
        let Some(mut spare) = self.lock() else { return };
        if spare.is_closed || spare.blocks.len() >= self.fewest_kept() + spare.extra {
            spare.freed = spare.freed.saturating_add(1);
        } else {
            spare.blocks.push(block);
        }
    }

    /// Puts at least one block into a thread's empty stock.
    pub(super) fn take_batch(self: &Arc<Self>, stock: &mut Vec<Empty>) {
        let batch = self.batch();
        stock.reserve_exact(batch);
        if let Some(mut spare) = self.lock() {
            let left = spare.blocks.len().saturating_sub(batch);
            stock.extend(spare.blocks.drain(left..));
            if stock.is_empty() && spare.freed > 0 {
                spare.freed = spare.freed.saturating_sub(batch);
                spare.extra = (spare.extra + batch).min(MOST_EXTRA * batch);
                self.has_surplus.store(true, Relaxed);
            }
        }
        if stock.is_empty() {
            stock.resize_with(batch, || Empty::new(self));
        }
        stock.iter_mut().for_each(Empty::prepare);
    }

    /// Whether it would keep more blocks than an idle pool may. They need not be back yet, since
    /// handles can release them long after the workers have parked.
    pub(crate) fn has_surplus(&self) -> bool {
        self.has_surplus.load(Relaxed) || self.small.as_deref().is_some_and(Self::has_surplus)
    }

    /// For a pool that has gone idle.
    pub(crate) fn trim(&self) {
        if let Some(mut spare) = self.lock() {
            self.has_surplus.store(false, Relaxed);
            (spare.extra, spare.freed) = (0, 0);
            let fewest = self.fewest_kept();
            let kept = spare.blocks.len().min(fewest);
            let surplus = spare.blocks.split_off(kept);
            spare.blocks.shrink_to(fewest);
            drop((spare, surplus));
        }
        if let Some(small) = &self.small {
            small.trim();
        }
    }

    /// For a pool that has ended. Its blocks refer to it, so it is never dropped without this.
    pub(crate) fn close(&self) {
        let mut spare = self.spare.lock();
        spare.is_closed = true;
        let blocks = mem::take(&mut spare.blocks);
        drop((spare, blocks));
        if let Some(small) = &self.small {
            small.close();
        }
    }
}
