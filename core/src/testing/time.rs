use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::{Clock, Time};

use super::Sim;

/// The fake time of a [`Sim`], with one timer.
#[derive(Debug)]
pub struct SimClock {
    timeline: Rc<Timeline>,
    timer: Option<TimerKey>,
}

/// A deadline, and a serial number that tells equal deadlines apart.
type TimerKey = (Duration, u64);

#[derive(Debug, Default)]
pub(super) struct Timeline {
    now: Cell<Duration>,
    timers: RefCell<BTreeMap<TimerKey, Waker>>,
    next_serial: Cell<u64>,
}

impl Sim {
    /// A clock for one connection.
    pub fn clock(&self) -> SimClock {
        SimClock {
            timeline: Rc::clone(self.timeline()),
            timer: None,
        }
    }

    /// The fake time since the start.
    pub fn elapsed(&self) -> Duration {
        self.timeline().now.get()
    }

    /// Waits for `duration` of fake time.
    pub async fn sleep(&self, duration: Duration) {
        let deadline = self.elapsed().saturating_add(duration);
        let mut clock = self.clock();
        poll_fn(|cx| clock.poll_elapsed(cx, deadline)).await;
    }

    /// Moves the clock on while no task runs, as when a process is suspended.
    pub fn suspend(&self, duration: Duration) {
        self.timeline()
            .advance_to(self.elapsed().saturating_add(duration));
    }
}

impl Timeline {
    /// Returns false if no timer is due by `limit`.
    pub(super) fn jump_to_next_timer(&self, limit: Duration) -> bool {
        let next = self.timers.borrow().keys().next().map(|key| key.0);
        let due = next.filter(|deadline| *deadline <= limit);
        due.map(|deadline| self.advance_to(deadline)).is_some()
    }

    pub(super) fn advance_to(&self, now: Duration) {
        let now = now.max(self.now.get());
        self.now.set(now);
        let mut due = self.timers.take();
        self.timers.replace(due.split_off(&(now, u64::MAX)));
        due.into_values().for_each(Waker::wake);
    }
}

impl SimClock {
    pub(super) fn poll_elapsed(&mut self, cx: &Context<'_>, deadline: Duration) -> Poll<()> {
        self.disarm();
        let timeline = &self.timeline;
        if deadline <= timeline.now.get() {
            return Poll::Ready(());
        }
        let serial = timeline.next_serial.replace(timeline.next_serial.get() + 1);
        let key = *self.timer.insert((deadline, serial));
        timeline.timers.borrow_mut().insert(key, cx.waker().clone());
        Poll::Pending
    }

    fn disarm(&mut self) {
        if let Some(key) = self.timer.take() {
            self.timeline.timers.borrow_mut().remove(&key);
        }
    }
}

impl Clock for SimClock {
    fn now(&self) -> Time {
        Time::ZERO + self.timeline.now.get()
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
