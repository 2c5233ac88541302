use std::io;
use std::time::{Duration, Instant};

use corepool::{Queue, RejectReason, RunError, TaskError, ThreadPool};
use futures::FutureExt;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;
use tower::{Service, ServiceBuilder, ServiceExt};

use crate::fixtures::{Poll, Waker, assert_is, sized};
use crate::support::{Gate, Tally, bounded, eventually, quiet_panic};

/// Time stands still, but for when the runtime has nothing else to do.
fn on_tokio(test: impl AsyncFnOnce() + Send + 'static) {
    bounded(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(test());
    });
}

fn single(queue: Queue) -> ThreadPool {
    let builder = ThreadPool::single().name("db").queue(queue);
    builder.build().unwrap()
}

#[test]
fn the_function_runs_on_the_pool_and_a_panic_fails_one_request() {
    on_tokio(async || {
        let pool = single(Queue::Handoff);
        let mut service = pool.service(|fail: bool| match fail {
            true => quiet_panic("bad request"),
            false => std::thread::current().name().map(String::from),
        });
        let failed = service.ready().await.unwrap().call(true).await;
        assert!(matches!(
            failed,
            Err(RunError::Task(TaskError::Panicked(_)))
        ));
        assert_eq!(service.oneshot(false).await.unwrap().unwrap(), "db-1");
    });
}

#[test]
fn readiness_holds_one_permit_which_a_clone_does_not_share() {
    on_tokio(async || {
        let pool = single(Queue::Handoff);
        let mut first = pool.service(|n: u32| n + 1);
        let started = Instant::now();
        first.ready().await.unwrap().ready().await.unwrap();
        let permits = pool.stats().permits;

        let mut second = first.clone();
        let is_ready = second.ready().now_or_never().is_some();
        // On a busy machine, the first may have been idle for long enough to lose its permit.
        assert!(
            (permits, is_ready) == (1, false) || started.elapsed() > Duration::from_millis(100)
        );
        let waiter = tokio::spawn(second.oneshot(2));
        tokio::task::yield_now().await;
        assert_eq!(first.call(1).await.unwrap(), 2);
        assert_eq!(waiter.await.unwrap().unwrap(), 3);

        first.ready().await.unwrap();
        drop(first);
        assert_eq!(pool.stats().permits, 0);
    });
}

#[test]
fn load_is_shed_exactly_while_the_pool_is_full() {
    on_tokio(async || {
        let (pool, gate) = (single(Queue::Bounded(2)), Gate::new());
        let wait = gate.task();
        let service = pool.service(move |()| wait());
        let mut service = ServiceBuilder::new().load_shed().service(service);
        let mut accepted = Vec::new();
        for _ in 0..3 {
            let mut response = Box::pin(service.clone().oneshot(()));
            assert!(response.as_mut().now_or_never().is_none());
            accepted.push(response);
        }
        for _ in 0..5 {
            let by_clone = service.clone().oneshot(()).await;
            let by_itself = service.ready().await.unwrap().call(()).await;
            assert!(by_clone.unwrap_err().is::<Overloaded>());
            assert!(by_itself.unwrap_err().is::<Overloaded>());
        }
        assert_eq!(pool.stats().waiting, 1);

        gate.open();
        for response in accepted {
            response.await.unwrap();
        }
        service.oneshot(()).await.unwrap();
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.permits, stats.waiting), (4, 0, 0));
    });
}

#[test]
fn a_time_out_frees_the_queue_and_leaves_a_running_task_alone() {
    on_tokio(async || {
        let (pool, gate, ended) = (single(Queue::Bounded(1)), Gate::new(), Tally::new());
        let (wait, end) = (gate.task(), ended.task());
        let service = pool.service(move |()| {
            wait();
            assert!(!corepool::is_interrupted());
            end();
        });
        let layers = ServiceBuilder::new().load_shed();
        let service = layers.timeout(Duration::from_secs(1)).service(service);

        let mut running = Box::pin(service.clone().oneshot(()));
        assert!(running.as_mut().now_or_never().is_none());
        gate.await_arrivals(1);
        assert!(running.await.unwrap_err().is::<Elapsed>());
        for _ in 0..3 {
            let queued = service.clone().oneshot(()).await;
            assert!(queued.unwrap_err().is::<Elapsed>());
        }
        assert_eq!(pool.stats().dropped_by.cancelled, 3);
        drop((gate, pool));
        assert_eq!(ended.get(), 1);
    });
}

#[test]
fn a_shutdown_fails_the_ready_the_waiting_and_the_new() {
    on_tokio(async || {
        let pool = single(Queue::Handoff);
        let mut ready = pool.service(|()| ());
        let mut waiting = ready.clone();
        ready.ready().await.unwrap();
        // This keeps the pool full even if the ready one is idle for long enough to lose its permit.
        let mut next_in_line = pool.reserve();
        let _permit = (&mut next_in_line).now_or_never();
        assert!(waiting.ready().now_or_never().is_none());
        pool.shutdown();
        for error in [
            ready.call(()).await.unwrap_err(),
            waiting.ready().await.unwrap_err(),
            waiting.ready().await.unwrap_err(),
        ] {
            assert!(matches!(error, RunError::Rejected(RejectReason::ShutDown)));
        }
    });
}

