//! The limits on a connection's idle time and on its age.

use core::time::Duration;

use crate::settings::Settings;
use crate::time::{Time, earliest};

#[derive(Debug)]
pub(super) struct Lifetime {
    max_idle: Duration,
    max_age: Duration,
    started_at: Option<Time>,
    /// `None` while there are streams.
    idle_since: Option<Time>,
    has_begun_close: bool,
}

impl Lifetime {
    /// `None` if there is no limit.
    pub(super) fn new(settings: &Settings) -> Option<Self> {
        let (max_idle, max_age) = (settings.max_idle, settings.max_age);
        max_idle.or(max_age).map(|_| Self {
            max_idle: max_idle.unwrap_or(Duration::MAX),
            max_age: max_age.unwrap_or(Duration::MAX),
            started_at: None,
            idle_since: None,
            has_begun_close: false,
        })
    }

    pub(super) fn advance(&mut self, now: Time, is_idle: bool) {
        self.started_at.get_or_insert(now);
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or(now));
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        let ends = [
            self.idle_since.map(|at| at + self.max_idle),
            self.started_at.map(|at| at + self.max_age),
        ];
        earliest(ends).filter(|at| *at < Time::NEVER && !self.has_begun_close)
    }

    pub(super) fn is_too_old(&self, now: Time) -> bool {
        self.started_at.is_some_and(|at| at + self.max_age <= now)
    }

    /// True once, when the graceful close is due.
    pub(super) fn take_due_close(&mut self, now: Time) -> bool {
        let is_due = self.deadline().is_some_and(|at| at <= now);
        self.has_begun_close |= is_due;
        is_due
    }
}
