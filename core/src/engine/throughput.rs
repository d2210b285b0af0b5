//! Whether bytes pass through a connection, or only pile up in it.

use core::time::Duration;

use crate::time::Time;

/// The latest one to two periods count, which covers the longest round trip.
const PERIOD: Duration = Duration::from_secs(1);

/// What is held counts as moving if this part of it has lately gone.
pub(super) const MOVING_DIVISOR: usize = 16;

/// Running totals of a connection.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    /// The transport's bytes in both directions, less those that are queued.
    pub(super) passed: u64,
    pub(super) credit_stalls: u64,
    granted: u64,
}

#[derive(Debug, Default)]
pub(super) struct Throughput {
    latest: Totals,
    /// The totals at the start of the previous period, and of this one.
    starts: [Totals; 2],
    period_ends_at: Time,
}

impl Throughput {
    #[inline]
    pub(super) fn note(&mut self, passed: u64, credit_stalls: u64, now: Time) {
        if self.period_ends_at <= now {
            let is_adjacent = now < self.period_ends_at + PERIOD;
            let previous = if is_adjacent {
                self.starts[1]
            } else {
                self.latest
            };
            self.starts = [previous, self.latest];
            self.period_ends_at = now + PERIOD;
        }
        self.latest.passed = passed;
        self.latest.credit_stalls = credit_stalls;
    }

    #[inline]
    pub(super) fn note_credit(&mut self, bytes: u64) {
        self.latest.granted = self.latest.granted.saturating_add(bytes);
    }

    pub(super) fn moves(&self, held: usize) -> bool {
        let (latest, start) = (self.latest, self.starts[0]);
        let mut moved = latest.passed.saturating_sub(start.passed);
        // A stream's first credit is given unasked, so sending it shows nothing of the peer.
        if latest.credit_stalls > start.credit_stalls {
            moved = moved.min(latest.granted - start.granted);
        }
        moved >= (held / MOVING_DIVISOR) as u64
    }
}
