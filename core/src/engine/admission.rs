//! Stream limits: which streams may start, and in what order.

use core::task::{Poll, ready};

use super::Engine;
use super::chain::Chain;
use super::events::ADMITTED;
use super::stream::{Owner, Phase, Stream};
use super::window::{Credit, Window};
use crate::error::{Error, ErrorKind};
use crate::key::{Slot, StreamId, StreamKey};
use crate::time::Time;
use crate::trace::event;

const WAITING: usize = 0;
const RESERVED: usize = 1;
const UNACCEPTED: usize = 2;

#[derive(Debug, Default)]
pub(super) struct Admission {
    pub(super) lists: Chain<3>,
    pub(super) waiting: u32,
    pub(super) reserved: u32,
    /// Own streams that the peer knows of and that have not ended.
    pub(super) own_live: u32,
    /// The peer's streams that have not ended on the wire.
    pub(super) peer_live: u32,
    /// The peer's streams that are in the table.
    pub(super) peer_slots: u32,
    pub(super) unaccepted: u32,
    pub(super) parked: u32,
    /// When the application last took a stream, or was given room to. `None` until the time is next told.
    accepted_at: Option<Time>,
    /// What the peer allows this end, on a wire where it can say so.
    granted_limit: Option<u32>,
}

impl Admission {
    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.accepted_at.get_or_insert(now);
    }
}

impl<S: Default> Engine<S> {
    /// Makes an own stream, which waits if the limit has no room.
    pub(crate) fn open(&mut self, wire: S) -> Result<StreamKey, Error> {
        self.check_opens_allowed()?;
        let limit = self.settings.max_waiting_opens;
        if !self.has_room_to_reserve() && self.admission.waiting >= limit {
            let reason = alloc::format!("{limit} streams already wait to open (max_waiting_opens)");
            return Err(Error::local(ErrorKind::LimitExceeded, reason).retry_safe());
        }
        let admitted = self.has_room_to_reserve();
        let mut stream = self.new_stream(Owner::Own, wire);
        let (phase, list, count) = if admitted {
            (Phase::Reserved, RESERVED, &mut self.admission.reserved)
        } else {
            (Phase::Waiting, WAITING, &mut self.admission.waiting)
        };
        stream.phase = phase;
        *count += 1;
        let key = self.table.insert(stream);
        self.admission.lists.join(list, key.slot);
        self.needs_poll |= admitted;
        Ok(key)
    }

    pub(crate) fn try_open(&mut self, wire: S) -> Result<StreamKey, Error> {
        self.check_opens_allowed()?;
        if !self.has_room_to_reserve() {
            let limit = self.own_limit();
            let reason = alloc::format!("the limit of {limit} own streams is reached");
            return Err(Error::local(ErrorKind::LimitExceeded, reason).retry_safe());
        }
        self.open(wire)
    }

