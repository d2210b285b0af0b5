//! Events for the feature `tracing`. Without it they are not compiled, nor are their arguments.
//!
//! No event may contain a payload or a header value. Errors must go through [`failure`], which
//! removes any text that could quote them.

/// `event!(LEVEL, machine id, fields and message as for tracing)`.
macro_rules! event {
    ($level:ident, $machine:expr, $($rest:tt)+) => {{
        #[cfg(feature = "tracing")]
        tracing::event!(target: "sansmux", tracing::Level::$level, connection = $machine.get(), $($rest)+);
    }};
}

pub(crate) use event;

/// Tells the transcript of a simulation on this thread, if there is one, why a stream is about to get a reset frame.
#[inline]
pub(crate) fn note_reset(_id: crate::StreamId, _reason: &dyn core::fmt::Display) {
    #[cfg(feature = "testing")]
    crate::testing::note_reset(_id, _reason);
}

/// The text of an error, or only its kind where the text can quote the peer's bytes.
#[cfg(feature = "tracing")]
pub(crate) fn failure(error: Option<&crate::Error>) -> Option<alloc::string::String> {
    use crate::ErrorKind::{Aborted, Closed, ConnectionLost, Reset, Transport, Unsupported};
    let error = error?;
    Some(match (error.kind(), error.origin(), error.code()) {
        (kind @ (Aborted | Closed | ConnectionLost), crate::Origin::Peer, Some(code)) => {
            alloc::format!("{kind:?} by the peer, with code {}", code.get())
        }
        (kind @ Reset, ..) if core::error::Error::source(error).is_some() => {
            alloc::format!("{kind:?} for a cause")
        }
        (kind @ (Transport | Unsupported), ..) => alloc::format!("{kind:?}"),
        _ => alloc::format!("{error}"),
    })
}
