//! The frames of a scripted yamux peer.

use std::io;
use std::vec::Vec;

use super::{Peer, Script};
use crate::testing::{End, Sim};

/// Opens a stream, or asks for a pong.
pub const SYN: u16 = 1;
/// Accepts a stream, or answers a ping.
pub const ACK: u16 = 2;
/// Ends one direction.
pub const FIN: u16 = 4;
/// Ends both directions.
pub const RST: u16 = 8;

const HEADER: usize = 12;

/// A frame's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `length` is the size of the payload.
    Data = 0,
    /// `length` is extra credit.
    WindowUpdate = 1,
    /// `length` is a value to echo.
    Ping = 2,
    /// `length` is the reason.
    GoAway = 3,
}

/// A frame. Nothing ties `length` to `payload`, so a script can send a header alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The type.
    pub kind: Kind,
    /// Any of [`SYN`], [`ACK`], [`FIN`] and [`RST`].
    pub flags: u16,
    /// The stream's id, or 0 for the connection.
    pub stream: u32,
    /// The header's last field.
    pub length: u32,
    /// What follows the header.
    pub payload: Vec<u8>,
}

impl Frame {
    /// A header with nothing after it.
    pub fn header(kind: Kind, flags: u16, stream: u32, length: u32) -> Self {
        Self {
            kind,
            flags,
            stream,
            length,
            payload: Vec::new(),
        }
    }

    /// A Data frame with no flags.
    pub fn data(stream: u32, payload: &[u8]) -> Self {
        Self {
            payload: payload.to_vec(),
            ..Self::header(Kind::Data, 0, stream, payload.len() as u32)
        }
    }

    /// A WindowUpdate that only carries flags.
    pub fn signal(stream: u32, flags: u16) -> Self {
        Self::header(Kind::WindowUpdate, flags, stream, 0)
    }

    /// A WindowUpdate that only carries credit.
    pub fn window_update(stream: u32, bytes: u32) -> Self {
        Self::header(Kind::WindowUpdate, 0, stream, bytes)
    }

    /// A ping that asks for an answer.
    pub fn ping(value: u32) -> Self {
        Self::header(Kind::Ping, SYN, 0, value)
    }

    /// A GoAway: 0 is normal, 1 a protocol error.
    pub fn go_away(code: u32) -> Self {
        Self::header(Kind::GoAway, 0, 0, code)
    }

    /// The answer to this frame, if it is a ping that asks for one.
    pub fn answer(&self) -> Option<Self> {
        (self.kind == Kind::Ping && self.flags == SYN)
            .then(|| Self::header(Kind::Ping, ACK, 0, self.length))
    }

    /// Whether this frame carries `flag` for a stream.
    pub fn signals(&self, flag: u16) -> bool {
        self.stream != 0 && self.flags & flag != 0
    }

    /// Appends the frame's bytes.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend([0, self.kind as u8]);
        bytes.extend(self.flags.to_be_bytes());
        bytes.extend(self.stream.to_be_bytes());
        bytes.extend(self.length.to_be_bytes());
        bytes.extend(&self.payload);
    }

    /// Takes the first frame out of `bytes`, if all of it is there.
    ///
    /// # Errors
    /// If its version or type is unknown.
    pub fn parse(bytes: &mut Vec<u8>) -> io::Result<Option<Self>> {
        let Some(header) = bytes.first_chunk::<HEADER>() else {
            return Ok(None);
        };
        let kind = match header[..2] {
            [0, 0] => Kind::Data,
            [0, 1] => Kind::WindowUpdate,
            [0, 2] => Kind::Ping,
            [0, 3] => Kind::GoAway,
            _ => return Err(io::Error::other(std::format!("not yamux: {header:02x?}"))),
        };
        let word = |at: usize| u32::from_be_bytes(std::array::from_fn(|i| header[at + i]));
        let mut frame = Self::header(kind, word(0) as u16, word(4), word(8));
        let body = if kind == Kind::Data { frame.length } else { 0 };
        let end = HEADER.saturating_add(body as usize);
        let Some(payload) = bytes.get(HEADER..end) else {
            return Ok(None);
        };
        frame.payload = payload.to_vec();
        bytes.drain(..end);
        Ok(Some(frame))
    }
}

impl Peer<Frame> {
    /// A yamux peer in either role. It has sent nothing.
    pub fn yamux(sim: &Sim, end: End) -> Self {
        let script = Script {
            encode: Frame::encode,
            answer: Frame::answer,
            parse: std::boxed::Box::new(Frame::parse),
        };
        Self::new(sim, end, script, &[])
    }
}
