//! The one trait through which the driver and the stream halves reach a session.

use std::task::{Poll, Waker};

use bytes::{BufMut, Bytes};

use super::deferred::{Deferred, Purpose};
use super::shared::Users;
use super::wakers::{Side, Topic, Wakers};
use crate::error::Error;
#[cfg(feature = "http")]
use crate::http2::Headers;
use crate::key::StreamKey;
use crate::machine::Driven;
use crate::streams::{Event, Streams};
use crate::urgency::Urgency;
use crate::yamux;

/// A session that the driver can run. Every method is called with the connection's lock held.
///
/// The calls that each message makes are provided methods. A provided method is compiled once for
/// each session type, so the session call, the waker registration and [`notify`](Self::notify)
/// together cost one dynamic call.
///
/// The `http_` methods default to the behaviour of a stream that is not an HTTP message. The
/// HTTP/2 sessions override them in `http/sessions.rs`.
pub(super) trait Multiplexer: Streams + Driven + Send + 'static {
    fn poll_write(&mut self, poll: HalfPoll<'_>, data: &[u8]) -> Poll<Result<usize, Error>> {
        let result = self.write(poll.key, data);
        poll.complete(self, result)
    }

    fn poll_send(&mut self, poll: HalfPoll<'_>, data: &mut Bytes) -> Poll<Result<(), Error>> {
        let result = self.send(poll.key, data);
        poll.complete(self, result)
    }

    fn poll_flush(&mut self, poll: HalfPoll<'_>) -> Poll<Result<(), Error>> {
        let result = self.flush(poll.key);
        poll.complete(self, result)
    }

    /// Finishes the send half and flushes it.
    fn poll_close(&mut self, poll: HalfPoll<'_>) -> Poll<Result<(), Error>> {
        let result = match self.finish(poll.key) {
            Ok(()) => self.flush(poll.key),
            Err(error) => Poll::Ready(Err(error)),
        };
        poll.complete(self, result)
    }

    fn poll_read(
        &mut self,
        poll: HalfPoll<'_>,
        into: &mut dyn BufMut,
    ) -> Poll<Result<usize, Error>> {
        let result = self.read(poll.key, into);
        poll.complete(self, result)
    }

    fn poll_recv(&mut self, poll: HalfPoll<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        let result = self.recv(poll.key);
        poll.complete(self, result)
    }

    /// Releases a half whose handle is being dropped.
    fn release_half(
        &mut self,
        key: StreamKey,
        side: Side,
        users: &mut Users,
        wakers: &mut Wakers,
        deferred: &mut Deferred,
    ) {
        deferred.discard(wakers.half(key, side).take());
        match side {
            Side::Send => self.release_send(key),
            Side::Recv => self.release_recv(key),
        }
        // A stale key raises no more events, so a `WaitReset` on it must be resolved here.
        if wakers.has_reset_waiters() && self.stream_stats(key).is_none() {
            wakers.resolve_reset(key, None, deferred);
        }
        users.remove(self);
        self.notify(wakers, deferred);
    }

    /// Moves to `deferred` the wakers of the tasks that can now make progress, the driver
    /// included. It must follow every call that may change the session, under the same lock.
    #[inline(always)]
    fn notify(&mut self, wakers: &mut Wakers, deferred: &mut Deferred) {
        if wakers.driver.is_some() && self.needs_poll() && !wakers.is_driver_yielding_here() {
            deferred.wake(&mut wakers.driver);
        }
        if let Some(event) = self.poll_event() {
            dispatch_events(event, self, wakers, deferred);
        }
    }

    #[cfg(feature = "http")]
    fn http_finish_with_trailers(&mut self, _: StreamKey, _: Headers) -> Result<(), Error> {
        Err(Error::misuse("only an HTTP/2 stream can have trailers"))
    }

    #[cfg(feature = "http")]
    fn http_trailers(&self, _: StreamKey) -> Result<Option<&Headers>, Error> {
        Ok(None)
    }

    /// The length of the peer's whole body, if its head gives one.
    #[cfg(feature = "http")]
    fn http_body_length(&self, _: StreamKey) -> Option<u64> {
        None
    }

    /// Resets the stream, and makes this the error that its local halves report.
    #[cfg(feature = "http")]
    fn http_fail(&mut self, _: StreamKey, _: Error) {}

    /// Takes the next 1xx response. Client only.
    #[cfg(feature = "http")]
    fn http_informational(&mut self, _: StreamKey) -> Poll<Result<Option<Headers>, Error>> {
        Poll::Ready(Ok(None))
    }

    /// Takes the final response, and discards the 1xx responses before it. Client only.
    #[cfg(feature = "http")]
    fn http_final_response(&mut self, _: StreamKey) -> Poll<Result<Headers, Error>> {
        Poll::Ready(Err(Error::misuse("only an HTTP/2 client gets responses")))
    }

    /// Sends the head of a response. Server only.
    #[cfg(feature = "http")]
    fn http_respond(&mut self, _: StreamKey, _: Headers) -> Result<(), Error> {
        Err(Error::misuse("only an HTTP/2 server can respond"))
    }

    /// Sends 100 (Continue) if the client may still be waiting for it. Server only.
    #[cfg(feature = "http")]
    fn http_send_continue(&mut self, _: StreamKey) {}
}

impl Multiplexer for yamux::Session {}

/// One poll of a stream half, in progress under the lock.
pub(super) struct HalfPoll<'a> {
    pub(super) key: StreamKey,
    pub(super) side: Side,
    /// The waker of the polling task.
    pub(super) waker: &'a Waker,
    pub(super) wakers: &'a mut Wakers,
    pub(super) deferred: &'a mut Deferred,
}

impl HalfPoll<'_> {
    /// Registers the task's waker if `result` is pending, and then notifies other tasks.
    #[inline(always)]
    pub(super) fn complete<M: Multiplexer + ?Sized, R>(
        self,
        machine: &mut M,
        result: Poll<R>,
    ) -> Poll<R> {
        if result.is_pending() {
            let registered = self.wakers.half(self.key, self.side);
            self.deferred.register(registered, self.waker);
        }
        machine.notify(self.wakers, self.deferred);
        result
    }
}

/// Turns `first` and the remaining events into wakes. It is out of line to keep `notify` small.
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
                // Paced writers are woken first in, first out, which would override urgency. So
                // only streams of the default urgency are paced.
                let urgency = machine.stream_stats(key).map(|stats| stats.urgency);
                let is_paced = urgency == Some(Urgency::default());
                let purpose = if is_paced {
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
                    wakers.resolve_reset(key, result.err(), deferred);
                }
            }
            Event::Incoming => wakers.wake_all(Topic::Incoming, deferred),
            Event::Pong => wakers.wake_all(Topic::Pong, deferred),
            Event::Settings => wakers.wake_all(Topic::Settings, deferred),
        }
        next = machine.poll_event();
    }
}
