//! What differs between the machines: making one, starting a stream, and heads.

use std::fmt::Debug;
use std::task::Poll;

use arbitrary::Arbitrary;
use sansmux::http2::{self, ClientSession, Headers, ServerSession, Setting};
use sansmux::{Budget, Error, StreamKey, Streams, yamux};

/// Settings that a short input can reach the limits of.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Setup {
    pub is_client: bool,
    is_tight: bool,
    pub has_budget: bool,
    size: u8,
}

macro_rules! tightened {
    ($config:expr, $size:expr) => {
        $config
            .max_own_streams(2)
            .max_peer_streams(3)
            .max_waiting_opens(3)
            .max_owed_replies(16)?
            .receive_budget(65_535)?
            .watermarks(1 + usize::from($size / 2), 1 + usize::from($size))?
    };
}

impl Setup {
    /// The default settings, for the other end of the connection.
    pub fn opposite(self) -> Self {
        Self {
            is_client: !self.is_client,
            is_tight: false,
            has_budget: false,
            size: 0,
        }
    }

    pub fn budget<M: Subject>(self) -> Option<Budget> {
        (self.has_budget).then(|| Budget::new(M::LEAST_BUDGET << (self.size % 4)))
    }

    fn yamux(self, budget: Option<&Budget>) -> Result<yamux::Config, Error> {
        let mut config = yamux::Config::default();
        if let Some(budget) = budget {
            config = config.untrusted(budget)?;
        }
        if !self.is_tight {
            return Ok(config);
        }
        Ok(tightened!(config, self.size).send_reset_codes(true))
    }

    fn http2(self, budget: Option<&Budget>) -> Result<http2::Config, Error> {
        let mut config = http2::Config::default().extended_connect(true);
        if let Some(budget) = budget {
            config = config.untrusted(budget)?;
        }
        if !self.is_tight {
            return Ok(config);
        }
        let size = u32::from(self.size);
        tightened!(config, self.size)
            .max_continuations(2)
            .stream_window(64 + size, 4096)?
            .header_table_size(size)?
            .max_header_list_size(256 + size)
    }
}

/// Choices for [`Subject::start`] and [`Subject::head`] that mean the same on each wire that has the call.
pub const ACCEPT: u8 = 0;
pub const OPEN: u8 = 12;
pub const RESPONSE: u8 = 0;
pub const INFORMATIONAL: u8 = 3;
pub const FINISH_WITH_TRAILERS: u8 = 4;
pub const TRAILERS: u8 = 5;

/// A machine with streams. A call that its wire does not have does nothing.
pub trait Subject: Streams + Sized {
    /// What the peer has to send before any frame.
    const PREFACE: &[u8] = b"";
    const LEAST_BUDGET: usize = 16 << 10;
    /// Its role, unless it can have either.
    const IS_CLIENT: Option<bool> = None;

    /// The machine at the other end.
    type Peer: Subject;

    fn make(setup: Setup, budget: Option<&Budget>) -> Result<Self, Error>;

    /// Opens or accepts a stream.
    fn start(&mut self, choice: u8) -> Option<StreamKey>;

    /// Makes one of the calls about heads and settings, and gives its result.
    fn head(&mut self, _key: StreamKey, _choice: u8) -> Box<dyn Debug> {
        Box::new(())
    }
}

pub fn ready<T>(poll: Poll<Result<Option<T>, Error>>) -> Option<T> {
    match poll {
        Poll::Ready(result) => result.ok()?,
        Poll::Pending => None,
    }
}

impl Subject for yamux::Session {
    const LEAST_BUDGET: usize = 1 << 20;

    type Peer = Self;

    fn make(setup: Setup, budget: Option<&Budget>) -> Result<Self, Error> {
        let make = [Self::server, Self::client][usize::from(setup.is_client)];
        setup.yamux(budget).map(make)
    }

    fn start(&mut self, choice: u8) -> Option<StreamKey> {
        match choice % 8 {
            0..3 => ready(self.accept()),
            3..6 => self.open().ok(),
            6 => self.try_open().ok(),
            _ => ready(self.refuse().map_ok(|_| None)),
        }
    }
}

macro_rules! either_role {
    ($session:ident, $key:ident, $choice:ident) => {
        match $choice % 8 {
            4 => Box::new($session.finish_with_trailers($key, Headers::new().with("sum", "1"))),
            5 => Box::new($session.trailers($key).map(Option::<&_>::cloned)),
            6 => Box::new(($session.peer_settings(), $session.body_length($key))),
            _ => Box::new($session.change_setting(setting($choice / 8))),
        }
    };
}

fn setting(choice: u8) -> Setting {
    let value = 1 << (choice / 4 * 3);
    match choice % 4 {
        0 => Setting::InitialWindowSize(value),
        1 => Setting::HeaderTableSize(value - 1),
        2 => Setting::MaxFrameSize(value),
        _ => Setting::MaxHeaderListSize(255 + value),
    }
}

impl Subject for ClientSession {
    const IS_CLIENT: Option<bool> = Some(true);

    type Peer = ServerSession;

    fn make(setup: Setup, budget: Option<&Budget>) -> Result<Self, Error> {
        setup.http2(budget).map(Self::new)
    }

    fn start(&mut self, choice: u8) -> Option<StreamKey> {
        let request = |method| Headers::request(method, "https", "host", "/");
        let head = match choice / 2 % 8 {
            0 => request("HEAD"),
            1 => request("POST").with("content-length", "4"),
            2 => request("GET").with("priority", "u=1"),
            3 => request("CONNECT").with(":protocol", "websocket"),
            4 => (Headers::new().with(":method", "CONNECT")).with(":authority", "host:1"),
            _ => request("POST"),
        };
        [Self::open, Self::try_open][usize::from(choice % 2)](self, head).ok()
    }

    fn head(&mut self, key: StreamKey, choice: u8) -> Box<dyn Debug> {
        match choice % 8 {
            0..3 => Box::new(self.response(key)),
            3 => Box::new(self.informational(key)),
            _ => either_role!(self, key, choice),
        }
    }
}

impl Subject for ServerSession {
    const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    const IS_CLIENT: Option<bool> = Some(false);

    type Peer = ClientSession;

    fn make(setup: Setup, budget: Option<&Budget>) -> Result<Self, Error> {
        setup.http2(budget).map(Self::new)
    }

    fn start(&mut self, _choice: u8) -> Option<StreamKey> {
        ready(self.accept()).map(|(key, _)| key)
    }

    fn head(&mut self, key: StreamKey, choice: u8) -> Box<dyn Debug> {
        let response = match choice % 8 {
            0 => Headers::response(200),
            1 => Headers::response(404).with("content-length", "4"),
            2 => Headers::response(204),
            3 => Headers::response(103),
            _ => return either_role!(self, key, choice),
        };
        Box::new(self.respond(key, response))
    }
}
