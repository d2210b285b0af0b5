//! The wakers of a connection's driver, stream halves and other waiting tasks.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::task::Waker;

use super::deferred::Deferred;
use super::lock::{ThreadId, this_thread};
use crate::engine::grow_gently;
use crate::error::Error;
use crate::key::StreamKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Send,
    Recv,
}

/// An event that several tasks can wait for. All of them are woken, so a cancelled waiter cannot
/// swallow a wake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    Incoming,
    Pong,
    Settings,
    Draining,
    Closed,
    Reset(StreamKey),
}

/// Ordered by topic first, so that the waiters of one topic form a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct WaiterId {
    topic: Topic,
    serial: u64,
}

impl WaiterId {
    pub(super) fn topic(self) -> Topic {
        self.topic
    }
}

#[derive(Default)]
pub(super) struct Waiter {
    pub(super) waker: Option<Waker>,
    /// The output of a `WaitReset`, once known. It is stored here because the stream's key may be
    /// stale by the next poll.
    pub(super) result: Option<Option<Error>>,
}

#[derive(Default)]
pub(super) struct Wakers {
    /// `None` if the driver is already woken, has not been polled yet, or has ended.
    pub(super) driver: Option<Waker>,
    /// The thread on which the driver has yielded, until its next poll.
    pub(super) yielded_on: Option<ThreadId>,
    /// A pool that waits for room under the stream limit.
    #[cfg(feature = "driver")]
    pub(super) room: Option<Waker>,
    /// For the report of a hang.
    pub(super) has_driver_come: bool,
    /// Indexed by stream and [`Side`]. A half is not `Clone`, so one waker each is enough.
    halves: Vec<[Option<Waker>; 2]>,
    waiters: BTreeMap<WaiterId, Waiter>,
    last_serial: u64,
    reset_waiters: usize,
}

impl Wakers {
    /// Whether the driver has yielded on this thread, and so needs no wake. It will run after the
    /// thread's other tasks, and waking it sooner would shrink the batch that they are filling.
    /// Other threads still wake it, because a task on this thread may block.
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

    pub(super) fn join(&mut self, topic: Topic) -> WaiterId {
        self.last_serial += 1;
        self.reset_waiters += usize::from(matches!(topic, Topic::Reset(_)));
        let id = WaiterId {
            topic,
            serial: self.last_serial,
        };
        self.waiters.insert(id, Waiter::default());
        id
    }

    pub(super) fn waiter(&mut self, id: WaiterId) -> &mut Waiter {
        self.waiters.entry(id).or_default()
    }

    pub(super) fn leave(&mut self, id: WaiterId, deferred: &mut Deferred) {
        if let Some(waiter) = self.waiters.remove(&id) {
            self.reset_waiters -= usize::from(matches!(id.topic, Topic::Reset(_)));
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

    /// Completes each `WaitReset` of the stream with `result`, unless it has one already.
    pub(super) fn resolve_reset(
        &mut self,
        key: StreamKey,
        result: Option<Error>,
        deferred: &mut Deferred,
    ) {
        for waiter in self.waiting_for(Topic::Reset(key)) {
            waiter.result.get_or_insert_with(|| result.clone());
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
        let first = WaiterId { topic, serial: 0 };
        let last = WaiterId {
            topic,
            serial: u64::MAX,
        };
        self.waiters
            .range_mut(first..=last)
            .map(|(_, waiter)| waiter)
    }
}

#[cfg(feature = "testing")]
impl Wakers {
    pub(super) fn describe_halves(&self, index: usize) -> Vec<alloc::string::String> {
        let places = self.halves.get(index).into_iter().flatten();
        let texts = ["a task waits on its send half", "a task waits to read"];
        places
            .zip(texts)
            .filter_map(|(waker, text)| waker.as_ref().map(|_| text.into()))
            .collect()
    }

    pub(super) fn describe_topics(&self) -> impl Iterator<Item = &'static str> {
        let asleep = self
            .waiters
            .iter()
            .filter(|(_, waiter)| waiter.waker.is_some());
        let texts = asleep.map(|(id, _)| match id.topic {
            Topic::Incoming => "a task waits to accept",
            Topic::Pong => "a task waits for a pong",
            Topic::Settings => "a task waits for the peer's settings",
            Topic::Draining => "a task waits for the connection to take no new streams",
            Topic::Closed => "a task waits for the connection to end",
            Topic::Reset(_) => "a task waits for a stream's reset",
        });
        texts
            .collect::<alloc::collections::BTreeSet<_>>()
            .into_iter()
    }
}
