//! GOAWAY, in both directions (RFC 9113, 6.8).

use core::time::Duration;

use super::code::{self, NO_ERROR, Named};
use super::endpoint::{Endpoint, Leaving};
use super::frame::{CONNECTION, GOAWAY, MAX_ID};
use super::outbound::put_frame;
use super::role::Role;
use crate::batch::Batch;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::StreamId;

/// How long a closing server waits for requests that are on their way, and for them to be accepted.
const GRACE: Duration = Duration::from_secs(1);

/// How much of a GOAWAY's debug data goes into an error.
const DEBUG_SHOWN: usize = 256;

impl Endpoint {
    pub(super) fn start_leaving(&mut self, timeout: Duration) {
        let settings = &mut self.engine.settings;
        settings.accept_timeout = Some(settings.accept_timeout().min(GRACE));
        self.engine.close(timeout);
    }

    pub(super) fn may_leave(&self) -> bool {
        self.role == Role::Client || matches!(self.leaving, Leaving::Announced)
    }

    /// Sends the GOAWAY of a graceful close that is due, if one is.
    pub(super) fn write_notice(&mut self, batch: &mut Batch) {
        let last = match (self.leaving, self.role) {
            (Leaving::Unannounced, Role::Server) => {
                self.leaving = Leaving::Warned(self.engine.ping());
                self.engine.set_alarm(GRACE);
                MAX_ID
            }
            (Leaving::Warned(ping), _)
                if self.engine.is_answered(ping) || !self.engine.is_alarm_running() =>
            {
                self.leaving = Leaving::Announced;
                self.engine.stop_accepts();
                self.highest_id
            }
            // Servers take no request behind a GOAWAY, and some end even the client's streams above its id.
            (Leaving::Unannounced, Role::Client)
                if !self.engine.has_unframed() && self.engine.live_streams() > 0 =>
            {
                self.leaving = Leaving::Announced;
                StreamId(MAX_ID.0 - 1)
            }
            _ => return,
        };
        put_go_away(batch, last, NO_ERROR, "");
        self.engine.hasten_flush();
    }

    /// Requests that the application has not seen are dropped by now, so the client may retry them.
    pub(super) fn write_farewell(&mut self, batch: &mut Batch) {
        let fault = (self.engine.fault())
            .filter(|fault| matches!(fault.kind(), ErrorKind::Protocol | ErrorKind::LimitExceeded));
        if let Some(fault) = fault {
            let code = fault.code().unwrap_or(code::INTERNAL_ERROR);
            put_go_away(batch, self.last_accepted, code, &alloc::format!("{fault}"));
        } else if self.role == Role::Client || !self.may_leave() {
            put_go_away(batch, self.last_accepted, NO_ERROR, "");
        }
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
        // An unknown code means nothing special (7). If it was an error, the peer hangs up.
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
        // A server may go on with the requests that it has taken, whatever the code (6.8). nghttp2 does.
        if !is_graceful && self.role == Role::Server {
            return Err(error);
        }
        self.engine.peer_is_leaving(error);
        if self.role == Role::Client {
            self.leaving = Leaving::Announced;
            self.engine.close(Duration::MAX);
        }
        Ok(())
    }

    fn fail_unprocessed(&mut self, last: StreamId, error: &Error) {
        let unseen = error.clone().retry_safe();
        for slot in self.engine.table.all_slots() {
            if let Some(stream) = self
                .engine
                .table
                .get(slot)
                .filter(|stream| stream.id > last)
            {
                if stream.wire.answered {
                    self.engine.fail_stream(slot, error.clone());
                } else {
                    self.engine.fail_turned_away(slot, unseen.clone());
                }
            }
        }
    }
}

fn put_go_away(batch: &mut Batch, last: StreamId, code: ErrorCode, debug: &str) {
    let parts: [&[u8]; 3] = [
        &last.0.to_be_bytes(),
        &code.get().to_be_bytes(),
        debug.as_bytes(),
    ];
    put_frame(batch, GOAWAY, 0, CONNECTION, &parts);
}
