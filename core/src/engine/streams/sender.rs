//! A stream's outbound bytes, from the application's write until the transport has flushed them.

use core::mem::take;
use core::task::Poll;

use bytes::Bytes;

use super::events::{FLUSHED, WRITABLE};
use super::memory::Verdict;
use super::{Parts, StreamSet};
use crate::engine::flow::Overflow;
use crate::engine::outbox::{DataFrame, Outbox};
use crate::engine::policy::Policy;
use crate::engine::queue::{Pool, Queue};
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Event, SendState};
use crate::error::Error;
use crate::key::{Slot, StreamKey};
use crate::urgency::Urgency;

/// A stream's send half, borrowed for one call.
pub(crate) struct Sender<'a, W> {
    slot: Slot,
    stream: &'a mut Stream,
    wire_state: &'a mut W,
    parts: &'a mut Parts,
    /// Why the connection takes no more writes.
    connection_error: Option<&'a Error>,
}

impl<W> Sender<'_, W> {
    #[inline]
    pub(crate) fn stream(&self) -> &Stream {
        self.stream
    }

    #[inline]
    pub(crate) fn wire_state(&self) -> &W {
        self.wire_state
    }

    #[inline]
    pub(crate) fn wire_state_mut(&mut self) -> &mut W {
        self.wire_state
    }

    /// Whether the half is held, and could still be written to or finished.
    #[inline]
    pub(crate) fn check_open(&self) -> Result<(), Error> {
        self.stream.check_writer()?;
        if let Some(error) = self.stream.error().or(self.connection_error) {
            return Err(error.clone());
        }
        if self.stream.state.send != SendState::Open {
            return Err(Error::misuse("the stream's send half is finished"));
        }
        Ok(())
    }

    /// Copies as much as just passes the high watermark. The half is [open](Self::check_open).
    #[inline]
    pub(crate) fn write(&mut self, data: &[u8]) -> Poll<usize> {
        let room = self
            .parts
            .high_watermark
            .saturating_sub(self.stream.send.unwritten());
        let mut len = data.len().min(room.saturating_add(1));
        if self.parts.waits_for_credit && len > 0 {
            len = len.min(self.stream.send.spare_credit_or_block());
        }
        if self.parts.memory.is_some() && len > 0 && !self.stream.send.is_blocked() {
            len = self.parts.room_to_write(self.slot, self.stream, len);
        }
        self.push_unless_blocked(|queue, pool| queue.push_copy(&data[..len], pool))
    }

    /// Takes all of `data`. The half is [open](Self::check_open).
    #[inline]
    pub(crate) fn send(&mut self, data: &mut Bytes) -> Poll<usize> {
        if self.parts.waits_for_credit && !data.is_empty() {
            self.stream.send.spare_credit_or_block();
        }
        if self.parts.memory.is_some() && !data.is_empty() {
            return self.send_within_budget(data);
        }
        self.push_unless_blocked(|queue, pool| queue.push_owned(take(data), 0, pool))
    }

    fn send_within_budget(&mut self, data: &mut Bytes) -> Poll<usize> {
        let verdict = match self.stream.send.is_blocked() {
            true => Verdict::Wait,
            false => self.parts.room_to_send(self.slot, self.stream, data),
        };
        match verdict {
            Verdict::Keep(cost) => {
                self.push_unless_blocked(|queue, pool| queue.push_owned(take(data), cost, pool))
            }
            Verdict::Copy => {
                self.push_unless_blocked(|queue, pool| queue.push_copy(&take(data), pool))
            }
            Verdict::Wait => {
                self.parts.note_blocked_send(self.slot, data);
                Poll::Pending
            }
        }
    }

    /// For the few bytes of a layer above the engine, which no watermark holds back. They are dropped if the
    /// stream can send no more.
    pub(crate) fn write_unbounded(&mut self, data: &[u8]) {
        let has_failed = self.stream.error().or(self.connection_error).is_some();
        if self.stream.state.send == SendState::Open && !has_failed {
            self.push(|queue, pool| queue.push_copy(data, pool));
        }
    }

    #[inline]
    fn push_unless_blocked(&mut self, push: impl FnOnce(&mut Queue, &mut Pool)) -> Poll<usize> {
        debug_assert!(self.check_open().is_ok());
        if self.stream.send.is_blocked() {
            return Poll::Pending;
        }
        let len = self.push(push);
        self.stream.send.block_above(self.parts.high_watermark);
        Poll::Ready(len)
    }

    #[inline]
    fn push(&mut self, push: impl FnOnce(&mut Queue, &mut Pool)) -> usize {
        let len = self
            .stream
            .send
            .push(|queue| push(queue, &mut self.parts.pool));
        self.parts.totals.queued_to_send += len as u64;
        self.parts.schedule(self.slot, self.stream);
        len
    }
}

