//! The negotiations of a connection, and their timeouts.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};

use crate::key::{Slot, StreamKey};
use crate::negotiate::Dialog;
use crate::time::Time;

/// The engine frees an orphan's slot without a word, so that entry stays until its timeout or the slot's next
/// negotiation. Its key tells it from the slot's next stream.
#[derive(Debug, Default)]
pub(in crate::mux) struct Negotiations {
    by_slot: BTreeMap<Slot, Box<Negotiation>>,
    /// Those whose timeout starts at the next call that tells the time.
    unarmed: BTreeSet<Slot>,
    deadlines: BTreeSet<(Time, Slot)>,
}

#[derive(Debug)]
struct Negotiation {
    key: StreamKey,
    dialog: Dialog,
    deadline: Option<Time>,
}

impl Negotiations {
    #[inline]
    pub(in crate::mux) fn is_empty(&self) -> bool {
        self.by_slot.is_empty()
    }

    pub(in crate::mux) fn has_agreed(&self, slot: Slot) -> bool {
        let conclusion = self
            .by_slot
            .get(&slot)
            .and_then(|negotiation| negotiation.dialog.conclusion());
        matches!(conclusion, Some(Ok(())))
    }

    #[inline]
    pub(in crate::mux) fn arm(&mut self, now: Time) {
        while !self.unarmed.is_empty()
            && let Some(slot) = self.unarmed.pop_first()
            && let Some(negotiation) = self.by_slot.get_mut(&slot)
        {
            let at = *negotiation
                .deadline
                .get_or_insert(now + negotiation.dialog.timeout());
            self.deadlines.insert((at, slot));
        }
    }

    #[inline]
    pub(in crate::mux) fn deadline(&self, now: Time) -> Option<Time> {
        if self.is_empty() {
            return None;
        }
        let soonest = || self.deadlines.first().map(|(at, _)| *at);
        self.unarmed.first().map(|_| now).or_else(soonest)
    }

    pub(super) fn insert(&mut self, key: StreamKey, dialog: Dialog) {
        self.stop_timer(key.slot);
        let deadline = None;
        self.by_slot.insert(
            key.slot,
            Box::new(Negotiation {
                key,
                dialog,
                deadline,
            }),
        );
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.stop_timer(slot);
        self.by_slot.remove(&slot);
    }

    /// For a stream that is on hold.
    pub(super) fn dialog(&mut self, slot: Slot) -> Option<&mut Dialog> {
        Some(&mut self.by_slot.get_mut(&slot)?.dialog)
    }

    pub(super) fn dialog_of(&mut self, key: StreamKey) -> Option<&mut Dialog> {
        let negotiation = self.by_slot.get_mut(&key.slot)?;
        (negotiation.key == key).then_some(&mut negotiation.dialog)
    }

    pub(super) fn start_timer(&mut self, slot: Slot) {
        self.unarmed.insert(slot);
    }

    pub(super) fn stop_timer(&mut self, slot: Slot) {
        self.unarmed.remove(&slot);
        if let Some(negotiation) = self.by_slot.get_mut(&slot)
            && let Some(at) = negotiation.deadline.take()
        {
            self.deadlines.remove(&(at, slot));
        }
    }

    pub(super) fn is_timer_running(&self, slot: Slot) -> bool {
        let is_armed = |negotiation: &Negotiation| negotiation.deadline.is_some();
        self.unarmed.contains(&slot)
            || self
                .by_slot
                .get(&slot)
                .map(Box::as_ref)
                .is_some_and(is_armed)
    }

    /// Stops the next timer that has run out, and names its stream.
    pub(super) fn pop_expired(&mut self, now: Time) -> Option<StreamKey> {
        let &(_, slot) = self.deadlines.first().filter(|(at, _)| *at <= now)?;
        self.stop_timer(slot);
        Some(self.by_slot.get(&slot)?.key)
    }
}
