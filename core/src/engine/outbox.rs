//! The write side: one action at a time, and what is written and flushed so far.

use alloc::collections::VecDeque;
use core::time::Duration;

use bytes::Buf;

use super::drain::Drain;
use super::queue::MAX_BLOCK_LEN;
use crate::batch::Batch;
use crate::key::{ConnectionId, Slot};
use crate::machine::Action;
use crate::time::Time;

/// A batch that has been out this long was held up by the peer, so its moving on shows that the peer
/// lives. A quicker write shows only that some buffer had room.
const HELD_UP: Duration = Duration::from_millis(50);

/// Attempts to write that are closer together than this count as one.
const ATTEMPT_SPACING: Duration = Duration::from_secs(1);

/// Batches are numbered from 1. None is filled while an action is out, so a flush covers them all.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    state: State,
    is_contiguous: bool,
    spare: Option<Batch>,
    /// The footprint of the batch, which is out or spare.
    batch_footprint: usize,
    drain: Drain,
    filled: u64,
    flushed: u64,
    /// The latest batch that a stream counts on. It is flushed even if the wire had no bytes for it.
    claimed: u64,
    /// The latest batch with a stream's bytes or FIN in it.
    last_with_payload: u64,
    /// Someone waits for what is framed, so the flush goes ahead of the next batch.
    is_flush_urgent: bool,
    /// The data frames of the batch that is out, in order.
    in_flight: VecDeque<DataFrame>,
    /// How much of that batch is written.
    written: usize,
    filled_at: Time,
    /// When the latest batch with a stream's bytes in it was made.
    data_filled_at: Time,
    progress_at: Time,
    /// The last two times at which the driver tried to write.
    attempts: [Time; 2],
    /// When the driver last came for a timer or a call, and not for the transport, while an action was out.
    visited_at: Option<Time>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Idle,
    Writing,
    PartlyWritten(Batch),
    Flushing,
    ShuttingDown,
    Closed,
}

/// A stream's bytes in the batch that is out.
#[derive(Debug)]
pub(super) struct DataFrame {
    pub(super) slot: Slot,
    /// Tells the stream from a later one in its slot.
    pub(super) serial: u32,
    pub(super) len: usize,
    /// Where the frame ends in its batch.
    pub(super) end: usize,
}

/// How a `poll_action` starts.
pub(crate) enum Start {
    /// The wire is to put frames into this batch.
    Fill(Batch),
    Answer(Option<Action>),
}

impl Outbox {
    pub(super) fn set_vectored(&mut self, vectored: bool) {
        self.is_contiguous = !vectored;
    }

    /// `fit` takes the length that a batch should have, and gives what it may have and whether it may pin payload.
    #[inline]
    pub(super) fn start_action(
        &mut self,
        machine: ConnectionId,
        now: Time,
        fit: impl FnOnce(usize) -> (usize, bool),
    ) -> Start {
        match core::mem::replace(&mut self.state, State::Writing) {
            State::PartlyWritten(batch) => Start::Answer(Some(Action::NeedWrite(batch))),
            State::Idle if self.is_flush_urgent && self.flushed < self.filled => {
                Start::Answer(self.lend(State::Flushing, Action::NeedFlush, now))
            }
            State::Idle => {
                let mut batch = self.spare.take().unwrap_or_else(|| Batch::new(machine));
                let (len, may_pin) = fit(self.drain.batch_len());
                batch.reset(may_pin && !self.is_contiguous, len);
                Start::Fill(batch)
            }
            busy => {
                self.state = busy;
                self.note_visit(now);
                Start::Answer(None)
            }
        }
    }

    /// Takes the batch of [`Start::Fill`]. With `is_last`, no frame will follow it.
    #[inline]
    pub(super) fn finish_action(
        &mut self,
        batch: Batch,
        is_last: bool,
        now: Time,
    ) -> Option<Action> {
        self.batch_footprint = batch.footprint(MAX_BLOCK_LEN);
        if batch.has_remaining() {
            self.filled += 1;
            self.written = 0;
            self.filled_at = now;
            if !self.in_flight.is_empty() {
                self.data_filled_at = now;
            }
            return self.lend(State::Writing, Action::NeedWrite(batch), now);
        }
        self.spare = Some(batch);
        self.filled = self.filled.max(self.claimed);
        if self.flushed < self.filled {
            self.lend(State::Flushing, Action::NeedFlush, now)
        } else if is_last {
            self.lend(State::ShuttingDown, Action::NeedShutdown, now)
        } else {
            self.state = State::Idle;
            None
        }
    }

    /// Gives the number of the batch that is being filled.
    #[inline]
    pub(super) fn claim_batch(&mut self) -> u64 {
        self.claimed = self.filled + 1;
        self.claimed
    }

    #[inline]
    pub(super) fn note_data_frame(&mut self, frame: DataFrame) {
        self.in_flight.push_back(frame);
        self.note_payload();
    }

