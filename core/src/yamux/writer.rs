//! The frames that the engine asks for.

use super::backlog::Backlog;
use super::config::Config;
use super::frame::{ACK, FIN, INTERNAL_ERROR, Kind, PROTOCOL_ERROR, RST, SESSION, SYN, encode};
use super::session::{Handshake, StreamState};
use crate::batch::Batch;
use crate::engine::{FrameWriter, Opening, Ping, Turn};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::StreamId;
use crate::time::Time;
use crate::trace::event;

/// What later frames have to know of the earlier ones.
#[derive(Debug)]
pub(super) struct Sent {
    next_id: StreamId,
    go_away: GoAway,
    /// A FIN has gone out since the latest ping.
    has_unpinged_fin: bool,
    sends_reset_codes: bool,
}

/// When the GoAway of a graceful close is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum GoAway {
    /// Behind the last stream, since most peers end every stream when they see it.
    Last,
    First,
    Sent,
}

impl Sent {
    pub(super) fn new(config: &Config, first_id: StreamId) -> Self {
        Self {
            next_id: first_id,
            go_away: if config.early_go_away {
                GoAway::First
            } else {
                GoAway::Last
            },
            has_unpinged_fin: false,
            sends_reset_codes: config.send_reset_codes,
        }
    }

    #[inline]
    pub(super) fn writer<'a>(&'a mut self, backlog: &'a mut Backlog, now: Time) -> Writer<'a> {
        Writer {
            sent: self,
            backlog,
            now,
        }
    }

    /// For a graceful close. True if the frame was due.
    pub(super) fn write_early_go_away(&mut self, batch: &mut Batch) -> bool {
        let is_due = self.go_away == GoAway::First;
        if is_due {
            self.go_away = GoAway::Sent;
            put(batch, Kind::GoAway, 0, SESSION, 0);
        }
        is_due
    }

    pub(super) fn take_unpinged_fin(&mut self) -> bool {
        core::mem::take(&mut self.has_unpinged_fin)
    }
}

pub(super) struct Writer<'a> {
    sent: &'a mut Sent,
    backlog: &'a mut Backlog,
    now: Time,
}

impl FrameWriter<StreamState> for Writer<'_> {
    fn ping(&mut self, ping: Ping, batch: &mut Batch) {
        self.sent.has_unpinged_fin = false;
        put(batch, Kind::Ping, SYN, SESSION, ping.number as u32);
    }

    #[inline]
    fn window_update(&mut self, id: StreamId, increment: u32, batch: &mut Batch) {
        put(batch, Kind::WindowUpdate, 0, id, increment);
    }

    #[inline]
    fn opening(
        &mut self,
        mut turn: Turn<'_, StreamState>,
        batch: &mut Batch,
    ) -> Result<Opening, Error> {
        let id = self.sent.next_id;
        let next_id = id.0.checked_add(2).map(StreamId);
        self.sent.next_id = next_id.unwrap_or(id);
        put(
            batch,
            Kind::WindowUpdate,
            SYN,
            id,
            turn.take_window_update(),
        );
        self.backlog.push(id, self.now);
        Ok(Opening {
            id,
            has_fin: false,
            is_last_id: next_id.is_none(),
        })
    }

    #[inline]
    fn leading(&mut self, mut turn: Turn<'_, StreamState>, batch: &mut Batch) -> bool {
        if take_owed_ack(&mut turn) {
            let increment = turn.take_window_update();
            put(
                batch,
                Kind::WindowUpdate,
                ACK,
                turn.stream().id(),
                increment,
            );
        }
        false
    }

    #[inline]
    fn data(
        &mut self,
        mut turn: Turn<'_, StreamState>,
        len: usize,
        has_fin: bool,
        batch: &mut Batch,
    ) {
        let id = turn.stream().id();
        if len > 0 {
            put(batch, Kind::Data, 0, id, len as u32);
            turn.put_payload(len, batch);
        }
        // Go peers can lose the payload of a frame that also carries FIN, and the `yamux` crate before 0.13.3 does
        // not wake its reader for FIN on a WindowUpdate.
        if has_fin {
            put(batch, Kind::Data, FIN, id, 0);
            self.sent.has_unpinged_fin = true;
        }
    }

    fn reset(&mut self, mut turn: Turn<'_, StreamState>, batch: &mut Batch) {
        // Without its ACK, the reset of an accepted stream would read as a refusal. It grants no credit, which
        // would only invite bytes that are discarded.
        if take_owed_ack(&mut turn) {
            put(batch, Kind::WindowUpdate, ACK, turn.stream().id(), 0);
        }
        let (id, error) = (turn.stream().id(), turn.stream().error());
        let code = error
            .and_then(Error::code)
            .filter(|_| self.sent.sends_reset_codes);
        // After an early ACK, only the ACK beside the RST still marks a refusal, as it does for tokio-yamux.
        let is_late_refusal = error.map(Error::kind) == Some(ErrorKind::Refused)
            && turn.wire_state.handshake == Handshake::Complete;
        let flags = if is_late_refusal { ACK | RST } else { RST };
        put(
            batch,
            Kind::WindowUpdate,
            flags,
            id,
            code.map_or(0, ErrorCode::get),
        );
        self.backlog.remove(id);
    }

    fn go_away(&mut self, error: Option<&Error>, cuts_streams: bool, batch: &mut Batch) {
        let code = match error.map(Error::kind) {
            Some(ErrorKind::Protocol | ErrorKind::LimitExceeded) => PROTOCOL_ERROR.get(),
            _ if cuts_streams => INTERNAL_ERROR.get(),
            _ => 0,
        };
        if self.sent.go_away != GoAway::Sent || code != 0 {
            put(batch, Kind::GoAway, 0, SESSION, code);
        }
    }
}

#[inline]
fn take_owed_ack(turn: &mut Turn<'_, StreamState>) -> bool {
    let is_owed = turn.wire_state.handshake == Handshake::AckOwed;
    if is_owed {
        turn.wire_state.handshake = Handshake::Complete;
    }
    is_owed
}

#[inline]
pub(super) fn put(batch: &mut Batch, kind: Kind, flags: u16, id: StreamId, length: u32) {
    event!(
        TRACE,
        batch.machine(),
        ?kind,
        flags,
        stream = id.0,
        length,
        "frame sent"
    );
    batch.put(&encode(kind, flags, id, length));
}
