//! The errors for what a peer does wrong.

use core::fmt::Display;

use super::code::{self, Named};
use crate::error::{Error, ErrorCode, ErrorKind};

/// The peer broke `rule`. Whoever gets this decides if it costs the stream or the connection.
#[cold]
pub(super) fn violation(code: ErrorCode, rule: impl Display) -> Error {
    let reason = alloc::format!("HTTP/2 {}: {rule}", Named(code));
    Error::peer(ErrorKind::Protocol, reason).with_code(Some(code))
}

#[cold]
pub(super) fn protocol_error(rule: impl Display) -> Error {
    violation(code::PROTOCOL_ERROR, rule)
}

/// The peer passed the limit that `setting` configures.
#[cold]
pub(super) fn over_limit(what: impl Display, setting: &str) -> Error {
    let reason = alloc::format!("the peer {what} ({setting})");
    Error::peer(ErrorKind::LimitExceeded, reason).with_code(Some(code::ENHANCE_YOUR_CALM))
}
