//! The deadlines of orphans: streams that are not over and have no handle left.
//!
//! Nobody waits on an orphan, so only a deadline frees one that the peer neglects. The deadlines of one
//! kind share a duration, so a queue keeps them sorted.

use core::time::Duration;

use super::Engine;
use super::chain::Chain;
use super::stream::{Gate, Owner, SendEnd};
use crate::error::{Error, ErrorKind};
use crate::key::Slot;
use crate::time::{Time, earliest};

/// An orphan that moves after this long was queued behind others at the peer. One that moves sooner says
/// nothing of those that wait.
const QUEUED: Duration = Duration::from_secs(10);

/// How many streams may be parked for each that the two stream limits allow. So many fit into what
/// docs/memory.md counts for one stream's state.
const PARKED_PER_PLACE: u32 = 20;

/// What an orphan waits for.
#[derive(Clone, Copy, Debug)]
enum Wait {
    /// The next call that tells the time.
    Unarmed,
    /// Credit or a turn, to send what it still has.
    Progress,
    /// The peer's FIN.
    Linger,
    /// The peer's FIN, outside the stream limit.
    Parked,
}

#[derive(Debug, Default)]
pub(super) struct Orphans {
    waits: Chain<4>,
    /// When the peer last served an orphan that was [`QUEUED`]. While it works through them, it has not paused.
    queue_moved_at: Time,
    /// When the peer last finished the oldest lingering stream. While it does, the stream limit is back-pressure.
    oldest_finished_at: Time,
}

impl Orphans {
    /// Starts the stream's wait, unless it is in one; says whether it did.
    pub(super) fn adopt(&mut self, slot: Slot) -> bool {
        let is_new = !self.waits.contains(slot);
        self.waits.join(Wait::Unarmed as usize, slot);
        is_new
    }

    /// This end has given the stream up.
    pub(super) fn cancel(&mut self, slot: Slot) {
        self.waits.remove(slot);
    }

    /// The stream, whose wait began at `since`, is over.
    #[inline]
    pub(super) fn end(&mut self, slot: Slot, since: Time, now: Time) {
        if self.waits.contains(slot) {
            if self.oldest(Wait::Parked).or(self.oldest(Wait::Linger)) == Some(slot) {
                self.oldest_finished_at = now;
            }
            self.note_progress(slot, since, now);
            self.waits.remove(slot);
        }
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.waits.shrink_to(slots);
    }

    #[inline]
    fn note_progress(&mut self, slot: Slot, since: Time, now: Time) {
        // The `since` of a stream that is not armed yet is that of an earlier wait.
        let is_armed = self.oldest(Wait::Unarmed).is_none() && self.waits.contains(slot);
        if is_armed && now.duration_since(since) >= QUEUED {
            self.queue_moved_at = now;
        }
    }

    #[inline]
    fn oldest(&self, wait: Wait) -> Option<Slot> {
        self.waits.front(wait as usize)
    }
}

impl<S: Default> Engine<S> {
    #[inline]
    pub(super) fn arm_orphans(&mut self) {
        while let Some(slot) = self.orphans.waits.pop_front(Wait::Unarmed as usize) {
            self.restart_orphan_timer(slot);
        }
    }

    /// A frame of the orphan has been made, or the peer has read some of it.
    pub(super) fn note_orphan_progress(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get(slot) {
            self.orphans.note_progress(slot, stream.since, self.now);
            self.restart_orphan_timer(slot);
        }
    }

    #[inline]
    pub(super) fn orphan_deadline(&self) -> Option<Time> {
        let expiry = |wait| self.next_expiry(wait).map(|(_, at)| at);
        earliest([
            expiry(Wait::Unarmed),
            expiry(Wait::Progress),
            expiry(Wait::Linger),
            expiry(Wait::Parked),
            self.next_probe(),
        ])
    }

    pub(super) fn expire_orphans(&mut self) {
        if self.next_probe().is_some_and(|at| at <= self.now) {
            self.probe();
        }
        while let Some(slot) = self.next_expired(Wait::Parked) {
            if self.life.is_draining() {
                // The connection's end tells the peer, and unlike a reset it discards nothing there.
                self.orphans.cancel(slot);
                self.end_on_wire(slot);
            } else {
                self.give_up_on(slot, "the peer did not finish it, and may not have read it");
            }
        }
        while let Some(slot) = self.next_expired(Wait::Linger) {
            let batch = self.table.get(slot).map_or(0, |s| s.send.last_batch);
            if !self.outbox.has_flushed(batch) {
                // The peer cannot answer an end that has not left yet.
                self.restart_orphan_timer(slot);
            } else if self.settings.linger.is_some() {
                self.owe_reset(slot);
            } else {
                self.park(slot);
            }
        }
        while let Some(slot) = self.next_expired(Wait::Progress) {
            if self.only_waits_for_its_turn(slot) {
                self.restart_orphan_timer(slot);
            } else {
                self.give_up_on(slot, "it could send nothing in time (stall_timeout)");
            }
        }
    }

