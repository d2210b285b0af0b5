//! The layout of frames, and the rules that need no state (RFC 9113, 4 and 6).

use super::code::FRAME_SIZE_ERROR;
use super::violation::{protocol_error, violation};
use crate::error::{Error, ErrorCode};
use crate::key::StreamId;
use crate::misbehaviour::Misbehaviour;

pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub(super) const HEADER_LEN: usize = 9;
pub(super) const SETTING_LEN: usize = 6;

/// The id of frames that belong to no stream.
pub(super) const CONNECTION: StreamId = StreamId(0);
pub(super) const MAX_ID: StreamId = StreamId(LOW_31_BITS);
const LOW_31_BITS: u32 = u32::MAX >> 1;

pub(super) const DATA: u8 = 0;
pub(super) const HEADERS: u8 = 1;
pub(super) const PRIORITY: u8 = 2;
pub(super) const RST_STREAM: u8 = 3;
pub(super) const SETTINGS: u8 = 4;
pub(super) const PUSH_PROMISE: u8 = 5;
pub(super) const PING: u8 = 6;
pub(super) const GOAWAY: u8 = 7;
pub(super) const WINDOW_UPDATE: u8 = 8;
pub(super) const CONTINUATION: u8 = 9;
pub(super) const PRIORITY_UPDATE: u8 = 0x10;

pub(super) const ACK: u8 = 1;
pub(super) const END_STREAM: u8 = 1;
pub(super) const END_HEADERS: u8 = 4;
pub(super) const PADDED: u8 = 8;
const HAS_PRIORITY: u8 = 0x20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub(super) len: u32,
    pub(super) kind: u8,
    pub(super) flags: u8,
    pub(super) id: StreamId,
}

