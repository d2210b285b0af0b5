//! Deadlines. Those of one kind share a duration, so a queue keeps them sorted.

use core::time::Duration;

use super::Engine;
use super::chain::Chain;
use super::stream::SendEnd;
use crate::error::{Error, ErrorKind};
use crate::key::Slot;
use crate::time::{Countdown, Time, earliest};

/// Spare buffers are freed after a whole period of this length with no traffic.
pub(crate) const IDLE_PERIOD: Duration = Duration::from_millis(40);

/// What a stream with no handle waits for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Wait {
    /// The next call that tells the time.
    Unarmed,
    /// A turn to send what it still has.
    Progress,
    /// The peer's end.
    Linger,
    /// To be accepted, though it is reset, or else to give its slot to a live stream.
    Eviction,
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    waits: Chain<4>,
    idle: Countdown,
    alarm: Countdown,
    active_this_period: bool,
}

impl Timers {
    /// Starts the wait, unless the stream is in one; says whether it did.
    pub(super) fn start(&mut self, wait: Wait, slot: Slot) -> bool {
        let is_new = !self.waits.contains(slot);
        self.waits.join(wait as usize, slot);
        is_new
    }

    pub(super) fn cancel(&mut self, slot: Slot) {
        self.waits.remove(slot);
    }

    pub(super) fn oldest_evictable(&self) -> Option<Slot> {
        self.oldest(Wait::Eviction)
    }

    fn oldest(&self, wait: Wait) -> Option<Slot> {
        self.waits.front(wait as usize)
    }
}

impl<S: Default> Engine<S> {
    /// Takes the time, and starts the timeouts that were asked for without it.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.liveness.arm(self.now);
        self.life.arm(self.now);
        self.timers.idle.arm(self.now);
        self.timers.alarm.arm(self.now);
        self.negotiations.arm(self.now);
        while let Some(slot) = self.timers.waits.pop_front(Wait::Unarmed as usize) {
            self.restart_orphan_timer(slot);
        }
    }

    pub(super) fn restart_orphan_timer(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.since = self.now;
            let wait = match stream.send.end {
                SendEnd::Finished => Wait::Linger,
                _ => Wait::Progress,
            };
            self.timers.waits.move_to_back(wait as usize, slot);
        }
    }

    #[inline]
    pub(super) fn note_activity(&mut self) {
        self.timers.active_this_period = true;
        if !self.timers.idle.is_running() {
            self.timers.idle.request(IDLE_PERIOD);
            self.needs_poll = true;
        }
    }

    pub(crate) fn deadline(&self) -> Option<Time> {
        if self.life.is_done() {
            return None;
        }
        let streams = earliest([
            self.timers.oldest(Wait::Unarmed).map(|_| self.now),
            self.negotiations.deadline(self.now),
            self.next_stalled().map(|(_, at)| at),
            self.next_lingering().map(|(_, at)| at),
            self.next_unaccepted().map(|(_, at)| at),
        ]);
        let idle = self.timers.idle.deadline(self.now);
        let closing = self.life.deadline(self.now);
        let alarm = self.timers.alarm.deadline(self.now);
        earliest([streams, idle, closing, alarm, self.liveness_deadline()])
    }

    pub(crate) fn tick(&mut self, now: Time) {
        self.advance(now);
        if self.life.is_done() {
            return;
        }
        let now = self.now;
        let due = |next: Option<(Slot, Time)>| next.filter(|(_, at)| *at <= now);
        while let Some((slot, _)) = due(self.next_unaccepted()) {
            self.discard_unaccepted(slot);
        }
        while let Some((slot, _)) = due(self.next_lingering()) {
            // The peer cannot answer an end that has not left yet.
            let batch = self.table.get(slot).map_or(0, |s| s.send.last_batch);
            if self.outbox.has_flushed(batch) {
                self.owe_reset(slot);
            } else {
                self.restart_orphan_timer(slot);
            }
        }
        while let Some((slot, _)) = due(self.next_stalled()) {
            if self.only_waits_for_its_turn(slot) {
                self.restart_orphan_timer(slot);
            } else {
                self.give_up_on(slot);
            }
        }
        self.expire_negotiations();
        self.check_closing();
        if let Err(error) = self.check_liveness() {
            self.terminate(error);
        }
        if self.timers.alarm.expire(now) {
            self.needs_poll = true;
        }
        self.advance(now);
    }

    /// Frees spare memory after a period with no traffic, and says whether it did.
    pub(super) fn check_idle(&mut self) -> bool {
        if !self.timers.idle.expire(self.now) {
            return false;
        }
        let was_active = core::mem::take(&mut self.timers.active_this_period);
        if was_active {
            self.timers.idle.request(IDLE_PERIOD);
            self.timers.idle.arm(self.now);
        } else {
            self.release_spare_memory();
        }
        !was_active
    }

    /// Starts the protocol's own timer, at whose end it is asked for frames.
    pub(crate) fn set_alarm(&mut self, timeout: Duration) {
        self.timers.alarm.request(timeout);
    }

    pub(crate) fn is_alarm_running(&self) -> bool {
        self.timers.alarm.is_running()
    }

    /// Such a stream is sure of its turn if others have had theirs meanwhile, or if it is the transport
    /// that holds all up, which the connection's own stall deadline watches.
    fn only_waits_for_its_turn(&self, slot: Slot) -> bool {
        self.table.get(slot).is_some_and(|stream| {
            let send = &stream.send;
            let can_send =
                !stream.is_unframed() && (send.queue.is_empty() || send.credit.available() > 0);
            let others_move = self.outbox.data_filled_at > stream.since;
            can_send && (others_move || self.outbox.waiting_since().is_some())
        })
    }

    fn give_up_on(&mut self, slot: Slot) {
        let reason = "a stream with no handle left could send nothing within stall_timeout";
        let error = Error::local(ErrorKind::TimedOut, reason);
        if self
            .table
            .get(slot)
            .is_some_and(|stream| !stream.is_spent())
        {
            self.counters.stalled_streams += 1;
            self.life.note_untold_loss(&error);
        }
        self.timers.cancel(slot);
        self.reset_stream(slot, error);
    }

    fn release_spare_memory(&mut self) {
        self.pool.release_spare_memory();
        self.outbox.release_spare_memory();
        if let Some(slots) = self.table.shrink() {
            self.admission.lists.shrink_to(slots);
            self.scheduler.shrink_to(slots);
            self.outbox.flush_waiters.shrink_to(slots);
            self.events.streams.shrink_to(slots);
            self.timers.waits.shrink_to(slots);
        }
    }

    fn next_stalled(&self) -> Option<(Slot, Time)> {
        self.expiry(
            self.timers.oldest(Wait::Progress)?,
            self.settings.stall_timeout,
        )
    }

    fn next_lingering(&self) -> Option<(Slot, Time)> {
        self.expiry(self.timers.oldest(Wait::Linger)?, self.settings.linger)
    }

    fn next_unaccepted(&self) -> Option<(Slot, Time)> {
        self.expiry(self.oldest_unaccepted()?, self.settings.accept_timeout)
    }

    fn expiry(&self, slot: Slot, timeout: Duration) -> Option<(Slot, Time)> {
        Some((slot, self.table.get(slot)?.since + timeout))
    }
}
