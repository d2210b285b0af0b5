//! GOAWAY, in both directions (RFC 9113, 6.8).

use core::time::Duration;

use super::code::{self, NO_ERROR, Named};
use super::endpoint::Endpoint;
use super::frame::MAX_ID;
use super::role::Role;
use super::writer::put_go_away;
use crate::batch::Batch;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::{PingKey, StreamId};

/// How long a closing server waits for requests that are on their way, and for them to be accepted.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// How much of a GOAWAY's debug data goes into an error.
const DEBUG_SHOWN: usize = 256;

/// Which GOAWAY frames of a server's graceful close are sent.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum GoAway {
    #[default]
    NotSent,
    /// The first, which names the highest id. The answer to this ping follows the client's last request.
    FirstSent(PingKey),
    /// Nothing but the streams holds up the end.
    Done,
}

impl Endpoint {
    pub(super) fn close_gracefully(&mut self, timeout: Duration) {
        self.engine.streams.cap_accept_timeout(GRACE_PERIOD);
        self.engine.close(timeout);
    }

    #[inline]
    pub(super) fn has_sent_final_go_away(&self) -> bool {
        matches!(self.go_away, GoAway::Done)
    }

    /// Sends the GOAWAY of a server's graceful close that is due, if one is.
    ///
    /// A client sends none before its last frames. A server that has one may hang up as soon as its socket has taken
    /// the last response, as nghttp2 does. Our next window update would then reset the socket and destroy the rest.
    pub(super) fn write_graceful_go_away(&mut self, batch: &mut Batch) {
        let last = match self.go_away {
            GoAway::NotSent => {
                self.go_away = GoAway::FirstSent(self.engine.ping());
                self.engine.set_wire_timer(GRACE_PERIOD);
                MAX_ID
            }
            GoAway::FirstSent(ping)
                if self.engine.is_answered(ping) || !self.engine.is_wire_timer_running() =>
            {
                self.go_away = GoAway::Done;
                self.engine.streams.stop_accepts();
                self.highest_id
            }
            _ => return,
        };
        put_go_away(batch, last, NO_ERROR, "");
        self.engine.hasten_flush();
    }

    pub(super) fn read_go_away(
        &mut self,
        last: StreamId,
        code: ErrorCode,
        debug: &[u8],
    ) -> Result<(), Error> {
        let debug = &debug[..debug.len().min(DEBUG_SHOWN)];
        let colon = if debug.is_empty() { "" } else { ": " };
        let reason = alloc::format!(
            "the peer sent GOAWAY with {}{colon}{}",
            Named(code),
            debug.escape_ascii()
        );
        // An unknown code means nothing special (RFC 9113, 7). If it was an error, the peer hangs up.
        let is_graceful = code == NO_ERROR || code::name(code).is_none();
        let kind = if is_graceful {
            ErrorKind::Closed
        } else {
            ErrorKind::Aborted
        };
        let error = Error::peer(kind, reason).with_code(Some(code));
        if self.role == Role::Client && last < self.highest_id {
            self.fail_unprocessed(last, &error);
        }
        // A server may go on with the requests that it has taken, whatever the code (6.8). nghttp2 does. With
        // no half-close, nothing else would show that it has stopped.
        if !is_graceful && (self.role == Role::Server || !self.engine.has_half_close()) {
            return Err(error);
        }
        self.engine.receive_go_away(error);
        if self.role == Role::Client {
            self.engine.close(Duration::MAX);
        }
        Ok(())
    }

    fn fail_unprocessed(&mut self, last: StreamId, error: &Error) {
        let unseen = error.clone().retry_safe();
        for slot in self.engine.streams.all_slots() {
            if let Some((stream, exchange)) = self.engine.streams.entry(slot)
                && stream.id() > last
            {
                if exchange.answered {
                    self.engine.streams.close(slot, Some(error.clone()));
                } else {
                    self.engine.fail_turned_away(slot, unseen.clone());
                }
            }
        }
    }
}
