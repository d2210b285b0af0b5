//! A yamux connection, and the calls that every connection has.

use std::io;

use super::{Blocking, Socket, Threads, wait};
use crate::yamux::{Config, Session};
use crate::{Connection, Error, Port, Stream};

impl<H> Blocking<H> {
    pub(super) fn start((handle, port): (H, Port), socket: Socket) -> io::Result<Self> {
        Ok(Self {
            threads: Threads::spawn(port, socket)?,
            ..Self::new(handle)
        })
    }
}

/// Defines the calls that every connection has.
macro_rules! connection_methods {
    () => {
        /// Sends a ping and gives the round-trip time.
        ///
        /// # Errors
        /// If the connection ends first, or the timeout passes.
        pub fn ping(&self) -> Result<std::time::Duration, Error> {
            wait::for_future(self.timeout, self.handle.ping())
        }

        /// Closes gracefully, as [`Connection::close`](crate::Connection::close) does. It waits for `timeout`, and not for the
        /// handle's. Call it before your program exits, or what is still queued is lost.
        ///
        /// # Errors
        /// As for the async call.
        pub fn close(&self, timeout: std::time::Duration) -> Result<(), Error> {
            wait::for_future(None, self.handle.close(timeout))
        }

        /// Waits for the connection to end, without making it end.
        ///
        /// # Errors
        /// As for [`close`](Self::close), or if the timeout passes.
        pub fn closed(&self) -> Result<(), Error> {
            wait::for_future(self.timeout, self.handle.closed())
        }
    };
}

#[cfg(feature = "http")]
pub(super) use connection_methods;

impl Blocking<Connection> {
    /// Starts the yamux end that dialed.
    ///
    /// # Errors
    /// If the socket is dead, or a thread cannot be started.
    pub fn client(socket: impl Into<Socket>, config: Config) -> io::Result<Self> {
        Self::start(
            Connection::with_port(Session::client(config)),
            socket.into(),
        )
    }

    /// Starts the yamux end that listened.
    ///
    /// # Errors
    /// If the socket is dead, or a thread cannot be started.
    pub fn server(socket: impl Into<Socket>, config: Config) -> io::Result<Self> {
        Self::start(
            Connection::with_port(Session::server(config)),
            socket.into(),
        )
    }

    /// Opens a stream, waiting its turn if the limit is reached.
    ///
    /// # Errors
    /// As for [`Connection::open`], or if the timeout passes.
    pub fn open(&self) -> Result<Blocking<Stream>, Error> {
        wait::for_future(self.timeout, self.handle.open()).map(|stream| self.hand_out(stream))
    }

    /// Waits for a stream from the peer. `None` means that no more will come.
    ///
    /// # Errors
    /// As for [`Connection::accept`], or if the timeout passes.
    pub fn accept(&self) -> Result<Option<Blocking<Stream>>, Error> {
        let accepted = wait::for_future(self.timeout, self.handle.accept())?;
        Ok(accepted.map(|stream| self.hand_out(stream)))
    }

    connection_methods!();
}
