//! How streams start: opened by this end, or by the peer and then accepted.

use core::task::Poll;
use core::time::Duration;

use super::events::{DRAINING, INCOMING};
use super::limits::{Line, Place};
use super::{Parts, StreamSet};
use crate::engine::policy::Policy;
use crate::engine::stream::state::{Event, Handles, Lifecycle, State};
use crate::engine::stream::{RecvBuffer, SendBuffer, Stream};
use crate::error::{Error, ErrorKind};
use crate::key::{Slot, StreamId, StreamKey};
use crate::time::Time;
use crate::trace::event;

impl<P: Policy> StreamSet<P> {
    /// Makes an own stream. If the limit has no room it is queued, or without `may_wait` refused.
    #[inline]
    pub(crate) fn open(
        &mut self,
        wire_state: P::WireState,
        may_wait: bool,
    ) -> Result<StreamKey, Error> {
        let state = self.parts.limits.state_for_open(may_wait)?;
        self.claim_stream(0)?;
        self.parts
            .activity
            .request_poll_if(state.is_ready_to_open());
        Ok(self.insert(state, StreamId(0), wire_state))
    }

    pub(crate) fn admitted(&self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = &self.table.lookup(key)?.stream;
        match &stream.error {
            Some(error) if stream.id.0 == 0 => Poll::Ready(Err(error.clone())),
            _ if stream.state.lifecycle == Lifecycle::Queued => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Keeps a queued stream off the wire for as long as its `open` may be cancelled.
    #[cfg(any(feature = "driver", feature = "handles"))]
    pub(crate) fn withhold(&mut self, key: StreamKey, is_withheld: bool) {
        if self.table.lookup(key).is_ok() {
            let event = if is_withheld {
                Event::Withhold
            } else {
                Event::HandOver
            };
            self.apply(key.slot, event, None);
        }
    }

    /// Makes a stream that the peer has opened. The wire has checked its limit.
    #[inline]
    pub(crate) fn add_incoming(&mut self, id: StreamId, wire_state: P::WireState) -> Slot {
        let key = self.insert(State::INCOMING, id, wire_state);
        event!(DEBUG, key.machine, stream = id.0, %key, "stream opened by the peer");
        let slot = key.slot;
        self.table.bind(id, slot);
        self.parts.events.announce(INCOMING);
        slot
    }

    #[inline]
    pub(crate) fn oldest_unaccepted(&self) -> Option<Slot> {
        self.parts.limits.first_in(Line::Accept)
    }

    #[inline]
    pub(crate) fn accept(&mut self, slot: Slot) -> Option<StreamKey> {
        self.apply_hand_over(slot);
        self.parts.totals.accepted_streams += 1;
        self.parts.note_accept();
        self.table.key(slot)
    }

    /// The application turns the stream away.
    pub(crate) fn refuse(&mut self, slot: Slot) {
        self.discard_unaccepted(slot);
        self.parts.note_accept();
    }

    /// Drops a stream that the application has not seen, and refuses it if it is still open.
    pub(crate) fn discard_unaccepted(&mut self, slot: Slot) {
        let refusal = Error::local(ErrorKind::Refused, "the stream was refused");
        self.apply(slot, Event::Discard, Some(refusal));
    }

    /// Refuses the open streams that wait to be accepted, and takes no more.
    pub(crate) fn refuse_peer_streams(&mut self) {
        self.stop_accepts();
        let is_refused = |state: State| state.handles == Handles::Unaccepted && !state.is_over();
        for slot in self.all_slots() {
            if self
                .get(slot)
                .is_some_and(|stream| is_refused(stream.state))
            {
                self.discard_unaccepted(slot);
            }
        }
    }

    /// For a stream that is refused, whether or not it was in the table.
    pub(crate) fn count_refusal(&mut self) {
        event!(DEBUG, self.table.machine(), "stream refused");
        self.parts.totals.refused_streams += 1;
    }

    /// Has `accept` say, after the streams that wait for it, that no more will come.
    pub(crate) fn stop_accepts(&mut self) {
        self.parts.limits.stop_accepts();
        self.parts.events.announce(INCOMING);
    }

    #[inline]
    pub(crate) fn takes_peer_streams(&self) -> bool {
        self.parts.limits.takes_peer_streams()
    }

    #[inline]
    pub(crate) fn is_accept_held_back(&self) -> bool {
        self.parts.limits.is_accept_held_back()
    }

    pub(crate) fn cap_accept_timeout(&mut self, timeout: Duration) {
        self.parts.limits.cap_accept_timeout(timeout);
    }

    /// The stream that is refused next for want of an `accept`, and when.
    #[inline]
    pub(in crate::engine) fn accept_deadline(&self) -> Option<(Slot, Time)> {
        let slot = self.oldest_unaccepted()?;
        let Parts {
            limits, flow, now, ..
        } = &self.parts;
        let at =
            limits.accept_deadline(self.get(slot)?.since, flow.is_connection_exhausted(), *now)?;
        Some((slot, at))
    }

    /// Every further open gets `error`. The streams that are made already go on.
    pub(in crate::engine) fn stop_opens(&mut self, error: &Error) {
        if !self.parts.limits.are_opens_stopped() {
            self.parts.events.announce(DRAINING);
        }
        self.parts.limits.stop_opens(error);
    }

    #[cfg(feature = "driver")]
    pub(crate) fn has_room_to_open(&self) -> bool {
        self.parts.limits.has_room_to_admit()
    }

    pub(crate) fn check_opens_allowed(&self) -> Result<(), Error> {
        self.parts.limits.check_opens_allowed()
    }

    #[inline]
    pub(crate) fn count(&self, place: Place) -> u32 {
        self.parts.limits.count(place)
    }

    /// How many streams both ends count against their limits.
    #[inline]
    pub(crate) fn open_streams(&self) -> u32 {
        self.count(Place::OwnOpen) + self.count(Place::PeerOpen)
    }

    #[inline]
    pub(super) fn has_unopened(&self) -> bool {
        self.count(Place::Queued) > 0 || self.count(Place::Admitted) > 0
    }

    /// It changes with each new stream.
    pub(in crate::engine) fn next_serial(&self) -> u32 {
        self.table.next_serial()
    }

    /// No stream is on the wire, or on its way there.
    pub(in crate::engine) fn is_drained(&self) -> bool {
        !self.has_unopened() && self.open_streams() == 0 && self.count(Place::Exempt) == 0
    }

    pub(crate) fn has_stream_ready_to_open(&self) -> bool {
        self.parts.limits.next_to_open().is_some()
    }

    /// The peer's streams that are not freed yet.
    #[inline]
    pub(crate) fn peer_streams(&self) -> u32 {
        self.parts.limits.peer_streams()
    }

    pub(crate) fn own_limit(&self) -> u32 {
        self.parts.limits.own_limit()
    }

    #[inline]
    pub(crate) fn max_peer_streams(&self) -> u32 {
        self.parts.limits.max_peer_streams()
    }

    pub(crate) fn set_max_own_streams(&mut self, limit: u32) {
        self.parts.limits.set_max_own_streams(limit);
        self.admit_queued();
    }

    pub(crate) fn set_limit_from_peer(&mut self, limit: Option<u32>) {
        self.parts.limits.set_limit_from_peer(limit);
        self.admit_queued();
    }

    pub(crate) fn set_max_peer_streams(&mut self, limit: u32) {
        if self.is_accept_held_back() {
            self.parts.events.announce(INCOMING);
            self.parts.restart_accept_timer();
        }
        self.parts.limits.set_max_peer_streams(limit);
    }

    #[inline(always)]
    fn insert(&mut self, state: State, id: StreamId, wire_state: P::WireState) -> StreamKey {
        let Parts {
            flow, limits, now, ..
        } = &mut self.parts;
        let send = SendBuffer::new(flow.initial_credit());
        let mut stream = Stream::new(state, send, RecvBuffer::new(flow.new_window(*now)));
        stream.id = id;
        stream.since = *now;
        let key = self.table.insert(stream, wire_state);
        limits.add(key.slot, state);
        key
    }
}

impl Parts {
    /// The idle timer's tick tells the time soon enough, and costs a busy driver no wake.
    #[inline]
    pub(super) fn restart_accept_timer(&mut self) {
        self.limits.restart_accept_timer();
        self.activity.note_burst();
    }

    #[inline]
    fn note_accept(&mut self) {
        if self.limits.unaccepted() > 0 {
            self.restart_accept_timer();
        }
    }
}
