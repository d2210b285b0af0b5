//! The trait through which a port and the stream halves reach a session.

use core::task::Poll;

use super::deferred::{Deferred, Purpose};
use super::wakers::{Side, Topic, Wakers};
#[cfg(feature = "http")]
use crate::error::Error;
#[cfg(feature = "http")]
use crate::http2::Headers;
#[cfg(feature = "http")]
use crate::key::StreamKey;
use crate::machine::Driven;
use crate::streams::{Event, Streams};
use crate::urgency::Urgency;
use crate::yamux;

/// A session that the driver can run. Every method is called with the connection's lock held.
///
/// The `http_` methods default to the behaviour of a stream that is not an HTTP message. The
/// HTTP/2 sessions override them in `http/sessions.rs`.
pub(super) trait Multiplexer: Streams + Driven + Send + 'static {
    /// Moves to `deferred` the wakers of the tasks that can now make progress, the driver
    /// included. It must follow every call that may change the session, under the same lock.
    #[inline(always)]
    fn notify(&mut self, wakers: &mut Wakers, deferred: &mut Deferred) {
        if wakers.driver.is_some() && self.needs_poll() && !wakers.is_driver_yielding_here() {
            deferred.wake(&mut wakers.driver);
        }
        #[cfg(feature = "driver")]
        if wakers.room.is_some() && self.has_room_to_open() {
            deferred.wake(&mut wakers.room);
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
    fn http_informational(
        &mut self,
        _: StreamKey,
    ) -> Poll<Result<Option<http::Response<()>>, Error>> {
        Poll::Ready(Ok(None))
    }

    /// Takes the final response, and discards the 1xx responses before it. Client only.
    #[cfg(feature = "http")]
    fn http_final_response(&mut self, _: StreamKey) -> Poll<Result<http::Response<()>, Error>> {
        Poll::Ready(Err(Error::misuse("only an HTTP/2 client gets responses")))
    }

    /// Sends the head of a response. Server only.
    #[cfg(feature = "http")]
    fn http_respond(&mut self, _: StreamKey, _: Headers) -> Result<(), Error> {
        Err(Error::misuse("only an HTTP/2 server can respond"))
    }

    /// An empty list for the head of a response.
    #[cfg(feature = "http")]
    fn http_spare_list(&mut self) -> Headers {
        Headers::new()
    }

    /// Sends 100 (Continue) if the client may still be waiting for it. Server only.
    #[cfg(feature = "http")]
    fn http_send_continue(&mut self, _: StreamKey) {}
}

impl Multiplexer for yamux::Session {}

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
            Event::Draining => wakers.wake_all(Topic::Draining, deferred),
            Event::Settings => wakers.wake_all(Topic::Settings, deferred),
        }
        next = machine.poll_event();
    }
}
