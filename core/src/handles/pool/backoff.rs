//! Pauses that grow while failures go on.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::PoolConfig;
use crate::time::{Time, scale};

/// This long without a failure, beyond the longest pause, ends a series of failures.
const CALM: Duration = Duration::from_secs(30);

pub(in crate::handles) struct Backoff {
    first: Duration,
    longest: Duration,
    next: Duration,
    /// A failure after this is the first of a new series.
    series_ends: Time,
}

impl Backoff {
    pub(in crate::handles) fn new(config: &PoolConfig) -> Self {
        Self {
            first: config.first_pause,
            longest: config.longest_pause,
            next: config.first_pause,
            series_ends: Time::ZERO,
        }
    }

    /// The next pause, before its jitter.
    pub(super) fn next(&self) -> Duration {
        self.next
    }

    pub(super) fn reset(&mut self) {
        self.next = self.first;
    }

    /// When to try again after a failure at `now`.
    ///
    /// The jitter comes from the clock's nanoseconds. Those differ between real clients, and repeat in a simulation.
    pub(in crate::handles) fn after_failure(&mut self, now: Time) -> Time {
        if now > self.series_ends {
            self.reset();
        }
        self.series_ends = now + self.longest.saturating_add(CALM);
        let mut hasher = DefaultHasher::new();
        (now, self.next).hash(&mut hasher);
        let pause = self.next - scale(self.next / 2, hasher.finish() % 1024, 1024);
        self.next = self.next.saturating_mul(2).min(self.longest);
        now + pause
    }
}
