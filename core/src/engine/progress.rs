//! How long what a connection holds above its share of a budget has been stuck.
//!
//! Size does not tell a hoarder from a busy honest peer, and at first nothing does. But the one that got stuck
//! earlier can be made to go first.

use core::mem::{replace, take};
use core::time::Duration;

use crate::time::Time;

/// What is held has moved on when this part of it has passed through.
pub(super) const MOVING_DIVISOR: u64 = 16;

/// A peer has shown its good will by so much credit, or by so much payload for which it has owed none.
const PROVING_CREDIT: u64 = 16 * 1024;
const PROVING_PAYLOAD: u64 = 1024 * 1024;

#[derive(Debug, Default)]
pub(super) struct Progress {
    moved_at: Time,
    /// The bytes that had passed through then, and the credit that the peer has given since.
    passed: u64,
    granted: u64,
    credit_stalls: u64,
    /// A stream's first credit is given unasked, so once one has run out, only more shows that the peer reads.
    awaits_credit: bool,
    total_granted: u64,
    is_within_share: bool,
}

impl Progress {
    /// Takes the connection's totals. `passed` is the payload that is written or read, and `held` is
    /// `None` within its share.
    #[inline]
    pub(super) fn note(&mut self, passed: u64, held: Option<usize>, credit_stalls: u64, now: Time) {
        self.awaits_credit |= replace(&mut self.credit_stalls, credit_stalls) < credit_stalls;
        let moved = match self.awaits_credit {
            true => self.granted,
            false => passed.saturating_sub(self.passed),
        };
        let was_within_share = replace(&mut self.is_within_share, held.is_none());
        if was_within_share || held.is_none_or(|held| moved >= held as u64 / MOVING_DIVISOR) {
            self.moved_at = now;
            self.passed = passed;
            self.awaits_credit &= take(&mut self.granted) == 0;
        }
    }

    #[inline]
    pub(super) fn note_credit(&mut self, bytes: u64) {
        self.granted = self.granted.saturating_add(bytes);
        self.total_granted = self.total_granted.saturating_add(bytes.min(self.passed));
    }

    pub(super) fn is_proven(&self) -> bool {
        self.total_granted >= PROVING_CREDIT
            || (self.passed >= PROVING_PAYLOAD && self.credit_stalls == 0)
    }

    pub(super) fn stuck_for(&self, now: Time) -> Duration {
        match self.is_within_share {
            true => Duration::ZERO,
            false => now.duration_since(self.moved_at),
        }
    }
}
