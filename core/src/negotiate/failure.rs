//! Errors common to multistream-select and tentacle's protocol select.

use core::fmt;

use crate::error::{Error, ErrorKind};
use crate::misbehaviour::Misbehaviour;

/// A protocol name in an error message. It may come from the peer, so it is truncated, and escaped
/// against log injection.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl Quoted<'_> {
    pub(super) const SHOWN: usize = 80;
}

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, cut) = self.0.split_at(self.0.len().min(Self::SHOWN));
        write!(
            f,
            "\"{}{}\"",
            shown.escape_ascii(),
            if cut.is_empty() { "" } else { "..." }
        )
    }
}

pub(super) fn unsupported(what: fmt::Arguments<'_>) -> Error {
    Error::peer(
        ErrorKind::Unsupported,
        alloc::format!("no protocol was agreed: {what}"),
    )
}

pub(super) fn too_long(limit: usize) -> Error {
    let reason = alloc::format!("the peer sent a negotiation message of over {limit} bytes");
    Error::peer(ErrorKind::LimitExceeded, reason)
        .with_misbehaviour(Misbehaviour::MalformedNegotiation)
}
