//! The errors for what a peer does wrong.

use core::fmt::Display;

use super::code::{self, Named};
use crate::error::{Error, ErrorCode};
use crate::misbehaviour::Misbehaviour;

/// The peer broke `rule`. Whoever gets this decides if it costs the stream or the connection.
#[cold]
pub(super) fn violation(how: Misbehaviour, code: ErrorCode, rule: impl Display) -> Error {
    let reason = alloc::format!("HTTP/2 {}: {rule}", Named(code));
    Error::blaming(how, reason).with_code(Some(code))
}

#[cold]
pub(super) fn protocol_error(how: Misbehaviour, rule: impl Display) -> Error {
    violation(how, code::PROTOCOL_ERROR, rule)
}

/// The peer passed the limit that `setting` configures.
#[cold]
pub(super) fn over_limit(how: Misbehaviour, what: impl Display, setting: &str) -> Error {
    let reason = alloc::format!("the peer {what} ({setting})");
    Error::blaming(how, reason).with_code(Some(code::ENHANCE_YOUR_CALM))
}
