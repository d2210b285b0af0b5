//! A stream's receive window: what the peer spends of it, and the updates that refill and resize it.

use super::StreamSet;
use crate::engine::account::Claim;
use crate::engine::policy::Policy;
use crate::engine::tuning::Link;
use crate::key::Slot;

impl<P: Policy> StreamSet<P> {
    /// Spends the peer's credit for the stream, or says how little it has. True if the bytes pass the limit on lent
    /// credit, which only those of a wire with no connection window can.
    #[inline]
    pub(crate) fn charge(&mut self, slot: Slot, len: u32) -> Result<bool, usize> {
        let Some(entry) = self.table.get_mut(slot) else {
            return Ok(false);
        };
        let recv = &mut entry.stream.recv;
        recv.window.charge(len)?;
        if !recv.window.is_lent() {
            return Ok(false);
        }
        let unread = recv.queue().len() + len as usize;
        Ok(self.parts.growth.recall(slot, &recv.window, unread))
    }

    /// Spends the peer's credit for the whole connection, or says how little it has.
    #[inline]
    pub(crate) fn charge_connection(&mut self, len: u32) -> Result<(), usize> {
        let parts = &mut self.parts;
        parts.flow.charge_connection(len)?;
        // The accept deadline of streams that are held back runs from the moment that the window is used up.
        if len > 0 && parts.flow.is_connection_exhausted() && parts.limits.is_accept_held_back() {
            parts.restart_accept_timer();
        }
        Ok(())
    }

    /// Changes the window with which streams start, on a wire where that moves every stream's (RFC 9113, 6.9.2).
    pub(crate) fn set_initial_window(&mut self, size: u32) {
        let before = self.parts.flow.set_initial_window(size);
        if before != size {
            for slot in self.all_slots() {
                if let Some(entry) = self.table.get_mut(slot) {
                    entry.stream.recv.window.shift(before, size);
                    self.release_capacity(Some(slot), 0);
                }
            }
        }
    }

    pub(crate) fn max_window(&self) -> u32 {
        self.parts.growth.max_window()
    }

    #[inline]
    pub(in crate::engine) fn take_connection_update(&mut self) -> Option<u32> {
        self.parts.flow.take_connection_update()
    }

    /// The increment for a window update of the stream's own, or 0 if none is due.
    pub(in crate::engine) fn take_due_update(&mut self, slot: Slot, mut link: Link<'_>) -> u32 {
        let Some(stream) = self.table.get_mut(slot).map(|entry| &mut entry.stream) else {
            return 0;
        };
        let is_tunable = !stream.has_received_fin() && stream.state.has_reader();
        if stream.has_received_fin() && !self.parts.is_progress_report_due(stream) {
            return 0;
        }
        let growth = &mut self.parts.growth;
        if is_tunable && growth.judge(slot, &mut stream.recv.window, &mut link) {
            self.lend_idle_growth(slot, &link);
        }
        let most_growth = self.claim_growth(slot);
        let Some(entry) = self.table.get_mut(slot) else {
            return 0;
        };
        let window = &mut entry.stream.recv.window;
        if is_tunable {
            self.parts.growth.resize(slot, window, most_growth);
        }
        self.parts.flow.set_owes_progress_report(false);
        window.take_update(link.now)
    }

    /// Has the next read send a window update. Many streams on a slow link take long to release enough for one.
    pub(in crate::engine) fn request_progress_report(&mut self) {
        self.parts.flow.set_owes_progress_report(true);
    }

    /// How far the memory budget lets the stream's window be grown. Under pressure it goes back to its first size.
    fn claim_growth(&mut self, slot: Slot) -> u32 {
        let Some(memory) = &self.parts.memory else {
            return u32::MAX;
        };
        if memory.account.is_in_the_way(self.parts.held(memory)) {
            return 0;
        }
        let (charged, wanted) = self.parts.growth.charged_and_wanted(slot);
        let mut more = wanted.saturating_sub(charged);
        // A window's first size is not reserved, but one that grows is about to be used.
        let initial = self.parts.flow.initial_window() as usize;
        while more > 0 && !self.claim(initial + more as usize, Claim::Growth) {
            more /= 2;
        }
        charged + more
    }

    fn lend_idle_growth(&mut self, borrower: Slot, link: &Link<'_>) {
        let Some((lenders, idle_time)) = self.parts.growth.lenders(link) else {
            return;
        };
        for slot in lenders.into_iter().filter(|slot| *slot != borrower) {
            if let Some(entry) = self.table.get_mut(slot)
                && entry.stream.recv.window.updated_at() + idle_time <= link.now
            {
                let unread = entry.stream.unread_len();
                let window = &mut entry.stream.recv.window;
                self.parts.growth.lend(slot, window, unread);
            }
        }
    }
}
