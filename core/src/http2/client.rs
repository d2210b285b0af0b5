use core::task::Poll;

use super::config::Config;
use super::endpoint::{Endpoint, session_methods};
use super::exchange::Exchange;
use super::headers::Headers;
use super::message::{Malformed, check_request};
use super::role::Role;
use crate::engine::{Engine, Length, implement_machine};
use crate::error::Error;
use crate::key::StreamKey;

/// The client's end of an HTTP/2 connection, with no I/O and no clock.
///
/// Drive it through [`Machine`](crate::Machine). Write request bodies and read response bodies through
/// [`Streams`](crate::Streams); a request with no body is finished at once.
///
/// Dropping it discards what is unsent and unread, and tells the peer nothing.
#[derive(Debug)]
pub struct ClientSession(Endpoint);

type Open = fn(&mut Engine<Exchange>, Exchange) -> Result<StreamKey, Error>;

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
        self.open_with(Engine::open, request)
    }

    /// Makes a stream for `request` if the limit has room now.
    ///
    /// # Errors
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it has not, and as for [`open`](Self::open).
    pub fn try_open(&mut self, request: Headers) -> Result<StreamKey, Error> {
        self.open_with(Engine::try_open, request)
    }

    /// Takes the head of the final response, which [`Event::Readable`](crate::Event::Readable) announces.
    ///
    /// # Errors
    /// If the stream failed before it came, or it is taken already.
    pub fn response(&mut self, key: StreamKey) -> Poll<Result<Headers, Error>> {
        let stream = self.0.engine.table.lookup_mut(key)?;
        let head = core::mem::take(&mut stream.wire.head_in);
        Poll::Ready(match &stream.failure {
            _ if !head.is_empty() => Ok(head),
            _ if stream.wire.answered => Err(Error::misuse("the response is taken already")),
            Some(failure) => Err(failure.clone()),
            None if !stream.recv.held => Err(released()),
            None => return Poll::Pending,
        })
    }

    /// Takes the next 1xx response. `None` means that the final one has come. Those that are left
    /// untaken count against the largest header list.
    ///
    /// # Errors
    /// If the stream failed before the final response came.
    pub fn informational(&mut self, key: StreamKey) -> Poll<Result<Option<Headers>, Error>> {
        let stream = self.0.engine.table.lookup_mut(key)?;
        let head = stream.wire.pop_interim();
        Poll::Ready(match &stream.failure {
            _ if head.is_some() || stream.wire.answered => Ok(head),
            Some(failure) => Err(failure.clone()),
            None if !stream.recv.held => Err(released()),
            None => return Poll::Pending,
        })
    }

    session_methods!();

    /// The error that every further request will get, if there is one.
    #[cfg(feature = "http")]
    pub(crate) fn check_opens_allowed(&self) -> Result<(), Error> {
        self.0.engine.check_opens_allowed()
    }

    fn open_with(&mut self, open: Open, head: Headers) -> Result<StreamKey, Error> {
        let request = check_request(&head).map_err(Malformed::by_caller)?;
        if request.extended && !self.0.peer.extended_connect {
            let reason = "the server has not allowed extended CONNECT (RFC 8441, 3)";
            return Err(Error::misuse(reason));
        }
        self.0.check_fits_peer(&head)?;
        let mut exchange = Exchange::new(request.method);
        exchange.head_out = head;
        let engine = &mut self.0.engine;
        let key = open(engine, exchange)?;
        engine.table.lookup_mut(key)?.send.length =
            request.content_length.map_or(Length::Any, Length::Exactly);
        if let Some(priority) = request.priority {
            let exchange = &mut engine.table.lookup_mut(key)?.wire;
            exchange.wants_sequence = !priority.incremental;
            exchange.urgency_wanted = priority.urgency;
            exchange.urgency_told = priority.urgency;
            engine.set_urgency(key, priority.urgency);
        }
        Ok(key)
    }
}

fn released() -> Error {
    Error::misuse("the stream's receive half is released")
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
        session.0.engine.check_opens_allowed().unwrap();
        assert!(session.poll_action(Time::ZERO).is_some());
        assert_eq!(session.stream_stats(last).unwrap().id, Some(MAX_ID));
        let error = session.0.engine.check_opens_allowed().unwrap_err();
        assert!(error.kind() == ErrorKind::Closed && error.is_retry_safe());
        assert!(session.ended(last).is_pending());
    }
}
