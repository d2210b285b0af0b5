//! What becomes of a [lingering](super::lingering) stream that the peer does not finish.

use super::lingering::Lingering;
use super::session::{Handshake, Session};
use crate::engine::Place;
use crate::key::Slot;
use crate::time::{Time, earliest};

/// How many bytes a lingering stream discards before it is reset. A short reply that nobody wants is let through,
/// and a peer cannot keep the stream busy for ever.
const DISCARD_LIMIT: u32 = 64 * 1024;

/// How many streams may be parked for each that the two stream limits allow. So many fit into what
/// docs/memory.md counts for one stream's state.
const PARKED_PER_PLACE: u32 = 20;

impl Session {
    /// Counts `len` bytes that are about to be delivered. True if nobody wants them and they pass the limit.
    #[inline]
    pub(super) fn count_unwanted(&mut self, slot: Slot, len: usize) -> bool {
        let Some((stream, own)) = self.engine.streams.entry_mut(slot) else {
            return false;
        };
        if !stream.state().is_half_closed_orphan() || stream.state().on_hold {
            return false;
        }
        own.discarded = own
            .discarded
            .saturating_add(u32::try_from(len).unwrap_or(u32::MAX));
        own.discarded > DISCARD_LIMIT
    }

    #[inline]
    pub(super) fn lingering_deadline(&self) -> Option<Time> {
        if self.lingering().has_unarmed() {
            return Some(self.engine.now());
        }
        let expiries = [self.lingering().next_linger_end(), self.next_parked_end()];
        earliest(expiries.map(|expiry| expiry.map(|(_, at)| at)))
    }

    pub(super) fn expire_lingering(&mut self) {
        let now = self.engine.now();
        let due = |(slot, at): (Slot, Time)| (at <= now).then_some(slot);
        if self.engine.is_close_due() {
            for slot in self.engine.streams.all_slots() {
                self.fail_if_unaccepted(slot);
            }
        }
        while let Some(slot) = self.next_parked_end().and_then(due) {
            if self.engine.is_draining() && self.engine.has_half_close() {
                // The connection's end tells the peer, and unlike a reset it discards nothing there.
                self.lingering_mut().cancel(slot);
                self.fail_if_unaccepted(slot);
                self.engine.streams.close(slot, None);
            } else {
                self.give_up_on(slot, "the peer did not finish it, and may not have read it");
            }
        }
        while let Some(slot) = self.lingering().next_linger_end().and_then(due) {
            let stream = self.engine.streams.get(slot);
            if stream.is_some_and(|stream| !self.engine.is_flushed(stream)) {
                // The peer cannot answer a FIN that has not left yet.
                self.lingering_mut().restart_linger(slot, now);
            } else if self.lingering().parks_streams() {
                self.park(slot);
            } else {
                self.engine.streams.reset_unread(slot);
            }
        }
    }

    /// A peer that closes of its own accord has finished the streams that it has read. So a stream that it has
    /// neither finished nor confirmed may have crossed its GoAway.
    pub(super) fn fail_crossed_streams(&mut self) {
        if self.engine.has_peer_go_away() && !self.engine.is_payload_confirmed() {
            for slot in self.engine.streams.all_slots() {
                self.engine
                    .fail_unconfirmed(slot, "it crossed the peer's GoAway");
            }
        }
    }

    pub(super) fn lingering_mut(&mut self) -> &mut Lingering {
        &mut self.engine.streams.policy_mut().lingering
    }

    #[inline]
    fn lingering(&self) -> &Lingering {
        &self.engine.streams.policy().lingering
    }

    #[inline]
    fn next_parked_end(&self) -> Option<(Slot, Time)> {
        let (slot, since) = self.lingering().oldest_parked()?;
        let paused_since = since.max(self.engine.streams.queue_moved_at());
        Some((slot, paused_since + self.engine.longest_pause()))
    }

    /// A pong shows that the peer has a stream's bytes, but only an ACK that its application has the stream.
    fn fail_if_unaccepted(&mut self, slot: Slot) {
        if let Some((stream, own)) = self.engine.streams.entry(slot)
            && own.handshake == Handshake::Unanswered
            && self.is_own(stream.id())
            && self.backlog.has_peer_acknowledged_any()
        {
            self.engine
                .fail_unconfirmed(slot, "the peer had not accepted it when the close gave up");
        }
    }

    fn park(&mut self, slot: Slot) {
        let streams = &self.engine.streams;
        let places = streams
            .own_limit()
            .saturating_add(streams.max_peer_streams());
        if streams.count(Place::Exempt) >= places.max(1).saturating_mul(PARKED_PER_PLACE)
            && let Some((oldest, _)) = self.lingering().oldest_parked()
        {
            self.give_up_on(oldest, "the peer left too many streams unfinished");
        }
        self.engine.streams.exempt(slot);
    }

    fn give_up_on(&mut self, slot: Slot, reason: &'static str) {
        let has_sent = self
            .engine
            .streams
            .get(slot)
            .is_some_and(|stream| stream.bytes_sent() > 0);
        self.engine.give_up_on(slot, reason, has_sent);
    }
}
