//! The timing rules, on a clock that moves only when a test moves it. Numbers are the JDK's rules.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::mpsc;
use std::time::Duration;

use crate::support::{Gate, PATIENCE, Tally, bounded, eventually, quiet_panic};
use crate::sync::ManualClock;
use crate::{
    Builder, KeepTimers, MissedTickBehavior, OnPanic, Policy, Queue, Repeat, State, TaskError,
    TaskHandle, ThreadPool,
};

const HOUR: Duration = Duration::from_secs(3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn on_manual_clock(mut builder: Builder) -> (ThreadPool, Arc<ManualClock>) {
    let clock = ManualClock::new();
    builder.options.clock = clock.clock();
    (builder.build().unwrap(), clock)
}

fn every(period: Duration) -> Repeat {
    Repeat::fixed_rate(period).unwrap()
}

fn forever(runs: &Tally) -> impl FnMut() -> ControlFlow<()> + use<> {
    let runs = runs.clone();
    move || {
        runs.bump();
        Continue(())
    }
}

/// Returns once a one-thread pool has run all that is due, and its series are waiting again.
fn catch_up(pool: &ThreadPool) {
    loop {
        let before = pool.stats().completed;
        pool.schedule(Duration::ZERO, || ())
            .unwrap()
            .join()
            .unwrap();
        if pool.stats().completed == before + 1 && pool.stats().tasks == before + 1 {
            return;
        }
    }
}

/// When each of the first five runs starts, in ms, if the first takes 170 ms and the rest none.
fn starts_after_a_slow_run(repeat: Repeat) -> Vec<u128> {
    let (pool, clock) = on_manual_clock(ThreadPool::single());
    let (time, mut starts) = (Arc::clone(&clock), Vec::new());
    let run = move || {
        starts.push(time.elapsed().as_millis());
        match starts.len() {
            1 => time.advance(ms(170)),
            5 => return Break(starts.clone()),
            _ => {}
        }
        Continue(())
    };
    let repeat = repeat.initial_delay(Duration::ZERO);
    let series = pool.schedule_repeating(repeat, run).unwrap();
    eventually("the first run ends", || pool.stats().completed > 0);
    while !series.is_finished() {
        catch_up(&pool);
        clock.advance(ms(10));
    }
    series.join().unwrap()
}

#[test]
fn rule_65_timers_run_by_due_time_then_submission_and_never_early() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let (log, ran) = mpsc::channel();
        for (name, delay) in [("c", 30), ("a", 10), ("d", 30), ("b", 10), ("e", 30)] {
            let log = log.clone();
            pool.schedule(ms(delay), move || log.send(name)).unwrap();
        }
        let ran_after = |step| {
            clock.advance(step);
            catch_up(&pool);
            ran.try_iter().collect::<String>()
        };
        let nano = Duration::from_nanos(1);
        assert_eq!(ran_after(ms(10) - nano), "");
        assert_eq!(ran_after(nano), "ab");
        assert_eq!(pool.stats().scheduled, 3);
        assert_eq!(ran_after(HOUR), "cde");
    });
}

#[test]
fn rule_66_an_endless_delay_neither_overflows_nor_holds_up_nearer_timers() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        clock.advance(HOUR);
        let never = pool.schedule(Duration::MAX, || ()).unwrap();
        let runs = Tally::new();
        let once = every(Duration::MAX).missed_ticks(MissedTickBehavior::Skip);
        pool.schedule_repeating(once.initial_delay(ms(1)), forever(&runs))
            .unwrap();
        let near = pool.schedule(ms(1), || 7).unwrap();
        clock.advance(HOUR * 24 * 365 * 100);
        assert_eq!(near.join().unwrap(), 7);
        catch_up(&pool);
        assert_eq!((never.is_finished(), runs.get()), (false, 1));
        assert!(Repeat::fixed_delay(Duration::ZERO).is_err());
    });
}

