//! How many items a task takes, in a map that sizes its own chunks.

use std::time::{Duration, Instant};

/// How long a chunk should take to make, and to run. Handing it over costs about a hundredth of that.
const AIM: Duration = Duration::from_micros(100);
/// A chunk that has taken this long to make or to run is cut short.
const LIMIT: Duration = Duration::from_micros(200);
/// How many items a map reads beyond its window. Each may be an open file, and 1,024 of those is a
/// usual limit.
const MOST_READ_AHEAD: u64 = 512;
const MOST_ITEMS: usize = 256;
/// For a chunk's items and results together.
const MOST_BYTES: usize = 64 << 10;

/// How long some items took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub(super) items: usize,
    pub(super) took: Duration,
}

pub(super) struct Sizer {
    /// The sizes that the input's speed allows, and the function's.
    by_input: usize,
    by_run: usize,
    most: usize,
}

impl Sizer {
    /// `item_bytes` is the size of an item and its result.
    pub(super) fn new(item_bytes: usize) -> Self {
        Self {
            by_input: 1,
            by_run: 1,
            most: (MOST_BYTES / item_bytes.max(1)).clamp(1, MOST_ITEMS),
        }
    }

    pub(super) fn most(&self) -> usize {
        self.most
    }

    /// A window of such chunks exceeds a window of single items by no more than have been given.
    #[inline]
    pub(super) fn size(&self, given: u64, window: usize) -> usize {
        let share = given.min(MOST_READ_AHEAD) as usize / window;
        self.by_input.min(self.by_run).min(1 + share)
    }

    pub(super) fn note_input(&mut self, sample: Sample) {
        self.by_input = self.fit(self.by_input, sample);
    }

    pub(super) fn note_run(&mut self, sample: Sample) {
        self.by_run = self.fit(self.by_run, sample);
    }

    /// It falls at once, but only doubles, since one quick item says little about the next hundred.
    fn fit(&self, size: usize, Sample { items, took }: Sample) -> usize {
        let fits = AIM.div_duration_f64(took) * items as f64;
        (fits as usize).min(size.max(2 * items)).clamp(1, self.most)
    }
}

/// Times the making or the running of one chunk.
pub(super) struct Stopwatch {
    start: Instant,
    limit: Instant,
    /// The clock is read after each item whose count has none of these bits. A reading costs more
    /// than the quickest items do.
    mask: usize,
}

impl Stopwatch {
    #[inline]
    pub(super) fn start(items: usize) -> Self {
        let start = Instant::now();
        Self {
            start,
            limit: start + LIMIT,
            mask: if items > 32 { 3 } else { 0 },
        }
    }

    #[inline]
    pub(super) fn is_up(&self, done: usize) -> bool {
        done & self.mask == 0 && Instant::now() > self.limit
    }

    #[inline]
    pub(super) fn stop(self, items: usize) -> Sample {
        let took = self.start.elapsed();
        Sample { items, took }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUICK: Duration = Duration::from_nanos(10);

    /// The sizes of successive chunks, whose items take this long to make and to run.
    fn sizes(sizer: &mut Sizer, make: Duration, run: Duration) -> [usize; 10] {
        [(); 10].map(|()| {
            let items = sizer.size(u64::MAX, 2);
            let sample = |each: Duration| Sample {
                items,
                took: each * items as u32,
            };
            sizer.note_input(sample(make));
            sizer.note_run(sample(run));
            items
        })
    }

    #[test]
    fn quick_items_double_the_size_up_to_the_most() {
        for each in [Duration::ZERO, QUICK] {
            let sizes = sizes(&mut Sizer::new(16), each, each);
            assert_eq!(sizes, [1, 2, 4, 8, 16, 32, 64, 128, 256, 256]);
        }
    }

    #[test]
    fn the_slower_of_making_and_running_decides() {
        for (micros, size) in [(3, 33), (30, 3), (51, 1), (10_000_000, 1)] {
            let slow = Duration::from_micros(micros);
            assert_eq!(sizes(&mut Sizer::new(16), slow, QUICK)[9], size);
            assert_eq!(sizes(&mut Sizer::new(16), QUICK, slow)[9], size);
        }
    }

    #[test]
    fn the_size_falls_at_once_and_rises_by_steps() {
        let mut sizer = Sizer::new(16);
        sizes(&mut sizer, QUICK, QUICK);
        assert_eq!(sizes(&mut sizer, QUICK, AIM)[..2], [256, 1]);
        assert_eq!(sizes(&mut sizer, QUICK, QUICK)[..3], [1, 2, 4]);
    }

    #[test]
    fn large_items_make_small_chunks() {
        assert_eq!(sizes(&mut Sizer::new(8 << 10), QUICK, QUICK)[9], 8);
        assert_eq!(sizes(&mut Sizer::new(1 << 20), QUICK, QUICK)[9], 1);
    }

    #[test]
    fn a_window_of_chunks_reads_no_further_ahead_than_has_been_given() {
        let mut sizer = Sizer::new(16);
        sizes(&mut sizer, QUICK, QUICK);
        for window in [2, 6, 64, 600] {
            for given in 0..2000 {
                let beyond = sizer.size(given, window) * window - window;
                assert!(beyond as u64 <= given.min(512), "{window}, {given}");
            }
        }
    }
}