    fn restart_orphan_timer(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.since = self.now;
            let wait = match stream.send.end {
                _ if stream.owner == Owner::Parked => Wait::Parked,
                SendEnd::Finished => Wait::Linger,
                _ => Wait::Progress,
            };
            self.orphans.waits.move_to_back(wait as usize, slot);
        }
    }

    /// A peer is asked before its silence costs an orphan, since keep-alive may be off or slower.
    #[inline]
    fn next_probe(&self) -> Option<Time> {
        let since = self.table.get(self.orphans.oldest(Wait::Progress)?)?.since;
        let is_needed = self.settings.stall_timeout.is_none() && !self.liveness.awaits_pong();
        is_needed.then(|| self.silent_since(since) + self.settings.stall_timeout() / 2)
    }

    fn next_expired(&self, wait: Wait) -> Option<Slot> {
        let (slot, at) = self.next_expiry(wait)?;
        (at <= self.now).then_some(slot)
    }

    #[inline]
    fn next_expiry(&self, wait: Wait) -> Option<(Slot, Time)> {
        let slot = self.orphans.oldest(wait)?;
        let since = self.table.get(slot)?.since;
        let paused_since = since.max(self.orphans.queue_moved_at);
        let at = match (wait, self.settings.stall_timeout, self.settings.linger) {
            (Wait::Unarmed, ..) => self.now,
            (Wait::Progress, Some(timeout), _) | (Wait::Linger, _, Some(timeout)) => {
                since + timeout
            }
            (Wait::Linger, ..) => {
                since.max(self.orphans.oldest_finished_at) + self.settings.linger()
            }
            (Wait::Progress, ..) => {
                let if_silent = self.silent_since(since) + self.settings.stall_timeout();
                if_silent.min(paused_since + self.longest_pause())
            }
            (Wait::Parked, ..) => paused_since + self.longest_pause(),
        };
        Some((slot, at))
    }

    /// Frees the stream's place under its limit, and so keeps a peer that never finishes its side from
    /// holding up new streams. A reset would do that too, but Go peers lose unread bytes on one.
    fn park(&mut self, slot: Slot) {
        let settings = &self.settings;
        let places = settings
            .max_own_streams
            .saturating_add(settings.max_peer_streams);
        if self.admission.parked >= places.max(1).saturating_mul(PARKED_PER_PLACE)
            && let Some(oldest) = self.orphans.oldest(Wait::Parked)
        {
            self.give_up_on(oldest, "the peer left too many streams unfinished");
        }
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        self.counters.window_growth -= u64::from(stream.recv.window.take_growth());
        if stream.gate != Gate::Negotiating {
            self.negotiations.forget(slot);
        }
        self.admission.parked += 1;
        if core::mem::replace(&mut stream.owner, Owner::Parked) == Owner::Own {
            self.admission.own_live -= 1;
            self.admit_waiting();
        } else {
            self.admission.peer_live -= 1;
            self.admission.peer_slots -= 1;
        }
        self.restart_orphan_timer(slot);
    }

    /// Such a stream is sure of its turn if others have had theirs meanwhile, or if it is the transport
    /// that holds all up, which the connection's own stall deadline watches. One that waits for the stream
    /// limit waits for other streams, which have their own deadlines or their handles.
    fn only_waits_for_its_turn(&self, slot: Slot) -> bool {
        self.table.get(slot).is_some_and(|stream| {
            if stream.is_unframed() {
                return self.settings.stall_timeout.is_none();
            }
            let can_send = stream.send.queue.is_empty() || stream.send.credit.available() > 0;
            let others_move = self.outbox.data_filled_at > stream.since;
            can_send && (others_move || self.outbox.waiting_since().is_some())
        })
    }

    /// Resets the orphan, and has the outcome tell if that may have cost bytes.
    fn give_up_on(&mut self, slot: Slot, reason: &'static str) {
        let error = Error::local(ErrorKind::TimedOut, reason);
        let is_loss = self.table.get(slot).is_some_and(|stream| {
            !stream.is_spent() || (stream.owner == Owner::Parked && stream.send.total > 0)
        });
        if is_loss {
            self.counters.stalled_streams += 1;
            self.life.note_untold_loss(&error);
        }
        self.orphans.cancel(slot);
        self.reset_stream(slot, error);
    }
}