#[test]
fn rule_67_a_fixed_rate_catches_up_back_to_back() {
    bounded(|| {
        assert_eq!(
            starts_after_a_slow_run(every(ms(50))),
            [0, 170, 170, 170, 200]
        )
    });
}

#[test]
fn a_fixed_rate_can_delay_or_skip_missed_ticks() {
    bounded(|| {
        let starts = |missed| starts_after_a_slow_run(every(ms(50)).missed_ticks(missed));
        assert_eq!(starts(MissedTickBehavior::Delay), [0, 170, 220, 270, 320]);
        assert_eq!(starts(MissedTickBehavior::Skip), [0, 170, 200, 250, 300]);
    });
}

#[test]
fn rule_68_a_fixed_delay_counts_from_the_end_of_each_run() {
    bounded(|| {
        let starts = starts_after_a_slow_run(Repeat::fixed_delay(ms(50)).unwrap());
        assert_eq!(starts, [0, 220, 270, 320, 370]);
    });
}

#[test]
fn a_slightly_late_start_does_not_shift_a_delayed_series() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let runs = Tally::new();
        let repeat = every(ms(50)).missed_ticks(MissedTickBehavior::Delay);
        pool.schedule_repeating(repeat, forever(&runs)).unwrap();
        let late = if cfg!(windows) { 16 } else { 1 };
        for (step, expected) in [(50 + late, 1), (50 - late, 2)] {
            clock.advance(ms(step));
            catch_up(&pool);
            assert_eq!(runs.get(), expected);
        }
    });
}

#[test]
fn runs_of_a_series_never_overlap_or_pile_up() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::fixed(4));
        let gate = Gate::new();
        let wait = gate.task();
        let run = move || -> ControlFlow<()> {
            wait();
            Continue(())
        };
        let series = pool.schedule_repeating(every(ms(1)), run).unwrap();
        clock.advance(ms(1000));
        gate.await_arrivals(1);
        pool.schedule(Duration::ZERO, || ())
            .unwrap()
            .join()
            .unwrap();
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queued, stats.waiting), (1, 0, 0));
        gate.open();
        eventually("each tick has its run", || pool.stats().completed == 1001);
        assert_eq!(gate.arrived(), 1000);
        assert!(!series.is_finished());
    });
}

#[test]
fn rule_69_a_series_goes_on_after_a_panic_unless_it_is_to_end() {
    bounded(|| {
        let reported = Tally::new();
        let report = reported.task();
        let builder =
            ThreadPool::single().after_task(move |_, panic| panic.map_or((), |_| report()));
        let (pool, clock) = on_manual_clock(builder);
        let fails_twice = || {
            let mut runs = 0;
            move || {
                runs += 1;
                if runs < 3 {
                    quiet_panic("run failed")
                } else {
                    Break(runs)
                }
            }
        };
        let ends = every(ms(1)).on_panic(OnPanic::End);
        let ends = pool.schedule_repeating(ends, fails_twice());
        let goes_on = pool.schedule_repeating(every(ms(1)), fails_twice());
        clock.advance(HOUR);
        let error = ends.unwrap().join().unwrap_err();
        assert_eq!(error.to_string(), "the task panicked: run failed");
        assert_eq!(goes_on.unwrap().join().unwrap(), 3);
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.panicked, reported.get()), (4, 3, 3));
    });
}

/// Rule 70 has no counterpart to match: trap T3 says that the panic must be seen.
#[test]
fn rule_70_a_detached_timers_panic_is_counted() {
    bounded(|| {
        let (pool, _clock) = on_manual_clock(ThreadPool::single());
        drop(pool.schedule(Duration::ZERO, || quiet_panic("unwatched")));
        eventually("it is counted", || pool.stats().panicked == 1);
    });
}

