//! The machines that the driver runs, and the tasks that their events concern.

use std::task::Poll;

use super::deferred::{Deferred, Purpose};
use super::wakers::{Side, Topic, Wakers};
#[cfg(feature = "http")]
use crate::http2::{ClientSession, ServerSession};
use crate::machine::Driven;
use crate::streams::{Event, Streams};
use crate::urgency::Urgency;
use crate::yamux;

/// A machine that the driver can run.
pub(super) trait Multiplexer: Streams + Driven + Send + 'static {
    /// A stream half knows no wire, and finds the calls of HTTP/2 through this.
    #[cfg(feature = "http")]
    fn as_http(&mut self) -> Option<HttpSession<'_>> {
        None
    }

    /// Finds the tasks that the last call concerns. As a method it costs one dynamic call for all its
    /// questions to the machine.
    #[inline(always)]
    fn notify(&mut self, wakers: &mut Wakers, deferred: &mut Deferred) {
        if wakers.driver.is_some() && self.needs_poll() && !wakers.is_driver_yielding_here() {
            deferred.wake(&mut wakers.driver);
        }
        if let Some(event) = self.poll_event() {
            dispatch_events(event, self, wakers, deferred);
        }
    }
}

impl Multiplexer for yamux::Session {}

#[cfg(feature = "http")]
pub(super) enum HttpSession<'a> {
    Client(&'a mut ClientSession),
    Server(&'a mut ServerSession),
}

#[cfg(feature = "http")]
impl Multiplexer for ClientSession {
    fn as_http(&mut self) -> Option<HttpSession<'_>> {
        Some(HttpSession::Client(self))
    }
}

#[cfg(feature = "http")]
impl Multiplexer for ServerSession {
    fn as_http(&mut self) -> Option<HttpSession<'_>> {
        Some(HttpSession::Server(self))
    }
}

#[inline(never)]
fn dispatch_events<M: Multiplexer + ?Sized>(
    first: Event,
    machine: &mut M,
    wakers: &mut Wakers,
    deferred: &mut Deferred,
) {
    let mut next = Some(first);
    while let Some(event) = next {
        match event {
            Event::Readable(key) => deferred.wake(wakers.half(key, Side::Recv)),
            Event::Flushed(key) => {
                deferred.push(Purpose::Flushed, wakers.half(key, Side::Send).take())
            }
            Event::Writable(key) => {
                // Writers refill in order, which would undo what an urgency asks for.
                let urgency = machine.stream_stats(key).map(|stats| stats.urgency);
                let is_plain = urgency == Some(Urgency::default());
                let purpose = if is_plain {
                    Purpose::Refill
                } else {
                    Purpose::Wake
                };
                deferred.push(purpose, wakers.half(key, Side::Send).take());
            }
            Event::Admitted(key) | Event::Negotiated(key) => {
                deferred.wake(wakers.half(key, Side::Send));
            }
            Event::Ended(key) => {
                if wakers.has_reset_waiters()
                    && let Poll::Ready(result) = machine.ended(key)
                {
                    wakers.settle_reset(key, result.err(), deferred);
                }
            }
            Event::Incoming => wakers.wake_all(Topic::Incoming, deferred),
            Event::Pong => wakers.wake_all(Topic::Pong, deferred),
            Event::Settings => wakers.wake_all(Topic::Settings, deferred),
        }
        next = machine.poll_event();
    }
}
