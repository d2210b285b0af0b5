//! A stream's inbound bytes, and how many of them the peer may send.

use crate::engine::flow::Window;
use crate::engine::queue::{Block, Pool, Queue};

#[derive(Debug)]
pub(in crate::engine) struct RecvBuffer {
    queue: Queue,
    pub(in crate::engine) window: Window,
    /// The bytes at the front of the queue whose capacity is released already.
    released_early: usize,
    total: u64,
}

/// What a read has taken out of the queue.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct Removed {
    pub(in crate::engine) len: usize,
    /// How much of that is still to be released to the windows.
    pub(in crate::engine) capacity: usize,
}

impl RecvBuffer {
    #[inline]
    pub(in crate::engine) fn new(window: Window) -> Self {
        Self {
            queue: Queue::default(),
            window,
            released_early: 0,
            total: 0,
        }
    }

    #[inline]
    pub(in crate::engine) fn queue(&self) -> &Queue {
        &self.queue
    }

    /// How much payload has arrived, whether or not it was kept.
    #[inline]
    pub(in crate::engine) fn total(&self) -> u64 {
        self.total
    }

    #[inline(always)]
    pub(in crate::engine) fn push(
        &mut self,
        data: &[u8],
        block: Option<Block<'_>>,
        pool: &mut Pool,
    ) {
        self.total += data.len() as u64;
        self.window.note_arrival(self.queue.len());
        self.queue.push_received(data, block, pool);
    }

    pub(in crate::engine) fn compact(&mut self, pool: &mut Pool) {
        self.queue.compact(pool);
    }

    pub(in crate::engine) fn count_discarded(&mut self, len: usize) {
        self.total += len as u64;
    }

    /// Runs `read`, which may only remove bytes.
    #[inline]
    pub(in crate::engine) fn read<T>(
        &mut self,
        read: impl FnOnce(&mut Queue) -> T,
    ) -> (T, Removed) {
        let before = self.queue.len();
        let result = read(&mut self.queue);
        let len = before - self.queue.len();
        let capacity = len.saturating_sub(self.released_early);
        self.released_early = self.released_early.saturating_sub(len);
        (result, Removed { len, capacity })
    }

    /// Counts all queued bytes as released, and says how many were not yet.
    pub(in crate::engine) fn release_early(&mut self) -> usize {
        let queued = self.queue.len();
        queued - core::mem::replace(&mut self.released_early, queued)
    }
}