/// A one-thread pool whose worker is at the gate and whose queue is full.
fn saturated(policy: Policy) -> (ThreadPool, Arc<ManualClock>, Gate) {
    let builder = ThreadPool::single().name("full").queue(Queue::Bounded(1));
    let (pool, clock) = on_manual_clock(builder.when_full(policy));
    let gate = Gate::new();
    pool.execute(gate.task()).unwrap();
    pool.execute(|| ()).unwrap();
    (pool, clock, gate)
}

#[test]
fn due_tasks_wait_for_room_under_every_policy() {
    use Policy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
    for policy in [Abort, Block, CallerRuns, Discard, DiscardOldest] {
        bounded(move || {
            let (pool, clock, gate) = saturated(policy);
            let thread_name = || std::thread::current().name().map(String::from);
            let timers = [1, 2, 3].map(|delay| pool.schedule(ms(delay), thread_name).unwrap());
            clock.advance(HOUR);
            eventually("all three wait", || pool.stats().waiting == 3);
            gate.open();
            for timer in timers {
                assert_eq!(timer.join().unwrap().unwrap(), "full-1");
            }
            let stats = pool.stats();
            assert_eq!((stats.rejected, stats.dropped, stats.completed), (0, 0, 5));
        });
    }
}

#[test]
fn a_queued_timer_is_neither_evicted_nor_expired() {
    bounded(|| {
        let builder = ThreadPool::single().queue(Queue::Bounded(1));
        let builder = builder.when_full(Policy::DiscardOldest);
        let (pool, clock) = on_manual_clock(builder.max_queue_wait(ms(1)));
        let gate = Gate::new();
        pool.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        let timer = pool.schedule(Duration::ZERO, || 7).unwrap();
        eventually("it is queued", || pool.stats().queued == 1);
        clock.advance(HOUR);
        let newcomer = pool.submit(|| ()).unwrap();
        assert!(matches!(newcomer.join(), Err(TaskError::Discarded)));
        gate.open();
        assert_eq!(timer.join().unwrap(), 7);
    });
}

/// Also rule 73 and trap T10.
#[test]
fn cancelling_drops_the_captures_at_once_wherever_the_timer_is() {
    bounded(|| {
        let (pool, clock, _gate) = saturated(Policy::Abort);
        let dropped = Tally::new();
        let [due, far] = [ms(1), HOUR].map(|delay| {
            let capture = dropped.on_drop();
            pool.schedule(delay, move || drop(capture)).unwrap()
        });
        clock.advance(ms(1));
        eventually("one waits for room", || pool.stats().waiting == 1);
        assert!(due.cancel() && dropped.get() == 1);
        assert!(far.cancel_if_queued() && dropped.get() == 2);
        let stats = pool.stats();
        assert_eq!((stats.waiting, stats.scheduled), (0, 0));
        assert_eq!(stats.dropped_by.cancelled, 2);
        assert!(matches!(far.join(), Err(TaskError::Cancelled)));
    });
}

/// Also the JDK's `ScheduledTickleService`.
#[test]
fn a_series_cancelled_during_a_run_is_interrupted_and_does_not_run_again() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let (runs, dropped) = (Tally::new(), Tally::new());
        let (count, capture) = (runs.task(), dropped.on_drop());
        let run = move || -> ControlFlow<()> {
            let _held = &capture;
            count();
            _ = crate::sleep(Duration::MAX);
            Continue(())
        };
        let series = pool.schedule_repeating(every(ms(1)), run).unwrap();
        clock.advance(HOUR);
        eventually("it runs", || runs.get() == 1);
        assert!(series.cancel());
        assert!(matches!(series.join(), Err(TaskError::Interrupted)));
        catch_up(&pool);
        assert_eq!((runs.get(), dropped.get()), (1, 1));
    });
}

/// A one-shot timer and a series that ends after its second run, both first due in an hour.
fn one_of_each(pool: &crate::Executor) -> [TaskHandle<()>; 2] {
    let mut runs = 0;
    let twice = move || {
        runs += 1;
        if runs == 2 { Break(()) } else { Continue(()) }
    };
    let series = pool.schedule_repeating(every(HOUR), twice).unwrap();
    [pool.schedule(HOUR, || ()).unwrap(), series]
}

