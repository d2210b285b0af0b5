use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::lock::Lock;
use crate::{Clock, Time};

/// The fake time of a [`Sim`](super::Sim), with one timer. A clone has another.
#[derive(Debug)]
pub struct SimClock {
    timeline: Arc<Timeline>,
    timer: Option<TimerKey>,
}

/// A deadline, and a serial number that tells equal deadlines apart.
type TimerKey = (Duration, u64);

#[derive(Debug, Default)]
pub(super) struct Timeline(Lock<Timers>);

#[derive(Debug, Default)]
struct Timers {
    now: Duration,
    wakers: BTreeMap<TimerKey, Waker>,
    next_serial: u64,
}

impl Timeline {
    pub(super) fn now(&self) -> Duration {
        self.0.lock().now
    }

    /// Returns false if no timer is due by `limit`.
    pub(super) fn jump_to_next_timer(&self, limit: Duration) -> bool {
        let next = self.0.lock().wakers.keys().next().map(|(at, _)| *at);
        let due = next.filter(|deadline| *deadline <= limit);
        if let Some(deadline) = due {
            self.advance_to(deadline);
        }
        due.is_some()
    }

    pub(super) fn advance_to(&self, now: Duration) {
        let mut timers = self.0.lock();
        let now = now.max(timers.now);
        timers.now = now;
        let later = timers.wakers.split_off(&(now, u64::MAX));
        let due = std::mem::replace(&mut timers.wakers, later);
        drop(timers);
        due.into_values().for_each(Waker::wake);
    }
}

impl SimClock {
    pub(super) fn new(timeline: Arc<Timeline>) -> Self {
        Self {
            timeline,
            timer: None,
        }
    }

    pub(super) fn poll_elapsed(&mut self, cx: &Context<'_>, deadline: Duration) -> Poll<()> {
        self.disarm();
        let mut timers = self.timeline.0.lock();
        if deadline <= timers.now {
            return Poll::Ready(());
        }
        let key = *self.timer.insert((deadline, timers.next_serial));
        timers.next_serial += 1;
        timers.wakers.insert(key, cx.waker().clone());
        Poll::Pending
    }

    fn disarm(&mut self) {
        if let Some(key) = self.timer.take() {
            // The waker is dropped after the lock.
            let _waker = self.timeline.0.lock().wakers.remove(&key);
        }
    }
}

impl Clone for SimClock {
    fn clone(&self) -> Self {
        Self::new(self.timeline.clone())
    }
}

impl Clock for SimClock {
    fn now(&self) -> Time {
        Time::ZERO + self.timeline.now()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.poll_elapsed(cx, deadline.duration_since(Time::ZERO))
    }
}

impl Drop for SimClock {
    fn drop(&mut self) {
        self.disarm();
    }
}
