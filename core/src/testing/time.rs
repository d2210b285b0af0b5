use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::{Clock, Time};

/// The fake time of a [`Sim`](super::Sim), with one timer.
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

impl Timeline {
    pub(super) fn now(&self) -> Duration {
        self.now.get()
    }

    /// Returns false if no timer is due by `limit`.
    pub(super) fn jump_to_next_timer(&self, limit: Duration) -> bool {
        let next = self
            .timers
            .borrow()
            .keys()
            .next()
            .map(|(deadline, _)| *deadline);
        let due = next.filter(|deadline| *deadline <= limit);
        if let Some(deadline) = due {
            self.advance_to(deadline);
        }
        due.is_some()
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
    pub(super) fn new(timeline: Rc<Timeline>) -> Self {
        Self {
            timeline,
            timer: None,
        }
    }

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