#[test]
fn rule_71_a_shutdown_keeps_the_chosen_kinds_and_cancels_the_rest() {
    for (keep, expected) in [
        (KeepTimers::default(), [true, false]),
        (KeepTimers::None, [false, false]),
        (KeepTimers::Repeating, [false, true]),
        (KeepTimers::All, [true, true]),
    ] {
        bounded(move || {
            let (pool, clock) = on_manual_clock(ThreadPool::single().keep_timers(keep));
            let timers = one_of_each(&pool);
            pool.shutdown();
            assert!(pool.schedule(ms(1), || ()).is_err());
            assert_eq!(
                timers.each_ref().map(|timer| !timer.is_finished()),
                expected
            );
            assert!(keep == KeepTimers::None || pool.state() == State::Shutdown);
            clock.advance(HOUR * 2);
            let ran = timers.map(|timer| match timer.join() {
                Err(TaskError::Cancelled) => false,
                result => result.map(|()| true).unwrap(),
            });
            assert_eq!(ran, expected);
            assert!(pool.await_termination(PATIENCE));
        });
    }
}

#[test]
fn rule_71_giving_up_one_shots_after_a_shutdown_spares_those_already_due() {
    bounded(|| {
        let (pool, clock, gate) = saturated(Policy::Abort);
        let [due, far] = [ms(1), HOUR].map(|delay| pool.schedule(delay, || ()).unwrap());
        pool.shutdown();
        clock.advance(ms(1));
        pool.set_keep_timers(KeepTimers::None);
        assert!(matches!(far.join(), Err(TaskError::Cancelled)));
        gate.open();
        due.join().unwrap();
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn a_shutdown_cancels_a_series_that_is_queued_or_in_line() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single().queue(Queue::Bounded(1)));
        let (gate, runs) = (Gate::new(), Tally::new());
        pool.execute(gate.task()).unwrap();
        let both = [(); 2].map(|()| pool.schedule_repeating(every(ms(1)), forever(&runs)));
        clock.advance(ms(1));
        eventually("one waits for room", || pool.stats().waiting == 1);
        pool.shutdown();
        for series in both {
            assert!(matches!(series.unwrap().join(), Err(TaskError::Cancelled)));
        }
        gate.open();
        assert!(pool.await_termination(PATIENCE) && runs.get() == 0);
    });
}

#[test]
fn a_cancelled_timer_does_not_delay_termination() {
    bounded(|| {
        let (pool, _clock) = on_manual_clock(ThreadPool::single());
        pool.prestart_core_threads().unwrap();
        let timer = pool.schedule(HOUR, || ()).unwrap();
        pool.shutdown();
        assert!(!pool.await_termination(Duration::ZERO));
        timer.cancel();
        assert!(pool.await_termination(PATIENCE));
    });
}

#[test]
fn dropping_the_pool_cancels_what_is_not_yet_due() {
    bounded(|| {
        let (pool, _clock) = on_manual_clock(ThreadPool::single().keep_timers(KeepTimers::All));
        let timers = one_of_each(&pool);
        let due = pool.schedule(Duration::ZERO, || ()).unwrap();
        drop(pool);
        due.join().unwrap();
        for timer in timers {
            assert!(matches!(timer.join(), Err(TaskError::Cancelled)));
        }
    });
}

