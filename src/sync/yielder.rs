//! When a thread that spins yields its CPU.
//!
//! A thread that sleeps leaves its CPU to others, and one that spins does not. A thread that wakes
//! while every CPU is taken, such as the one that serves a runtime's sockets, could then wait for a
//! whole time slice of the system. So a spinning thread yields often. That costs little if no other
//! thread wants the CPU.
//!
//! Beside a thread that never sleeps, it is the one that yields who loses a time slice. An
//! [`Account`] stops the yields when that keeps happening.

use std::cell::Cell;
use std::time::Duration;

use super::account::Account;
use super::tick::Tick;

/// A thread that has been away from its waits for this long has slept or had real work to do. Its turn
/// begins anew.
const AWAY: Duration = Duration::from_micros(100);
/// How long it waits in vain before it yields. Its partner may be waiting for this very CPU.
const PATIENCE: Duration = Duration::from_micros(3);
/// A yield that takes longer has let another thread run.
const SWITCH: Duration = Duration::from_micros(1);
/// One that takes longer than this has met a thread that keeps the CPU. It is charged this much.
const SLOW: Duration = Duration::from_millis(1);

/// After this many waits in a row have needed a switch, the next ones yield at once.
const SWITCHES_TO_HURRY: u8 = 2;
/// One of so many is patient again, in case the partner has a CPU of its own by now.
const PATIENT_EVERY: u8 = 32;

/// What a thread that has yielded holds up, for as long as another has its CPU.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spinning {
    /// One of the threads that keep a flow going. The one that gets its CPU is mostly another of them.
    InFlow,
    /// A caller that waits for a result. Had it slept, the end of its wait would have woken it on any free CPU.
    Joining,
}

impl Spinning {
    /// The longest that the thread goes without a yield, even if all its waits are short. A joiner's
    /// partner is in a flow, and so offers a CPU often enough for both.
    #[inline]
    fn turn(self) -> Duration {
        match self {
            Self::InFlow => Duration::from_micros(60),
            Self::Joining => Duration::from_micros(240),
        }
    }
}

/// The system's scheduler, which tests replace.
pub(super) trait Cpu {
    fn now(&self) -> Tick;

    fn yield_now(&self);
}

pub(super) struct RealCpu;

impl Cpu for RealCpu {
    #[inline]
    fn now(&self) -> Tick {
        Tick::now()
    }

    fn yield_now(&self) {
        std::thread::yield_now();
    }
}

/// One thread's record of its yields, and the clock of its present wait.
#[derive(Debug)]
pub(super) struct Yielder {
    spinning: Spinning,
    account: Account,
    turn_start: Cell<Tick>,
    last_seen: Cell<Tick>,
    /// When the wait began, plus the time for which other threads have had the CPU since.
    wait_start: Cell<Tick>,
    has_switched: Cell<bool>,
    /// Counts the waits in a row that have needed a switch, and wraps.
    switches: Cell<u8>,
}

impl Yielder {
    pub(super) const fn new(spinning: Spinning) -> Self {
        Self {
            spinning,
            account: Account::new(),
            turn_start: Cell::new(Tick(0)),
            last_seen: Cell::new(Tick(0)),
            wait_start: Cell::new(Tick(0)),
            has_switched: Cell::new(false),
            switches: Cell::new(0),
        }
    }

    /// The thread has nothing to do from now on.
    #[inline]
    pub(super) fn begin_wait(&self, now: Tick) {
        self.wait_start.set(now);
        let switches = self.switches.get().wrapping_add(1);
        self.switches
            .set(switches * u8::from(self.has_switched.take()));
    }

    /// The time for which this wait has had the CPU.
    #[inline]
    pub(super) fn waited(&self, now: Tick) -> Duration {
        now.since(self.wait_start.get())
    }

    /// Yields if the thread has waited in vain for long enough, or its turn is over. Gives the time.
    #[inline]
    pub(super) fn go_on_waiting(&self, cpu: &impl Cpu, now: Tick) -> Tick {
        let turn = self.turn(now);
        let in_vain = self.waited(now).min(turn);
        let is_hurried = self.switches.get() % PATIENT_EVERY >= SWITCHES_TO_HURRY;
        let is_impatient = in_vain > PATIENCE || is_hurried && !in_vain.is_zero();
        if !is_impatient && turn <= self.spinning.turn() {
            return now;
        }
        let after = self.yield_now(cpu, now);
        let lent = after.since(now).saturating_sub(SWITCH);
        self.wait_start.set(self.wait_start.get().plus(lent));
        if is_impatient && !lent.is_zero() {
            self.has_switched.set(true);
        }
        after
    }

    /// Yields if the thread's turn is over. This is for a thread that has not had to wait.
    #[inline]
    pub(super) fn take_turns(&self, cpu: &impl Cpu, now: Tick) {
        if self.turn(now) > self.spinning.turn() {
            self.yield_now(cpu, now);
        }
    }

    /// For how long the thread has kept its CPU.
    #[inline]
    fn turn(&self, now: Tick) -> Duration {
        let away = now.since(self.last_seen.replace(now));
        if away > AWAY {
            self.begin_turn(now);
        }
        now.since(self.turn_start.get())
    }

