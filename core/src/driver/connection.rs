//! The async handle of a yamux connection.

use std::fmt;
use std::sync::Arc;

use super::handle::{Handle, connection_methods};
use super::run::Driver;
use super::stream::Stream;
use super::transport::{Clock, Transport};
use super::wakers::Topic;
use crate::error::Error;
use crate::streams::Streams;
use crate::yamux::{Config, Session};

/// A yamux connection. Clones share it, and either end can open and accept streams.
///
/// When the last clone is dropped, the peer's new streams are refused. When the last stream is
/// dropped too, the connection closes gracefully within [`Config::close_timeout`].
///
/// One lock guards a connection. The destructor of a [`Bytes`](bytes::Bytes) owner or a tracing
/// subscriber may run under it, and must not use or drop that connection's handles.
#[derive(Clone)]
pub struct Connection {
    handle: Arc<Handle<Session>>,
}

impl Connection {
    /// Starts the end that dialed. Nothing moves until the driver is polled.
    pub fn client<T: Transport, C: Clock>(
        transport: T,
        clock: C,
        config: Config,
    ) -> (Self, Driver<T, C>) {
        Self::start(Session::client, transport, clock, config)
    }

    /// Starts the end that listened. Nothing moves until the driver is polled.
    pub fn server<T: Transport, C: Clock>(
        transport: T,
        clock: C,
        config: Config,
    ) -> (Self, Driver<T, C>) {
        Self::start(Session::server, transport, clock, config)
    }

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
        let accept =
            |session: &mut Session| session.accept().map_ok(|key| key.map(|key| (key, ())));
        let accepted = self.handle.accept(accept).await?;
        Ok(accepted.map(|(stream, ())| stream))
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

    connection_methods!();

    fn start<T: Transport, C: Clock>(
        session: fn(Config) -> Session,
        transport: T,
        clock: C,
        config: Config,
    ) -> (Self, Driver<T, C>) {
        let settings = config.settings.clone();
        let (handle, driver) = Handle::start(session(config), &settings, transport, clock);
        (Self { handle }, driver)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