#[test]
fn a_refused_thread_fails_a_request_and_not_the_service() {
    on_tokio(async || {
        let pool = single(Queue::Handoff);
        let mut service = pool.service(|()| ());
        pool.set_thread_factory(|_, _| Err(io::Error::other("no")));
        let refused = service.ready().await.unwrap().call(()).await;
        assert!(matches!(
            refused,
            Err(RunError::Rejected(RejectReason::NoThread))
        ));
        pool.set_thread_factory(|thread, body| thread.spawn(body));
        service.oneshot(()).await.unwrap();
    });
}

#[test]
fn clones_that_were_shed_leave_their_room_to_others() {
    on_tokio(async || {
        let (pool, gate) = (single(Queue::Handoff), Gate::new());
        let service = pool.service(|n: u32| n);
        let mut clones = vec![ServiceBuilder::new().load_shed().service(service.clone()); 5000];
        pool.execute(gate.task()).unwrap();
        for clone in &mut clones {
            let shed = clone.ready().await.unwrap().call(1).await;
            assert!(shed.unwrap_err().is::<Overloaded>());
        }
        let mut behind_them = Box::pin(service.oneshot(2));
        assert!(behind_them.as_mut().now_or_never().is_none());
        gate.open();
        assert_eq!(behind_them.await.unwrap(), 2);

        let stats = pool.stats();
        assert_eq!((stats.permits, stats.waiting, stats.rejected), (0, 0, 0));
        assert_eq!(clones[0].ready().await.unwrap().call(3).await.unwrap(), 3);
    });
}

#[test]
fn a_ready_clone_that_is_left_idle_gives_its_room_back_and_can_still_be_called() {
    on_tokio(async || {
        let (pool, gate) = (single(Queue::Handoff), Gate::new());
        let mut service = pool.service(|n: u32| n);
        service.ready().await.unwrap();
        eventually("the permit is back", || pool.stats().permits == 0);
        pool.execute(gate.task()).unwrap();

        let mut response = service.ready().await.unwrap().call(7);
        assert!((&mut response).now_or_never().is_none());
        gate.open();
        assert_eq!(response.await.unwrap(), 7);
    });
}

#[test]
fn every_waiting_clone_is_served_among_idle_ones() {
    on_tokio(async || {
        let (pool, gate) = (single(Queue::Bounded(1)), Gate::new());
        let service = pool.service(|n: u32| n);
        (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
        let (mut idle, mut waiting) = (Vec::new(), Vec::new());
        for n in 0..200 {
            idle.push(service.clone());
            assert!(idle[n as usize].ready().now_or_never().is_none());
            waiting.push(tokio::spawn(service.clone().oneshot(n)));
            tokio::task::yield_now().await;
        }
        gate.open();
        for (n, response) in (0..).zip(waiting) {
            assert_eq!(response.await.unwrap().unwrap(), n);
        }
        eventually("no room is held", || pool.stats().permits == 0);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_caller_that_has_spent_tokios_budget_is_not_shed() {
    on_tokio(async || {
        let builder = ThreadPool::fixed(4).queue(Queue::Bounded(1000));
        let pool = builder
            .tokio(tokio::runtime::Handle::current())
            .build()
            .unwrap();
        let mut service = ServiceBuilder::new()
            .load_shed()
            .service(pool.service(|n: u32| n));
        let client = tokio::spawn(async move {
            let mut calls = Vec::new();
            for n in 0..1000 {
                calls.push(service.ready().await.unwrap().call(n));
            }
            for (n, call) in (0..).zip(calls) {
                assert_eq!(call.await.unwrap(), n);
            }
        });
        client.await.unwrap();
    });
}

#[test]
fn a_service_that_was_ready_stays_ready_until_it_is_called() {
    let changes: [fn(&ThreadPool) -> Gate; 3] = [
        |pool| {
            // Takes the only worker, unless the service has.
            let gate = Gate::new();
            _ = pool.execute(gate.task());
            gate
        },
        |pool| {
            pool.pause();
            Gate::new()
        },
        |pool| {
            pool.shutdown();
            Gate::new()
        },
    ];
    bounded(move || {
        let context = &mut std::task::Context::from_waker(Waker::noop());
        for change in changes {
            for is_refused in [false, true] {
                let pool = sized(1, 1, Queue::Handoff).build().unwrap();
                if is_refused {
                    pool.set_thread_factory(|_, _| Err(std::io::Error::other("refused")));
                }
                let mut service = pool.service(|n: u32| n);
                assert_is!(service.poll_ready(context), Poll::Ready(Ok(())));
                pool.set_thread_factory(|thread, body| thread.spawn(body));
                let _gate = change(&pool);
                assert_is!(service.poll_ready(context), Poll::Ready(Ok(())));
            }
        }
    });
}
