//! What a test needs from a pure machine, whichever protocol it speaks.

use std::iter::from_fn;

use sansmux::http2::{self, ClientSession, Headers, ServerSession};
use sansmux::testing::Pair;
use sansmux::{Event, StreamKey, Streams, yamux};

use crate::by_hand::ready;
use crate::raw_http2::{self as h2, code, encoded};
use crate::raw_yamux::{self, FIN, Frame, RST, SYN};

/// The request with which a scripted HTTP/2 client opens a stream.
pub const POST: &[(&str, &str)] = &[
    (":method", "POST"),
    (":scheme", "http"),
    (":authority", "a"),
    (":path", "/"),
];

/// More than any scenario sends.
const HUGE_CREDIT: u32 = 1 << 30;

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
                super::$name::<sansmux::http2::ServerSession>();
            })+
        }
    };
}

/// The server session of a wire. Its client is a session too, or a script made of the frames here.
pub trait PureWire: Streams + Sized {
    /// The session at the other end.
    type Client: Streams;

    /// Two sessions with the default settings.
    fn sessions() -> Sessions<Self>;
    /// A new stream: the client's key and the server's.
    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey);
    /// Accepts a stream that must be waiting, and makes it ready for writes.
    fn take_stream(&mut self) -> StreamKey;

    /// A client's first bytes, which complete the handshake.
    fn greeting() -> Vec<u8>;
    /// Opens a stream.
    fn open_frame(id: u32) -> Vec<u8>;
    /// Carries a payload.
    fn data_frame(id: u32, payload: &[u8]) -> Vec<u8>;
    /// Finishes the client's direction of a stream.
    fn finish_frame(id: u32) -> Vec<u8>;
    /// Resets a stream.
    fn reset_frame(id: u32) -> Vec<u8>;
    /// Grants a stream, and its connection, more credit than any test uses.
    fn huge_credit(id: u32) -> Vec<u8>;
    /// Asks for a pong.
    fn ping_frame() -> Vec<u8>;
}

/// A client and a server of one wire.
pub type Sessions<W> = Pair<<W as PureWire>::Client, W>;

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
    type Client = Self;

    fn sessions() -> Sessions<Self> {
        let client = Self::client(yamux::Config::default());
        let server = Self::server(yamux::Config::default());
        Pair::new(client, server)
    }

    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey) {
        let near = sessions.client.open().unwrap();
        sessions.settle();
        (near, sessions.server.take_stream())
    }

    fn take_stream(&mut self) -> StreamKey {
        ready(self.accept()).unwrap().unwrap()
    }

    fn greeting() -> Vec<u8> {
        Self::ping_frame()
    }

    fn open_frame(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, SYN)])
    }

    fn data_frame(id: u32, payload: &[u8]) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::data(id, payload)])
    }

    fn finish_frame(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, FIN)])
    }

    fn reset_frame(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, RST)])
    }

    fn huge_credit(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::window_update(id, HUGE_CREDIT)])
    }

    fn ping_frame() -> Vec<u8> {
        raw_yamux::encoded(&[Frame::ping(7)])
    }
}

impl PureWire for ServerSession {
    type Client = ClientSession;

    fn sessions() -> Sessions<Self> {
        let client = ClientSession::new(http2::Config::default());
        let server = Self::new(http2::Config::default());
        Pair::new(client, server)
    }

    fn stream(sessions: &mut Sessions<Self>) -> (StreamKey, StreamKey) {
        let request = Headers::request("POST", "http", "example.test", "/");
        let near = sessions.client.open(request).unwrap();
        sessions.settle();
        let far = sessions.server.take_stream();
        sessions.settle();
        ready(sessions.client.response(near)).unwrap();
        (near, far)
    }

    fn take_stream(&mut self) -> StreamKey {
        let (key, _) = ready(self.accept()).unwrap().unwrap();
        self.respond(key, Headers::response(200)).unwrap();
        key
    }

    fn greeting() -> Vec<u8> {
        let frames = encoded(&[h2::Frame::settings(&[]), h2::Frame::settings_ack()]);
        [h2::PREFACE, &frames].concat()
    }

    fn open_frame(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::headers(id, POST)])
    }

    fn data_frame(id: u32, payload: &[u8]) -> Vec<u8> {
        encoded(&[h2::Frame::data(id, payload)])
    }

    fn finish_frame(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::data(id, []).end_stream()])
    }

    fn reset_frame(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::reset(id, code::CANCEL)])
    }

    fn huge_credit(id: u32) -> Vec<u8> {
        encoded(&[0, id].map(|id| h2::Frame::window_update(id, HUGE_CREDIT)))
    }

    fn ping_frame() -> Vec<u8> {
        encoded(&[h2::Frame::ping(7)])
    }
}
