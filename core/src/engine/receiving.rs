//! A stream's inbound bytes: their arrival, their reading, and the credit that goes back.

use core::task::{Poll, ready};
use core::time::Duration;

use bytes::{BufMut, Bytes};

use super::Engine;
use super::events::READABLE;
use super::queue::{Block, Pool, Queue};
use super::stream::{Gate, Phase, SendEnd, Stream};
use crate::error::Error;
use crate::key::{Slot, StreamId, StreamKey};

/// A slow reader can take many minutes over half a window. So that its peer does not take it for one that
/// has stopped, it returns credit this often.
const PROGRESS_REPORT: Duration = Duration::from_secs(10);

impl<S: Default> Engine<S> {
    /// The stream with this id, unless it is over.
    #[inline]
    pub(crate) fn find_live(&self, id: StreamId) -> Option<Slot> {
        let slot = self.table.find(id)?;
        (self.table.get(slot)?.phase == Phase::Live).then_some(slot)
    }

    /// Queues payload whose credit has been charged.
    #[inline]
    pub(crate) fn deliver(&mut self, slot: Slot, data: &[u8], block: Option<Block<'_>>) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.recv.total += data.len() as u64;
        if stream.recv.held || stream.gate == Gate::Negotiating {
            stream.recv.queue.push_received(data, block, &mut self.pool);
            self.counters.queued_to_read += data.len() as u64;
            if stream.gate == Gate::Negotiating {
                return self.run_negotiation(slot);
            }
            return self.events.raise(slot, stream, READABLE);
        }
        if !stream.send.held && stream.send.end == SendEnd::Finished {
            let len = u32::try_from(data.len()).unwrap_or(u32::MAX);
            stream.recv.unwanted = stream.recv.unwanted.saturating_add(len);
        }
        self.refund(slot, data.len());
        self.settle(slot);
    }

