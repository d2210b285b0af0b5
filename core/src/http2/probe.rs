//! Keep-alive that a gRPC server does not object to.
//!
//! Such a server counts each PING that comes within 5 minutes of the last, or 2 hours if there is no call,
//! and ends the connection at the third. Its own DATA or HEADERS clear the count and make the next PING
//! free. No client can tell that a server is one of these, so every client sends only the free PING of its
//! own accord. Otherwise it sends an empty SETTINGS frame, which has to be acknowledged too (RFC 9113, 6.5.3).

/// Whether a server would count the next PING.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PingAllowance {
    #[default]
    Free,
    /// DATA that comes before the answer to this ping may have been sent before the server had it.
    Awaiting(u64),
    Spent,
}

impl PingAllowance {
    pub(super) fn note_pong(&mut self, number: u64) {
        if *self == Self::Awaiting(number) {
            *self = Self::Spent;
        }
    }

    /// DATA or HEADERS have come.
    #[inline]
    pub(super) fn note_message_frame(&mut self) {
        if *self == Self::Spent {
            *self = Self::Free;
        }
    }
}
