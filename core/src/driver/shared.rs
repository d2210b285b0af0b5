//! The lock that a driver and its handles share.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use super::wakers::{Deferred, Side, Ticket, Topic, Wakers};
use crate::streams::{Event, Streams};

/// A machine that the driver can run.
pub(super) trait Multiplexer: Streams + Send + 'static {
    /// A stream half knows no wire, and finds the calls of HTTP/2 through this.
    #[cfg(feature = "http")]
    fn as_http(&mut self) -> Option<super::http::Session<'_>> {
        None
    }
}

/// A connection whose wire no longer matters.
pub(super) type AnyShared = Arc<Shared<dyn Multiplexer>>;

/// No I/O, wake or waker drop happens under this lock.
pub(super) struct Shared<M: ?Sized>(Mutex<State<M>>);

pub(super) struct State<M: ?Sized> {
    pub(super) wakers: Wakers,
    /// The stream halves, and one for all the connection's handles.
    users: usize,
    close_timeout: Duration,
    pub(super) machine: M,
}

impl<M> Shared<M> {
    pub(super) fn new(machine: M, close_timeout: Duration) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            wakers: Wakers::default(),
            users: 1,
            close_timeout,
            machine,
        })))
    }
}

impl<M: Multiplexer + ?Sized> Shared<M> {
    /// Runs a handle's call, then wakes whoever it concerns.
    #[inline]
    pub(super) fn call<R>(&self, call: impl FnOnce(&mut State<M>, &mut Deferred) -> R) -> R {
        self.locked(&mut Deferred::default(), |state, deferred| {
            let result = call(state, deferred);
            if state.wakers.driver.is_some() && state.machine.needs_poll() {
                deferred.wake(&mut state.wakers.driver);
            }
            result
        })
    }

    #[inline]
    pub(super) fn with_machine<R>(&self, call: impl FnOnce(&mut M) -> R) -> R {
        self.call(|state, _| call(&mut state.machine))
    }

    /// Runs `call`, then wakes the tasks that the machine's events concern.
    #[inline]
    pub(super) fn locked<R>(
        &self,
        deferred: &mut Deferred,
        call: impl FnOnce(&mut State<M>, &mut Deferred) -> R,
    ) -> R {
        // Only a caller's own buffer or destructor can panic in here. That must not spread to every stream.
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let result = call(&mut state, deferred);
        state.dispatch_events(deferred);
        drop(state);
        deferred.run();
        result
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
    fn dispatch_events(&mut self, deferred: &mut Deferred) {
        let wakers = &mut self.wakers;
        while let Some(event) = self.machine.poll_event() {
            match event {
                Event::Readable(key) => deferred.wake(wakers.half(key, Side::Recv)),
                Event::Admitted(key)
                | Event::Writable(key)
                | Event::Flushed(key)
                | Event::Negotiated(key) => {
                    deferred.wake(wakers.half(key, Side::Send));
                }
                Event::Ended(key) => {
                    if wakers.has_reset_waiters()
                        && let Poll::Ready(result) = self.machine.ended(key)
                    {
                        wakers.settle_reset(key, result.err(), deferred);
                    }
                }
                Event::Incoming => wakers.wake_all(Topic::Incoming, deferred),
                Event::Pong => wakers.wake_all(Topic::Pong, deferred),
                Event::Settings => wakers.wake_all(Topic::Settings, deferred),
            }
        }
    }
}
