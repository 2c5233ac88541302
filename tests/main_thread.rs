//! Nesting on the main thread, whose stack grows on demand. The usual harness runs no test there.

#[cfg(not(corepool_loom))]
fn tasks_nest_until_the_main_threads_stack_is_nearly_used_up() {
    use corepool::{Executor, Policy, Queue, RejectReason, ThreadPool};

    const FRAME: usize = 16 << 10;

    fn resubmit(pool: Executor) {
        let mut frame = [0_u8; FRAME];
        let own = pool.clone();
        if let Err(rejected) = pool.execute(move || resubmit(own)) {
            assert_eq!(rejected.reason(), RejectReason::WouldDeadlock);
        }
        std::hint::black_box(&mut frame);
    }

    let builder = ThreadPool::single().queue(Queue::Handoff);
    let pool = builder.when_full(Policy::CallerRuns).build().unwrap();
    let (_keep_busy, gate) = std::sync::mpsc::channel::<()>();
    pool.execute(move || _ = gate.recv()).unwrap();
    resubmit(pool.executor());
    let stats = pool.stats();
    assert_eq!(stats.panicked, 0);
    // The smallest main stack is that of Windows, with 1 MiB.
    let depth = stats.caller_ran as usize;
    assert!(depth * FRAME > 512 << 10, "refused at depth {depth}");
}

fn main() {
    let has_flag = |flag| std::env::args().any(|argument| argument == flag);
    if has_flag("--ignored") {
        return;
    }
    if has_flag("--list") {
        println!("tasks_nest_until_the_main_threads_stack_is_nearly_used_up: test");
    } else {
        #[cfg(not(corepool_loom))]
        tasks_nest_until_the_main_threads_stack_is_nearly_used_up();
    }
}