    fn begin_turn(&self, now: Tick) {
        let passed = now.since(self.turn_start.replace(now));
        self.account.pass_time(passed);
    }

    #[inline(never)]
    fn yield_now(&self, cpu: &impl Cpu, now: Tick) -> Tick {
        let mut after = now;
        if !self.account.is_saving() {
            cpu.yield_now();
            after = cpu.now();
        }
        let longest = match self.spinning {
            Spinning::InFlow => SLOW,
            Spinning::Joining => AWAY,
        };
        if after.since(now) > longest {
            self.account.settle(Duration::ZERO, SLOW);
        }
        self.begin_turn(after);
        after
    }
}

#[cfg(all(test, not(corepool_loom)))]
pub(super) use tests::FakeCpu;

#[cfg(all(test, not(corepool_loom)))]
mod tests {
    use super::*;

    const MICRO: Duration = Duration::from_micros(1);
    const LOOK: Duration = Duration::from_nanos(100);

    /// A CPU in time of its own, on which each yield lets other threads run for `others`.
    #[derive(Default)]
    pub(in crate::sync) struct FakeCpu {
        now: Cell<Tick>,
        others: Cell<Duration>,
        yields: Cell<u32>,
    }

    impl FakeCpu {
        pub(in crate::sync) fn advance(&self, time: Duration) {
            self.now.set(self.now.get().plus(time));
        }

        /// Waits until `is_over` holds for the time waited and the yields made. Gives the first.
        fn wait(&self, yielder: &Yielder, is_over: impl Fn(Duration, u32) -> bool) -> Duration {
            let before = self.yields.get();
            yielder.begin_wait(self.now());
            while !is_over(yielder.waited(self.now()), self.yields.get() - before) {
                self.advance(LOOK);
                yielder.go_on_waiting(self, self.now());
            }
            yielder.waited(self.now())
        }
    }

    impl Cpu for FakeCpu {
        fn now(&self) -> Tick {
            self.now.get()
        }

        fn yield_now(&self) {
            self.yields.set(self.yields.get() + 1);
            self.advance(self.others.get());
        }
    }

    #[test]
    fn short_waits_yield_once_in_each_turn() {
        let (cpu, yielder) = (FakeCpu::default(), Yielder::new(Spinning::InFlow));
        (0..4_000).for_each(|_| _ = cpu.wait(&yielder, |waited, _| waited >= MICRO));
        assert_eq!(cpu.yields.get(), 66);
    }

    #[test]
    fn a_thread_that_has_slept_does_not_yield_for_a_short_wait() {
        let (cpu, yielder) = (FakeCpu::default(), Yielder::new(Spinning::InFlow));
        for _ in 0..100 {
            cpu.advance(2 * AWAY);
            yielder.take_turns(&cpu, cpu.now());
            cpu.wait(&yielder, |waited, _| waited >= MICRO);
        }
        assert_eq!(cpu.yields.get(), 0);
    }

    #[test]
    fn it_yields_at_once_while_its_partner_needs_the_cpu_and_no_longer() {
        let (cpu, yielder) = (FakeCpu::default(), Yielder::new(Spinning::InFlow));
        cpu.others.set(5 * MICRO);
        let waits = (0..320).map(|_| cpu.wait(&yielder, |_, yields| yields > 0));
        assert_eq!(
            waits.filter(|waited| *waited > PATIENCE).count(),
            2 * 320 / usize::from(PATIENT_EVERY)
        );

        (0..PATIENT_EVERY).for_each(|_| _ = cpu.wait(&yielder, |waited, _| waited >= MICRO));
        cpu.yields.set(0);
        (0..400).for_each(|_| _ = cpu.wait(&yielder, |waited, _| waited >= MICRO));
        assert!(cpu.yields.get() <= 12, "{}", cpu.yields.get());
    }

    #[test]
    fn a_joiner_soon_stops_yielding_to_long_tasks() {
        for (spinning, yields) in [(Spinning::InFlow, 100..u32::MAX), (Spinning::Joining, 4..6)] {
            let (cpu, yielder) = (FakeCpu::default(), Yielder::new(spinning));
            cpu.others.set(3 * AWAY);
            (0..100).for_each(|_| _ = cpu.wait(&yielder, |waited, _| waited > PATIENCE + LOOK));
            assert!(yields.contains(&cpu.yields.get()), "{}", cpu.yields.get());
        }
    }

    #[test]
    fn beside_a_thread_that_keeps_the_cpu_it_loses_little_time() {
        let (cpu, yielder) = (FakeCpu::default(), Yielder::new(Spinning::InFlow));
        cpu.others.set(4 * SLOW);
        while cpu.now().since(Tick(0)) < 4_000 * SLOW {
            cpu.advance(10 * MICRO);
            yielder.take_turns(&cpu, cpu.now());
        }
        let lost = cpu.others.get() * cpu.yields.get();
        let share = lost.div_duration_f64(cpu.now().since(Tick(0)));
        assert!((0.01..0.03).contains(&share), "{share}");
    }
}
