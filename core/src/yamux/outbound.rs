//! What a session sends of its own accord, and when it lets the engine send.

use core::time::Duration;

use super::frame::{ACK, Kind, RST, SESSION};
use super::session::{Handshake, Reply, Session};
use super::writer::put;
use crate::batch::Batch;
use crate::engine::Allowance;
use crate::engine::state::Handles;
use crate::key::Slot;

/// Every peer takes frames of this size, and a turn this long keeps the others' waits short.
const MAX_PAYLOAD: usize = 64 * 1024;

/// hashicorp/yamux ends the connection over a stream that has no ACK after 75 s. So one that has waited
/// this long for an application that is busy accepting others gets its ACK early.
const EARLY_ACK: Duration = Duration::from_secs(40);

/// How often such streams are looked for, at most.
const ACK_SWEEP_PERIOD: Duration = Duration::from_secs(10);

impl Session {
    pub(super) fn fill(&mut self, batch: &mut Batch) {
        while batch.has_room()
            && let Some(reply) = self.replies.pop()
        {
            match reply {
                Reply::Pong(value) => put(batch, Kind::Ping, ACK, SESSION, value),
                Reply::Refusal(id) => put(batch, Kind::WindowUpdate, RST, id, 0),
            }
            self.engine.hasten_flush();
        }
        if self.engine.is_draining() && self.sent.write_early_go_away(batch) {
            self.engine.hasten_flush();
        }
        self.acknowledge_long_waits();
        while batch.has_room() {
            let allowance = Allowance {
                may_open: self.backlog_has_room(),
                may_close: true,
                max_data: MAX_PAYLOAD,
            };
            let mut writer = self.sent.writer(&mut self.backlog, self.engine.now());
            if self.engine.write_next(&mut writer, allowance, batch) {
                continue;
            }
            // The peer may never finish a lingering stream, and the close's deadline leaves no time to ask then
            // whether its FIN has arrived.
            if !self.engine.is_draining() || !self.sent.take_unpinged_fin() {
                break;
            }
            self.engine.probe();
        }
    }

    /// Has the stream acknowledged, unless it is already.
    #[inline]
    pub(super) fn owe_ack(&mut self, slot: Slot) {
        if let Some((_, own)) = self.engine.streams.entry_mut(slot)
            && own.handshake == Handshake::Unanswered
        {
            own.handshake = Handshake::AckOwed;
            self.engine.streams.owe_leading_frames(slot);
        }
    }

    #[inline]
    fn acknowledge_long_waits(&mut self) {
        let (streams, now) = (&self.engine.streams, self.engine.now());
        let oldest = streams
            .oldest_unaccepted()
            .and_then(|slot| streams.get(slot));
        let (Some(oldest), Some(next_sweep)) = (oldest, self.next_ack_sweep) else {
            return;
        };
        let mut sweep_at = next_sweep.max(oldest.arrived_at() + EARLY_ACK);
        if sweep_at <= now {
            sweep_at = now + ACK_SWEEP_PERIOD;
            self.next_ack_sweep = Some(sweep_at);
            for slot in self.engine.streams.all_slots() {
                if let Some(stream) = self.engine.streams.get(slot)
                    && stream.state().handles == Handles::Unaccepted
                    && stream.arrived_at() + EARLY_ACK <= now
                {
                    self.owe_ack(slot);
                }
            }
        }
        self.engine.set_wire_timer(sweep_at.duration_since(now));
    }

    /// Some peers never acknowledge a stream that they only read, so a backlog that stays full is probed
    /// with a ping.
    #[inline]
    fn backlog_has_room(&mut self) -> bool {
        if !self.backlog.is_full() {
            return true;
        }
        if self.engine.streams.has_stream_ready_to_open()
            && let Some(at) = self.backlog.probe_time(self.engine.streams.own_limit())
        {
            match at.duration_since(self.engine.now()) {
                Duration::ZERO => self.backlog.start_probe(self.engine.ping()),
                wait => self.engine.set_wire_timer(wait),
            }
        }
        false
    }
}
