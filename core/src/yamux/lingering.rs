//! The waits of half-closed orphans: streams that have sent their FIN and have no handle left.
//!
//! Such a stream first *lingers* for the peer's FIN, under its stream limit. If that does not come it is *parked*:
//! exempt from the limit, so that a peer which never finishes its side cannot hold up new streams. A reset would
//! do that too, but Go peers lose unread bytes on one. The waits of one kind have the same length, so a queue
//! keeps them sorted.

use alloc::vec::Vec;
use core::time::Duration;

use crate::engine::state::{Lifecycle, State};
use crate::engine::{Chain, LONG_WAIT, grow_gently};
use crate::key::Slot;
use crate::settings::DEFAULT_LINGER;
use crate::time::Time;

/// A peer that is slow to finish lingering streams is still working through them at this interval.
const SLOWEST_FINISH: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
enum Wait {
    /// For the next call that tells the time.
    Unarmed,
    Lingering,
    Parked,
}

#[derive(Debug, Default)]
pub(super) struct Lingering {
    /// The `linger` setting. If it is set, a stream is reset after that long and never parked.
    timeout: Option<Duration>,
    waits: Chain<3>,
    /// By slot, when its wait began.
    since: Vec<Time>,
    /// When one of these streams last moved after a [`LONG_WAIT`].
    queue_moved_at: Time,
    /// While the peer keeps finishing the oldest stream, the stream limit is back-pressure.
    no_parking_before: Time,
}

impl Lingering {
    pub(super) fn new(timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            ..Self::default()
        }
    }

    /// True if a wait needs the time to start.
    #[inline]
    pub(super) fn note_transition(
        &mut self,
        slot: Slot,
        before: State,
        after: State,
        now: Time,
    ) -> bool {
        match (
            before.is_half_closed_orphan(),
            after.is_half_closed_orphan(),
        ) {
            (false, true) => {
                self.start(Wait::Unarmed, slot, now);
                return true;
            }
            (true, true) if before.quota != after.quota => self.start(Wait::Parked, slot, now),
            (true, false) if after.lifecycle == Lifecycle::Closed => self.note_end(slot, now),
            (true, false) => self.cancel(slot),
            _ => {}
        }
        false
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        while let Some(slot) = self.oldest(Wait::Unarmed) {
            self.restart_linger(slot, now);
        }
    }

    #[inline]
    pub(super) fn has_unarmed(&self) -> bool {
        self.oldest(Wait::Unarmed).is_some()
    }

    pub(super) fn parks_streams(&self) -> bool {
        self.timeout.is_none()
    }

    /// The stream that stops lingering next, and when.
    #[inline]
    pub(super) fn next_linger_end(&self) -> Option<(Slot, Time)> {
        let slot = self.oldest(Wait::Lingering)?;
        let at = match self.timeout {
            Some(timeout) => self.since(slot) + timeout,
            None => self
                .no_parking_before
                .max(self.since(slot) + DEFAULT_LINGER),
        };
        Some((slot, at))
    }

    /// The parked stream that has gone longest with no sign of the peer, and since when.
    #[inline]
    pub(super) fn oldest_parked(&self) -> Option<(Slot, Time)> {
        self.oldest(Wait::Parked)
            .map(|slot| (slot, self.since(slot)))
    }

    pub(super) fn restart_linger(&mut self, slot: Slot, now: Time) {
        self.start(Wait::Lingering, slot, now);
    }

    /// The peer has read some of a parked stream.
    pub(super) fn note_parked_progress(&mut self, slot: Slot, now: Time) {
        self.note_progress(slot, now);
        self.start(Wait::Parked, slot, now);
    }

    /// This end gives the stream up, which says nothing of the peer.
    pub(super) fn cancel(&mut self, slot: Slot) {
        self.waits.remove(slot);
    }

    pub(super) fn queue_moved_at(&self) -> Time {
        self.queue_moved_at
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.waits.shrink_to(slots);
        self.since.truncate(slots);
        self.since.shrink_to_fit();
    }

    fn note_end(&mut self, slot: Slot, now: Time) {
        if !self.waits.contains(slot) {
            return;
        }
        let parked = self.oldest(Wait::Parked);
        if parked.or(self.oldest(Wait::Lingering)) == Some(slot) {
            let is_slow = parked.is_some() || now.duration_since(self.since(slot)) >= LONG_WAIT;
            self.no_parking_before = now + if is_slow { SLOWEST_FINISH } else { LONG_WAIT };
        }
        self.note_progress(slot, now);
        self.waits.remove(slot);
    }

    fn note_progress(&mut self, slot: Slot, now: Time) {
        if now.duration_since(self.since(slot)) >= LONG_WAIT {
            self.queue_moved_at = now;
        }
    }

    fn start(&mut self, wait: Wait, slot: Slot, now: Time) {
        if slot.index() >= self.since.len() {
            grow_gently(&mut self.since, slot.index() + 1, Time::default);
        }
        self.since[slot.index()] = now;
        self.waits.move_to_back(wait as usize, slot);
    }

    #[inline]
    fn since(&self, slot: Slot) -> Time {
        self.since.get(slot.index()).copied().unwrap_or_default()
    }

    #[inline]
    fn oldest(&self, wait: Wait) -> Option<Slot> {
        self.waits.front(wait as usize)
    }
}