    pub(crate) fn admitted(&self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup(key)?;
        match &stream.failure {
            Some(failure) if stream.id.0 == 0 => Poll::Ready(Err(failure.clone())),
            _ if stream.phase == Phase::Waiting => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }

    #[cfg(feature = "driver")]
    pub(crate) fn withhold(&mut self, key: StreamKey, is_withheld: bool) {
        if let Ok(stream) = self.table.lookup_mut(key) {
            debug_assert!(!is_withheld || stream.phase == Phase::Waiting);
            stream.is_withheld = is_withheld;
            if stream.phase == Phase::Reserved {
                self.admission.lists.join(RESERVED, key.slot);
                self.needs_poll = true;
            }
        }
    }

    pub(crate) fn set_max_own_streams(&mut self, limit: u32) {
        self.settings.max_own_streams = limit;
        self.admit_waiting();
    }

    pub(crate) fn set_max_peer_streams(&mut self, limit: u32) {
        self.retry_held_back_accept();
        self.settings.max_peer_streams = limit;
    }

    pub(crate) fn set_granted_limit(&mut self, limit: Option<u32>) {
        self.admission.granted_limit = limit;
        self.admit_waiting();
    }

    pub(crate) fn has_unframed(&self) -> bool {
        self.admission.waiting > 0 || self.admission.reserved > 0
    }

    /// How many streams have not ended on the wire, which is what the peer counts.
    pub(crate) fn live_streams(&self) -> u32 {
        self.admission.own_live + self.admission.peer_live
    }

    /// The peer may have more streams than the limit: it counts only the live ones, and it may have opened
    /// them before it learned the limit. The application gets no more than the limit at once.
    #[inline]
    pub(crate) fn is_accept_held_back(&self) -> bool {
        let admission = &self.admission;
        self.rules.holds_back_accepts
            && admission.unaccepted > 0
            && admission.peer_slots - admission.unaccepted >= self.settings.max_peer_streams.max(1)
    }

    /// For a change that may give the application room for another stream.
    #[inline]
    pub(super) fn retry_held_back_accept(&mut self) {
        if self.is_accept_held_back() {
            self.events.incoming = true;
            self.restart_accept_timer();
        }
    }

    /// The stream that is refused next, and when.
    pub(super) fn accept_deadline(&self) -> Option<(Slot, Time)> {
        let slot = self.oldest_unaccepted()?;
        let mut since = self.table.get(slot)?.since;
        if self.settings.accept_timeout.is_none() {
            // Streams that wait can hold all of the connection's window, and so block those that they wait for.
            let window = self.connection_window.as_ref();
            if self.is_accept_held_back() && !window.is_some_and(Window::is_exhausted) {
                return None;
            }
            since = since.max(self.admission.accepted_at.unwrap_or(self.now));
        }
        Some((slot, since + self.settings.accept_timeout()))
    }

    /// The idle timer's tick tells the time soon enough, and costs a busy driver no wake.
    #[inline]
    fn restart_accept_timer(&mut self) {
        self.admission.accepted_at = None;
        self.note_activity();
    }

    /// When the stream came that has waited longest to be accepted.
    #[inline]
    pub(crate) fn unaccepted_since(&self) -> Option<Time> {
        Some(self.table.get(self.oldest_unaccepted()?)?.since)
    }

    /// Hands out whatever room the limit has, in order.
    pub(super) fn admit_waiting(&mut self) {
        while self.life.no_opens.is_none() || self.life.is_draining() {
            let slot = self.admission.lists.front(WAITING);
            let Some(slot) = slot.filter(|_| self.has_room_to_reserve()) else {
                break;
            };
            let Some(stream) = self.table.get_mut(slot) else {
                break;
            };
            stream.phase = Phase::Reserved;
            self.admission.waiting -= 1;
            self.admission.reserved += 1;
            self.admission.lists.remove(slot);
            if !stream.is_withheld {
                self.admission.lists.join(RESERVED, slot);
            }
            self.events.raise(slot, stream, ADMITTED);
        }
        self.needs_poll |= self.admission.reserved > 0;
    }

    /// The reserved stream that is next, if the limit, as it is now, still has room for it.
    #[inline]
    pub(crate) fn next_to_open(&self) -> Option<Slot> {
        let slot = self.admission.lists.front(RESERVED)?;
        (self.admission.own_live < self.own_limit()).then_some(slot)
    }

    /// Records that the opening frame of the stream from [`next_to_open`](Self::next_to_open) is made.
    pub(crate) fn opened(&mut self, slot: Slot, id: StreamId) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        (stream.id, stream.phase) = (id, Phase::Live);
        event!(DEBUG, self.id, stream = id.0, "stream opened");
        self.table.ids.bind(id, slot);
        self.admission.lists.remove(slot);
        self.admission.reserved -= 1;
        self.admission.own_live += 1;
        self.framed(slot);
    }

    /// Whether the peer's limit has room for one more, if need be by dropping a stream that was
    /// reset before anyone accepted it.
    pub(crate) fn make_room_for_peer(&mut self) -> bool {
        let limit = self.settings.max_peer_streams;
        if self.admission.peer_slots == limit
            && let Some(slot) = self.timers.evictable.front(0)
        {
            self.discard_unaccepted(slot);
        }
        self.admission.peer_slots < limit
    }

    pub(crate) fn count_refusal(&mut self) {
        event!(DEBUG, self.id, "stream refused");
        self.counters.refused_streams += 1;
    }