impl<P: Policy> StreamSet<P> {
    #[inline]
    pub(in crate::engine) fn sender<'a>(
        &'a mut self,
        key: StreamKey,
        connection_error: Option<&'a Error>,
    ) -> Result<Sender<'a, P::WireState>, Error> {
        let entry = self.table.lookup_mut(key)?;
        Ok(Sender {
            slot: key.slot,
            stream: &mut entry.stream,
            wire_state: &mut entry.wire_state,
            parts: &mut self.parts,
            connection_error,
        })
    }

    /// [`sender`](Self::sender) for a stream that may have no handle.
    pub(in crate::engine) fn sender_at<'a>(
        &'a mut self,
        slot: Slot,
        connection_error: Option<&'a Error>,
    ) -> Option<Sender<'a, P::WireState>> {
        let entry = self.table.get_mut(slot)?;
        Some(Sender {
            slot,
            stream: &mut entry.stream,
            wire_state: &mut entry.wire_state,
            parts: &mut self.parts,
            connection_error,
        })
    }

    /// Queues the FIN of a send half that is [open](Sender::check_open).
    #[inline]
    pub(crate) fn finish(&mut self, slot: Slot) {
        self.apply_finish(slot);
    }

    /// `output_error` is why the connection flushes no more.
    #[inline]
    pub(in crate::engine) fn flush(
        &mut self,
        key: StreamKey,
        outbox: &mut Outbox,
        output_error: Option<&Error>,
    ) -> Poll<Result<(), Error>> {
        let stream = &mut self.table.lookup_mut(key)?.stream;
        stream.check_writer()?;
        let is_framed = !stream.owes_frames();
        let is_lost = stream.state.send == SendState::Lost;
        if is_framed && !is_lost && outbox.has_flushed(stream.send.last_batch()) {
            return Poll::Ready(Ok(()));
        }
        if let Some(error) = stream.error().or(output_error) {
            return Poll::Ready(Err(error.clone()));
        }
        stream.send.set_flush_wanted(true);
        if is_framed {
            self.parts.events.await_flush(key.slot);
            outbox.hasten_flush();
        }
        Poll::Pending
    }

    pub(crate) fn set_urgency(&mut self, key: StreamKey, urgency: Urgency) {
        if let Ok(entry) = self.table.lookup(key) {
            self.set_priority(key.slot, urgency, entry.stream.is_sequential);
        }
    }

    pub(crate) fn set_priority(&mut self, slot: Slot, urgency: Urgency, is_sequential: bool) {
        let Some(entry) = self.table.get_mut(slot) else {
            return;
        };
        let stream = &mut entry.stream;
        if stream.urgency != urgency || stream.is_sequential != is_sequential {
            self.parts.scheduler.withdraw(slot, stream);
            stream.urgency = urgency;
            stream.is_sequential = is_sequential;
            self.parts.scheduler.offer(slot, stream);
        }
    }

    /// Asks for a call of [`FrameWriter::leading`](crate::engine::FrameWriter::leading) ahead of the stream's data.
    #[inline]
    pub(crate) fn owe_leading_frames(&mut self, slot: Slot) {
        if let Some(entry) = self.table.get_mut(slot)
            && !entry.stream.state.is_over()
        {
            entry.stream.send.set_owes_leading_frames(true);
            self.parts.scheduler.withdraw(slot, &entry.stream);
            self.parts.schedule(slot, &mut entry.stream);
        }
    }

    /// Changes what the peer allows the stream to send.
    #[inline]
    pub(crate) fn add_credit(
        &mut self,
        slot: Slot,
        change: i64,
        ceiling: u32,
    ) -> Result<(), Overflow> {
        if let Some(entry) = self.table.get_mut(slot) {
            entry.stream.send.add_credit(change, ceiling)?;
            if let Some(memory) = &mut self.parts.memory {
                let granted = u64::try_from(change).unwrap_or(0);
                memory.account.progress.note_credit(granted);
            }
            self.parts.scheduler.offer(slot, &mut entry.stream);
            if self.parts.waits_for_credit
                && entry.stream.send.note_written(0, self.parts.low_watermark)
            {
                self.parts.events.raise(slot, &mut entry.stream, WRITABLE);
            }
        }
        Ok(())
    }

    /// Changes the credit with which streams start, and moves that of every stream by as much.
    pub(crate) fn set_initial_credit(&mut self, credit: u32, ceiling: u32) -> Result<(), Overflow> {
        let change = self.parts.flow.set_initial_credit(credit);
        if change != 0 {
            for slot in self.all_slots() {
                if self.get(slot).is_some_and(|stream| !stream.state.is_over()) {
                    self.add_credit(slot, change, ceiling)?;
                }
            }
        }
        Ok(())
    }

    /// Takes a frame that has left the outbox off its stream's watermarks.
    #[inline]
    pub(in crate::engine) fn note_written(&mut self, frame: &DataFrame) {
        self.parts.totals.queued_to_send -= frame.len as u64;
        self.parts.totals.passed += frame.len as u64;
        if let Some(entry) = self.table.get_mut(frame.slot)
            && entry.stream.serial == frame.serial
            && entry
                .stream
                .send
                .note_written(frame.len, self.parts.low_watermark)
        {
            self.parts.scheduler.await_writer(entry.stream.urgency);
            self.parts
                .events
                .raise(frame.slot, &mut entry.stream, WRITABLE);
        }
    }

    #[inline]
    pub(in crate::engine) fn note_flushed(&mut self) {
        while let Some(slot) = self.parts.events.pop_flush_waiter() {
            if let Some(entry) = self.table.get_mut(slot) {
                let stream = &mut entry.stream;
                // A stream that was written to meanwhile waits again when that is framed.
                stream
                    .send
                    .set_flush_wanted(stream.send.is_flush_wanted() && stream.owes_frames());
                self.parts.events.raise(slot, stream, FLUSHED);
            }
        }
    }

    /// The transport takes no more. Drops what the stream has queued, and wakes its writer.
    pub(in crate::engine) fn stop_output(&mut self, slot: Slot) {
        let loses = |stream: &Stream| stream.has_unsent() || stream.would_lose_output();
        if self.get(slot).is_some_and(loses) {
            self.apply(slot, Event::Lose, None);
        }
        if let Some(entry) = self.table.get_mut(slot) {
            let kinds = entry.stream.take_writer_events();
            self.parts.events.raise(slot, &mut entry.stream, kinds);
            self.parts.discard_output(slot, &mut entry.stream);
        }
    }
}

impl Parts {
    /// Gives the stream a turn if it has something that can be sent.
    #[inline]
    pub(super) fn schedule(&mut self, slot: Slot, stream: &mut Stream) {
        let can_send = self.scheduler.offer(slot, stream);
        self.activity.request_poll_if(can_send);
    }

    /// For a stream that owes a window update or a reset.
    #[inline]
    pub(super) fn schedule_control(&mut self, slot: Slot) {
        self.scheduler.offer_control(slot);
        self.activity.request_poll_if(true);
    }

    #[inline]
    pub(super) fn discard_output(&mut self, slot: Slot, stream: &mut Stream) {
        if stream.send.set_owes_leading_frames(false) {
            let kinds = stream.take_writer_events();
            self.events.raise(slot, stream, kinds);
        }
        if stream.unsent_len() > 0 {
            self.totals.queued_to_send -= stream.send.discard(&mut self.pool) as u64;
        }
        self.scheduler.withdraw(slot, stream);
    }
}
