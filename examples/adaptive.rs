//! An adaptive pool on real threads.
//!
//! `cargo run --release --example adaptive -- [equal | mixed | heavy-tailed]` sets it beside the
//! best fixed size and threads-first growth, and takes three minutes. `surge` takes one minute,
//! `outage` under three, and `stuck` a few seconds.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::{Arc, Barrier, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use corepool::{Builder, Growth, Policy, Queue, ThreadPool};

const CORE: usize = 2;
const MAX: usize = 200;
const MEAN_TASK: Duration = Duration::from_millis(10);
/// An adaptive pool has this long for each knee, and the end of that time is measured.
const TO_FIND: Duration = Duration::from_secs(30);
const MEASURED: Duration = Duration::from_secs(10);
const WARM_UP: Duration = Duration::from_secs(2);
const QUEUE: Queue = Queue::Bounded(500);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Times {
    Equal,
    /// One task in five takes 16 times as long as the others.
    Mixed,
    /// Pareto with shape 1.5, cut off at 100 times the mean.
    HeavyTailed,
}

impl Times {
    fn draw(self) -> Duration {
        MEAN_TASK.mul_f64(match self {
            Self::Equal => 1.0,
            Self::Mixed if fastrand::u8(..5) == 0 => 4.0,
            Self::Mixed => 0.25,
            Self::HeavyTailed => ((1.0 - fastrand::f64()).powf(-1.0 / 1.5) / 3.0).min(100.0),
        })
    }
}

#[derive(Clone, Copy)]
enum Work {
    Sleep,
    /// With the steps of [`compute`] that one core does in a second.
    Compute(f64),
    /// Calls past the knee wait their turn.
    Queue,
    /// With twice as many calls as the knee, half as much gets done, down to a tenth.
    Collapse,
}

fn compute(steps: f64) {
    (0..steps as u64).fold(1_u64, |state, step| {
        black_box(state.wrapping_mul(31) ^ step)
    });
}

fn steps_in_a_second() -> f64 {
    const STEPS: f64 = 2e8;
    let start = Instant::now();
    compute(STEPS);
    STEPS / start.elapsed().as_secs_f64()
}

/// What calls do while the downstream is down.
#[derive(Clone, Copy, PartialEq)]
enum Outage {
    /// They go on when it is back.
    Hang,
    FailFast,
}

/// What the tasks call. Its knee is the number of calls at once at which it does the most.
#[derive(Default)]
struct Downstream {
    /// The calls in progress, and the knee.
    state: Mutex<(usize, usize)>,
    call_ended: Condvar,
    outage: Mutex<Option<Outage>>,
    /// The lengths of the calls that were answered, without their waits and their crowding.
    work_done: Mutex<Duration>,
}

impl Downstream {
    /// The caller gives up after `patience`, unless the pool interrupts it before.
    fn call(&self, work: Work, length: Duration, patience: Duration) {
        let (start, outage) = (Instant::now(), || *self.outage.lock().unwrap());
        if outage() == Some(Outage::FailFast) {
            return thread::sleep(length / 10);
        }
        let sleep = |time: Duration| {
            let left = patience.saturating_sub(start.elapsed());
            corepool::sleep(time.min(left)).is_ok() && time <= left
        };
        let must_wait = |(calls, knee): &mut _| matches!(work, Work::Queue) && calls >= knee;
        let state = self.state.lock().unwrap();
        self.call_ended.wait_while(state, must_wait).unwrap().0 += 1;
        let mut is_awaited = true;
        while is_awaited && outage() == Some(Outage::Hang) {
            is_awaited = sleep(SECOND / 20);
        }
        let (calls, knee) = *self.state.lock().unwrap();
        let crowding = (calls as f64 / knee as f64).max(1.0);
        let is_answered = is_awaited
            && match work {
                Work::Sleep | Work::Queue => sleep(length),
                Work::Compute(speed) => {
                    compute(speed * length.as_secs_f64());
                    true
                }
                Work::Collapse => sleep(length.mul_f64(crowding * crowding.min(10.0))),
            };
        self.state.lock().unwrap().0 -= 1;
        self.call_ended.notify_one();
        if is_answered {
            *self.work_done.lock().unwrap() += length;
        }
    }

    /// In tasks of the mean length. A plain count would mostly show the luck of the draw.
    fn tasks_done(&self) -> f64 {
        self.work_done.lock().unwrap().div_duration_f64(MEAN_TASK)
    }

