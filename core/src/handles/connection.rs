//! The async handle of a yamux connection.

use core::fmt;
use core::task::{Context, Poll};

use super::handle::{Handle, connection_methods};
use super::stream::Stream;
use super::wakers::Topic;
use crate::error::Error;
use crate::streams::Streams;
#[cfg(doc)]
use crate::yamux::Config;
use crate::yamux::Session;

/// A yamux connection. Clones share it, and either end can open and accept streams.
///
/// When the last clone is dropped, the peer's new streams are refused. When the last stream is
/// dropped too, the connection closes gracefully within [`Config::close_timeout`].
///
/// The `poll_` methods are for code that is itself a state machine. They keep their place in the clone that they are
/// called on, whereas a future such as `accept`'s that is dropped wakes nobody.
///
/// One lock guards a connection. The destructor of a [`Bytes`](bytes::Bytes) owner or a tracing
/// subscriber may run under it, and must not use or drop that connection's handles.
#[derive(Clone)]
pub struct Connection {
    pub(super) handle: Handle<Session>,
}

impl Connection {
    /// Opens a stream, waiting its turn if the limit is reached. The peer sees it without a first write.
    ///
    /// # Errors
    /// [`Closed`](crate::ErrorKind::Closed) if the connection is closing, its failure if it has failed, and
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if `max_waiting_opens` streams wait already.
    ///
    /// # Cancel safety
    /// Cancelling gives up the turn and sends nothing.
    pub async fn open(&self) -> Result<Stream, Error> {
        self.handle.open_in_turn(Session::open).await
    }

    /// [`open`](Self::open) as a poll. After a pending call this clone holds a turn, and in time a place under the limit,
    /// until it is polled again or dropped.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn poll_open(&mut self, cx: &mut Context<'_>) -> Poll<Result<Stream, Error>> {
        self.handle.poll_open(cx, Session::open)
    }

    /// Opens a stream if the limit has room now.
    ///
    /// # Errors
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it has not, and as for [`open`](Self::open).
    pub fn try_open(&self) -> Result<Stream, Error> {
        self.handle
            .open(Session::try_open)
            .map(|(stream, _)| stream)
    }

    /// Waits for a stream from the peer. `None` means that the connection is closing cleanly and no more will
    /// come. Streams are refused if the application stops accepting: see [`Config::accept_timeout`].
    ///
    /// # Errors
    /// If the connection has failed, once the streams that arrived before that are taken.
    ///
    /// # Cancel safety
    /// Cancelling loses no stream.
    pub async fn accept(&self) -> Result<Option<Stream>, Error> {
        self.handle.accept(Session::accept).await
    }

    /// [`accept`](Self::accept) as a poll.
    ///
    /// # Errors
    /// As for [`accept`](Self::accept).
    pub fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Stream>, Error>> {
        self.handle.poll_accept(cx, Session::accept)
    }

    /// Waits for a stream from the peer and turns it away. `false` means that no more will come.
    ///
    /// # Errors
    /// As for [`accept`](Self::accept).
    ///
    /// # Cancel safety
    /// Cancelling refuses no stream.
    pub async fn refuse(&self) -> Result<bool, Error> {
        self.handle
            .shared
            .wait(Topic::Incoming, |state| state.machine.refuse())
            .await
    }

    /// Changes how many streams this end has open at once. Streams above a lowered limit run on, and
    /// waiting ones start in order as room appears.
    pub fn set_max_own_streams(&self, limit: u32) {
        self.handle
            .shared
            .with_machine(|session| session.set_max_own_streams(limit));
    }

    /// Changes how many streams the peer may have at once. Streams above a lowered limit run on, and
    /// new ones are refused.
    pub fn set_max_peer_streams(&self, limit: u32) {
        self.handle
            .shared
            .with_machine(|session| session.set_max_peer_streams(limit));
    }

    connection_methods!(Session);
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("id", &self.id().get())
            .finish_non_exhaustive()
    }
}
