//! The orphans that still have something to send, in the order in which they last sent.
//!
//! Nobody waits on an orphan, so only a deadline frees one to which the peer gives no credit. All have the same
//! timeout, so a queue keeps them sorted. [`orphans`](crate::engine::orphans) acts on the first.

use core::time::Duration;

use super::StreamSet;
use super::table::Table;
use crate::engine::chain::Chain;
use crate::engine::policy::Policy;
use crate::key::Slot;
use crate::time::Time;

/// An orphan that moves after this long was queued behind others at the peer. One that moves sooner says nothing
/// of those that wait.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(10);

/// Those whose wait starts at the next call that tells the time, and those whose wait is running.
const UNARMED: usize = 0;
const RUNNING: usize = 1;

#[derive(Debug, Default)]
pub(super) struct Stalls {
    waits: Chain<2>,
    /// When an orphan last moved after a [`LONG_WAIT`]. A peer that works through a queue has not stalled.
    queue_moved_at: Time,
}

impl Stalls {
    #[inline]
    pub(super) fn add(&mut self, slot: Slot) {
        self.waits.join(UNARMED, slot);
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) {
        self.waits.remove(slot);
    }

    #[cfg(debug_assertions)]
    pub(super) fn contains(&self, slot: Slot) -> bool {
        self.waits.contains(slot)
    }

    #[inline]
    pub(super) fn arm<W: Default>(&mut self, table: &mut Table<W>, now: Time) {
        while let Some(slot) = self.waits.pop_front(UNARMED) {
            self.restart(table, slot, now);
        }
    }

    /// An orphan that has waited `since` has moved.
    #[inline]
    pub(super) fn note_progress(&mut self, since: Time, now: Time) {
        // The `since` of a stream that is not armed yet is that of an earlier wait.
        if self.waits.front(UNARMED).is_none() && now.duration_since(since) >= LONG_WAIT {
            self.queue_moved_at = now;
        }
    }

    #[inline]
    pub(super) fn restart<W: Default>(&mut self, table: &mut Table<W>, slot: Slot, now: Time) {
        self.waits.move_to_back(RUNNING, slot);
        if let Some(entry) = table.get_mut(slot) {
            entry.stream.since = now;
        }
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.waits.shrink_to(slots);
    }
}

impl<P: Policy> StreamSet<P> {
    #[inline]
    pub(in crate::engine) fn has_unarmed_orphan(&self) -> bool {
        self.parts.stalls.waits.front(UNARMED).is_some()
    }

    /// The sending orphan that has waited longest, and since when.
    #[inline]
    pub(in crate::engine) fn oldest_sending_orphan(&self) -> Option<(Slot, Time)> {
        let slot = self.parts.stalls.waits.front(RUNNING)?;
        Some((slot, self.get(slot)?.since))
    }

    pub(in crate::engine) fn restart_stall_timer(&mut self, slot: Slot) {
        self.parts
            .stalls
            .restart(&mut self.table, slot, self.parts.now);
    }

    /// When any orphan last moved after a [`LONG_WAIT`].
    pub(crate) fn queue_moved_at(&self) -> Time {
        self.parts
            .stalls
            .queue_moved_at
            .max(self.policy.queue_moved_at())
    }
}