    /// Waits for `time`, and gives the tasks done in each second of it.
    fn rate_over(&self, time: Duration) -> f64 {
        let (start, before) = (Instant::now(), self.tasks_done());
        thread::sleep(time);
        (self.tasks_done() - before) / start.elapsed().as_secs_f64()
    }

    fn set_knee(&self, knee: usize) {
        self.state.lock().unwrap().1 = knee;
        self.call_ended.notify_all();
    }
}

fn growing(growth: Growth) -> Builder {
    let pool = ThreadPool::builder().core_threads(CORE).max_threads(MAX);
    pool.growth(growth).queue(QUEUE)
}

struct Figures {
    throughput: f64,
    running: f64,
}

/// Keeps the queue full, and gives each knee `each` of time.
fn measure(pool: Builder, work: Work, times: Times, knees: &[usize], each: Duration) -> Figures {
    let pool = pool.queue(QUEUE).when_full(Policy::Block);
    let (pool, downstream) = (pool.build().unwrap(), Arc::<Downstream>::default());
    let task = || {
        let (downstream, length) = (Arc::clone(&downstream), times.draw());
        move || downstream.call(work, length, Duration::MAX)
    };
    downstream.set_knee(knees[0]);
    thread::scope(|scope| {
        scope.spawn(|| while pool.execute(task()).is_ok() {});
        for &next in &knees[1..] {
            thread::sleep(each);
            downstream.set_knee(next);
        }
        thread::sleep(each - MEASURED);
        let (start, before) = (Instant::now(), downstream.tasks_done());
        let mut running = Vec::new();
        while start.elapsed() < MEASURED {
            running.push(pool.stats().active as f64);
            thread::sleep(Duration::from_millis(20));
        }
        let throughput = (downstream.tasks_done() - before) / start.elapsed().as_secs_f64();
        pool.shutdown_now();
        let running = running.iter().sum::<f64>() / running.len() as f64;
        Figures {
            throughput,
            running,
        }
    })
}

/// One row of the table. The last knee is the best fixed size.
fn compare(name: &str, work: Work, times: Times, knees: &[usize]) -> String {
    let best = knees[knees.len() - 1];
    let steady = |pool| measure(pool, work, times, &[best], WARM_UP + MEASURED);
    let fixed = steady(ThreadPool::fixed(best));
    let beside_fixed = |pool: Figures| {
        let share = 100.0 * pool.throughput / fixed.throughput;
        format!("{share:4.0}% {:7.1}", pool.running)
    };
    let threads_first = beside_fixed(steady(growing(Growth::ThreadsFirst)));
    let adaptive = beside_fixed(measure(
        growing(Growth::Adaptive),
        work,
        times,
        knees,
        TO_FIND,
    ));
    let rate = fixed.throughput;
    format!("{name:25}{best:4} {rate:7.0}   {threads_first}   {adaptive}")
}

/// Prints a row for each case, and runs them all at once.
fn side_by_side<T: Send>(cases: impl IntoIterator<Item = T>, row: impl Fn(T) -> String + Sync) {
    thread::scope(|scope| {
        let spawn = |case| scope.spawn(|| row(case));
        for row in cases.into_iter().map(spawn).collect::<Vec<_>>() {
            println!("{}", row.join().unwrap());
        }
    });
}

fn knees(times: Times) {
    println!("{:25}  best fixed   threads first        adaptive", "");
    println!("{:25}size tasks/s   share running   share running", "");

    // These two need the machine to themselves.
    let cores = thread::available_parallelism().map_or(CORE, |cores| cores.get().clamp(CORE, MAX));
    let computing = Work::Compute(steps_in_a_second());
    println!("{}", compare("computing", computing, times, &[cores]));
    println!("{}", compare("sleeping", Work::Sleep, times, &[MAX]));

    let cases: [(_, _, &[_]); 8] = [
        ("serves 5", Work::Queue, &[5]),
        ("serves 20", Work::Queue, &[20]),
        ("serves 8, then 32", Work::Queue, &[8, 32]),
        ("serves 32, then 8", Work::Queue, &[32, 8]),
        ("collapses past 5", Work::Collapse, &[5]),
        ("collapses past 20", Work::Collapse, &[20]),
        ("collapses past 8, then 32", Work::Collapse, &[8, 32]),
        ("collapses past 32, then 8", Work::Collapse, &[32, 8]),
    ];
    side_by_side(cases, |(name, work, knees)| {
        compare(name, work, times, knees)
    });
}