    /// The peer has finished its half.
    pub(crate) fn deliver_end(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.recv.finished = true;
            self.events.raise(slot, stream, READABLE);
            if stream.gate == Gate::Negotiating {
                self.run_negotiation(slot);
            }
            self.settle(slot);
        }
    }

    #[inline]
    pub(crate) fn read(
        &mut self,
        key: StreamKey,
        into: &mut dyn BufMut,
    ) -> Poll<Result<usize, Error>> {
        let count = ready!(self.take(key, |queue, pool| {
            let count = queue.len().min(into.remaining_mut());
            let mut left = count;
            while left > 0 {
                let front = queue.front();
                let step = front.len().min(left);
                into.put_slice(&front[..step]);
                queue.advance(step, pool);
                left -= step;
            }
            Some(count)
        }))?;
        Poll::Ready(Ok(count.unwrap_or(0)))
    }

    pub(crate) fn recv(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
        self.recv_up_to(key, usize::MAX)
    }

    pub(crate) fn recv_up_to(
        &mut self,
        key: StreamKey,
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        if limit == 0 {
            return self.recv_exact(key, 0).map_ok(Some);
        }
        self.take(key, |queue, pool| queue.pop_front(limit, pool))
    }

    pub(crate) fn lend(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
        self.take(key, |queue, _| queue.lend_front())
    }

    pub(crate) fn consume(&mut self, key: StreamKey, count: usize) {
        let _ = self.take(key, |queue, pool| {
            queue.advance(count, pool);
            Some(())
        });
    }

    /// Runs `reader` on a queue that has bytes, and refunds what it removed. `None` is the clean end.
    #[inline]
    fn take<T>(
        &mut self,
        key: StreamKey,
        reader: impl FnOnce(&mut Queue, &mut Pool) -> Option<T>,
    ) -> Poll<Result<Option<T>, Error>> {
        let mut stream = self.table.lookup_mut(key)?;
        if !stream.recv.held || stream.gate == Gate::Negotiating {
            ready!(self.check_readable(key))?;
            stream = self.table.lookup_mut(key)?;
        }
        let before = stream.recv.queue.len();
        if before == 0 {
            return stream.end_of_input().map_ok(|()| None);
        }
        let result = reader(&mut stream.recv.queue, &mut self.pool);
        let removed = before - stream.recv.queue.len();
        self.dequeued(key.slot, removed);
        Poll::Ready(Ok(result))
    }

    /// The stream, once what is in its queue is the application's to read.
    pub(super) fn readable(&mut self, key: StreamKey) -> Poll<Result<&mut Stream<S>, Error>> {
        ready!(self.check_readable(key))?;
        Poll::Ready(self.table.lookup_mut(key))
    }

    fn check_readable(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup(key)?;
        match stream.gate {
            _ if !stream.recv.held => {
                Poll::Ready(Err(Error::misuse("the stream's receive half is released")))
            }
            Gate::Negotiating => self.pass_gate(key, false),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Accounts for bytes that have left the stream's receive queue.
    #[inline]
    pub(super) fn dequeued(&mut self, slot: Slot, count: usize) {
        self.counters.queued_to_read -= count as u64;
        let mut unpaid = count;
        if let Some(stream) = self.table.get_mut(slot).filter(|_| count > 0)
            && let Some(mut progress) = stream.recv.progress.take()
        {
            unpaid = count.saturating_sub(progress.prepaid);
            stream.recv.progress = progress.advance(count).then_some(progress);
        }
        self.refund(slot, unpaid);
        self.note_activity();
    }

    /// The one way by which credit goes back to the peer.
    #[inline]
    pub(crate) fn refund(&mut self, slot: Slot, count: usize) {
        self.refund_connection(count);
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.recv.window.refund(count);
        let is_due = stream.recv.window.is_grant_due() && !stream.recv.finished;
        if stream.phase == Phase::Live && (is_due || self.is_progress_report_due(slot)) {
            self.scheduler.control.join(0, slot);
            self.needs_poll = true;
        }
    }

    /// The peer watches a stream's progress while it waits for credit or, on a wire where finished streams
    /// linger, for our FIN.
    #[inline]
    pub(super) fn is_progress_report_due(&self, slot: Slot) -> bool {
        self.table.get(slot).is_some_and(|stream| {
            let recv = &stream.recv;
            let is_watched = || match recv.finished {
                true => recv.held && self.rules.patience.is_some(),
                false => recv.window.runs_low(),
            };
            recv.window.is_refund_older_than(PROGRESS_REPORT, self.now) && is_watched()
        })
    }

    /// Spends the peer's credit for the whole connection, or says how little it has.
    #[inline]
    pub(crate) fn charge_connection(&mut self, bytes: u32) -> Result<(), usize> {
        (self.connection_window.as_mut()).map_or(Ok(()), |window| window.charge(bytes))
    }

    /// [`refund`](Self::refund) for bytes that no stream took.
    #[inline]
    pub(crate) fn refund_connection(&mut self, count: usize) {
        if let Some(window) = &mut self.connection_window {
            window.refund(count);
            self.needs_poll |= window.runs_low();
        }
    }

    /// Changes the window with which streams start, on a wire where that moves every stream's.
    pub(crate) fn set_initial_window(&mut self, size: u32) {
        let before = core::mem::replace(&mut self.rules.assumed_window, size);
        self.settings.initial_window = size;
        if before != size {
            for slot in self.table.all_slots() {
                if let Some(stream) = self.table.get_mut(slot) {
                    stream.recv.window.shift(before, size);
                    self.refund(slot, 0);
                }
            }
        }
    }

    /// The credit to put in a frame of the stream now.
    pub(crate) fn grant(&mut self, slot: Slot) -> u32 {
        let now = self.now;
        (self.table.get_mut(slot)).map_or(0, |stream| stream.recv.window.grant(now))
    }

    pub(super) fn grow_window(&mut self, slot: Slot) {
        if let Some(base_rtt) = self.liveness.base_rtt
            && let Some(stream) = self.table.get_mut(slot).filter(|stream| stream.recv.held)
            && stream.recv.window.size() < self.settings.max_window
            && stream.recv.window.is_the_limit(self.now, base_rtt)
            && self.liveness.vouch_for_base_rtt()
        {
            let spent = u32::try_from(self.counters.window_growth).unwrap_or(u32::MAX);
            let budget_left = self.rules.growth_budget.saturating_sub(spent);
            let extra = stream
                .recv
                .window
                .grow(self.settings.max_window, budget_left);
            self.counters.window_growth += u64::from(extra);
        }
    }
}
