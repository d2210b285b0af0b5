//! Whether the driver has to come, and whether the connection has gone idle.

use core::time::Duration;

use crate::time::{Countdown, Time};

/// Spare buffers are freed after a whole period of this length with no traffic.
const IDLE_PERIOD: Duration = Duration::from_millis(40);

#[derive(Debug)]
pub(super) struct Activity {
    /// Since the last `poll_action`, a call may have made a frame, an earlier deadline or the outcome.
    needs_poll: bool,
    idle_timer: Countdown,
    has_traffic_this_period: bool,
}

impl Activity {
    pub(super) fn new() -> Self {
        Self {
            needs_poll: true,
            idle_timer: Countdown::default(),
            has_traffic_this_period: false,
        }
    }

    #[inline]
    pub(super) fn needs_poll(&self) -> bool {
        self.needs_poll
    }

    #[inline]
    pub(super) fn request_poll_if(&mut self, is_needed: bool) {
        self.needs_poll |= is_needed;
    }

    #[inline]
    pub(super) fn note_poll(&mut self) {
        self.needs_poll = false;
    }

    /// This also ensures a tick within [`IDLE_PERIOD`], without waking a driver that is busy.
    #[inline]
    pub(super) fn note_traffic(&mut self) {
        self.has_traffic_this_period = true;
        if !self.idle_timer.is_running() {
            self.idle_timer.request(IDLE_PERIOD);
            self.needs_poll = true;
        }
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.idle_timer.arm(now);
    }

    #[inline]
    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        self.idle_timer.deadline(now)
    }

    /// True once, after a period with no traffic.
    pub(super) fn has_gone_idle(&mut self, now: Time) -> bool {
        if !self.idle_timer.expire(now) {
            return false;
        }
        let had_traffic = core::mem::take(&mut self.has_traffic_this_period);
        if had_traffic {
            self.idle_timer.request(IDLE_PERIOD);
            self.idle_timer.arm(now);
        }
        !had_traffic
    }
}