/// An idle pool gets a minute of random arrivals, with random lengths, that need 50 threads.
fn surge(mean: Duration) -> String {
    let pool = growing(Growth::Adaptive).build().unwrap();
    let random = |mean: Duration| mean.mul_f64(-(1.0 - fastrand::f64()).ln());
    let (start, mut due) = (Instant::now(), Duration::ZERO);
    let (mut offered, mut refused) = (0.0, 0.0);
    while due < 60 * SECOND {
        thread::sleep(due.saturating_sub(start.elapsed()));
        let length = random(mean);
        if pool.execute(move || thread::sleep(length)).is_err() {
            refused += 1.0;
        }
        offered += 1.0;
        due += random(mean / 50);
    }
    format!(
        "tasks of {mean:?}: {:.1}% refused",
        100.0 * refused / offered
    )
}

/// Who ends a call that has taken a second.
#[derive(Clone, Copy, PartialEq)]
enum TimeOut {
    Nobody,
    Pool,
    /// The pool cannot tell such a task from one that went well.
    Client,
}

/// Keeps the queue full, while a service that collapses past 8 goes down for `time`.
fn recover((name, outage, time_out, time): (&str, Outage, TimeOut, Duration)) -> String {
    let pool = growing(Growth::Adaptive).when_full(Policy::Block);
    let (pool, patience) = match time_out {
        TimeOut::Nobody => (pool, Duration::MAX),
        TimeOut::Pool => (pool.max_run_time(SECOND), Duration::MAX),
        TimeOut::Client => (pool, SECOND),
    };
    let (pool, downstream) = (pool.build().unwrap(), Arc::<Downstream>::default());
    let task = || {
        let downstream = Arc::clone(&downstream);
        move || downstream.call(Work::Collapse, MEAN_TASK, patience)
    };
    downstream.set_knee(8);
    thread::scope(|scope| {
        scope.spawn(|| while pool.execute(task()).is_ok() {});
        thread::sleep(MEASURED);
        let before = downstream.rate_over(MEASURED);
        *downstream.outage.lock().unwrap() = Some(outage);
        thread::sleep(time);
        *downstream.outage.lock().unwrap() = None;
        let running = pool.stats().active;
        let shares = [SECOND; 20].map(|time| 100.0 * downstream.rate_over(time) / before);
        pool.shutdown_now();
        let back = shares.iter().position(|&share| share >= 80.0);
        let back = back.map_or("never".to_owned(), |second| format!("{} s", second + 1));
        let later = shares[10..].iter().sum::<f64>() / 10.0;
        format!("{name:25}{running:7} {back:>9} {later:11.0}%")
    })
}

fn outages() {
    println!("{:25}running 80% after from 10 s on", "");
    let (long, short) = (120 * SECOND, 10 * SECOND);
    let cases = [
        ("calls hang", Outage::Hang, TimeOut::Nobody, long),
        ("the pool times them out", Outage::Hang, TimeOut::Pool, long),
        (
            "the client times them out",
            Outage::Hang,
            TimeOut::Client,
            long,
        ),
        ("calls fail fast", Outage::FailFast, TimeOut::Nobody, short),
    ];
    side_by_side(cases, recover);
}

/// 24 tasks wait for one that is queued behind them, in a way that the pool cannot see.
fn stuck() {
    let pool = growing(Growth::Adaptive).build().unwrap();
    let (start, all_run) = (Instant::now(), Arc::new(Barrier::new(26)));
    for _ in 0..25 {
        let all_run = Arc::clone(&all_run);
        pool.execute(move || _ = all_run.wait()).unwrap();
    }
    all_run.wait();
    println!("24 tasks waited {:.1?} for the 25th", start.elapsed());
}

fn main() -> ExitCode {
    match env::args().nth(1).as_deref() {
        None | Some("equal") => knees(Times::Equal),
        Some("mixed") => knees(Times::Mixed),
        Some("heavy-tailed") => knees(Times::HeavyTailed),
        Some("surge") => side_by_side([SECOND / 100, SECOND / 10, SECOND], surge),
        Some("outage") => outages(),
        Some("stuck") => stuck(),
        Some(other) => {
            eprintln!("choose equal, mixed, heavy-tailed, surge, outage or stuck, not {other:?}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
