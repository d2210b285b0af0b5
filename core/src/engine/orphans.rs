//! Giving up on orphans, which have no handle left to report a loss. The connection's outcome does that.

use super::Engine;
use super::policy::Policy;
use super::stream::Stream;
use super::stream::state::{Event, SendState};
use crate::error::{Error, ErrorKind};
use crate::key::Slot;
use crate::time::{Time, earliest};

impl<P: Policy> Engine<P> {
    /// Resets an orphan that has run out of time. With `is_loss`, that may have cost bytes.
    pub(crate) fn give_up_on(&mut self, slot: Slot, reason: &'static str, is_loss: bool) {
        let error = Error::local(ErrorKind::TimedOut, reason);
        if is_loss {
            self.streams.count_stalled();
            self.connection.note_unreported_loss(&error);
        }
        self.streams.reset(slot, error);
    }

    /// Fails an own stream that the peer has turned away, so that even its flushed bytes are lost.
    pub(crate) fn fail_turned_away(&mut self, slot: Slot, error: Error) {
        let Some(state) = self.streams.get(slot).map(Stream::state) else {
            return;
        };
        if state.is_over() {
            return self.streams.close(slot, None);
        }
        self.streams.count_turned_away();
        if !state.has_handle() && state.send != SendState::ResetAfterDrain {
            self.connection.note_unreported_loss(&error);
        }
        self.close_as_lost(slot, error);
    }

    /// The peer has refused a stream that this end had closed the connection over.
    pub(crate) fn note_late_refusal(&mut self, error: &Error) {
        self.streams.count_turned_away();
        self.connection.note_unreported_loss(error);
    }

    /// For a connection that is ending. Fails a finished stream that nobody reads, since nothing else would tell
    /// that the peer may not have taken it.
    pub(crate) fn fail_unconfirmed(&mut self, slot: Slot, reason: &'static str) {
        if let Some(state) = self.streams.get(slot).map(Stream::state)
            && !state.is_over()
            && state.send == SendState::FinSent
            && !state.has_reader()
        {
            let error = Error::peer(ErrorKind::CutOff, reason);
            self.connection.note_unreported_loss(&error);
            self.close_as_lost(slot, error);
        }
    }

    #[inline]
    pub(super) fn orphan_deadline(&self) -> Option<Time> {
        if self.streams.has_unarmed_orphan() {
            return Some(self.now);
        }
        let (_, since) = self.streams.oldest_sending_orphan()?;
        earliest([Some(self.stall_deadline(since)), self.probe_time(since)])
    }

    pub(super) fn expire_orphans(&mut self) {
        if let Some((_, since)) = self.streams.oldest_sending_orphan()
            && self.probe_time(since).is_some_and(|at| at <= self.now)
        {
            self.probe();
        }
        while let Some((slot, since)) = self.streams.oldest_sending_orphan()
            && self.stall_deadline(since) <= self.now
            && let Some(stream) = self.streams.get(slot)
        {
            if self.only_waits_for_its_turn(stream) {
                self.streams.restart_stall_timer(slot);
            } else {
                let reason = "it could send nothing in time (stall_timeout)";
                self.give_up_on(slot, reason, stream.is_needed());
            }
        }
    }

    fn close_as_lost(&mut self, slot: Slot, error: Error) {
        self.streams.close(slot, Some(error));
        self.streams.apply(slot, Event::Lose, None);
    }

    fn stall_deadline(&self, since: Time) -> Time {
        self.liveness
            .stall_deadline(since, self.streams.queue_moved_at())
    }

    /// A peer is pinged before its silence costs an orphan, since keep-alive may be off or slower.
    fn probe_time(&self, since: Time) -> Option<Time> {
        self.liveness
            .halfway_to_stall(since)
            .filter(|_| !self.pings.awaits_pong())
    }

    /// Such a stream is sure of its turn if others have had theirs meanwhile, or if it is the transport that
    /// holds all up, which the connection's own stall deadline watches. One that waits for the stream limit waits
    /// for other streams, which have their own deadlines or their handles.
    fn only_waits_for_its_turn(&self, stream: &Stream) -> bool {
        if stream.state.is_unopened() {
            return !self.liveness.is_stall_timeout_set();
        }
        let can_send = stream.unsent_len() == 0 || stream.send.credit() > 0;
        let others_move = self.outbox.data_filled_at() > stream.since;
        can_send && (others_move || self.waits_for_transport())
    }
}