    /// Makes a stream that the peer has opened.
    pub(crate) fn incoming(&mut self, id: StreamId, wire: S) -> Slot {
        event!(DEBUG, self.id, stream = id.0, "stream opened by the peer");
        let mut stream = self.new_stream(Owner::Unaccepted, wire);
        (stream.id, stream.phase, stream.since) = (id, Phase::Live, self.now);
        let slot = self.table.insert(stream).slot;
        self.table.ids.bind(id, slot);
        self.admission.lists.join(UNACCEPTED, slot);
        self.admission.peer_live += 1;
        self.admission.peer_slots += 1;
        self.admission.unaccepted += 1;
        self.events.incoming = true;
        slot
    }

    fn oldest_unaccepted(&self) -> Option<Slot> {
        self.admission.lists.front(UNACCEPTED)
    }

    pub(crate) fn accept(&mut self) -> Poll<Result<Option<StreamKey>, Error>> {
        self.poll_unaccepted().map_ok(|slot| {
            self.take_unaccepted(slot?);
            self.note_accept();
            self.table.key(slot?)
        })
    }

    /// Refuses the stream that [`accept`](Self::accept) would give.
    pub(crate) fn refuse(&mut self) -> Poll<Result<bool, Error>> {
        let Some(slot) = ready!(self.poll_unaccepted())? else {
            return Poll::Ready(Ok(false));
        };
        self.discard_unaccepted(slot);
        self.note_accept();
        Poll::Ready(Ok(true))
    }

    #[inline]
    fn note_accept(&mut self) {
        if self.admission.unaccepted > 0 {
            self.restart_accept_timer();
        }
    }

    fn poll_unaccepted(&self) -> Poll<Result<Option<Slot>, Error>> {
        match self.oldest_unaccepted() {
            Some(slot) => Poll::Ready(Ok(Some(slot))),
            None if self.takes_peer_streams() => Poll::Pending,
            None => Poll::Ready(self.life.verdict().map(|()| None)),
        }
    }

    /// Drops a stream that the application has not seen, and refuses it if it is still live.
    pub(super) fn discard_unaccepted(&mut self, slot: Slot) {
        self.take_unaccepted(slot);
        match self.table.get(slot) {
            Some(stream) if !stream.is_over() => {
                self.count_refusal();
                let refusal = Error::local(ErrorKind::Refused, "the stream was refused");
                self.reset_stream(slot, refusal);
            }
            Some(stream) if self.has_unread_message(stream) => self.counters.discarded_streams += 1,
            _ => {}
        }
        self.release_recv_at(slot);
        self.release_send_at(slot);
    }

    /// Whether a stream that has ended unaccepted brought anything. On a wire where a reset cancels a
    /// request, an empty one is nothing.
    pub(super) fn has_unread_message(&self, stream: &Stream<S>) -> bool {
        !stream.recv.queue.is_empty() || (stream.recv.finished && self.rules.keeps_reset_streams)
    }

    fn take_unaccepted(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.owner = Owner::Accepted;
            self.admission.lists.remove(slot);
            self.admission.unaccepted -= 1;
            // An accept that was held back can now be told that no more will come.
            self.events.incoming |= self.admission.unaccepted == 0 && !self.takes_peer_streams();
            self.timers.evictable.remove(slot);
        }
    }

    pub(crate) fn check_opens_allowed(&self) -> Result<(), Error> {
        (self.life.no_opens.clone()).map_or(Ok(()), Err)
    }

    pub(crate) fn own_limit(&self) -> u32 {
        let granted = self.admission.granted_limit.unwrap_or(u32::MAX);
        self.settings.max_own_streams.min(granted)
    }

    fn has_room_to_reserve(&self) -> bool {
        self.admission.own_live + self.admission.reserved < self.own_limit()
    }

    fn new_stream(&self, owner: Owner, wire: S) -> Stream<S> {
        let (size, assumed) = (self.settings.initial_window, self.rules.assumed_window);
        let window = Window::new(size, assumed, self.now);
        Stream::new(owner, Credit::new(self.rules.initial_credit), window, wire)
    }
}
