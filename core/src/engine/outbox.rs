//! The write side: one action at a time, and what is written and flushed so far.

use alloc::collections::VecDeque;
use core::time::Duration;

use bytes::Buf;

use super::Engine;
use super::chain::Chain;
use super::events::{FLUSHED, WRITABLE};
use crate::batch::Batch;
use crate::key::Slot;
use crate::machine::Action;
use crate::time::Time;

/// A batch that has been out this long was held up by the peer, so its moving on shows that the peer
/// lives. A quicker write shows only that some buffer had room.
const HELD_UP: Duration = Duration::from_millis(50);

/// Batches are numbered from 1. None is filled while an action is out, so a flush covers them all.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    state: State,
    contiguous: bool,
    spare: Option<Batch>,
    filled: u64,
    flushed: u64,
    /// The latest batch that a stream counts on. It is flushed even if the protocol had no bytes for it.
    claimed: u64,
    /// The latest batch with a stream's bytes or end in it.
    last_with_payload: u64,
    /// Someone waits for what is framed, so the flush goes ahead of the next batch.
    flush_is_urgent: bool,
    /// The data frames of the batch that is out, in order.
    ledger: VecDeque<Entry>,
    /// How much of that batch is written.
    written: usize,
    filled_at: Time,
    /// When the latest batch with a stream's bytes in it was made.
    pub(super) data_filled_at: Time,
    progress_at: Time,
    /// The latest time in which a batch was held up.
    blocked_at: Time,
    resumed_at: Time,
    /// When the driver last came for something else while an action was out.
    visited_at: Option<Time>,
    /// Streams that have everything framed and wait for the flush.
    pub(super) flush_waiters: Chain<1>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    Writing,
    Unfinished(Batch),
    Flushing,
    ShuttingDown,
    Closed,
}

#[derive(Debug)]
struct Entry {
    slot: Slot,
    serial: u32,
    len: usize,
    /// Where the frame ends in its batch.
    end: usize,
}

impl Outbox {
    #[inline]
    fn filling(&self) -> u64 {
        self.filled + 1
    }

    /// The number of the batch that is being filled.
    #[inline]
    pub(super) fn claim_batch(&mut self) -> u64 {
        self.claimed = self.filling();
        self.claimed
    }

    pub(super) fn note_visit(&mut self, now: Time) {
        self.visited_at = Some(now);
    }

    #[inline]
    pub(super) fn has_flushed(&self, batch: u64) -> bool {
        batch <= self.flushed
    }

    pub(super) fn has_unflushed_payload(&self) -> bool {
        !self.has_flushed(self.last_with_payload)
    }

    #[inline]
    pub(super) fn hasten_flush(&mut self) {
        self.flush_is_urgent = true;
    }

    #[inline]
    pub(super) fn await_flush(&mut self, slot: Slot) {
        self.flush_waiters.join(0, slot);
        self.hasten_flush();
    }

    #[inline]
    pub(super) fn record(&mut self, slot: Slot, serial: u32, len: usize, batch: &Batch) {
        let end = batch.len();
        self.ledger.push_back(Entry {
            slot,
            serial,
            len,
            end,
        });
        self.record_end();
    }

    pub(super) fn record_end(&mut self) {
        self.last_with_payload = self.filling();
    }

    /// When the transport last made progress, if it is being waited for.
    pub(super) fn waiting_since(&self) -> Option<Time> {
        (!matches!(self.state, State::Idle | State::Closed)).then_some(self.progress_at)
    }

    /// When the latest batch was made.
    #[inline]
    pub(super) fn spoke_at(&self) -> Option<Time> {
        (self.filled > 0).then_some(self.filled_at)
    }

    pub(super) fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.spare = None;
        self.ledger.shrink_to_fit();
    }
}

impl<S: Default> Engine<S> {
    pub(crate) fn set_vectored(&mut self, vectored: bool) {
        self.outbox.contiguous = !vectored;
    }

    /// A protocol's own reply is in the batch, and the peer may be waiting for it.
    pub(crate) fn hasten_flush(&mut self) {
        self.outbox.hasten_flush();
    }

    /// Starts a `poll_action`: gives a batch to fill, or else the answer.
    #[inline]
    pub(super) fn begin_action(&mut self, now: Time) -> Result<Batch, Option<Action>> {
        self.advance(now);
        self.needs_poll = false;
        let outbox = &mut self.outbox;
        match core::mem::replace(&mut outbox.state, State::Writing) {
            State::Unfinished(batch) => Err(Some(Action::NeedWrite(batch))),
            State::Idle if outbox.flush_is_urgent && outbox.flushed < outbox.filled => {
                Err(Some(self.lend_action(State::Flushing, Action::NeedFlush)))
            }
            State::Idle => {
                let mut batch = outbox.spare.take().unwrap_or_else(|| Batch::new(self.id));
                batch.reset(!outbox.contiguous);
                Ok(batch)
            }
            busy => {
                outbox.state = busy;
                outbox.note_visit(self.now);
                Err(None)
            }
        }
    }

