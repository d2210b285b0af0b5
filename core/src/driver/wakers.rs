//! Who waits for what.

use std::collections::BTreeMap;
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::vec::Vec;

use super::deferred::Deferred;
use crate::engine::grow_gently;
use crate::error::Error;
use crate::key::StreamKey;

#[derive(Clone, Copy, Debug)]
pub(super) enum Side {
    Send,
    Recv,
}

/// Something that several tasks can wait for. All of them are woken, so none has a wake to pass on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Incoming,
    Pong,
    Settings,
    Closed,
    Reset(StreamKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(Topic, u64);

#[derive(Default)]
pub(super) struct Waiter {
    pub(super) waker: Option<Waker>,
    /// How the stream of a [`Topic::Reset`] ended, kept here because its key may go stale.
    pub(super) verdict: Option<Option<Error>>,
}

#[derive(Default)]
pub(super) struct Wakers {
    /// `None` while the driver is sure to come.
    pub(super) driver: Option<Waker>,
    /// The thread on which the driver has yielded, until it is back.
    pub(super) yielded_on: Option<ThreadId>,
    /// By stream index and [`Side`]. A half is not `Clone`, so one place each is enough.
    halves: Vec<[Option<Waker>; 2]>,
    waiters: BTreeMap<Ticket, Waiter>,
    tickets: u64,
    reset_waiters: usize,
}

std::thread_local! {
    /// `thread::current` would count a reference at each call.
    static THIS_THREAD: ThreadId = thread::current().id();
}

pub(super) fn this_thread() -> Option<ThreadId> {
    THIS_THREAD.try_with(|id| *id).ok()
}

impl Wakers {
    /// A driver that has yielded comes back behind its thread's other tasks, and a wake from one of them
    /// would cut their batch short. Another thread wakes it, since a task that blocks may be among them.
    #[inline]
    pub(super) fn is_driver_yielding_here(&self) -> bool {
        self.yielded_on.is_some() && self.yielded_on == this_thread()
    }

    #[inline]
    pub(super) fn half(&mut self, key: StreamKey, side: Side) -> &mut Option<Waker> {
        if key.index() >= self.halves.len() {
            grow_gently(&mut self.halves, key.index() + 1, Default::default);
        }
        &mut self.halves[key.index()][side as usize]
    }

    pub(super) fn join(&mut self, topic: Topic) -> Ticket {
        self.tickets += 1;
        self.reset_waiters += usize::from(matches!(topic, Topic::Reset(_)));
        let ticket = Ticket(topic, self.tickets);
        self.waiters.insert(ticket, Waiter::default());
        ticket
    }

    pub(super) fn waiter(&mut self, ticket: Ticket) -> &mut Waiter {
        self.waiters.entry(ticket).or_default()
    }

    pub(super) fn leave(&mut self, ticket: Ticket, deferred: &mut Deferred) {
        if let Some(waiter) = self.waiters.remove(&ticket) {
            self.reset_waiters -= usize::from(matches!(ticket.0, Topic::Reset(_)));
            deferred.discard(waiter.waker);
        }
    }

    pub(super) fn wake_all(&mut self, topic: Topic, deferred: &mut Deferred) {
        for waiter in self.waiting_for(topic) {
            deferred.wake(&mut waiter.waker);
        }
    }

    pub(super) fn has_reset_waiters(&self) -> bool {
        self.reset_waiters > 0
    }

    pub(super) fn settle_reset(
        &mut self,
        key: StreamKey,
        verdict: Option<Error>,
        deferred: &mut Deferred,
    ) {
        for waiter in self.waiting_for(Topic::Reset(key)) {
            waiter.verdict.get_or_insert_with(|| verdict.clone());
            deferred.wake(&mut waiter.waker);
        }
    }

    pub(super) fn release_spare_memory(&mut self) {
        let in_use = |places: &[Option<Waker>; 2]| places.iter().any(Option::is_some);
        let len = self.halves.iter().rposition(in_use).map_or(0, |i| i + 1);
        if len <= self.halves.capacity() / 2 {
            self.halves.truncate(len);
            self.halves.shrink_to_fit();
        }
    }

    fn waiting_for(&mut self, topic: Topic) -> impl Iterator<Item = &mut Waiter> {
        let tickets = Ticket(topic, 0)..=Ticket(topic, u64::MAX);
        self.waiters.range_mut(tickets).map(|(_, waiter)| waiter)
    }
}

#[cfg(feature = "testing")]
impl Wakers {
    pub(super) fn describe_halves(&self, index: usize) -> Vec<std::string::String> {
        let places = self.halves.get(index).into_iter().flatten();
        let texts = ["a task waits on its send half", "a task waits to read"];
        (places.zip(texts))
            .filter_map(|(waker, text)| waker.as_ref().map(|_| text.into()))
            .collect()
    }

    pub(super) fn describe_topics(&self) -> impl Iterator<Item = &'static str> {
        let asleep = self
            .waiters
            .iter()
            .filter(|(_, waiter)| waiter.waker.is_some());
        let texts = asleep.map(|(ticket, _)| match ticket.0 {
            Topic::Incoming => "a task waits to accept",
            Topic::Pong => "a task waits for a pong",
            Topic::Settings => "a task waits for the peer's settings",
            Topic::Closed => "a task waits for the connection to end",
            Topic::Reset(_) => "a task waits for a stream's reset",
        });
        texts.collect::<std::collections::BTreeSet<_>>().into_iter()
    }
}
