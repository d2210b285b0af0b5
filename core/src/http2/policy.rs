//! How HTTP/2 treats streams that nobody holds. RST_STREAM costs the peer no byte that it has, so it is the answer.

use super::code::ENHANCE_YOUR_CALM;
use super::exchange::Exchange;
use crate::engine::state::{Quota, State};
use crate::engine::{Policy, Stream};
use crate::error::ErrorCode;

#[derive(Debug)]
pub(crate) struct Http2Policy;

impl Policy for Http2Policy {
    type WireState = Exchange;

    const RESETS_UNREAD_STREAMS: bool = true;
    const HOLDS_BACK_ACCEPTS: bool = true;
    const OVERLOAD_CODE: Option<ErrorCode> = Some(ENHANCE_YOUR_CALM);

    /// A request that is reset is cancelled, and reaches no handler (Rapid Reset, CVE-2023-44487).
    #[inline]
    fn keeps_unaccepted(_: State, _: usize) -> bool {
        false
    }

    #[inline]
    fn has_message(_: State, unread_len: usize) -> bool {
        unread_len > 0
    }

    /// A request with no body is answered, fails or is cancelled, so its caller needs no other evidence.
    #[inline]
    fn needs_fin_confirmed(stream: &Stream) -> bool {
        stream.state().quota != Quota::Own || stream.bytes_sent() > 0
    }
}
