//! Frames that the peer has asked for and that belong to no stream in the table.

use alloc::collections::VecDeque;

use crate::error::Error;
use crate::misbehaviour::Misbehaviour;

const KEPT_CAPACITY: usize = 16;

/// Reading never waits for writing, so only this queue's limit stops a peer that asks and does not read: the ping,
/// reset and SETTINGS floods (CVE-2019-9512, CVE-2019-9514, CVE-2019-9515).
#[derive(Debug)]
pub(crate) struct Replies<R> {
    queue: VecDeque<R>,
    limit: u32,
}

impl<R> Replies<R> {
    pub(crate) fn new(limit: u32) -> Self {
        Self {
            queue: VecDeque::new(),
            limit,
        }
    }

    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        self.queue.capacity() * size_of::<R>()
    }

    /// What the next [`push`](Self::push) allocates, beyond a small queue that every connection has.
    #[inline]
    pub(crate) fn cost_of_push(&self) -> usize {
        let len = self.queue.len();
        let grows = len == self.queue.capacity() && len >= KEPT_CAPACITY;
        if grows { 2 * self.footprint() } else { 0 }
    }

    pub(crate) fn clear(&mut self) {
        self.queue = VecDeque::new();
    }

    pub(crate) fn push(&mut self, reply: R) -> Result<(), Error> {
        if self.queue.len() >= self.limit as usize {
            self.clear();
            let limit = self.limit;
            let reason = alloc::format!(
                "the peer asked for more than {limit} replies without reading them (max_owed_replies)"
            );
            return Err(Error::blaming(Misbehaviour::UnreadReplies, reason));
        }
        self.queue.push_back(reply);
        Ok(())
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<R> {
        let reply = self.queue.pop_front()?;
        if self.queue.is_empty() {
            self.queue.shrink_to(KEPT_CAPACITY);
        }
        Some(reply)
    }
}
