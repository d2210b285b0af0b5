//! How long the bytes that a connection has queued have been stuck.
//!
//! Size does not tell a hoarder from a busy honest peer, and at first nothing does. But the one that got stuck
//! earlier can be made to go first.

use core::time::Duration;

use crate::time::Time;

/// What is queued has moved on when this part of it has gone.
pub(super) const MOVING_DIVISOR: u64 = 16;

#[derive(Debug, Default)]
pub(super) struct Progress {
    moved_at: Time,
    /// The bytes that had passed through then, and the credit that the peer has given since.
    passed: u64,
    granted: u64,
    credit_stalls: u64,
    /// A stream's first credit is given unasked, so once one has run out, only more shows that the peer reads.
    awaits_credit: bool,
    is_empty: bool,
}

impl Progress {
    /// Takes the connection's totals. `passed` counts the transport's bytes in both directions, less the `queued` ones.
    #[inline]
    pub(super) fn note(&mut self, passed: u64, queued: u64, credit_stalls: u64, now: Time) {
        self.awaits_credit |=
            core::mem::replace(&mut self.credit_stalls, credit_stalls) < credit_stalls;
        let moved = match self.awaits_credit {
            true => self.granted,
            false => passed.saturating_sub(self.passed),
        };
        if moved >= queued.div_ceil(MOVING_DIVISOR) {
            self.moved_at = now;
            self.passed = passed;
            self.granted = 0;
            self.awaits_credit = false;
            self.is_empty = queued == 0;
        } else if core::mem::take(&mut self.is_empty) {
            self.moved_at = now;
        }
    }

    #[inline]
    pub(super) fn note_credit(&mut self, bytes: u64) {
        self.granted = self.granted.saturating_add(bytes);
    }

    pub(super) fn stuck_for(&self, now: Time) -> Duration {
        match self.is_empty {
            true => Duration::ZERO,
            false => now.duration_since(self.moved_at),
        }
    }
}
