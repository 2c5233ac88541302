//! The room that a pool's services hold or wait for, and the thread that takes back what they leave
//! unused.
//!
//! Tower never tells a service that its caller has lost interest. `load_shed` asks once and goes
//! away, and to the service that looks like a caller who waits. Only time tells the two apart.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use crate::api::{Executor, Permit, Reserve};
use crate::engine::{Integration, Observer};
use crate::task::{Uncounted, contain};

const SWEEP: Duration = Duration::from_millis(5);
/// How long a clone that was woken has to take its room.
const TO_ANSWER: Duration = Duration::from_millis(5);
/// More time for each claim, so that clones which were all woken at once can all be polled.
const TO_ANSWER_EACH: Duration = Duration::from_micros(20);
/// How long a clone that is ready has to be called.
const TO_CALL: Duration = Duration::from_millis(100);
/// The thread leaves when no claim has been made for this long.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// Names a claim. An earlier claim has a lower one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

pub(super) enum Claim {
    Awaited(Reserve, Arc<Offer>),
    Held(Permit, Instant),
}

impl Claim {
    pub(super) fn into_permit(self) -> Option<Permit> {
        match self {
            Self::Held(permit, _) => Some(permit),
            Self::Awaited(..) => None,
        }
    }
}

/// A waker that notes when the pool had room for its clone.
pub(super) struct Offer {
    caller: Waker,
    made: OnceLock<Instant>,
}

impl Offer {
    pub(super) fn to(caller: &Waker) -> Arc<Self> {
        Arc::new(Self {
            caller: caller.clone(),
            made: OnceLock::new(),
        })
    }
}

impl Wake for Offer {
    fn wake(self: Arc<Self>) {
        self.made.get_or_init(Instant::now);
        self.caller.wake_by_ref();
    }
}

pub(super) struct Claims {
    thread_name: String,
    /// No claim is polled or dropped under this lock, since that may run user code.
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    claims: BTreeMap<Ticket, Claim>,
    last: Ticket,
    has_sweeper: bool,
}

/// It hears of nothing. The pool keeps it, so that a service for each request costs no thread.
impl Observer for Arc<Claims> {}

impl Claims {
    pub(super) fn of(pool: &Executor) -> Arc<Self> {
        loop {
            if let Some(claims) = pool.shared.observer() {
                return Arc::clone(claims);
            }
            let claims = Arc::new(Self {
                thread_name: format!("{}-tower", pool.name()),
                book: Mutex::default(),
            });
            pool.shared
                .add_observer(Integration::Tower, Box::new(claims));
        }
    }

    /// With a ticket, the claim keeps the place that it had before it was taken out.
    pub(super) fn put(self: &Arc<Self>, ticket: Option<Ticket>, claim: Claim) -> Ticket {
        let mut book = self.book.lock().unwrap();
        book.last.0 += 1;
        let ticket = ticket.unwrap_or(book.last);
        book.claims.insert(ticket, claim);
        if !book.has_sweeper {
            let (claims, thread) = (Arc::downgrade(self), thread::Builder::new());
            let sweeper = thread
                .name(self.thread_name.clone())
                .spawn(move || sweep(&claims));
            // If the system refuses it, the next claim asks again.
            book.has_sweeper = sweeper.is_ok();
        }
        ticket
    }

    /// `None` if it has lapsed.
    pub(super) fn take(&self, ticket: Ticket) -> Option<Claim> {
        self.book.lock().unwrap().claims.remove(&ticket)
    }
}

impl Book {
    /// One offer that is ignored ends every wait, since the next clones are likely to be idle too,
    /// and each would hold the room in its turn. Those that do wait are woken, and ask again.
    fn take_lapsed(&mut self, now: Instant) -> Vec<Claim> {
        let patience = TO_ANSWER + TO_ANSWER_EACH.saturating_mul(self.claims.len() as u32);
        let is_ignored = self.claims.values().any(|claim| match claim {
            Claim::Awaited(_, offer) => offer.made.get().is_some_and(|at| *at + patience < now),
            Claim::Held(..) => false,
        });
        let has_lapsed = |claim: &Claim| match claim {
            Claim::Awaited(..) => is_ignored,
            Claim::Held(_, since) => *since + TO_CALL < now,
        };
        let lapsed = self.claims.iter().filter(|(_, claim)| has_lapsed(claim));
        let lapsed: Vec<_> = lapsed.map(|(ticket, _)| *ticket).collect();
        lapsed
            .iter()
            .filter_map(|ticket| self.claims.remove(ticket))
            .collect()
    }
}

fn sweep(claims: &Weak<Claims>) {
    let (mut seen, mut used) = (Ticket::default(), Instant::now());
    loop {
        thread::sleep(SWEEP);
        let Some(claims) = claims.upgrade() else {
            return;
        };
        let (mut book, now) = (claims.book.lock().unwrap(), Instant::now());
        if book.last != seen || !book.claims.is_empty() {
            (seen, used) = (book.last, now);
        } else if used + KEEP_ALIVE < now {
            book.has_sweeper = false;
            return;
        }
        let lapsed = book.take_lapsed(now);
        drop(book);
        give_back(lapsed);
    }
}

fn give_back(lapsed: Vec<Claim>) {
    // The last goes first, so that no room is passed to a claim that is about to go.
    let offers = lapsed.into_iter().rev().filter_map(|claim| match claim {
        Claim::Awaited(_, offer) => Some(offer),
        Claim::Held(..) => None,
    });
    for offer in Vec::from_iter(offers).into_iter().rev() {
        contain(&Uncounted, || offer.wake());
    }
}