#[test]
fn rule_72_a_stop_hands_back_one_shots_in_order_and_settles_series() {
    bounded(|| {
        let (pool, clock, gate) = saturated(Policy::Abort);
        let (log, ran) = mpsc::channel();
        let timers = [(3, HOUR * 2), (2, HOUR), (1, ms(1))].map(|(id, delay)| {
            let log = log.clone();
            pool.schedule(delay, move || log.send(id).unwrap()).unwrap()
        });
        let series = pool.schedule_repeating(every(HOUR), forever(&Tally::new()));
        clock.advance(ms(1));
        eventually("one waits for room", || pool.stats().waiting == 1);
        let jobs = pool.shutdown_now();
        assert!(matches!(series.unwrap().join(), Err(TaskError::Stopped)));
        assert!(jobs.len() == 4 && !timers.iter().any(TaskHandle::is_finished));
        jobs.into_iter().for_each(crate::Job::run);
        assert_eq!(ran.try_iter().collect::<Vec<_>>(), [1, 2, 3]);
        gate.open();
        assert!(pool.await_termination(PATIENCE));
    });
}

/// Also rule 25, and the JDK's `ZeroCorePoolSize`, `ThreadRestarts` and `ModifyCorePoolSize`.
#[test]
fn rule_73_a_pool_with_no_core_thread_starts_one_only_when_the_timer_is_due() {
    bounded(|| {
        let starts = Tally::new();
        let builder = ThreadPool::builder().core_threads(0).keep_alive(ms(1));
        let (pool, clock) = on_manual_clock(builder.on_thread_start(starts.task()));
        let timer = pool.schedule(HOUR, || ()).unwrap();
        for (core, max) in [(4, 8), (0, 1)] {
            pool.resize(core, max).unwrap();
            clock.advance(ms(10));
        }
        pool.shutdown();
        assert_eq!(pool.stats().largest, 0);
        clock.advance(HOUR);
        timer.join().unwrap();
        assert!(pool.await_termination(PATIENCE) && starts.get() == 1);
    });
}

#[test]
fn a_due_task_that_finds_no_thread_tries_again() {
    bounded(|| {
        let builder = ThreadPool::single().thread_factory(|_, _| Err(std::io::Error::other("no")));
        let (pool, clock) = on_manual_clock(builder);
        let timer = pool.schedule(Duration::ZERO, || 7).unwrap();
        eventually("it is refused and put back", || {
            pool.stats().failed_starts == 1 && pool.stats().scheduled == 1
        });
        pool.set_thread_factory(|thread, body| thread.spawn(body));
        clock.advance(HOUR);
        assert_eq!(timer.join().unwrap(), 7);
    });
}

#[test]
fn a_worker_that_joins_a_timer_runs_it_when_it_is_due() {
    for queue in [Queue::Unbounded, Queue::Handoff] {
        bounded(move || {
            let (pool, clock) = on_manual_clock(ThreadPool::single().queue(queue));
            let (executor, time) = (pool.executor(), Arc::clone(&clock));
            let outer = pool.submit(move || {
                let mut set = executor.task_set();
                set.insert(executor.schedule(ms(9), || ()).unwrap());
                let joined = executor
                    .schedule(ms(5), move || time.elapsed())
                    .unwrap()
                    .join();
                (joined.unwrap(), set.flatten().count())
            });
            eventually("both are scheduled", || pool.stats().scheduled == 2);
            clock.advance(ms(5));
            eventually("the first has run", || pool.stats().completed == 1);
            clock.advance(ms(4));
            assert_eq!(outer.unwrap().join().unwrap(), (ms(5), 1));
        });
    }
}

#[test]
fn a_pool_without_timers_or_deadlines_reads_no_clock_and_has_no_timer_thread() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::fixed(2).queue(Queue::Bounded(1)));
        let gate = Gate::new();
        while pool.execute(gate.task()).is_ok() {}
        gate.open();
        pool.reserve_blocking()
            .unwrap()
            .submit(|| ())
            .unwrap()
            .join()
            .unwrap();
        assert!(!crate::engine::has_clock_thread(&pool.shared));
        assert_eq!(clock.reads(), 0);
    });
}

#[test]
fn a_waiting_timer_does_not_poll_the_clock() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        pool.schedule(HOUR, || ()).unwrap();
        for _ in 0..1000 {
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        // One read to schedule, and one for each of the thread's at most two looks.
        assert!(clock.reads() <= 3, "{} reads", clock.reads());
    });
}

