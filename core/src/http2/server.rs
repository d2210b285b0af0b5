use core::task::{Poll, ready};

use super::config::Config;
use super::endpoint::{Endpoint, session_methods};
use super::headers::Headers;
use super::message::{Malformed, check_response};
use super::role::Role;
use crate::error::{Error, ErrorKind};
use crate::key::StreamKey;
use crate::mux::{Wire, implement_machine};

const CONTINUE: u16 = 100;

/// The server's end of an HTTP/2 connection, with no I/O and no clock.
///
/// Drive it through [`Machine`](crate::Machine). Read request bodies and write response bodies through
/// [`Streams`](crate::Streams); a response with no body is finished at once.
///
/// Dropping it discards what is unsent and unread, and tells the peer nothing.
#[derive(Debug)]
pub struct ServerSession(Endpoint);

impl ServerSession {
    /// A session that expects the client's preface.
    pub fn new(config: Config) -> Self {
        Self(Endpoint::new(Role::Server, config))
    }

    /// Takes the oldest request. `None` means that the connection is closing cleanly and no more
    /// will come. Requests wait while the application holds as many as the stream limit.
    ///
    /// # Errors
    /// If the connection has failed.
    pub fn accept(&mut self) -> Poll<Result<Option<(StreamKey, Headers)>, Error>> {
        if self.0.engine.streams.is_accept_held_back() {
            return Poll::Pending;
        }
        let Some(key) = ready!(self.0.engine.accept())? else {
            return Poll::Ready(Ok(None));
        };
        let (stream, exchange) = self.0.engine.streams.lookup_mut(key)?;
        self.0.last_accepted = stream.id();
        Poll::Ready(Ok(Some((key, core::mem::take(&mut exchange.head_in)))))
    }

    /// Sends a 1xx response, or the head of the final one, after which the stream takes writes.
    /// An answer to HEAD, a 204 and a 304 have no body, and finish the stream by themselves.
    ///
    /// # Errors
    /// [`Misuse`](crate::ErrorKind::Misuse) if it is malformed or the final one is sent already,
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it is too large for the client or too
    /// many 1xx wait to be sent, and the cause if the stream has failed.
    pub fn respond(&mut self, key: StreamKey, head: Headers) -> Result<(), Error> {
        let response = check_response(&head).map_err(Malformed::by_caller)?;
        self.0.peer.check_fits(&head)?;
        let limit = self.0.max_header_list_size();
        let mut sender = self.0.engine.sender(key)?;
        sender.check_open()?;
        let (exchange, head_len) = (sender.wire_state_mut(), head.packed_len());
        let method = exchange.method;
        if exchange.answered {
            return Err(Error::misuse("the final response is sent already"));
        }
        if response.is_interim() {
            if !exchange.push_interim(head, limit) {
                let reason = "too many 1xx responses wait to be sent (max_header_list_size)";
                return Err(Error::local(ErrorKind::LimitExceeded, reason));
            }
            exchange.has_continued |= response.status == CONTINUE;
        } else {
            exchange.head_out = head;
            exchange.answered = true;
            exchange.is_tunnel = response.opens_tunnel(method);
            exchange.length_out = response.body_length(method).into();
            // Only responses refill the reset budgets, or a Rapid Reset client could refill them with the requests
            // that it cancels.
            self.0.peer_resets.earn();
            self.0.provoked_resets.earn();
            if response.is_bodiless(method) {
                self.0.mux().finish(key)?;
            }
        }
        if !response.is_interim() {
            self.0.attach_outgoing(key.slot, head_len);
        }
        self.0.engine.streams.owe_leading_frames(key.slot);
        Ok(())
    }

    /// Why the latest request that never reached [`accept`](Self::accept) was turned away: it was
    /// malformed, too large, or over the stream limit.
    pub fn last_rejection(&self) -> Option<Error> {
        self.0.last_rejection.clone()
    }

    session_methods!();

    #[cfg(feature = "http")]
    pub(crate) fn serving(&self) -> super::config::Serving {
        self.0.serving
    }

    /// An empty list, which may have room already.
    #[cfg(feature = "http")]
    #[inline]
    pub(crate) fn spare_list(&mut self) -> Headers {
        self.0.spare_lists.take()
    }

    /// Answers `expect: 100-continue`, unless the client needs that no more (RFC 9110, 10.1.1).
    #[cfg(feature = "http")]
    pub(crate) fn send_continue(&mut self, key: StreamKey) {
        let entry = self.0.engine.streams.lookup(key);
        if entry
            .is_ok_and(|(stream, exchange)| !exchange.has_continued && !stream.has_received_fin())
        {
            // It fails after the final response or a reset, either of which ends the client's wait.
            let _ = self.respond(key, Headers::response(CONTINUE));
        }
    }

    /// Resets and releases a request that was accepted and cannot be handed on.
    #[cfg(feature = "http")]
    pub(crate) fn reject(&mut self, key: StreamKey, error: Error) {
        self.0.last_rejection = Some(error.clone());
        self.0.engine.streams.count_rejection();
        self.fail(key, error);
        self.0.mux().release_send(key);
        crate::Streams::release_recv(self, key);
    }
}

implement_machine!(ServerSession, 0);
