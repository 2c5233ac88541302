//! What each workload does, in words.

use std::time::Duration;

use crate::workload::*;

impl Workload {
    pub fn describe(&self) -> String {
        let Self { tasks, workers, .. } = self;
        let work = match self.work {
            Work::Calls(Calls::Burst { producers }) => {
                format!("{tasks} tiny tasks, with room for all. Producers: {producers}")
            }
            Work::Calls(Calls::Bounded { producers }) => format!(
                "{tasks} tiny tasks through a queue of {BOUNDED_CAPACITY}, waiting when it is \
                 full. Producers: {producers}"
            ),
            Work::Calls(Calls::Handles) => format!("Submit {tasks} tiny tasks, then join them all"),
            Work::Calls(Calls::Window { open }) => {
                format!("Submit {tasks} tiny tasks, and join the oldest whenever {open} are open")
            }
            Work::Calls(Calls::Steady { per_second }) => format!(
                "{tasks} tiny tasks at random (Poisson) moments, {per_second} a second: the CPU \
                 time of the pool's threads"
            ),
            Work::Map(length) => format!(
                "Map {tasks} items of {length:?}, each the size of a capture, with no option. \
                 Only rayon keeps no order"
            ),
            Work::ChunkedMap => format!(
                "Map {tasks} tiny items, each the size of a capture: corepool in order and \
                 {CHUNK_SIZE} to a task, rayon in no order"
            ),
            Work::Scope => format!("{tasks} tiny borrowing tasks in one scope, with room for all"),
            Work::Calls(Calls::RoundTrip) => {
                format!(
                    "Submit one task and join it, back to back, {tasks} times or for {:?}",
                    trips_time(*tasks)
                )
            }
            Work::Calls(Calls::ColdWake) => {
                format!("Submit one task and join it, {tasks} times, {COLD_PAUSE:?} apart")
            }
            Work::Calls(Calls::LongTasks) => {
                format!("{tasks} tasks of {TASK_LENGTH:?}, against the ideal time")
            }
            Work::Calls(Calls::Tenfold) => {
                format!("A burst of {tasks} tiny tasks, then one of ten times as many")
            }
            Work::Calls(Calls::Memory) => {
                format!("Resident memory with {tasks} tiny tasks queued, and after they have run")
            }
            Work::Calls(Calls::Idle) => format!("CPU time of the idle pool, after {tasks} tasks"),
            Work::Awaited(awaited) => awaited.describe(self.awaiting_time()),
            Work::Streams { capacity, length } => format!(
                "{tasks} items, each the size of a capture, in streams of {} through a buffer of \
                 {capacity} to a task on tokio's multi_thread runtime. tokio sends over its mpsc \
                 channel from spawn_blocking",
                length.min(*tasks)
            ),
            Work::BuildAndDrop => {
                format!("Build a pool, join one task and drop the pool, {tasks} times")
            }
            Work::Crowd(crowd) => format!(
                "The caller's CPU time with N = {tasks}, and with ten times that. {}",
                crowd.describe()
            ),
            Work::Keys(Keys::Bounded { keys }) => format!(
                "{tasks} tiny tasks, each with a random one of {keys} keys, through a queue of \
                 {BOUNDED_CAPACITY}. Only crossbeam keeps no order"
            ),
            Work::Keys(Keys::OneSlow) => format!(
                "{tasks} tasks {KEY_SPACING:?} apart, of which 1 in {SLOW_KEY_EVERY} has a slow key \
                 and takes {SLOW_KEY_TASK:?}: the wait of the other {QUICK_KEYS} keys"
            ),
            Work::Groups(Groups::FloodAndQuiet) => format!(
                "One group sends {tasks} tasks of {LONG_TASK:?} at twice the pool's pace, to a queue \
                 of {FLOOD_CAPACITY}: the wait and refusals of another, which sends 1 for every \
                 {QUIET_EVERY} of them. crossbeam has no groups"
            ),
            Work::Groups(Groups::FloodAlone) => {
                "The flooding group of `flood` alone: how busy it keeps the workers".to_owned()
            }
            Work::Groups(Groups::Shares) => format!(
                "Two groups always have tasks waiting, of {SHORT_TASK:?} and {LONG_TASK:?}, until \
                 {tasks} have run: the first's share of the workers' time. crossbeam has no groups"
            ),
            Work::Timers(Timers::Cancel) => format!(
                "Schedule {tasks} timers hours away, then cancel them: the time for both and for \
                 freeing them, and resident memory after each"
            ),
            Work::Timers(Timers::Lateness) => format!("How late {tasks} timers start"),
        };
        let condition = match self.condition {
            Condition::Quiet => "",
            Condition::Busy => " One busy thread for each CPU competes.",
            Condition::Pinned => " All is pinned to one CPU.",
        };
        let extra = match self.extra {
            None => String::new(),
            Some(Extra::Deadline) => {
                format!(" corepool alone has a longest wait, of {QUEUE_WAIT:?}.")
            }
            Some(Extra::Priority) => {
                format!(
                    " corepool alone has a priority queue, and {PRIORITIES} priorities in turn."
                )
            }
            Some(Extra::Spawn) => " corepool is called through `spawn`.".to_owned(),
            Some(Extra::Timeout) => " corepool alone gives each call a time budget.".to_owned(),
            Some(Extra::Limits) => {
                " corepool alone puts the calls in groups, which have weights and rates.".to_owned()
            }
            Some(Extra::Callback) => " Each is the callback of an empty task: through \
                `on_complete`, or a tokio task that awaits spawn_blocking."
                .to_owned(),
            Some(Extra::Watched) => {
                " corepool alone has a longest wait, metrics with a Prometheus \
                                     recorder, 1 task in 64 timed, and tracing outside any span."
                    .to_owned()
            }
        };
        format!("{work}. Workers: {workers}.{condition}{extra}")
    }
}

impl Awaited {
    fn describe(self, time: Duration) -> String {
        let job = match self.job {
            Job::Empty => "a tiny task".to_owned(),
            Job::Pread => "a cached pread of 4 KiB".to_owned(),
            Job::Stat => "a stat".to_owned(),
            Job::Sqlite => "a point query on an SQLite file".to_owned(),
            Job::Sleep => format!("a sleep of {SLEEP_LENGTH:?}"),
        };
        let flavor = match self.flavor {
            Flavor::CurrentThread => "current_thread",
            Flavor::MultiThread => "multi_thread",
        };
        let callers = match self.callers {
            Callers::OwnTasks => "each in a task of its own",
            Callers::Joined => "all in one join_all",
        };
        let probe = match self.probe {
            None => "",
            Some(Probe::Timer) => ": how late a timer on that runtime is",
            Some(Probe::Echo) => ": the time for an echo from that runtime over a loopback socket",
        };
        format!(
            "Await {job} again and again for {time:?} on tokio's {flavor} runtime, with {} in \
             flight, {callers}{probe}",
            self.in_flight
        )
    }
}

impl Crowd {
    fn describe(self) -> &'static str {
        match self {
            Self::Tenants => {
                "One more call, while N groups each have a task queued and one in line"
            }
            Self::Keys => "One more call, while N keys each wait to retry and have a task in line",
            Self::Waiters => {
                "One more call and its cancel, while N of a hundredth as many groups wait in line"
            }
            Self::Retries => "A stop, for each of N groups that wait to retry",
            Self::BlockedWorkers => {
                "An unrelated call, while N more workers join tasks of one busy key"
            }
        }
    }
}
