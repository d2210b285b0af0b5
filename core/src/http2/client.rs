use core::task::Poll;

use super::config::Config;
use super::endpoint::{Endpoint, session_methods};
use super::exchange::Exchange;
use super::headers::Headers;
use super::message::{Malformed, check_request};
use super::role::Role;
use crate::error::Error;
use crate::key::StreamKey;
use crate::mux::implement_machine;

/// The client's end of an HTTP/2 connection, with no I/O and no clock.
///
/// Drive it through [`Machine`](crate::Machine). Write request bodies and read response bodies through
/// [`Streams`](crate::Streams); a request with no body is finished at once.
///
/// Dropping it discards what is unsent and unread, and tells the peer nothing.
#[derive(Debug)]
pub struct ClientSession(Endpoint);

impl ClientSession {
    /// A session whose first output is the connection preface.
    pub fn new(config: Config) -> Self {
        Self(Endpoint::new(Role::Client, config))
    }

    /// Makes a stream for `request`. If the limit has no room it waits its turn, and
    /// [`Streams::admitted`](crate::Streams::admitted) tells when that has come. A request that is
    /// reset or released while it waits, with nothing written, sends nothing.
    ///
    /// # Errors
    /// [`Misuse`](crate::ErrorKind::Misuse) if the request is malformed, or is an extended CONNECT that
    /// [`peer_settings`](Self::peer_settings) has not allowed.
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it is too large for the server, or too
    /// many wait already. Also if the connection is closing or over.
    pub fn open(&mut self, request: Headers) -> Result<StreamKey, Error> {
        self.open_request(request, true)
    }

    /// Makes a stream for `request` if the limit has room now.
    ///
    /// # Errors
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it has not, and as for [`open`](Self::open).
    pub fn try_open(&mut self, request: Headers) -> Result<StreamKey, Error> {
        self.open_request(request, false)
    }

    /// Takes the head of the final response, which [`Event::Readable`](crate::Event::Readable) announces.
    ///
    /// # Errors
    /// If the stream failed before it came, or it is taken already.
    pub fn response(&mut self, key: StreamKey) -> Poll<Result<Headers, Error>> {
        let (stream, exchange) = self.0.engine.streams.lookup_mut(key)?;
        let head = core::mem::take(&mut exchange.head_in);
        Poll::Ready(match stream.error() {
            _ if !head.is_empty() => Ok(head),
            _ if exchange.answered => Err(Error::misuse("the response is taken already")),
            Some(error) => Err(error.clone()),
            None => {
                stream.check_reader()?;
                return Poll::Pending;
            }
        })
    }

    /// Takes the next 1xx response. `None` means that the final one has come. Those that are left
    /// untaken count against the largest header list.
    ///
    /// # Errors
    /// If the stream failed before the final response came.
    pub fn informational(&mut self, key: StreamKey) -> Poll<Result<Option<Headers>, Error>> {
        let (stream, exchange) = self.0.engine.streams.lookup_mut(key)?;
        if let Some(head) = exchange.pop_interim() {
            self.0.engine.streams.detach(key.slot, head.footprint());
            return Poll::Ready(Ok(Some(head)));
        }
        Poll::Ready(match stream.error() {
            _ if exchange.answered => Ok(None),
            Some(error) => Err(error.clone()),
            None => {
                stream.check_reader()?;
                return Poll::Pending;
            }
        })
    }

    session_methods!();

    fn open_request(&mut self, head: Headers, may_wait: bool) -> Result<StreamKey, Error> {
        let request = check_request(&head).map_err(Malformed::by_caller)?;
        if request.extended && !self.0.peer.extended_connect {
            let reason = "the server has not allowed extended CONNECT (RFC 8441, 3)";
            return Err(Error::misuse(reason));
        }
        self.0.peer.check_fits(&head)?;
        let mut exchange = Exchange::new(request.method);
        let head_len = head.packed_len();
        exchange.head_out = head;
        exchange.length_out = request.content_length.into();
        if let Some(priority) = request.priority {
            exchange.wants_sequence = !priority.incremental;
            exchange.urgency_wanted = priority.urgency;
            exchange.urgency_told = priority.urgency;
        }
        let key = self.0.engine.streams.open(exchange, may_wait)?;
        self.0.attach_outgoing(key.slot, head_len);
        if let Some(priority) = request.priority {
            self.0.engine.streams.set_urgency(key, priority.urgency);
        }
        Ok(key)
    }
}

implement_machine!(ClientSession, 0);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http2::frame::MAX_ID;
    use crate::{ErrorKind, Machine, StreamId, Streams, Time};

    #[test]
    fn opens_stop_as_the_last_id_is_used_and_its_stream_runs_on() {
        let mut session = ClientSession::new(Config::default());
        session.0.highest_id = StreamId(MAX_ID.0 - 2);
        let request = Headers::request("GET", "http", "example.com", "/");
        let last = session.open(request).unwrap();
        session.0.engine.streams.check_opens_allowed().unwrap();
        assert!(session.poll_action(Time::ZERO).is_some());
        assert_eq!(session.stream_stats(last).unwrap().id, Some(MAX_ID));
        let error = session.0.engine.streams.check_opens_allowed().unwrap_err();
        assert!(error.kind() == ErrorKind::Closed && error.is_retry_safe());
        assert!(session.ended(last).is_pending());
    }
}
