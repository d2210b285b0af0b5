//! The lock that a driver and its handles share.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use super::deferred::Deferred;
use super::multiplexer::Multiplexer;
use super::wakers::{Side, Ticket, Topic, Wakers, this_thread};
use crate::key::StreamKey;

/// No I/O, wake or waker drop happens under this lock.
pub(super) struct Shared<M: ?Sized>(Mutex<Locked<M>>);

struct Locked<M: ?Sized> {
    /// Empty between calls. It is kept here for its capacity.
    deferred: Deferred,
    state: State<M>,
}

pub(super) struct State<M: ?Sized> {
    pub(super) wakers: Wakers,
    /// The stream halves, and one for all the connection's handles.
    users: usize,
    close_timeout: Duration,
    pub(super) machine: M,
}

impl<M> Shared<M> {
    pub(super) fn new(machine: M, close_timeout: Duration) -> Arc<Self> {
        let state = State {
            wakers: Wakers::default(),
            users: 1,
            close_timeout,
            machine,
        };
        let deferred = Deferred::default();
        Arc::new(Self(Mutex::new(Locked { deferred, state })))
    }
}

impl<M: Multiplexer + ?Sized> Shared<M> {
    /// Runs a handle's call, then wakes whoever it concerns.
    #[inline]
    pub(super) fn call<R>(&self, call: impl FnOnce(&mut State<M>, &mut Deferred) -> R) -> R {
        let mut locked = self.lock();
        let Locked { deferred, state } = &mut *locked;
        let result = state.call(deferred, call);
        if deferred.has_news {
            unlock_and_run(locked);
        }
        result
    }

    #[inline]
    pub(super) fn with_machine<R>(&self, call: impl FnOnce(&mut M) -> R) -> R {
        self.call(|state, _| call(&mut state.machine))
    }

    /// Polls the machine for a stream half, which is woken at its next event if that is pending.
    #[inline]
    pub(super) fn poll_half<R>(
        &self,
        cx: &Context<'_>,
        key: StreamKey,
        side: Side,
        poll: impl FnOnce(&mut M) -> Poll<R>,
    ) -> Poll<R> {
        self.call(|state, deferred| {
            let result = poll(&mut state.machine);
            if result.is_pending() {
                deferred.register(state.wakers.half(key, side), cx.waker());
            }
            result
        })
    }

    /// Runs the driver's call, and leaves it to the driver when to wake whoever it concerns.
    #[inline]
    pub(super) fn drive(
        &self,
        deferred: &mut Deferred,
        call: impl FnOnce(&mut State<M>, &mut Deferred),
    ) {
        self.lock().state.call(deferred, call);
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Locked<M>> {
        // Only a caller's own buffer or destructor can panic under it. That must not spread to every stream.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `poll` is ready, trying it again at each event of the topic.
    pub(super) async fn wait<T>(
        &self,
        topic: Topic,
        mut poll: impl FnMut(&mut State<M>) -> Poll<T>,
    ) -> T {
        let mut place = Place {
            shared: self,
            ticket: None,
        };
        poll_fn(|cx| {
            self.call(|state, deferred| {
                let result = poll(state);
                if result.is_pending() {
                    let ticket = *place.ticket.get_or_insert_with(|| state.wakers.join(topic));
                    deferred.register(&mut state.wakers.waiter(ticket).waker, cx.waker());
                } else if let Some(ticket) = place.ticket.take() {
                    state.wakers.leave(ticket, deferred);
                }
                result
            })
        })
        .await
    }

    /// No call wakes the driver until it has been here again.
    pub(super) fn withdraw_driver(&self) {
        self.call(|state, deferred| deferred.discard(state.wakers.driver.take()));
    }

    /// No call on this thread wakes the driver until it has been here again.
    pub(super) fn note_yield(&self) {
        let thread = this_thread();
        self.lock().state.wakers.yielded_on = thread;
    }

    pub(super) fn leave(&self, ticket: Ticket) {
        self.call(|state, deferred| state.wakers.leave(ticket, deferred));
    }

    pub(super) fn abort(&self, reason: &str) {
        self.call(|state, deferred| {
            state.machine.abort(reason);
            state.wakers.wake_all(Topic::Closed, deferred);
        });
    }
}

/// A place among a topic's waiters, which a dropped future gives up.
struct Place<'a, M: Multiplexer + ?Sized> {
    shared: &'a Shared<M>,
    ticket: Option<Ticket>,
}

impl<M: Multiplexer + ?Sized> Drop for Place<'_, M> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.shared.leave(ticket);
        }
    }
}

impl<M: Multiplexer + ?Sized> State<M> {
    /// Counts the two halves of a new stream.
    pub(super) fn add_stream(&mut self) {
        self.users += 2;
    }

    pub(super) fn remove_user(&mut self) {
        self.users -= 1;
        if self.users == 0 {
            self.machine.close(self.close_timeout);
        }
    }

    #[inline]
    fn call<R>(
        &mut self,
        deferred: &mut Deferred,
        call: impl FnOnce(&mut Self, &mut Deferred) -> R,
    ) -> R {
        let result = call(self, deferred);
        self.machine.notify(&mut self.wakers, deferred);
        result
    }
}

#[inline(never)]
fn unlock_and_run<M: ?Sized>(mut locked: MutexGuard<'_, Locked<M>>) {
    if let Some((waker, is_wake)) = locked.deferred.take_only() {
        drop(locked);
        if is_wake {
            waker.wake();
        }
    } else {
        let mut all = std::mem::take(&mut locked.deferred);
        drop(locked);
        all.run_all();
    }
}
