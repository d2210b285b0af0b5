//! The first bytes of a connection, which may show that the peer speaks something else.

use super::frame::PREFACE;
use super::role::Role;
use super::violation::protocol_error;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;
use crate::mux::Input;

const TLS_ALERT: u8 = 0x15;
const TLS_HANDSHAKE: u8 = 0x16;

/// The error rests on the first wrong byte alone, so it is the same however the bytes are split.
#[derive(Debug)]
pub(super) enum Preface {
    /// So many bytes of the client's have come.
    OfClient(usize),
    OfServer,
    Done,
}

impl Preface {
    pub(super) fn new(role: Role) -> Self {
        match role {
            Role::Client => Self::OfServer,
            Role::Server => Self::OfClient(0),
        }
    }

    pub(super) fn is_partial(&self) -> bool {
        matches!(self, Self::OfClient(1..))
    }

    #[inline]
    pub(super) fn read(&mut self, input: &mut Input<'_>) -> Result<(), Error> {
        match *self {
            Self::Done => {}
            // A first SETTINGS frame that began with one of these would be over a megabyte long.
            Self::OfServer => match input.rest.first() {
                Some(b'H') => return Err(mistaken("an HTTP/1 response")),
                Some(&(TLS_ALERT | TLS_HANDSHAKE)) => return Err(mistaken("a TLS record")),
                _ => *self = Self::Done,
            },
            Self::OfClient(matched) => {
                let piece = input.take(PREFACE.len() - matched);
                let mut pairs = (matched..).zip(piece);
                if let Some((at, byte)) = pairs.find(|(at, byte)| PREFACE[*at] != **byte) {
                    return Err(wrong_byte(at, *byte));
                }
                let matched = matched + piece.len();
                *self = if matched == PREFACE.len() {
                    Self::Done
                } else {
                    Self::OfClient(matched)
                };
            }
        }
        Ok(())
    }
}

fn wrong_byte(at: usize, byte: u8) -> Error {
    match (at, byte) {
        (0, TLS_HANDSHAKE) => mistaken("a TLS hello"),
        (0..=3, b'A'..=b'Z') => mistaken("an HTTP/1 request"),
        _ => protocol_error(
            Misbehaviour::WrongProtocol,
            "the client's connection preface is wrong (RFC 9113, 3.4)",
        ),
    }
}

fn mistaken(what: &str) -> Error {
    protocol_error(
        Misbehaviour::WrongProtocol,
        format_args!(
            "the peer sent what looks like {what}, not the HTTP/2 preface (RFC 9113, 3.4)"
        ),
    )
}
