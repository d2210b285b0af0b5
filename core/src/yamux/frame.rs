//! The twelve bytes that start every frame.

use crate::error::{Error, ErrorCode};
use crate::key::StreamId;
use crate::misbehaviour::Misbehaviour;

pub(super) const HEADER_LEN: usize = 12;

/// What each direction of a stream may send before its first window update.
pub(super) const INITIAL_CREDIT: u32 = 256 * 1024;

pub(super) const SYN: u16 = 1;
pub(super) const ACK: u16 = 2;
pub(super) const FIN: u16 = 4;
pub(super) const RST: u16 = 8;

/// The id of frames that belong to no stream.
pub(super) const SESSION: StreamId = StreamId(0);

pub(super) const PROTOCOL_ERROR: ErrorCode = ErrorCode::new(1);
pub(super) const INTERNAL_ERROR: ErrorCode = ErrorCode::new(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Data = 0,
    WindowUpdate = 1,
    Ping = 2,
    GoAway = 3,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) kind: Kind,
    pub(super) flags: u16,
    pub(super) id: StreamId,
    /// By kind: the size of the payload, extra credit, an opaque value or an error code.
    pub(super) length: u32,
}

/// A rule that the peer broke.
#[derive(Debug, thiserror::Error)]
pub(super) enum Violation {
    #[error("a frame has version {0}, not 0; the peer may not be speaking yamux")]
    Version(u8),
    #[error("a frame has the unknown type {0}")]
    Kind(u8),
    #[error("the peer opened stream {0}, but that id is not one of its own")]
    ForeignId(StreamId),
    #[error("the peer opened stream {0}, which is already open")]
    OpenedTwice(StreamId),
    #[error("a frame of {length} bytes on stream {id} exceeds its credit of {credit}")]
    CreditExceeded {
        id: StreamId,
        length: u32,
        credit: usize,
    },
    #[error("a window update makes the credit of stream {0} overflow 32 bits")]
    CreditOverflow(StreamId),
    #[error("data arrived on stream {0} after its FIN")]
    DataAfterFin(StreamId),
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        let reason = alloc::format!("yamux protocol error: {violation}");
        let how = match violation {
            Violation::Version(_) => Misbehaviour::WrongProtocol,
            Violation::Kind(_) => Misbehaviour::MalformedFrame,
            Violation::ForeignId(_) | Violation::OpenedTwice(_) => Misbehaviour::InvalidStreamId,
            Violation::CreditExceeded { .. } | Violation::CreditOverflow(_) => {
                Misbehaviour::FlowControl
            }
            Violation::DataAfterFin(_) => Misbehaviour::DataAfterFinish,
        };
        Self::blaming(how, reason).with_code(Some(PROTOCOL_ERROR))
    }
}

impl Header {
    #[inline]
    pub(super) fn parse(bytes: [u8; HEADER_LEN]) -> Result<Self, Violation> {
        let [version, kind, f0, f1, i0, i1, i2, i3, l0, l1, l2, l3] = bytes;
        if version != 0 {
            return Err(Violation::Version(version));
        }
        Ok(Self {
            kind: match kind {
                0 => Kind::Data,
                1 => Kind::WindowUpdate,
                2 => Kind::Ping,
                3 => Kind::GoAway,
                other => return Err(Violation::Kind(other)),
            },
            flags: u16::from_be_bytes([f0, f1]),
            id: StreamId(u32::from_be_bytes([i0, i1, i2, i3])),
            length: u32::from_be_bytes([l0, l1, l2, l3]),
        })
    }

    #[inline]
    pub(super) fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// How many bytes follow the header.
    #[inline]
    pub(super) fn payload_len(self) -> u32 {
        if self.kind == Kind::Data {
            self.length
        } else {
            0
        }
    }
}

#[inline]
pub(super) fn encode(kind: Kind, flags: u16, id: StreamId, length: u32) -> [u8; HEADER_LEN] {
    let mut bytes = [0; HEADER_LEN];
    bytes[1] = kind as u8;
    bytes[2..4].copy_from_slice(&flags.to_be_bytes());
    bytes[4..8].copy_from_slice(&id.0.to_be_bytes());
    bytes[8..].copy_from_slice(&length.to_be_bytes());
    bytes
}
