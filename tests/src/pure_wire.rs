//! Two pure sessions of either wire.

use std::iter::from_fn;

use sansmux::http2::{self, ClientSession, Headers, ServerSession};
use sansmux::testing::Pair;
use sansmux::{Event, StreamKey, Streams, yamux};

use crate::by_hand::ready;

/// Makes a test of each function that is generic over [`PureWire`], for each wire.
#[macro_export]
macro_rules! on_every_pure_wire {
    ($($name:ident),+ $(,)?) => {
        mod pure_yamux {
            $(#[test]
            fn $name() {
                super::$name::<sansmux::yamux::Session>();
            })+
        }
        mod pure_http2 {
            $(#[test]
            fn $name() {
                super::$name::<sansmux::http2::ClientSession>();
            })+
        }
    };
}

/// The client session of a wire.
pub trait PureWire: Streams + Sized {
    /// The session at the other end.
    type Server: Streams;

    /// Two sessions with the default settings.
    fn sessions() -> Sessions<Self>;

    /// A new stream: the client's key and the server's.
    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey);
}

/// A client and a server of one wire.
pub type Sessions<W> = Pair<W, <W as PureWire>::Server>;

/// Moves bytes from a pair's client to its server.
pub trait Deliver {
    /// Sends `bytes` on the client's stream, and gives the server's events.
    fn deliver(&mut self, key: StreamKey, bytes: &[u8]) -> Vec<Event>;

    /// The server's events, once both ends have come to rest.
    fn server_events(&mut self) -> Vec<Event>;
}

impl<A: Streams, B: Streams> Deliver for Pair<A, B> {
    fn deliver(&mut self, key: StreamKey, bytes: &[u8]) -> Vec<Event> {
        ready(self.client.send(key, &mut bytes.to_vec().into())).unwrap();
        self.server_events()
    }

    fn server_events(&mut self) -> Vec<Event> {
        self.settle();
        from_fn(|| self.server.poll_event()).collect()
    }
}

impl PureWire for yamux::Session {
    type Server = Self;

    fn sessions() -> Sessions<Self> {
        let client = Self::client(yamux::Config::default());
        let server = Self::server(yamux::Config::default());
        Pair::new(client, server)
    }

    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey) {
        let near = sessions.client.open().unwrap();
        sessions.settle();
        (near, ready(sessions.server.accept()).unwrap().unwrap())
    }
}

impl PureWire for ClientSession {
    type Server = ServerSession;

    fn sessions() -> Sessions<Self> {
        let client = Self::new(http2::Config::default());
        let server = ServerSession::new(http2::Config::default());
        Pair::new(client, server)
    }

    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey) {
        let request = Headers::request("POST", "http", "example.test", "/");
        let near = sessions.client.open(request).unwrap();
        sessions.settle();
        let (far, _) = ready(sessions.server.accept()).unwrap().unwrap();
        sessions
            .server
            .respond(far, Headers::response(200))
            .unwrap();
        sessions.settle();
        ready(sessions.client.response(near)).unwrap();
        (near, far)
    }
}
