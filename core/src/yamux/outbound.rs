//! The frames for the engine's work.

use core::time::Duration;

use super::frame::{ACK, FIN, Kind, PROTOCOL_ERROR, RST, SESSION, SYN, encode};
use super::session::{GoAway, Handshake, Reply, Session};
use crate::batch::Batch;
use crate::engine::{Allowance, Owner, Work};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::{Slot, StreamId};
use crate::time::Time;
use crate::trace::event;

/// Every peer takes frames of this size, and a turn this long keeps the others' waits short.
const MAX_PAYLOAD: usize = 64 * 1024;

/// hashicorp/yamux ends the connection over a stream that has no ACK after 75 s. So one that has waited
/// this long for an application that is busy accepting others gets its ACK early.
const EARLY_ACK: Duration = Duration::from_secs(40);

/// How often such streams are looked for, at most.
const ACK_SWEEP_PERIOD: Duration = Duration::from_secs(10);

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
        if self.go_away == GoAway::First && self.engine.is_draining() {
            self.go_away = GoAway::Sent;
            put(batch, Kind::GoAway, 0, SESSION, 0);
            self.engine.hasten_flush();
        }
        if let Some(since) = self.engine.unaccepted_since() {
            self.acknowledge_long_waits(since);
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
            Work::Ping(number) | Work::Probe(number) => {
                put(batch, Kind::Ping, SYN, SESSION, number as u32)
            }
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
                // Go peers can lose the payload of a frame that also carries FIN, and the `yamux` crate
                // before 0.13.3 does not wake its reader for FIN on a WindowUpdate.
                if last {
                    put(batch, Kind::Data, FIN, id, 0);
                }
                self.engine.end_turn(slot, last);
            }
            Work::Farewell => {
                let code = match self.engine.fault().map(Error::kind) {
                    Some(ErrorKind::Protocol | ErrorKind::LimitExceeded) => PROTOCOL_ERROR.get(),
                    _ => 0,
                };
                if self.go_away != GoAway::Sent || code != 0 {
                    put(batch, Kind::GoAway, 0, SESSION, code);
                }
            }
        }
    }

    fn write_syn(&mut self, slot: Slot, batch: &mut Batch) {
        let Some(id) = self.next_id else {
            return self.engine.run_out_of_ids();
        };
        self.next_id = id.0.checked_add(2).map(StreamId);
        put(batch, Kind::WindowUpdate, SYN, id, self.engine.grant(slot));
        self.backlog.push(id, self.engine.now());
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
        let stream = self.engine.table.get(slot);
        let failure = stream.and_then(|stream| stream.failure.as_ref());
        let code = failure
            .and_then(Error::code)
            .filter(|_| self.send_reset_codes);
        // After an early ACK, only the ACK beside the RST still marks a refusal, as it does for tokio-yamux.
        let is_late_refusal = failure.is_some_and(|failure| failure.kind() == ErrorKind::Refused)
            && stream.is_some_and(|stream| stream.wire == Handshake::Complete);
        let flags = if is_late_refusal { ACK | RST } else { RST };
        put(
            batch,
            Kind::WindowUpdate,
            flags,
            id,
            code.map_or(0, ErrorCode::get),
        );
        self.backlog.remove(id);
        self.engine.end_on_wire(slot);
    }

    fn acknowledge_long_waits(&mut self, oldest_since: Time) {
        let now = self.engine.now();
        if self.engine.settings.accept_timeout.is_some() {
            return;
        }
        if self.next_ack_sweep.max(oldest_since + EARLY_ACK) <= now {
            self.next_ack_sweep = now + ACK_SWEEP_PERIOD;
            for slot in self.engine.table.all_slots() {
                if let Some(stream) = self.engine.table.get_mut(slot)
                    && (stream.owner, stream.wire) == (Owner::Unaccepted, Handshake::Unanswered)
                    && stream.since + EARLY_ACK <= now
                {
                    stream.wire = Handshake::AckOwed;
                    self.engine.owe_head(slot);
                }
            }
        }
        let next = self.next_ack_sweep.max(oldest_since + EARLY_ACK);
        self.engine.set_alarm(next.duration_since(now));
    }

    /// Some peers never acknowledge a stream that they only read, so a backlog that stays full is probed
    /// with a ping.
    #[inline]
    fn backlog_has_room(&mut self) -> bool {
        if !self.backlog.is_full() {
            return true;
        }
        if self.engine.next_to_open().is_some()
            && let Some(at) = self.backlog.probe_time(self.engine.own_limit())
        {
            match at.duration_since(self.engine.now()) {
                Duration::ZERO => self.backlog.start_probe(self.engine.ping()),
                wait => self.engine.set_alarm(wait),
            }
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
