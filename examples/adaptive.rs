//! An adaptive pool beside the best fixed size and threads-first growth, on real threads.
//!
//! `cargo run --release --example adaptive -- [equal | mixed | heavy-tailed]` takes three minutes.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::{Arc, Condvar, Mutex};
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

/// What the tasks call. Its knee is the number of calls at once at which it does the most.
#[derive(Default)]
struct Downstream {
    /// The calls in progress, and the knee.
    state: Mutex<(usize, usize)>,
    call_ended: Condvar,
    /// The lengths of the calls that have ended, without their waits and their crowding.
    work_done: Mutex<Duration>,
}

impl Downstream {
    fn call(&self, work: Work, length: Duration) {
        let must_wait = |(calls, knee): &mut _| matches!(work, Work::Queue) && calls >= knee;
        let state = self.state.lock().unwrap();
        let mut state = self.call_ended.wait_while(state, must_wait).unwrap();
        state.0 += 1;
        let crowding = (state.0 as f64 / state.1 as f64).max(1.0);
        drop(state);
        // A crowded call can take minutes, so the end of a run interrupts it.
        let sleep = |time| _ = corepool::sleep(time);
        match work {
            Work::Sleep | Work::Queue => sleep(length),
            Work::Compute(speed) => compute(speed * length.as_secs_f64()),
            Work::Collapse => sleep(length.mul_f64(crowding * crowding.min(10.0))),
        }
        self.state.lock().unwrap().0 -= 1;
        self.call_ended.notify_one();
        *self.work_done.lock().unwrap() += length;
    }

    /// In tasks of the mean length. A plain count would mostly show the luck of the draw.
    fn tasks_done(&self) -> f64 {
        self.work_done.lock().unwrap().div_duration_f64(MEAN_TASK)
    }

    fn set_knee(&self, knee: usize) {
        self.state.lock().unwrap().1 = knee;
        self.call_ended.notify_all();
    }
}

struct Figures {
    throughput: f64,
    running: f64,
}

/// Keeps the queue full, and gives each knee `each` of time.
fn measure(pool: Builder, work: Work, times: Times, knees: &[usize], each: Duration) -> Figures {
    let pool = pool.queue(Queue::Bounded(500)).when_full(Policy::Block);
    let (pool, downstream) = (pool.build().unwrap(), Arc::<Downstream>::default());
    let task = || {
        let (downstream, length) = (Arc::clone(&downstream), times.draw());
        move || downstream.call(work, length)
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
    let growing = |growth| {
        let pool = ThreadPool::builder().core_threads(CORE).max_threads(MAX);
        pool.growth(growth)
    };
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

fn main() -> ExitCode {
    let times = match env::args().nth(1).as_deref() {
        None | Some("equal") => Times::Equal,
        Some("mixed") => Times::Mixed,
        Some("heavy-tailed") => Times::HeavyTailed,
        Some(other) => {
            eprintln!("task times are equal, mixed or heavy-tailed, not {other:?}");
            return ExitCode::FAILURE;
        }
    };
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
    let rows =
        cases.map(|(name, work, knees)| thread::spawn(move || compare(name, work, times, knees)));
    for row in rows {
        println!("{}", row.join().unwrap());
    }
    ExitCode::SUCCESS
}
