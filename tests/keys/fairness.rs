//! Groups that have work share the workers' time by their weights, and none starves.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use corepool::GroupLimits;

use crate::fixtures::*;

/// Two groups take turns with one task at a time, so each is empty between its turns.
fn take_turns(pool: Executor, turns: Tally, stop: Arc<AtomicBool>) {
    if !stop.load(SeqCst) {
        turns.bump();
        let (same, group) = (pool.clone(), ["ann", "bob"][turns.get() % 2]);
        let next = move || take_turns(same, turns, stop);
        pool.task().group(group).execute(next).unwrap();
    }
}

#[test]
fn two_groups_that_come_and_go_starve_nobody() {
    // The last has a backlog, and so a debt when its second task is due.
    let others: [(Options, usize); 3] = [
        (|task| task.group("zoe"), 0),
        (|task| task, 0),
        (|task| task.group("aaa"), 1),
    ];
    for (options, earlier) in others {
        across(1, STORING_QUEUES, move |builder| {
            let (pool, turns) = (builder.build().unwrap(), Tally::new());
            let stop = Arc::new(AtomicBool::new(false));
            let _stop = OnDrop(|| stop.store(true, SeqCst));
            pool.pause();
            (0..earlier).for_each(|_| options(pool.task()).execute(|| ()).unwrap());
            let seen = turns.clone();
            let last = options(pool.task()).submit(move || seen.get()).unwrap();
            take_turns(pool.executor(), turns, stop.clone());
            pool.resume();
            assert!(last.wait_timeout(PATIENCE), "it starves");
            let turns = last.join().unwrap();
            assert!(earlier > 0 || turns < 100, "{turns} turns came first");
        });
    }
}

/// Each client sends its next request as the last one ends.
#[test]
fn sixteen_clients_with_one_request_each_all_keep_being_served() {
    fn request(pool: Executor, client: usize, log: Log<usize>) {
        let same = pool.clone();
        _ = pool.task().group(client).execute(move || {
            thread::sleep(Duration::from_millis(1));
            log.push(client);
            request(same, client, log);
        });
    }
    bounded(|| {
        let (pool, log) = (ThreadPool::fixed(2).build().unwrap(), Log::new());
        let _stop = OnDrop(|| pool.shutdown());
        (0..16).for_each(|client| request(pool.executor(), client, log.clone()));
        let served = |client| log.get().iter().filter(|it| **it == client).count();
        eventually("each is served", || {
            (0..16).all(|client| served(client) >= 15)
        });
    });
}

/// The client needs a moment for each answer, so its group is always empty when its task has just ended.
#[test]
fn a_client_with_short_tasks_gets_several_turns_for_each_long_task_of_a_backlog() {
    bounded(|| {
        let (pool, long_tasks) = (ThreadPool::single().build().unwrap(), Tally::new());
        for _ in 0..1000 {
            let ended = long_tasks.task();
            let long = move || (corepool::sleep(Duration::from_millis(100)), ended()).1;
            pool.task().group("long").execute(long).unwrap();
        }
        let turn = || {
            thread::sleep(Duration::from_micros(100));
            let seen = long_tasks.clone();
            let short = move || (thread::sleep(Duration::from_millis(5)), seen.get()).1;
            pool.task().group("short").spawn(short).join().unwrap()
        };
        eventually("no long task comes between three short ones", || {
            let [first, _, third] = [turn(), turn(), turn()];
            first == third
        });
        pool.shutdown_now();
    });
}

/// The groups of the first `turns` tasks, which each sleep for the same time. Whatever else the
/// machine takes adds up to less than two tasks.
fn first_turns(builder: &Builder, weights: [u32; 2], turns: usize) -> Vec<usize> {
    with_enough_time(MOMENT, |time| {
        let (pool, log) = (builder.clone().build().unwrap(), Log::new());
        pool.pause();
        for (group, weight) in weights.into_iter().enumerate() {
            pool.set_group(group, GroupLimits::new().weight(weight));
            for _ in 0..turns {
                let log = log.clone();
                let task = move || (thread::sleep(time), log.push((group, Instant::now()))).1;
                pool.task().group(group).execute(task).unwrap();
            }
        }
        let resumed = Instant::now();
        pool.resume();
        eventually("they have run", || log.get().len() >= turns);
        pool.shutdown_now();
        let ran = &log.get()[..turns];
        let is_steady = ran[turns - 1].1 - resumed < time * (turns as u32 + 2);
        is_steady.then(|| ran.iter().map(|turn| turn.0).collect())
    })
}

#[test]
fn groups_share_the_time_by_their_weights() {
    for (queue, weights) in [(Queue::Unbounded, [1, 4]), (Queue::Priority(100), [4, 1])] {
        bounded(move || {
            let turns = first_turns(&sized(1, 1, queue), weights, 20);
            let light = turns.iter().filter(|group| weights[**group] == 1).count();
            assert!((2..=6).contains(&light), "{turns:?}");
        });
    }
}
