//! What a scenario needs from the async handles of a connection, whichever protocol it speaks.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use sansmux::http::{Client, PendingResponse, Server};
use sansmux::{
    Clock, Connection, ConnectionStats, Driver, Error, RecvHalf, SendHalf, Stream, Transport,
    http2, yamux,
};

/// Makes a test on each wire of each function that is generic over [`HandleWire`].
#[macro_export]
macro_rules! on_every_handle {
    ($($name:ident),+ $(,)?) => {
        mod on_yamux {
            $(#[test] fn $name() { super::$name::<sansmux::Connection>() })+
        }
        mod on_http2 {
            $(#[test] fn $name() { super::$name::<$crate::handle_wire::Http>() })+
        }
    };
}

/// An end of a connection.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// The end that opens streams.
    Client,
    /// The end that accepts them.
    Server,
}

/// A connection handle with the default settings. The client opens and the server accepts.
pub trait HandleWire: Clone + Send + 'static {
    /// A handle, and its driver for the caller to run.
    fn start<T: Transport, C: Clock>(role: Role, transport: T, clock: C) -> (Self, Driver<T, C>);
    /// As [`Connection::open`].
    fn open(&self) -> impl Future<Output = Result<Halves, Error>>;
    /// As [`Connection::try_open`].
    fn try_open(&self) -> Result<Halves, Error>;
    /// As [`Connection::accept`].
    fn accept(&self) -> impl Future<Output = Result<Option<Halves>, Error>>;
    /// As [`Connection::ping`].
    fn ping(&self) -> impl Future<Output = Result<Duration, Error>>;
    /// As [`Connection::close`].
    fn close(&self, timeout: Duration) -> impl Future<Output = Result<(), Error>>;
    /// As [`Connection::abort`].
    fn abort(&self);
    /// Limits the streams that a client opens.
    fn set_max_own_streams(&self, limit: u32);
    /// Limits the streams that a server accepts.
    fn set_max_peer_streams(&self, limit: u32);
    /// As [`Connection::stats`].
    fn stats(&self) -> ConnectionStats;
}

/// A split stream, whose halves a scenario can move and drop one by one.
#[derive(Debug)]
pub struct Halves {
    /// The sending direction.
    pub tx: SendHalf,
    /// The receiving direction.
    pub rx: Incoming,
}

/// A receive half, which an HTTP/2 client gets only with the response.
#[derive(Debug)]
pub enum Incoming {
    /// The response has not been read.
    Awaited(PendingResponse),
    /// The half itself.
    Here(RecvHalf),
}

impl Incoming {
    /// As [`RecvHalf::recv`], after the response if that is due.
    pub async fn recv(&mut self) -> Result<Option<Bytes>, Error> {
        self.body().await?.recv().await
    }

    /// The half, after the response if that is due.
    pub async fn body(&mut self) -> Result<&mut RecvHalf, Error> {
        if let Self::Awaited(response) = self {
            *self = response.await?.into_body().into();
        }
        Ok(self.half())
    }

    /// The half of a stream that was accepted, or has been read from.
    pub fn half(&mut self) -> &mut RecvHalf {
        match self {
            Self::Here(half) => half,
            Self::Awaited(_) => panic!("the response has not been awaited"),
        }
    }
}

impl From<RecvHalf> for Incoming {
    fn from(half: RecvHalf) -> Self {
        Self::Here(half)
    }
}

impl From<Stream> for Halves {
    fn from(stream: Stream) -> Self {
        let (tx, rx) = stream.into_split();
        Self { tx, rx: rx.into() }
    }
}

impl From<(SendHalf, PendingResponse)> for Halves {
    fn from((tx, response): (SendHalf, PendingResponse)) -> Self {
        let rx = Incoming::Awaited(response);
        Self { tx, rx }
    }
}

impl HandleWire for Connection {
    fn start<T: Transport, C: Clock>(role: Role, transport: T, clock: C) -> (Self, Driver<T, C>) {
        match role {
            Role::Client => Self::client(transport, clock, yamux::Config::default()),
            Role::Server => Self::server(transport, clock, yamux::Config::default()),
        }
    }

    async fn open(&self) -> Result<Halves, Error> {
        self.open().await.map(Halves::from)
    }

    fn try_open(&self) -> Result<Halves, Error> {
        self.try_open().map(Halves::from)
    }

    async fn accept(&self) -> Result<Option<Halves>, Error> {
        Ok(self.accept().await?.map(Halves::from))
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

    fn set_max_peer_streams(&self, limit: u32) {
        self.set_max_peer_streams(limit);
    }

    fn stats(&self) -> ConnectionStats {
        self.stats()
    }
}

/// An HTTP/2 end on which a stream is a POST, answered with 200 as it is accepted.
#[derive(Clone, Debug)]
pub enum Http {
    /// The end that sends requests.
    Client(Client),
    /// The end that answers them.
    Server(Server),
}

/// The request that opens a stream.
pub fn post() -> Request<()> {
    Request::post("http://example.test/").body(()).unwrap()
}

impl Http {
    /// The handle of an end that must be a client.
    pub fn client(&self) -> &Client {
        match self {
            Self::Client(client) => client,
            Self::Server(_) => panic!("only a client opens"),
        }
    }

    /// The handle of an end that must be a server.
    pub fn server(&self) -> &Server {
        match self {
            Self::Server(server) => server,
            Self::Client(_) => panic!("only a server accepts"),
        }
    }

    /// Like [`HandleWire::start`], with these settings.
    pub fn configured<T: Transport, C: Clock>(
        role: Role,
        transport: T,
        clock: C,
        config: http2::Config,
    ) -> (Self, Driver<T, C>) {
        match role {
            Role::Client => {
                let (client, driver) = Client::new(transport, clock, config);
                (Self::Client(client), driver)
            }
            Role::Server => {
                let (server, driver) = Server::new(transport, clock, config);
                (Self::Server(server), driver)
            }
        }
    }
}

macro_rules! either_end {
    ($http:expr, $end:ident => $call:expr) => {
        match $http {
            Http::Client($end) => $call,
            Http::Server($end) => $call,
        }
    };
}

impl HandleWire for Http {
    fn start<T: Transport, C: Clock>(role: Role, transport: T, clock: C) -> (Self, Driver<T, C>) {
        Self::configured(role, transport, clock, http2::Config::default())
    }

    async fn open(&self) -> Result<Halves, Error> {
        self.client().open(post()).await.map(Halves::from)
    }

    fn try_open(&self) -> Result<Halves, Error> {
        self.client().try_open(post()).map(Halves::from)
    }

    async fn accept(&self) -> Result<Option<Halves>, Error> {
        let Some((request, responder)) = self.server().accept().await? else {
            return Ok(None);
        };
        let tx = responder.respond(Response::new(()))?;
        let rx = request.into_body().into();
        Ok(Some(Halves { tx, rx }))
    }

    async fn ping(&self) -> Result<Duration, Error> {
        either_end!(self, end => end.ping().await)
    }

    async fn close(&self, timeout: Duration) -> Result<(), Error> {
        either_end!(self, end => end.close(timeout).await)
    }

    fn abort(&self) {
        either_end!(self, end => end.abort());
    }

    fn set_max_own_streams(&self, limit: u32) {
        self.client().set_max_own_streams(limit);
    }

    fn set_max_peer_streams(&self, limit: u32) {
        self.server().set_max_peer_streams(limit);
    }

    fn stats(&self) -> ConnectionStats {
        either_end!(self, end => end.stats())
    }
}
