//! The error codes of RST_STREAM and GOAWAY (RFC 9113, 7).

use core::fmt;

use crate::error::ErrorCode;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident = $number:literal,)*) => {
        $($(#[$doc])* pub const $name: ErrorCode = ErrorCode::new($number);)*

        /// `None` for a code that the RFC does not define.
        pub(super) fn name(code: ErrorCode) -> Option<&'static str> {
            match code.get() {
                $($number => Some(stringify!($name)),)*
                _ => None,
            }
        }
    };
}

codes! {
    /// Nothing went wrong: a graceful close, or a request body that is no longer needed.
    NO_ERROR = 0,
    /// A rule was broken that has no code of its own.
    PROTOCOL_ERROR = 1,
    /// The sender failed by itself.
    INTERNAL_ERROR = 2,
    /// A window was exceeded or overflowed.
    FLOW_CONTROL_ERROR = 3,
    /// Settings went unacknowledged.
    SETTINGS_TIMEOUT = 4,
    /// A frame came after its stream's end.
    STREAM_CLOSED = 5,
    /// A frame had the wrong size.
    FRAME_SIZE_ERROR = 6,
    /// The request was not processed, and can be sent again.
    REFUSED_STREAM = 7,
    /// The stream is no longer wanted.
    CANCEL = 8,
    /// A header block could not be decoded.
    COMPRESSION_ERROR = 9,
    /// The far side of a CONNECT tunnel failed.
    CONNECT_ERROR = 10,
    /// A limit was passed.
    ENHANCE_YOUR_CALM = 11,
    /// The transport is not secure enough.
    INADEQUATE_SECURITY = 12,
    /// The request has to be made over HTTP/1.1.
    HTTP_1_1_REQUIRED = 13,
}

/// Shows a code by its name, or else by its number.
pub(super) struct Named(pub(super) ErrorCode);

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match name(self.0) {
            Some(name) => f.write_str(name),
            None => write!(f, "code {}", self.0.get()),
        }
    }
}