    /// Ends a `poll_action` with the batch that the protocol has filled.
    #[inline]
    pub(super) fn end_action(&mut self, batch: Batch) -> Option<Action> {
        // Filling can start timers, which the driver is about to ask for.
        self.advance(self.now);
        self.needs_poll = false;
        let outbox = &mut self.outbox;
        if batch.has_remaining() {
            outbox.filled += 1;
            (outbox.written, outbox.filled_at) = (0, self.now);
            if !outbox.ledger.is_empty() {
                outbox.data_filled_at = self.now;
            }
            self.note_activity();
            return Some(self.lend_action(State::Writing, Action::NeedWrite(batch)));
        }
        outbox.spare = Some(batch);
        outbox.filled = outbox.filled.max(outbox.claimed);
        if outbox.flushed < outbox.filled {
            Some(self.lend_action(State::Flushing, Action::NeedFlush))
        } else if !self.life.is_framing() {
            Some(self.lend_action(State::ShuttingDown, Action::NeedShutdown))
        } else {
            outbox.state = State::Idle;
            None
        }
    }

    fn lend_action(&mut self, state: State, action: Action) -> Action {
        (self.outbox.state, self.outbox.progress_at) = (state, self.now);
        action
    }

    pub(crate) fn write_done(&mut self, now: Time, batch: Batch) {
        self.advance(now);
        if batch.machine() != self.id || !matches!(self.outbox.state, State::Writing) {
            return;
        }
        let written = batch.len() - batch.remaining();
        if written > self.outbox.written {
            self.counters.bytes_sent += (written - self.outbox.written) as u64;
            self.outbox.written = written;
            self.note_write_progress();
            self.retire_entries(written);
        }
        self.outbox.state = if batch.has_remaining() {
            State::Unfinished(batch)
        } else {
            self.outbox.spare = Some(batch);
            State::Idle
        };
        self.needs_poll = true;
    }

    /// Takes the frames that end within `written` bytes of the batch off their streams' watermarks.
    #[inline]
    fn retire_entries(&mut self, written: usize) {
        while let Some(entry) = self.outbox.ledger.front().filter(|e| e.end <= written) {
            self.counters.queued_to_send -= entry.len as u64;
            let stream = self.table.get_mut(entry.slot);
            if let Some(stream) = stream.filter(|stream| stream.serial == entry.serial) {
                stream.send.unwritten -= entry.len;
                if stream.send.blocked && stream.send.unwritten < self.settings.low_watermark {
                    stream.send.blocked = false;
                    self.events.raise(entry.slot, stream, WRITABLE);
                }
            }
            self.outbox.ledger.pop_front();
        }
    }

    pub(crate) fn flush_done(&mut self, now: Time) {
        self.advance(now);
        if !matches!(self.outbox.state, State::Flushing) {
            return;
        }
        self.note_write_progress();
        self.outbox.state = State::Idle;
        self.outbox.flushed = self.outbox.filled;
        self.outbox.flush_is_urgent = false;
        self.needs_poll = true;
        while let Some(slot) = self.outbox.flush_waiters.pop_front(0) {
            if let Some(stream) = self.table.get_mut(slot) {
                // A stream that was written to meanwhile comes back here when that is framed.
                stream.send.flush_wanted &= stream.owes_frames();
                self.events.raise(slot, stream, FLUSHED);
            }
        }
    }

    pub(crate) fn shutdown_done(&mut self, now: Time) {
        if matches!(self.outbox.state, State::ShuttingDown) {
            self.close_outbox();
            self.await_end_of_input();
        }
        self.advance(now);
    }

    /// Nothing more will be written.
    pub(super) fn close_outbox(&mut self) {
        self.outbox.state = State::Closed;
        self.retire_entries(usize::MAX);
        self.outbox.release_spare_memory();
    }

    fn note_write_progress(&mut self) {
        let (outbox, now) = (&mut self.outbox, self.now);
        outbox.progress_at = now;
        if now.duration_since(outbox.filled_at) < HELD_UP || !outbox.has_unflushed_payload() {
            return;
        }
        if now.duration_since(outbox.resumed_at) >= HELD_UP {
            outbox.blocked_at = outbox.resumed_at.max(outbox.filled_at);
            outbox.resumed_at = now;
        }
        // A driver that comes for a timer or a call also retries its write. The room that it finds then
        // may have been there ever since the write blocked, too little for the kernel to announce.
        let blocked_at = outbox.blocked_at;
        let is_retry = outbox
            .visited_at
            .is_some_and(|at| now.duration_since(at) < HELD_UP)
            || self.deadline().is_some_and(|at| at <= now);
        self.liveness
            .saw_peer(if is_retry { blocked_at } else { now });
    }
}
