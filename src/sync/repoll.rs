//! The async form of a spin.
//!
//! A call whose result is likely to come soon wakes itself, and leaves no waker. Its runtime runs
//! its other tasks, and then polls the call again. So the runtime does not sleep, and the worker has
//! nobody to wake. Nothing here decides what a poll gives: every poll that finds no result either
//! wakes its waker or stores it.
//!
//! A call polls again only on a thread whose calls come thick and fast, for no longer than a spin,
//! and while that thread's [`Account`] shows that it pays.

use std::cell::Cell;
use std::time::Duration;

use super::account::{Account, SLEEP};
use super::primitives::CAN_SPIN;
use super::spin::LIMIT;
use super::tick::Tick;
use super::yielder::{Cpu, RealCpu, Spinning, Yielder};

/// A thread reads the clock for its pace once in this many calls.
const PACE_EVERY: u16 = 16;
/// The longest that may lie between its calls, on average, for any to poll again.
const HOT: Duration = Duration::from_micros(50);
/// With more calls begun than this and no result, as in a large `join_all`, each sleep of the runtime
/// serves many of them, and polling them all again would hold up its other tasks.
const CROWD: u16 = 128;
/// The same holds if results come, and yet this many calls begin after one that is still waiting.
const MOST_LATER_CALLS: u16 = 1024;

/// About what a poll in vain costs, and what a wake from another thread does.
const POLL: Duration = Duration::from_nanos(80);
const REMOTE_WAKE: Duration = Duration::from_nanos(600);
/// A longer gap between two polls in vain is taken to have gone to the runtime's other work.
const SLOWEST_POLL: Duration = Duration::from_micros(2);

/// A thread that is saving lets one call in this many poll again, for as long as a sleep costs.
const PROBE_EVERY: u16 = 64;
/// After this many such calls in a row have got their results, it stops saving.
const PROBES_TO_REOPEN: u8 = 4;

thread_local!(static POLLER: Poller = const { Poller::new() });

/// How far one awaited call has come. Every handle has one, so it is small.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Repoll {
    #[default]
    Unpolled,
    /// It is this call of its thread, and its polls in vain have taken this many nanoseconds.
    Polling { call: u16, spent: u32 },
    /// It waits for its waker from now on.
    Over,
}

/// What follows a poll that found no result.
#[derive(Default)]
pub(crate) struct Next {
    /// Whether to wake the waker now, or else to store it.
    pub(crate) polls_again: bool,
    /// Whether the thread seems to have no more calls to make until a result comes.
    pub(crate) is_idle: bool,
}

impl Repoll {
    /// For a poll that found no result.
    #[inline]
    pub(crate) fn miss(&mut self) -> Next {
        if !CAN_SPIN {
            // One more poll gives a model both outcomes.
            let polls_again = matches!(std::mem::replace(self, Self::Over), Self::Unpolled);
            return Next {
                polls_again,
                is_idle: true,
            };
        }
        // The poller may be gone when a destructor awaits at the end of a thread.
        let next = POLLER.try_with(|poller| poller.miss(self, &RealCpu));
        next.unwrap_or_default()
    }

    /// For the poll that found the result.
    #[inline]
    pub(crate) fn succeed(self) {
        if CAN_SPIN {
            _ = POLLER.try_with(|poller| poller.succeed(self));
        }
    }
}

/// One thread's record of the calls that it polls.
struct Poller {
    account: Account,
    yielder: Yielder,
    /// Counts first polls, and wraps.
    calls: Cell<u16>,
    calls_since_result: Cell<u16>,
    pace_taken: Cell<Tick>,
    is_hot: Cell<bool>,
    /// How long the thread had waited at its last poll in vain, unless a call has begun or ended since.
    waited: Cell<Option<Duration>>,
    good_probes: Cell<u8>,
}

impl Poller {
    const fn new() -> Self {
        Self {
            account: Account::new(),
            yielder: Yielder::new(Spinning::InFlow),
            calls: Cell::new(0),
            calls_since_result: Cell::new(0),
            pace_taken: Cell::new(Tick(0)),
            is_hot: Cell::new(false),
            waited: Cell::new(None),
            good_probes: Cell::new(0),
        }
    }

