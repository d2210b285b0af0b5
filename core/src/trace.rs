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

/// The text of an error, or only its kind where the text can quote the peer's bytes.
#[cfg(feature = "tracing")]
pub(crate) fn failure(error: Option<&crate::Error>) -> Option<alloc::string::String> {
    use crate::ErrorKind::{Aborted, Closed, ConnectionLost, Transport, Unsupported};
    let error = error?;
    Some(match (error.kind(), error.origin(), error.code()) {
        (kind @ (Aborted | Closed | ConnectionLost), crate::Origin::Peer, Some(code)) => {
            alloc::format!("{kind:?} by the peer, with code {}", code.get())
        }
        (kind @ (Transport | Unsupported), ..) => alloc::format!("{kind:?}"),
        _ => alloc::format!("{error}"),
    })
}