/// A payload, without its padding.
#[derive(Debug)]
pub(super) enum Frame<'a> {
    Data(&'a [u8]),
    Headers {
        fragment: &'a [u8],
        /// An error of the stream. The block has to be decoded all the same.
        fault: Option<Error>,
    },
    Continuation(&'a [u8]),
    Reset(ErrorCode),
    Settings(&'a [[u8; SETTING_LEN]]),
    SettingsAck,
    PushPromise,
    Ping(u64),
    Pong(u64),
    GoAway {
        last: StreamId,
        code: ErrorCode,
        debug: &'a [u8],
    },
    WindowUpdate(u32),
    PriorityUpdate(StreamId, &'a [u8]),
    /// PRIORITY, which is deprecated, or an unknown type.
    Ignored,
    /// An error of the frame's stream alone.
    Invalid(Error),
}

impl Header {
    #[inline]
    pub(super) fn parse(bytes: [u8; HEADER_LEN]) -> Self {
        let [l0, l1, l2, kind, flags, id @ ..] = bytes;
        Self {
            len: u32::from_be_bytes([0, l0, l1, l2]),
            kind,
            flags,
            id: StreamId(low_31_bits(id)),
        }
    }

    #[inline]
    pub(super) fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The errors of the connection that show before the payload has come.
    #[inline]
    pub(super) fn check(self, max_frame_size: u32) -> Result<(), Error> {
        let (len, on_stream) = (self.len, self.id != CONNECTION);
        if len > max_frame_size {
            let rule = alloc::format!(
                "{} has {len} bytes, over SETTINGS_MAX_FRAME_SIZE of {max_frame_size} (RFC 9113, 4.2)",
                self.name()
            );
            return Err(violation(
                Misbehaviour::MalformedFrame,
                FRAME_SIZE_ERROR,
                rule,
            ));
        }
        let is_placed = match self.kind {
            DATA | HEADERS | PRIORITY | RST_STREAM | PUSH_PROMISE | CONTINUATION => on_stream,
            SETTINGS | PING | GOAWAY | PRIORITY_UPDATE => !on_stream,
            _ => true,
        };
        if !is_placed {
            let rule = alloc::format!(
                "{} cannot be on stream {} (RFC 9113, 6)",
                self.name(),
                self.id
            );
            return Err(protocol_error(Misbehaviour::MalformedFrame, rule));
        }
        Ok(())
    }

    pub(super) fn name(self) -> &'static str {
        match self.kind {
            DATA => "DATA",
            HEADERS => "HEADERS",
            PRIORITY => "PRIORITY",
            RST_STREAM => "RST_STREAM",
            SETTINGS => "SETTINGS",
            PUSH_PROMISE => "PUSH_PROMISE",
            PING => "PING",
            GOAWAY => "GOAWAY",
            WINDOW_UPDATE => "WINDOW_UPDATE",
            CONTINUATION => "CONTINUATION",
            PRIORITY_UPDATE => "PRIORITY_UPDATE",
            _ => "a frame of unknown type",
        }
    }

    fn wrong_length(self) -> Error {
        let rule = alloc::format!(
            "{} cannot have a length of {} (RFC 9113, 6)",
            self.name(),
            self.len
        );
        violation(Misbehaviour::MalformedFrame, FRAME_SIZE_ERROR, rule)
    }

    fn exactly<const N: usize>(self, payload: &[u8]) -> Result<[u8; N], Error> {
        payload.try_into().map_err(|_| self.wrong_length())
    }

    /// Splits off the `N` bytes that come first, after the pad length, and drops the padding.
    fn unpad<const N: usize>(self, mut payload: &[u8]) -> Result<([u8; N], &[u8]), Error> {
        let mut padding = 0;
        if self.has(PADDED) {
            let (length, rest) = payload.split_first().ok_or_else(|| self.wrong_length())?;
            padding = usize::from(*length);
            payload = rest;
        }
        let (fixed, rest) = payload
            .split_first_chunk()
            .ok_or_else(|| self.wrong_length())?;
        let len = rest.len().checked_sub(padding).ok_or_else(|| {
            protocol_error(
                Misbehaviour::MalformedFrame,
                format_args!(
                    "the padding of {} does not fit in it (RFC 9113, 6.1)",
                    self.name()
                ),
            )
        })?;
        Ok((*fixed, &rest[..len]))
    }

    fn self_dependency(self, [id @ .., _weight]: [u8; 5]) -> Option<Error> {
        let rule = "a stream depends on itself (RFC 7540, 5.3.1)";
        (low_31_bits(id) == self.id.0).then(|| protocol_error(Misbehaviour::MalformedFrame, rule))
    }
}

impl<'a> Frame<'a> {
    /// Takes the whole payload of a checked header. An `Err` is an error of the connection.
    pub(super) fn parse(header: Header, payload: &'a [u8]) -> Result<Self, Error> {
        let first_word = |bytes: &'a [u8]| {
            bytes
                .split_first_chunk()
                .ok_or_else(|| header.wrong_length())
        };
        Ok(match header.kind {
            DATA => Self::Data(header.unpad::<0>(payload)?.1),
            HEADERS if header.has(HAS_PRIORITY) => {
                let (priority, fragment) = header.unpad(payload)?;
                let fault = header.self_dependency(priority);
                Self::Headers { fragment, fault }
            }
            HEADERS => Self::Headers {
                fragment: header.unpad::<0>(payload)?.1,
                fault: None,
            },
            PRIORITY => (header.exactly(payload))
                .map_or_else(Some, |priority| header.self_dependency(priority))
                .map_or(Self::Ignored, Self::Invalid),
            RST_STREAM => Self::Reset(ErrorCode::new(u32::from_be_bytes(header.exactly(payload)?))),
            SETTINGS if header.has(ACK) => {
                header.exactly::<0>(payload).map(|_| Self::SettingsAck)?
            }
            SETTINGS => match payload.as_chunks() {
                (entries, []) => Self::Settings(entries),
                _ => return Err(header.wrong_length()),
            },
            PUSH_PROMISE => match low_31_bits(header.unpad(payload)?.0) {
                promised if promised != 0 && promised % 2 == 0 => Self::PushPromise,
                _ => {
                    return Err(protocol_error(
                        Misbehaviour::MalformedFrame,
                        "PUSH_PROMISE names no id of a server (RFC 9113, 6.6)",
                    ));
                }
            },
            PING if header.has(ACK) => Self::Pong(u64::from_be_bytes(header.exactly(payload)?)),
            PING => Self::Ping(u64::from_be_bytes(header.exactly(payload)?)),
            GOAWAY => {
                let (last, rest) = first_word(payload)?;
                let (code, debug) = first_word(rest)?;
                let (last, code) = (
                    StreamId(low_31_bits(*last)),
                    ErrorCode::new(u32::from_be_bytes(*code)),
                );
                Self::GoAway { last, code, debug }
            }
            WINDOW_UPDATE => match low_31_bits(header.exactly(payload)?) {
                0 if header.id == CONNECTION => return Err(zero_increment()),
                0 => Self::Invalid(zero_increment()),
                increment => Self::WindowUpdate(increment),
            },
            CONTINUATION => Self::Continuation(payload),
            PRIORITY_UPDATE => {
                let (id, value) = first_word(payload)?;
                Self::PriorityUpdate(StreamId(low_31_bits(*id)), value)
            }
            _ => Self::Ignored,
        })
    }
}

/// The header of a frame whose payload has `len` bytes, which is within the peer's limit.
#[inline]
pub(super) fn encode(kind: u8, flags: u8, id: StreamId, len: usize) -> [u8; HEADER_LEN] {
    let ([_, l0, l1, l2], [i0, i1, i2, i3]) = ((len as u32).to_be_bytes(), id.0.to_be_bytes());
    [l0, l1, l2, kind, flags, i0, i1, i2, i3]
}

fn low_31_bits(bytes: [u8; 4]) -> u32 {
    u32::from_be_bytes(bytes) & LOW_31_BITS
}

fn zero_increment() -> Error {
    protocol_error(
        Misbehaviour::MalformedFrame,
        "WINDOW_UPDATE has an increment of 0 (RFC 9113, 6.9)",
    )
}