    #[inline]
    pub(super) fn note_payload(&mut self) {
        self.last_with_payload = self.filled + 1;
    }

    #[inline]
    pub(super) fn hasten_flush(&mut self) {
        self.is_flush_urgent = true;
    }

    /// Says how many more bytes of the batch are written. `None` if no write is out.
    #[inline]
    pub(super) fn write_done(&mut self, batch: Batch) -> Option<usize> {
        if !matches!(self.state, State::Writing) {
            return None;
        }
        let more = (batch.len() - batch.remaining()).saturating_sub(self.written);
        self.written += more;
        self.batch_footprint = batch.footprint(MAX_BLOCK_LEN);
        self.state = if batch.has_remaining() {
            State::PartlyWritten(batch)
        } else {
            self.spare = Some(batch);
            State::Idle
        };
        Some(more)
    }

    /// The next data frame that is written whole, or that never will be.
    #[inline]
    pub(super) fn pop_written(&mut self) -> Option<DataFrame> {
        let is_done = self.in_flight.front()?.end <= self.written || self.is_closed();
        is_done.then(|| self.in_flight.pop_front()).flatten()
    }

    pub(super) fn is_flushing(&self) -> bool {
        matches!(self.state, State::Flushing)
    }

    #[inline]
    pub(super) fn flush_done(&mut self) {
        debug_assert!(self.is_flushing());
        self.state = State::Idle;
        self.flushed = self.filled;
        self.is_flush_urgent = false;
    }

    pub(super) fn is_shutting_down(&self) -> bool {
        matches!(self.state, State::ShuttingDown)
    }

    /// Nothing more will be written.
    pub(super) fn close(&mut self) {
        self.state = State::Closed;
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    #[inline]
    pub(super) fn has_flushed(&self, batch: u64) -> bool {
        batch <= self.flushed
    }

    pub(super) fn last_with_payload(&self) -> u64 {
        self.last_with_payload
    }

    /// When the transport last made progress, if it is being waited for.
    #[inline]
    pub(super) fn blocked_since(&self) -> Option<Time> {
        (!matches!(self.state, State::Idle | State::Closed)).then_some(self.progress_at)
    }

    /// When the latest batch was made.
    #[inline]
    pub(super) fn last_filled_at(&self) -> Option<Time> {
        (self.filled > 0).then_some(self.filled_at)
    }

    pub(super) fn data_filled_at(&self) -> Time {
        self.data_filled_at
    }

    /// Whether payload has waited for the transport for so long that only the peer can be the cause.
    #[inline]
    pub(super) fn is_held_up(&self, now: Time) -> bool {
        now.duration_since(self.filled_at) >= HELD_UP && !self.has_flushed(self.last_with_payload)
    }

    /// The driver has come for something else, and will retry its write while it is here.
    pub(super) fn note_visit(&mut self, now: Time) {
        self.visited_at = Some(now);
        self.note_attempt(now);
    }

    /// See [`Drain::hold`].
    pub(super) fn hold(&self) -> Duration {
        self.drain.hold()
    }

    /// A write has moved by `len`, or a flush by 0. Gives the time at which that shows the peer to have lived,
    /// if it does.
    #[inline]
    pub(super) fn note_progress(&mut self, len: usize, now: Time) -> Option<Time> {
        let [waited, held] = [self.progress_at, self.filled_at].map(|at| now.duration_since(at));
        self.drain.note(len, waited, held, now);
        self.progress_at = now;
        if !self.is_held_up(now) {
            return None;
        }
        self.note_attempt(now);
        // The room that a retry finds may have been there ever since the previous attempt, too little for
        // the kernel to announce.
        let is_retry = self
            .visited_at
            .is_some_and(|at| now.duration_since(at) < HELD_UP);
        let previous_attempt = self.attempts[0].max(self.filled_at);
        Some(if is_retry { previous_attempt } else { now })
    }

    pub(super) fn release_spare_memory(&mut self) {
        if self.spare.take().is_some() || self.is_closed() {
            self.batch_footprint = 0;
        }
        self.in_flight.shrink_to_fit();
    }

    pub(super) fn footprint(&self) -> usize {
        self.batch_footprint + self.in_flight.capacity() * size_of::<DataFrame>()
    }

    /// How much payload is in the batch that is out, and not yet written.
    #[cfg(debug_assertions)]
    pub(super) fn payload_in_flight(&self) -> u64 {
        self.in_flight.iter().map(|frame| frame.len as u64).sum()
    }

    #[cfg(debug_assertions)]
    pub(super) fn frames_in_flight(&self) -> usize {
        self.in_flight.len()
    }

    fn note_attempt(&mut self, now: Time) {
        let latest = self.attempts[1].max(self.filled_at);
        if now.duration_since(latest) >= ATTEMPT_SPACING {
            self.attempts = [latest, now];
        }
    }

    #[inline]
    fn lend(&mut self, state: State, action: Action, now: Time) -> Option<Action> {
        self.state = state;
        self.progress_at = now;
        Some(action)
    }
}
