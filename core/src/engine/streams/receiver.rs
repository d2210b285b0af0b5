//! A stream's inbound bytes: their arrival, their reading, and the capacity that goes back to the peer.

use core::task::Poll;

use super::events::READABLE;
use super::{Parts, StreamSet};
use crate::engine::policy::Policy;
use crate::engine::queue::{Block, Pool, Queue};
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Lifecycle, RecvState};
use crate::error::Error;
use crate::key::{Slot, StreamKey};

/// A stream's receive half, borrowed for one call.
pub(crate) struct Receiver<'a> {
    slot: Slot,
    stream: &'a mut Stream,
    parts: &'a mut Parts,
}

impl Receiver<'_> {
    #[inline]
    pub(crate) fn stream(&self) -> &Stream {
        self.stream
    }

    #[inline]
    pub(crate) fn queue(&self) -> &Queue {
        self.stream.recv.queue()
    }

    /// How many of the stream's bytes came before the front of the queue.
    pub(crate) fn offset(&self) -> u64 {
        self.stream.recv.total() - self.queue().len() as u64
    }

    /// What follows the queued bytes. `Ok` is the clean end.
    #[inline]
    pub(crate) fn end_of_input(&self) -> Poll<Result<(), Error>> {
        match self.stream.error() {
            _ if self.stream.has_received_fin() => Poll::Ready(Ok(())),
            Some(error) => Poll::Ready(Err(error.clone())),
            None => Poll::Pending,
        }
    }

    /// Runs `read`, which may only remove bytes, and releases the capacity of those.
    #[inline]
    pub(crate) fn read<T>(&mut self, read: impl FnOnce(&mut Queue, &mut Pool) -> T) -> T {
        let (result, removed) = self
            .stream
            .recv
            .read(|queue| read(queue, &mut self.parts.pool));
        self.parts.totals.queued_to_read -= removed.len as u64;
        self.parts.totals.passed += removed.len as u64;
        self.release(removed.capacity);
        self.parts.activity.note_traffic();
        result
    }

    #[inline]
    pub(crate) fn discard(&mut self) {
        self.read(Queue::clear);
    }

    /// Releases the capacity of the queued bytes before they are read.
    pub(crate) fn release_early(&mut self) {
        let len = self.stream.recv.release_early();
        self.release(len);
    }

    /// The one way by which a stream's capacity goes back to the peer.
    #[inline(always)]
    fn release(&mut self, len: usize) {
        self.parts.release_connection_capacity(len);
        self.stream.recv.window.release(len);
        let is_due = self.stream.recv.window.is_update_due() && !self.stream.has_received_fin();
        let is_open = self.stream.state.lifecycle == Lifecycle::Open;
        if is_open && (is_due || self.parts.is_progress_report_due(self.stream)) {
            self.parts.schedule_control(self.slot);
        }
    }
}

impl<P: Policy> StreamSet<P> {
    /// The caller checks that the receive half is held.
    #[inline]
    pub(crate) fn receiver(&mut self, key: StreamKey) -> Result<Receiver<'_>, Error> {
        Ok(self
            .parts
            .receiver(key.slot, &mut self.table.lookup_mut(key)?.stream))
    }

    /// [`receiver`](Self::receiver) for a stream that may have no handle.
    #[inline]
    pub(crate) fn receiver_at(&mut self, slot: Slot) -> Option<Receiver<'_>> {
        Some(
            self.parts
                .receiver(slot, &mut self.table.get_mut(slot)?.stream),
        )
    }

    /// Queues payload that has been charged, or drops it if nobody will read it. True if the stream is on hold,
    /// and then its reader is not woken.
    #[inline]
    pub(crate) fn deliver(&mut self, slot: Slot, data: &[u8], block: Option<Block<'_>>) -> bool {
        let Some(entry) = self.table.get_mut(slot) else {
            return false;
        };
        let (stream, parts) = (&mut entry.stream, &mut self.parts);
        let on_hold = stream.state.on_hold;
        if !on_hold && !stream.state.has_reader() {
            stream.recv.count_discarded(data.len());
            parts.receiver(slot, stream).release(data.len());
            return false;
        }
        stream.recv.push(data, block, &mut parts.pool);
        parts.totals.queued_to_read += data.len() as u64;
        if !on_hold {
            parts.events.raise(slot, stream, READABLE);
        }
        on_hold
    }

    /// The peer has finished its half.
    #[inline]
    pub(crate) fn deliver_fin(&mut self, slot: Slot) {
        self.apply_recv_fin(slot);
    }

    /// Releases charged bytes that are not delivered, such as padding. They belong to no stream without `slot`.
    #[inline]
    pub(crate) fn release_capacity(&mut self, slot: Option<Slot>, len: usize) {
        match slot.and_then(|slot| self.receiver_at(slot)) {
            Some(mut receiver) => receiver.release(len),
            None => self.parts.release_connection_capacity(len),
        }
    }
}

impl Parts {
    #[inline]
    pub(super) fn receiver<'a>(&'a mut self, slot: Slot, stream: &'a mut Stream) -> Receiver<'a> {
        let parts = self;
        Receiver {
            slot,
            stream,
            parts,
        }
    }

    #[inline]
    pub(super) fn is_progress_report_due(&self, stream: &Stream) -> bool {
        let has_fin = stream.state.recv == RecvState::Finished;
        self.flow
            .is_progress_report_due(&stream.recv.window, has_fin, self.now)
            && (!has_fin || stream.state.has_reader())
    }

    #[inline]
    fn release_connection_capacity(&mut self, len: usize) {
        let is_update_due = self.flow.release_connection(len);
        self.activity.request_poll_if(is_update_due);
    }
}
