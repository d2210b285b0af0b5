//! Which stream is framed next, and the view of it that a wire's frame writer gets.

use super::reconcile::abandoned;
use super::{Parts, StreamSet};
use crate::batch::Batch;
use crate::engine::outbox::{DataFrame, Outbox};
use crate::engine::policy::Policy;
use crate::engine::precedence::Precedence;
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Lifecycle, SendState};
use crate::key::{Slot, StreamId};

/// A writer that has this much in one batch is taken to have more.
const BULK_LEN: usize = 16 * 1024;

/// A frame, or a run of frames, that a stream is due.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) enum Task {
    Reset,
    WindowUpdate,
    Opening,
    Leading,
    Data { len: usize, has_fin: bool },
}

/// A stream whose frames are being made.
pub(crate) struct Turn<'a, W> {
    pub(crate) wire_state: &'a mut W,
    slot: Slot,
    stream: &'a mut Stream,
    parts: &'a mut Parts,
    outbox: &'a mut Outbox,
}

impl<W> Turn<'_, W> {
    #[inline]
    pub(crate) fn stream(&self) -> &Stream {
        self.stream
    }

    /// The FIN is all that is queued, so a leading frame may carry it.
    #[inline]
    pub(crate) fn is_only_fin_left(&self) -> bool {
        self.stream.state.send == SendState::FinQueued && self.stream.unsent_len() == 0
    }

    /// The increment for a frame that can carry a window update.
    #[inline]
    pub(crate) fn take_window_update(&mut self) -> u32 {
        self.stream.recv.window.take_update(self.parts.now)
    }

    /// Moves `len` bytes of the stream into the batch, behind the header that the wire has put there.
    #[inline]
    pub(crate) fn put_payload(&mut self, len: usize, batch: &mut Batch) {
        self.stream.send.move_into(batch, len, &mut self.parts.pool);
        let (scheduler, stream) = (&mut self.parts.scheduler, &*self.stream);
        scheduler.precedence.note_sent(stream.urgency.level(), len);
        if stream.send.unwritten() >= BULK_LEN
            && stream.unsent_len() == 0
            && stream.state.send == SendState::Open
        {
            scheduler.await_writer(stream.urgency);
        }
        self.outbox.note_data_frame(DataFrame {
            slot: self.slot,
            serial: self.stream.serial,
            len,
            end: batch.len(),
        });
    }
}

impl<P: Policy> StreamSet<P> {
    /// See [`Scheduler::awaits_writer`](super::scheduler::Scheduler::awaits_writer).
    #[cfg(any(feature = "driver", feature = "handles"))]
    #[inline]
    pub(crate) fn awaits_writer(&mut self) -> bool {
        self.parts.scheduler.awaits_writer()
    }

    /// See [`Scheduler::ends_batch`](super::scheduler::Scheduler::ends_batch).
    #[inline]
    pub(in crate::engine) fn ends_batch(&mut self, len: usize) -> bool {
        self.parts.scheduler.ends_batch(len)
    }

    #[inline]
    pub(in crate::engine) fn precedence(&self) -> &Precedence {
        &self.parts.scheduler.precedence
    }

    #[inline]
    pub(in crate::engine) fn precedence_mut(&mut self) -> &mut Precedence {
        &mut self.parts.scheduler.precedence
    }

    /// Resets and window updates go first, then opening frames, then the rest that needs no credit, then data.
    #[inline]
    pub(in crate::engine) fn next_task(
        &mut self,
        may_open: bool,
        max_data: usize,
    ) -> Option<(Slot, Task)> {
        loop {
            let scheduler = &mut self.parts.scheduler;
            if let Some(slot) = scheduler.next_control() {
                let is_reset = self.get(slot)?.state.lifecycle == Lifecycle::ResetQueued;
                return Some((
                    slot,
                    if is_reset {
                        Task::Reset
                    } else {
                        Task::WindowUpdate
                    },
                ));
            }
            if let Some(slot) = self.parts.limits.next_to_open().filter(|_| may_open) {
                return Some((slot, Task::Opening));
            }
            let (slot, max_len) = match scheduler.next_not_flow_controlled() {
                Some(slot) => (slot, max_data),
                None => scheduler.next_with_data(max_data)?,
            };
            if let Some(task) = self.task_for(slot, max_len) {
                return Some((slot, task));
            }
        }
    }

    #[inline]
    pub(in crate::engine) fn turn<'a>(
        &'a mut self,
        slot: Slot,
        outbox: &'a mut Outbox,
    ) -> Option<Turn<'a, P::WireState>> {
        let entry = self.table.get_mut(slot)?;
        Some(Turn {
            wire_state: &mut entry.wire_state,
            slot,
            stream: &mut entry.stream,
            parts: &mut self.parts,
            outbox,
        })
    }

    #[inline]
    pub(in crate::engine) fn note_opened(&mut self, slot: Slot, id: StreamId) {
        if let Some(entry) = self.table.get_mut(slot) {
            entry.stream.id = id;
        }
        self.apply_send_opening(slot);
    }

    pub(in crate::engine) fn note_fin_sent(&mut self, slot: Slot) {
        self.apply_send_fin(slot);
    }

    /// Records that frames of the stream are in the batch that is being filled, and queues it for its next turn.
    #[inline(always)]
    pub(in crate::engine) fn end_turn(&mut self, slot: Slot, outbox: &mut Outbox) {
        let Some(entry) = self.table.get_mut(slot) else {
            return;
        };
        let (stream, parts) = (&mut entry.stream, &mut self.parts);
        stream.send.set_last_batch(outbox.claim_batch());
        let owes_frames = stream.owes_frames();
        if stream.send.is_flush_wanted() && !owes_frames {
            parts.events.await_flush(slot);
            outbox.hasten_flush();
        }
        if owes_frames || stream.state.send == SendState::ResetAfterDrain {
            parts.scheduler.offer(slot, stream);
        }
        if stream.state.is_sending_orphan() && stream.since != parts.now {
            parts.stalls.note_progress(stream.since, parts.now);
            self.restart_stall_timer(slot);
        }
    }

    /// `None` if the stream turns out to have no frame for this turn.
    #[inline]
    fn task_for(&mut self, slot: Slot, max_len: usize) -> Option<Task> {
        let stream = &mut self.table.get_mut(slot)?.stream;
        if stream.send.set_owes_leading_frames(false) {
            return Some(Task::Leading);
        }
        let queued = stream.send.queued();
        let len = queued.min(stream.send.credit()).min(max_len);
        let has_fin = len == queued && stream.state.send == SendState::FinQueued;
        if len > 0 || has_fin {
            return Some(Task::Data { len, has_fin });
        }
        if queued == 0 && stream.state.send == SendState::ResetAfterDrain {
            self.reset(slot, abandoned());
        } else {
            self.parts.scheduler.offer(slot, stream);
        }
        None
    }
}
