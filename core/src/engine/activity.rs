//! Whether the driver has to come, and whether the connection has gone idle.

use core::time::Duration;

use crate::time::{Countdown, Time};

/// After a burst, spare buffers are freed when a whole period of this length has had no traffic.
const SHORT_PERIOD: Duration = Duration::from_millis(40);

/// The same for light traffic. That leaves little to free, and the timer would cost more than its messages do.
const LONG_PERIOD: Duration = Duration::from_secs(1);

/// A read or a batch of this many bytes is a burst.
const BURST_LEN: usize = 4096;

#[derive(Debug)]
pub(super) struct Activity {
    /// Since the last `poll_action`, a call may have made a frame, an earlier deadline or the outcome.
    needs_poll: bool,
    /// When the wire last ran out of frames, unless a call since may have made one.
    out_of_frames_at: Option<Time>,
    idle_timer: Countdown,
    has_traffic_this_period: bool,
    /// Since memory was last freed.
    has_had_burst: bool,
}

impl Activity {
    pub(super) fn new() -> Self {
        Self {
            needs_poll: true,
            out_of_frames_at: None,
            idle_timer: Countdown::default(),
            has_traffic_this_period: false,
            has_had_burst: false,
        }
    }

    #[inline]
    pub(super) fn needs_poll(&self) -> bool {
        self.needs_poll
    }

    #[inline]
    pub(super) fn request_poll_if(&mut self, is_needed: bool) {
        if is_needed {
            self.needs_poll = true;
            self.out_of_frames_at = None;
        }
    }

    /// For an action that is done. The next may be due, but that makes no frame.
    #[inline]
    pub(super) fn request_next_action(&mut self) {
        self.needs_poll = true;
    }

    #[inline]
    pub(super) fn note_out_of_frames(&mut self, now: Time) {
        self.out_of_frames_at = Some(now);
    }

    /// Time alone can make a frame, so the answer holds only for that moment.
    #[inline]
    pub(super) fn is_out_of_frames(&self, now: Time) -> bool {
        self.out_of_frames_at == Some(now)
    }

    #[inline]
    pub(super) fn note_poll(&mut self) {
        self.needs_poll = false;
    }

    #[inline]
    pub(super) fn note_traffic(&mut self) {
        self.has_traffic_this_period = true;
        if !self.idle_timer.is_running() {
            self.idle_timer.request(LONG_PERIOD);
            self.needs_poll = true;
        }
    }

    /// For `len` bytes in one read or one batch.
    #[inline]
    pub(super) fn note_bytes(&mut self, len: usize) {
        if len >= BURST_LEN {
            self.note_burst();
        }
        self.note_traffic();
    }

    /// This also ensures a tick within [`SHORT_PERIOD`], without waking a driver that is busy.
    #[inline]
    pub(super) fn note_burst(&mut self) {
        self.has_traffic_this_period = true;
        if !self.has_had_burst {
            self.has_had_burst = true;
            self.idle_timer.request(SHORT_PERIOD);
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
        self.has_had_burst &= had_traffic;
        if had_traffic {
            let period = if self.has_had_burst {
                SHORT_PERIOD
            } else {
                LONG_PERIOD
            };
            self.idle_timer.request(period);
            self.idle_timer.arm(now);
        }
        !had_traffic
    }
}
