//! How the peer's bytes reach a stream, and the plain reads that take them.

use core::task::{Poll, ready};

use bytes::{BufMut, Bytes};

use super::Mux;
use super::negotiation::Call;
use crate::engine::{Arrival, Block, Policy, Pool, Queue, Receiver};
use crate::error::Error;
use crate::key::{Slot, StreamKey};

impl<P: Policy> Mux<'_, P> {
    /// Takes payload that has been charged. A negotiation gets it at once, so that what follows in the same read
    /// has the same effect as in a later one.
    #[inline]
    pub(crate) fn deliver(&mut self, slot: Slot, data: &[u8], mut block: Option<Block<'_>>) {
        if self.engine.streams.has_budget() {
            match self.engine.make_room_for_payload(slot, data.len(), block) {
                Arrival::Queued(kept) => block = kept,
                Arrival::Dropped => return self.engine.streams.release_capacity(None, data.len()),
            }
        }
        let on_hold = self.engine.streams.deliver(slot, data, block);
        if on_hold {
            self.feed_negotiation(slot);
        }
    }

    /// The peer has finished its half.
    #[inline]
    pub(crate) fn deliver_fin(&mut self, slot: Slot) {
        if self
            .engine
            .streams
            .get(slot)
            .is_some_and(|stream| stream.state().on_hold)
        {
            self.end_negotiation_input(slot);
        }
        self.engine.streams.deliver_fin(slot);
    }

    #[inline]
    pub(crate) fn read(
        &mut self,
        key: StreamKey,
        into: &mut dyn BufMut,
    ) -> Poll<Result<usize, Error>> {
        let count = ready!(self.take(key, |queue, pool| Some(queue.copy_into(into, pool))))?;
        Poll::Ready(Ok(count.unwrap_or(0)))
    }

    #[inline]
    pub(crate) fn recv(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
        self.take(key, |queue, pool| queue.pop_front(usize::MAX, pool))
    }

    pub(crate) fn recv_up_to(
        &mut self,
        key: StreamKey,
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        if limit == 0 {
            return self.readable(key).map_ok(|_| Some(Bytes::new()));
        }
        self.take(key, |queue, pool| queue.pop_front(limit, pool))
    }

    pub(crate) fn lend(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
        self.take(key, |queue, _| queue.lend_front())
    }

    pub(crate) fn consume(&mut self, key: StreamKey, count: usize) {
        // A stream that has nothing to read has lent nothing.
        let _ = self.take(key, |queue, pool| {
            queue.advance(count, pool);
            Some(())
        });
    }

    #[inline]
    pub(crate) fn release_recv(&mut self, key: StreamKey) {
        self.engine.streams.release_recv(key);
        self.layers.searches.forget(key);
        self.forget_negotiation_if_unused(key.slot);
        self.engine.settle_if_closed();
    }

    /// Ready once what is in the stream's queue is the application's to read.
    pub(super) fn poll_readable(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        let (stream, _) = self.engine.streams.lookup(key)?;
        stream.check_reader()?;
        match stream.state().on_hold {
            true => self.pass_negotiation(key, Call::Read),
            false => Poll::Ready(Ok(())),
        }
    }

    #[cold]
    fn readable(&mut self, key: StreamKey) -> Poll<Result<Receiver<'_>, Error>> {
        ready!(self.poll_readable(key))?;
        Poll::Ready(self.engine.streams.receiver(key))
    }

    /// Runs `read` on a queue that has bytes. `None` is the clean end.
    #[inline]
    fn take<T>(
        &mut self,
        key: StreamKey,
        read: impl FnOnce(&mut Queue, &mut Pool) -> Option<T>,
    ) -> Poll<Result<Option<T>, Error>> {
        let mut receiver = self.engine.streams.receiver(key)?;
        let state = receiver.stream().state();
        if state.on_hold || !state.has_reader() {
            receiver = ready!(self.readable(key))?;
        }
        if receiver.queue().is_empty() {
            return receiver.end_of_input().map_ok(|()| None);
        }
        Poll::Ready(Ok(receiver.read(read)))
    }
}