#[test]
fn every_worker_leaves_when_the_last_due_timer_has_left_the_line() {
    bounded(|| {
        for _ in 0..50 {
            let (pool, clock) = on_manual_clock(ThreadPool::fixed(4).queue(Queue::Handoff));
            pool.prestart_core_threads().unwrap();
            for _ in 0..6 {
                pool.schedule(ms(5), || ()).unwrap();
            }
            pool.shutdown();
            clock.advance(ms(5));
            eventually("it terminates", || pool.state() == State::Terminated);
        }
    });
}

#[test]
fn a_worker_that_joins_a_series_runs_it() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let executor = pool.executor();
        let outer = pool.submit(move || one_of_each(&executor).map(|timer| timer.join().is_ok()));
        eventually("both are scheduled", || pool.stats().scheduled == 2);
        clock.advance(HOUR * 2);
        assert_eq!(outer.unwrap().join().unwrap(), [true, true]);
        assert_eq!(pool.stats().completed, 4);
    });
}

#[test]
fn a_series_that_was_run_out_of_turn_is_in_the_queue_only_once() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let (executor, gate) = (pool.executor(), Gate::new());
        let hold_worker = gate.task();
        pool.execute(move || {
            let series = executor.schedule_repeating(every(ms(10)), || Continue(()));
            let mut set = executor.task_set();
            set.insert(series.unwrap());
            set.insert(executor.schedule(ms(15), || ()).unwrap());
            set.next();
            hold_worker();
        })
        .unwrap();
        eventually("both are scheduled", || pool.stats().scheduled == 2);
        let others = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        for (step, completed) in [(10, 1), (5, 2)] {
            clock.advance(ms(step));
            eventually("it has run", || pool.stats().completed == completed);
        }
        gate.await_arrivals(1);
        clock.advance(ms(5));
        eventually("the series is queued", || pool.stats().queued == 4);
        assert!(others.iter().all(TaskHandle::cancel));
        let stats = pool.stats();
        gate.open();
        assert_eq!((stats.queued, stats.active), (1, 1));
    });
}

#[test]
fn a_newcomer_looks_past_only_so_many_queued_timers() {
    for (timers, evicts) in [(256, true), (257, false)] {
        bounded(move || {
            let builder = ThreadPool::single().queue(Queue::Bounded(timers + 1));
            let (pool, _clock) = on_manual_clock(builder.when_full(Policy::DiscardOldest));
            let gate = Gate::new();
            pool.execute(gate.task()).unwrap();
            (0..timers).for_each(|_| drop(pool.schedule(Duration::ZERO, || ())));
            eventually("all are queued", || pool.stats().queued == timers);
            let [older, newer] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
            assert_eq!(
                (older.is_finished(), newer.is_finished()),
                (evicts, !evicts)
            );
        });
    }
}

#[test]
fn near_and_distant_timers_keep_their_order_through_many_cancels() {
    bounded(|| {
        let (pool, clock) = on_manual_clock(ThreadPool::single());
        let (log, ran) = mpsc::channel();
        let mut random = fastrand::Rng::with_seed(7);
        let mut expected = Vec::new();
        for id in 0..4000 {
            let (log, delay) = (log.clone(), ms(random.u64(1..40) * 100));
            let timer = pool.schedule(delay, move || log.send(id)).unwrap();
            match random.u8(0..8) {
                0 => expected.push((clock.elapsed() + delay, id)),
                _ => assert!(timer.cancel()),
            }
            if id % 100 == 99 {
                clock.advance(ms(200));
                catch_up(&pool);
                expected.sort_unstable();
                let due = expected.extract_if(.., |(due, _)| *due <= clock.elapsed());
                assert!(ran.try_iter().eq(due.map(|(_, id)| id).collect::<Vec<_>>()));
                assert_eq!(pool.stats().scheduled, expected.len());
            }
        }
    });
}
