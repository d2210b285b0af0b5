//! The one order in which frames are made, and what making one does to its stream.

use super::Engine;
use super::ending::abandoned;
use super::stream::{Owner, Phase, SendEnd};
use crate::batch::Batch;
use crate::key::{Slot, StreamId};

/// What the protocol can take at this moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    pub(crate) may_open: bool,
    /// Whether a graceful close that has no streams left may go on to its end.
    pub(crate) may_leave: bool,
    /// The most payload for the next turn; 0 if the connection has no credit.
    pub(crate) max_data: usize,
}

/// A frame for the protocol to encode. Each names the call that must follow.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    /// A ping that has to be one on the wire.
    Ping(u64),
    /// A ping of the engine's own, for which any frame will do that the peer answers in order.
    Probe(u64),
    /// Credit for a stream, or with id 0 for the connection.
    Grant(StreamId, u32),
    /// Then [`Engine::end_on_wire`].
    Reset(Slot, StreamId),
    /// Then [`Engine::opened`].
    Open(Slot),
    /// What [`Engine::owe_head`] asked for. Then [`Engine::end_turn`].
    Head(Slot, StreamId),
    /// A turn of `len` bytes, which may be none: each frame's header and then [`Engine::frame_data`].
    /// Then [`Engine::end_turn`].
    Data {
        slot: Slot,
        id: StreamId,
        len: usize,
        /// The send half ends after these bytes.
        last: bool,
    },
    /// The connection's last frame, which may tell of [`Engine::fault`].
    Farewell,
}

impl<S: Default> Engine<S> {
    #[inline]
    pub(crate) fn next_work(&mut self, allowance: Allowance) -> Option<Work> {
        if !self.life.is_framing() {
            return None;
        }
        if self.life.no_reads.is_none()
            && let Some(ping) = self.liveness.take_ping(self.now)
        {
            self.outbox.hasten_flush();
            return Some(ping);
        }
        if let Some(window) = (self.connection_window.as_mut()).filter(|window| window.runs_low()) {
            self.outbox.hasten_flush();
            return Some(Work::Grant(StreamId(0), window.grant(self.now)));
        }
        loop {
            let work = if let Some(slot) = self.scheduler.control.pop_front(0) {
                self.control_work(slot)
            } else if let Some(slot) = self.next_to_open().filter(|_| allowance.may_open) {
                Some(Work::Open(slot))
            } else if let Some(slot) = self.scheduler.next_prompt() {
                self.stream_work(slot, allowance.max_data)
            } else if let Some((slot, most)) = self.scheduler.next_with_data(allowance.max_data) {
                self.stream_work(slot, most)
            } else {
                return self.farewell(allowance.may_leave);
            };
            if work.is_some() {
                return work;
            }
        }
    }

    fn control_work(&mut self, slot: Slot) -> Option<Work> {
        let stream = self.table.get(slot)?;
        let id = stream.id;
        self.outbox.hasten_flush();
        if stream.phase == Phase::Resetting {
            return Some(Work::Reset(slot, id));
        }
        if !stream.recv.finished {
            self.grow_window(slot);
        } else if !self.is_progress_report_due(slot) {
            return None;
        }
        let amount = self.grant(slot);
        (amount > 0).then_some(Work::Grant(id, amount))
    }

    /// `None` if the stream turns out to have no frame for this turn.
    #[inline]
    fn stream_work(&mut self, slot: Slot, max_data: usize) -> Option<Work> {
        let stream = self.table.get_mut(slot)?;
        let (id, send) = (stream.id, &mut stream.send);
        if core::mem::take(&mut send.head_owed) {
            return Some(Work::Head(slot, id));
        }
        let queued = send.queue.len();
        let len = queued.min(send.credit.available()).min(max_data);
        let last = len == queued && send.end == SendEnd::Finishing;
        if len > 0 || last {
            return Some(Work::Data {
                slot,
                id,
                len,
                last,
            });
        }
        if queued == 0 && send.end == SendEnd::Abandoning {
            self.reset_stream(slot, abandoned());
        } else {
            self.scheduler.offer(slot, stream);
        }
        None
    }

    /// Moves `len` bytes of the stream into the batch, behind the header that the protocol put there.
    #[inline]
    pub(crate) fn frame_data(&mut self, slot: Slot, len: usize, batch: &mut Batch) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.send.queue.move_into(batch, len, &mut self.pool);
        stream.send.credit.spend(len);
        stream.send.total += len as u64;
        self.liveness.note_payload();
        self.outbox.record(slot, stream.serial, len, batch);
    }

    /// Records that the stream's frames are in the batch, and if `last`, the end of its send half.
    #[inline]
    pub(crate) fn end_turn(&mut self, slot: Slot, last: bool) {
        if !last {
            self.framed(slot);
        } else if let Some(stream) = self.table.get_mut(slot) {
            stream.send.end = SendEnd::Finished;
            self.scheduler.withdraw(slot, stream);
            self.outbox.record_end();
            // Where no stream lingers, an empty request is answered, fails or is cancelled. It needs no pong.
            if self.rules.patience.is_some() || stream.owner != Owner::Own || stream.send.total > 0
            {
                self.liveness.note_end_of_stream();
            }
            self.framed(slot);
            self.settle(slot);
        }
    }

    /// Records that a frame of the stream is in the batch, and queues the stream for its next turn.
    #[inline]
    pub(super) fn framed(&mut self, slot: Slot) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.send.last_batch = self.outbox.claim_batch();
        let owes_frames = stream.owes_frames();
        if stream.send.flush_wanted && !owes_frames {
            self.outbox.await_flush(slot);
        }
        if owes_frames || stream.send.end == SendEnd::Abandoning {
            self.scheduler.offer(slot, stream);
        }
        if !stream.is_held() {
            self.note_orphan_progress(slot);
        }
    }
}
