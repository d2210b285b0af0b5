//! The frames for the engine's work.

use super::frame::{ACK, FIN, Kind, PROTOCOL_ERROR, RST, SESSION, SYN, encode};
use super::session::{Handshake, Reply, Session};
use crate::batch::Batch;
use crate::engine::{Allowance, Work};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::{Slot, StreamId};
use crate::trace::event;

/// Every peer takes frames of this size, and a turn this long keeps the others' waits short.
const MAX_PAYLOAD: usize = 64 * 1024;

/// libp2p's limit on streams that are opened and not acknowledged.
const MAX_BACKLOG: usize = 256;

impl Session {
    pub(super) fn write_frames(&mut self, batch: &mut Batch) {
        while batch.has_room()
            && let Some(reply) = self.replies.pop()
        {
            match reply {
                Reply::Pong(value) => put(batch, Kind::Ping, ACK, SESSION, value),
                Reply::Refusal(id) => put(batch, Kind::WindowUpdate, RST, id, 0),
            }
            self.engine.hasten_flush();
        }
        while batch.has_room() {
            let allowance = Allowance {
                may_open: self.backlog_has_room(),
                may_leave: true,
                max_data: MAX_PAYLOAD,
            };
            let Some(work) = self.engine.next_work(allowance) else {
                break;
            };
            self.write_work(work, batch);
        }
    }

    #[inline]
    fn write_work(&mut self, work: Work, batch: &mut Batch) {
        match work {
            Work::Ping(number) => put(batch, Kind::Ping, SYN, SESSION, number as u32),
            Work::Grant(id, amount) => put(batch, Kind::WindowUpdate, 0, id, amount),
            Work::Reset(slot, id) => self.write_reset(slot, id, batch),
            Work::Open(slot) => self.write_syn(slot, batch),
            Work::Head(slot, id) => {
                self.write_ack(slot, id, batch);
                self.engine.end_turn(slot, false);
            }
            Work::Data {
                slot,
                id,
                len,
                last,
            } => {
                if len > 0 {
                    put(batch, Kind::Data, 0, id, len as u32);
                    self.engine.frame_data(slot, len, batch);
                }
                // Go peers can lose the payload of a frame that also carries FIN.
                if last {
                    put(batch, Kind::WindowUpdate, FIN, id, 0);
                    self.leave_backlog(id);
                }
                self.engine.end_turn(slot, last);
            }
            Work::Farewell => {
                let code = match self.engine.fault().map(Error::kind) {
                    Some(ErrorKind::Protocol | ErrorKind::LimitExceeded) => PROTOCOL_ERROR.get(),
                    _ => 0,
                };
                put(batch, Kind::GoAway, 0, SESSION, code);
            }
        }
    }

    fn write_syn(&mut self, slot: Slot, batch: &mut Batch) {
        let Some(id) = self.next_id else {
            return self.engine.run_out_of_ids();
        };
        self.next_id = id.0.checked_add(2).map(StreamId);
        put(batch, Kind::WindowUpdate, SYN, id, self.engine.grant(slot));
        self.backlog.push_back(id);
        self.engine.opened(slot, id);
    }

    fn write_ack(&mut self, slot: Slot, id: StreamId, batch: &mut Batch) {
        let stream = self.engine.table.get_mut(slot);
        if let Some(stream) = stream.filter(|stream| stream.wire == Handshake::AckOwed) {
            stream.wire = Handshake::Complete;
            put(batch, Kind::WindowUpdate, ACK, id, self.engine.grant(slot));
        }
    }

    fn write_reset(&mut self, slot: Slot, id: StreamId, batch: &mut Batch) {
        // Without its ACK, the reset of an accepted stream would read as a refusal.
        self.write_ack(slot, id, batch);
        let failure = (self.engine.table.get(slot)).and_then(|stream| stream.failure.as_ref());
        let code = failure
            .and_then(Error::code)
            .filter(|_| self.send_reset_codes);
        put(
            batch,
            Kind::WindowUpdate,
            RST,
            id,
            code.map_or(0, ErrorCode::get),
        );
        self.leave_backlog(id);
        self.engine.end_on_wire(slot);
    }

    /// Some peers never acknowledge a stream that they only read, so a full backlog is probed with a ping.
    #[inline]
    fn backlog_has_room(&mut self) -> bool {
        if self.backlog.len() < MAX_BACKLOG {
            return true;
        }
        if self.backlog_probe.is_none() && self.engine.next_to_open().is_some() {
            self.backlog_probe = self.backlog.back().map(|id| (self.engine.ping(), *id));
        }
        false
    }
}

#[inline]
fn put(batch: &mut Batch, kind: Kind, flags: u16, id: StreamId, length: u32) {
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