    #[inline]
    fn miss(&self, state: &mut Repoll, cpu: &impl Cpu) -> Next {
        *state = match *state {
            Repoll::Unpolled => self.begin(cpu),
            Repoll::Polling { call, spent } => self.go_on(call, spent, cpu),
            Repoll::Over => Repoll::Over,
        };
        Next {
            polls_again: !matches!(state, Repoll::Over),
            // A runtime comes back to a call that has just begun only after its other tasks.
            is_idle: !matches!(state, Repoll::Polling { spent: 0, .. }) && !self.has_crowd(),
        }
    }

    #[inline]
    fn has_crowd(&self) -> bool {
        self.calls_since_result.get() > CROWD
    }

    #[inline]
    fn begin(&self, cpu: &impl Cpu) -> Repoll {
        let call = self.calls.get().wrapping_add(1);
        self.calls.set(call);
        self.calls_since_result
            .set(self.calls_since_result.get().saturating_add(1));
        self.waited.set(None);
        if call.is_multiple_of(PACE_EVERY) {
            self.take_pace(cpu);
        }
        let can_pay = !self.account.is_saving() || call.is_multiple_of(PROBE_EVERY);
        if self.is_hot.get() && can_pay && !self.has_crowd() {
            Repoll::Polling { call, spent: 0 }
        } else {
            Repoll::Over
        }
    }

    fn take_pace(&self, cpu: &impl Cpu) {
        let now = cpu.now();
        let last = self.pace_taken.replace(now);
        let passed = now.since(last);
        self.is_hot
            .set(last != Tick(0) && passed < HOT * PACE_EVERY.into());
        self.account.pass_time(passed);
        if self.is_hot.get() && !self.account.is_saving() {
            self.yielder.take_turns(cpu, now);
        }
    }

    fn go_on(&self, mut call: u16, spent: u32, cpu: &impl Cpu) -> Repoll {
        let now = cpu.now();
        if self.waited.get().is_none() {
            self.yielder.begin_wait(now);
        }
        let waited = self.yielder.waited(self.yielder.go_on_waiting(cpu, now));
        let before = self.waited.replace(Some(waited)).unwrap_or_default();
        let cost = waited.saturating_sub(before).clamp(POLL, SLOWEST_POLL);
        // Probes are not charged, or the account would never fill again.
        let limit = if self.account.is_saving() {
            SLEEP
        } else {
            self.account.settle(Duration::ZERO, cost);
            LIMIT
        };
        let mut spent = Duration::from_nanos(spent.into()) + cost;
        // The count is also far off if the runtime has moved the call here from another thread. So it
        // takes two of these to end the polling.
        if self.calls.get().wrapping_sub(call) > MOST_LATER_CALLS {
            (call, spent) = (self.calls.get(), spent + LIMIT / 2);
        }
        if spent.max(waited) < limit && !self.has_crowd() {
            let spent = spent.as_nanos() as u32;
            return Repoll::Polling { call, spent };
        }
        self.good_probes.set(0);
        Repoll::Over
    }

