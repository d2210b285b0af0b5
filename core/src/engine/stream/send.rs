//! A stream's outbound bytes, from the application's write to the transport's.

use crate::batch::Batch;
use crate::engine::flow::{Credit, Overflow};
use crate::engine::queue::{Pool, Queue};

#[derive(Debug, Default)]
pub(in crate::engine) struct SendBuffer {
    queue: Queue,
    credit: Credit,
    /// The queue, plus what is in a batch and not yet written: what the watermarks count.
    unwritten: usize,
    total: u64,
    /// The number of the batch that has the stream's latest frame.
    last_batch: u64,
    stalls: u32,
    /// Above the high watermark, and not yet below the low one.
    is_blocked: bool,
    /// It has bytes and no credit.
    is_stalled: bool,
    /// The wire has frames to send ahead of the data, such as HEADERS or an ACK.
    owes_leading_frames: bool,
    is_flush_wanted: bool,
}

impl SendBuffer {
    #[inline]
    pub(in crate::engine) fn new(credit: u32) -> Self {
        Self {
            credit: Credit::new(credit),
            ..Self::default()
        }
    }

    #[inline]
    pub(in crate::engine) fn queue(&self) -> &Queue {
        &self.queue
    }

    #[inline]
    pub(in crate::engine) fn queued(&self) -> usize {
        self.queue.len()
    }

    #[inline]
    pub(in crate::engine) fn credit(&self) -> usize {
        self.credit.available()
    }

    #[inline]
    pub(in crate::engine) fn unwritten(&self) -> usize {
        self.unwritten
    }

    #[inline]
    pub(in crate::engine) fn total(&self) -> u64 {
        self.total
    }

    pub(in crate::engine) fn stalls(&self) -> u32 {
        self.stalls
    }

    #[inline]
    pub(in crate::engine) fn last_batch(&self) -> u64 {
        self.last_batch
    }

    #[inline]
    pub(in crate::engine) fn is_blocked(&self) -> bool {
        self.is_blocked
    }

    #[inline]
    pub(in crate::engine) fn owes_leading_frames(&self) -> bool {
        self.owes_leading_frames
    }

    #[inline]
    pub(in crate::engine) fn is_flush_wanted(&self) -> bool {
        self.is_flush_wanted
    }

    /// Has `push` add to the queue, and says how many bytes that was.
    #[inline]
    pub(in crate::engine) fn push(&mut self, push: impl FnOnce(&mut Queue)) -> usize {
        let before = self.queue.len();
        push(&mut self.queue);
        let len = self.queue.len() - before;
        self.unwritten += len;
        len
    }

    #[inline]
    pub(in crate::engine) fn block_above(&mut self, high_watermark: usize) {
        self.is_blocked = self.unwritten > high_watermark;
    }

    /// The credit that no queued byte needs. With none, the writer is blocked.
    pub(in crate::engine) fn spare_credit_or_block(&mut self) -> usize {
        let spare = self.credit().saturating_sub(self.queued());
        self.is_blocked |= spare == 0;
        spare
    }

    /// For want of room in the budget.
    pub(in crate::engine) fn block(&mut self) {
        self.is_blocked = true;
    }

    pub(in crate::engine) fn compact(&mut self, pool: &mut Pool) {
        self.queue.compact(pool);
    }

    /// `len` is at most what is queued, and at most the credit.
    #[inline]
    pub(in crate::engine) fn move_into(&mut self, batch: &mut Batch, len: usize, pool: &mut Pool) {
        debug_assert!(len <= self.queued().min(self.credit()));
        self.queue.move_into(batch, len, pool);
        self.credit.spend(len);
        self.total += len as u64;
    }

    #[inline]
    pub(in crate::engine) fn set_last_batch(&mut self, batch: u64) {
        self.last_batch = batch;
    }

    /// The transport has taken `len` bytes. True if that unblocks the writer.
    #[inline]
    pub(in crate::engine) fn note_written(&mut self, len: usize, low_watermark: usize) -> bool {
        self.unwritten -= len;
        self.unwritten < low_watermark && self.unblock()
    }

    /// Says whether the writer was blocked.
    #[inline]
    pub(in crate::engine) fn unblock(&mut self) -> bool {
        core::mem::take(&mut self.is_blocked)
    }

    /// Empties the queue, and says how many bytes it had.
    #[inline]
    pub(in crate::engine) fn discard(&mut self, pool: &mut Pool) -> usize {
        let discarded = self.queue.clear(pool);
        self.unwritten -= discarded;
        discarded
    }

    #[inline]
    pub(in crate::engine) fn add_credit(
        &mut self,
        change: i64,
        ceiling: u32,
    ) -> Result<(), Overflow> {
        self.credit.add(change, ceiling)
    }

    /// Records whether the queued bytes lack credit. True if that has just begun.
    #[inline]
    pub(in crate::engine) fn set_stalled(&mut self, is_stalled: bool) -> bool {
        let is_new = is_stalled && !self.is_stalled;
        self.is_stalled = is_stalled;
        self.stalls = self.stalls.saturating_add(is_new.into());
        is_new
    }

    /// Gives the earlier value.
    #[inline]
    pub(in crate::engine) fn set_owes_leading_frames(&mut self, owes: bool) -> bool {
        core::mem::replace(&mut self.owes_leading_frames, owes)
    }

    /// Gives the earlier value.
    #[inline]
    pub(in crate::engine) fn set_flush_wanted(&mut self, is_wanted: bool) -> bool {
        core::mem::replace(&mut self.is_flush_wanted, is_wanted)
    }
}
