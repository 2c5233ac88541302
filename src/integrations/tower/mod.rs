//! A blocking function as a `tower` service, with the pool's room as its back-pressure.

mod claims;

use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;
use std::{fmt, mem};

use tower_service::Service;

use self::claims::{Claim, Claims, Offer, Ticket};
use crate::api::{Executor, Run, RunError};
use crate::reason::RejectReason;

impl Executor {
    /// A [`Service`] that answers each request by calling `function` on this pool.
    ///
    /// ```
    /// use corepool::{Queue, ThreadPool};
    /// use std::time::Duration;
    /// use tower::{ServiceBuilder, ServiceExt};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), tower::BoxError> {
    /// let pool = ThreadPool::fixed(4).queue(Queue::Bounded(100)).build()?;
    /// let service = ServiceBuilder::new()
    ///     .load_shed()
    ///     .timeout(Duration::from_secs(30))
    ///     .service(pool.service(|text: String| text.len()));
    /// assert_eq!(service.oneshot("four".into()).await?, 4);
    /// # Ok(()) }
    /// ```
    pub fn service<F, Request, Response>(&self, function: F) -> BlockingService<F>
    where
        F: Fn(Request) -> Response + Send + Sync + 'static,
    {
        BlockingService {
            executor: self.clone(),
            function: Arc::new(function),
            claims: Claims::of(self),
            state: State::Unready,
        }
    }
}

/// A blocking function as a [`Service`]. See [`Executor::service`].
///
/// `poll_ready` reserves a [`Permit`](crate::Permit): it is pending while the pool is full, and fails
/// once the pool is shut down. A clone that is left idle gives its permit or its place in line back.
/// If it had said that it was ready, its next call waits for room.
///
/// The response is a [`Run`]: the task is submitted when that is first polled, and dropping it
/// cancels a task that has not started. The pool's policy is not used.
pub struct BlockingService<F> {
    executor: Executor,
    function: Arc<F>,
    claims: Arc<Claims>,
    state: State,
}

/// What `poll_ready` last said. The claim that a ticket names may have lapsed since.
#[derive(Debug)]
enum State {
    Unready,
    Waiting(Ticket),
    Ready(Option<Ticket>),
}

impl<F> BlockingService<F> {
    fn take_claim(&mut self) -> Option<(Ticket, Claim)> {
        match mem::replace(&mut self.state, State::Unready) {
            State::Waiting(ticket) | State::Ready(Some(ticket)) => {
                Some((ticket, self.claims.take(ticket)?))
            }
            State::Unready | State::Ready(None) => None,
        }
    }
}

impl<F, Request, Response> Service<Request> for BlockingService<F>
where
    F: Fn(Request) -> Response + Send + Sync + 'static,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = RunError;
    type Future = Run<Response>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        if let State::Ready(_) = self.state {
            return Poll::Ready(Ok(()));
        }
        let (ticket, mut reserve) = match self.take_claim() {
            Some((ticket, Claim::Awaited(reserve, _))) => (Some(ticket), reserve),
            _ => (None, self.executor.reserve()),
        };
        // To `load_shed`, pending means overloaded, so tokio's budget must have no say here.
        let mut answer = reserve.poll_room(Waker::noop());
        if answer.is_pending() {
            let offer = Offer::to(cx.waker());
            answer = reserve.poll_room(&Arc::clone(&offer).into());
            if answer.is_pending() {
                self.state =
                    State::Waiting(self.claims.put(ticket, Claim::Awaited(reserve, offer)));
            }
        }
        self.state = State::Ready(match ready!(answer) {
            Ok(permit) => Some(self.claims.put(ticket, Claim::Held(permit, Instant::now()))),
            Err(reason @ (RejectReason::ShutDown | RejectReason::Forked)) => {
                return Poll::Ready(Err(reason.into()));
            }
            // To tower, an error here means that the service is dead. A refused thread should
            // fail one request at most, so it is left to `call`.
            Err(_) => None,
        });
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Run<Response> {
        let function = Arc::clone(&self.function);
        let task = move || function(request);
        let was_ready = matches!(self.state, State::Ready(_));
        match self.take_claim().map(|(_, claim)| claim.into_permit()) {
            Some(Some(permit)) => permit.task().run(task),
            _ if was_ready => self.executor.run(task),
            _ => self.executor.try_run(task),
        }
    }
}

impl<F> Drop for BlockingService<F> {
    fn drop(&mut self) {
        self.take_claim();
    }
}

impl<F> Clone for BlockingService<F> {
    fn clone(&self) -> Self {
        Self {
            executor: self.executor.clone(),
            function: Arc::clone(&self.function),
            claims: Arc::clone(&self.claims),
            state: State::Unready,
        }
    }
}

impl<F> fmt::Debug for BlockingService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingService")
            .field("executor", &self.executor)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}