    #[inline]
    fn succeed(&self, state: Repoll) {
        self.calls_since_result.set(0);
        let was_idle = self.waited.take().is_some();
        if !matches!(state, Repoll::Polling { .. }) {
            return;
        }
        // Only a runtime with nothing else to do would have slept.
        let saved = if was_idle { SLEEP } else { REMOTE_WAKE };
        self.account.settle(saved, Duration::ZERO);
        if self.account.is_saving() {
            let good = self.good_probes.take() + 1;
            if good < PROBES_TO_REOPEN {
                self.good_probes.set(good);
            } else {
                self.account.stop_saving();
            }
        }
    }
}

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;
    use crate::sync::yielder::FakeCpu;

    const MICRO: Duration = Duration::from_micros(1);

    /// A runtime's thread with nothing else to do, in time of its own.
    struct Runtime {
        poller: Poller,
        cpu: FakeCpu,
        poll_time: Duration,
        wasted: Duration,
        sleeps: u32,
    }

    impl Runtime {
        fn new(poll_time: Duration) -> Self {
            Self {
                poller: Poller::new(),
                cpu: FakeCpu::default(),
                poll_time,
                wasted: Duration::ZERO,
                sleeps: 0,
            }
        }

        fn polls_again(&self, call: &mut Repoll) -> bool {
            self.poller.miss(call, &self.cpu).polls_again
        }

        /// Awaits calls one after the other, and counts their waste and sleeps afresh.
        fn await_calls(&mut self, calls: u32, length: Duration) {
            (self.wasted, self.sleeps) = (Duration::ZERO, 0);
            for _ in 0..calls {
                let (mut call, end) = (Repoll::default(), self.cpu.now().plus(length));
                while self.cpu.now() < end && self.polls_again(&mut call) {
                    self.cpu.advance(self.poll_time);
                    self.wasted += self.poll_time;
                }
                self.sleeps += u32::from(self.cpu.now() < end);
                self.cpu.advance(end.since(self.cpu.now()));
                self.poller.succeed(call);
            }
        }

        fn hot() -> Self {
            let mut runtime = Self::new(POLL);
            runtime.await_calls(100, MICRO);
            runtime
        }
    }

    #[test]
    fn quick_calls_never_sleep_once_their_pace_is_known() {
        let mut runtime = Runtime::hot();
        runtime.await_calls(100_000, 3 * MICRO);
        assert_eq!(runtime.sleeps, 0);
    }

    #[test]
    fn calls_that_come_seldom_are_never_polled_again() {
        let mut runtime = Runtime::new(POLL);
        runtime.await_calls(1000, 60 * MICRO);
        assert_eq!(runtime.wasted, Duration::ZERO);
    }

    #[test]
    fn slow_calls_waste_little_even_where_a_poll_is_slow() {
        for (poll_time, length) in [(POLL, 10), (POLL, 40), (2 * MICRO, 10), (2 * MICRO, 40)] {
            let mut runtime = Runtime::new(poll_time);
            runtime.await_calls(200_000, length * MICRO);
            let saved = SLEEP * (200_000 - runtime.sleeps);
            let lost = runtime.wasted.saturating_sub(saved);
            let share = lost.div_duration_f64(runtime.cpu.now().since(Tick(0)));
            assert!(share < 0.03, "{share} with {poll_time:?} and {length} µs");
        }
    }

    #[test]
    fn it_soon_begins_again_when_calls_are_quick_again() {
        let mut runtime = Runtime::hot();
        runtime.await_calls(1000, 40 * MICRO);
        assert!(runtime.poller.account.is_saving());
        runtime.await_calls(10_000, MICRO);
        assert!(runtime.sleeps < 300, "{}", runtime.sleeps);
    }

    /// As on a busy machine, where the worker can run only while the poller does not.
    #[test]
    fn results_that_come_at_once_do_not_pay_for_long_waits() {
        let mut runtime = Runtime::hot();
        let mut wasted = Duration::ZERO;
        for _ in 0..10_000 {
            runtime.await_calls(20, POLL);
            runtime.await_calls(1, LIMIT * 2);
            wasted += runtime.wasted;
        }
        assert!(wasted / 10_000 < 2 * SLEEP, "{wasted:?}");
    }

    #[test]
    fn one_long_call_among_quick_ones_stops_at_the_limit() {
        let mut runtime = Runtime::hot();
        runtime.await_calls(1, Duration::from_secs(5));
        assert_eq!(runtime.sleeps, 1);
        assert!((LIMIT..LIMIT + MICRO).contains(&runtime.wasted));
    }

    #[test]
    fn a_crowd_of_calls_is_polled_again_no_more_than_a_few_are() {
        let runtime = Runtime::hot();
        let mut calls = vec![Repoll::default(); 10_000];
        calls.retain_mut(|call| runtime.polls_again(call));
        assert_eq!(calls.len(), usize::from(CROWD));
        assert!(!calls.iter_mut().any(|call| runtime.polls_again(call)));
    }

    #[test]
    fn a_call_that_moves_to_another_thread_is_polled_again_there() {
        let (mut first, second) = (Runtime::hot(), Runtime::hot());
        first.await_calls(5_000, MICRO);
        let mut call = Repoll::default();
        assert!(first.polls_again(&mut call));
        assert!((0..100).all(|_| second.polls_again(&mut call)));
    }

    #[test]
    fn it_takes_one_word_of_a_handle() {
        assert_eq!(size_of::<Repoll>(), 8);
    }
}
