//! What a scenario needs from a connection, whichever protocol it speaks.

use std::time::Duration;

use sansmux::{Clock, Connection, Error, Stream, Transport, yamux};

#[derive(Clone, Copy)]
pub enum Role {
    Client,
    Server,
}

/// A connection handle with the default settings. The client opens and the server accepts.
pub trait Wire: Clone + Send + 'static {
    fn start<T: Transport + 'static, C: Clock + 'static>(
        role: Role,
        transport: T,
        clock: C,
    ) -> (Self, impl Future<Output = Result<(), Error>> + 'static);
    async fn open(&self) -> Result<Stream, Error>;
    fn try_open(&self) -> Result<Stream, Error>;
    async fn accept(&self) -> Result<Option<Stream>, Error>;
    async fn ping(&self) -> Result<Duration, Error>;
    async fn close(&self, timeout: Duration) -> Result<(), Error>;
    fn abort(&self);
    fn set_max_own_streams(&self, limit: u32);
    fn stats(&self) -> sansmux::ConnectionStats;
}

impl Wire for Connection {
    fn start<T: Transport + 'static, C: Clock + 'static>(
        role: Role,
        transport: T,
        clock: C,
    ) -> (Self, impl Future<Output = Result<(), Error>> + 'static) {
        match role {
            Role::Client => Self::client(transport, clock, yamux::Config::default()),
            Role::Server => Self::server(transport, clock, yamux::Config::default()),
        }
    }

    async fn open(&self) -> Result<Stream, Error> {
        self.open().await
    }

    fn try_open(&self) -> Result<Stream, Error> {
        self.try_open()
    }

    async fn accept(&self) -> Result<Option<Stream>, Error> {
        self.accept().await
    }

    async fn ping(&self) -> Result<Duration, Error> {
        self.ping().await
    }

    async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.close(timeout).await
    }

    fn abort(&self) {
        self.abort();
    }

    fn set_max_own_streams(&self, limit: u32) {
        self.set_max_own_streams(limit);
    }

    fn stats(&self) -> sansmux::ConnectionStats {
        self.stats()
    }
}
