//! The one deadline that a driver sees, and the tick at which all are acted on.

use core::time::Duration;

use super::Engine;
use super::chain::Chain;
use crate::time::{Countdown, Time, earliest};

/// Spare buffers are freed after a whole period of this length with no traffic.
pub(crate) const IDLE_PERIOD: Duration = Duration::from_millis(40);

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// Streams that are reset and wait to be accepted, or else to give their slot to a live stream.
    pub(super) evictable: Chain<1>,
    idle: Countdown,
    alarm: Countdown,
    active_this_period: bool,
}

impl<S: Default> Engine<S> {
    /// Takes the time, and starts the timeouts that were asked for without it.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.liveness.arm(self.now);
        self.life.arm(self.now);
        self.admission.arm(self.now);
        self.timers.idle.arm(self.now);
        self.timers.alarm.arm(self.now);
        self.negotiations.arm(self.now);
        self.arm_orphans();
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
        earliest([self.next_timeout(), self.timers.idle.deadline(self.now)])
    }

    /// The next deadline but for the one that frees spare memory.
    #[inline]
    pub(crate) fn next_timeout(&self) -> Option<Time> {
        earliest([
            self.negotiations.deadline(self.now),
            self.orphan_deadline(),
            self.accept_deadline().map(|(_, at)| at),
            self.life.deadline(self.now),
            self.timers.alarm.deadline(self.now),
            self.liveness_deadline(),
        ])
    }

    pub(crate) fn tick(&mut self, now: Time) {
        self.advance(now);
        if self.life.is_done() {
            return;
        }
        let now = self.now;
        self.outbox.note_visit(now);
        while let Some((slot, _)) = self.accept_deadline().filter(|(_, at)| *at <= now) {
            self.discard_unaccepted(slot);
        }
        self.expire_orphans();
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

    /// Starts the protocol's own timer, at whose end it is asked for frames. One that is running can only
    /// get shorter.
    pub(crate) fn set_alarm(&mut self, timeout: Duration) {
        self.timers.alarm.request(timeout);
    }

    pub(crate) fn is_alarm_running(&self) -> bool {
        self.timers.alarm.is_running()
    }

    fn release_spare_memory(&mut self) {
        self.pool.release_spare_memory();
        self.outbox.release_spare_memory();
        if let Some(slots) = self.table.shrink() {
            self.admission.lists.shrink_to(slots);
            self.scheduler.shrink_to(slots);
            self.outbox.flush_waiters.shrink_to(slots);
            self.events.streams.shrink_to(slots);
            self.timers.evictable.shrink_to(slots);
            self.orphans.shrink_to(slots);
        }
    }
}
