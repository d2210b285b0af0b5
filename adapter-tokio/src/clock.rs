use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use sansmux::Time;
use tokio::time::{Instant, Sleep, sleep_until};

/// tokio's clock, so paused time works. It is polled within a runtime that has time enabled.
pub struct Clock {
    origin: Instant,
    /// Made at the first poll, so that a clock can be built outside a runtime.
    timer: Option<(Time, Pin<Box<Sleep>>)>,
    /// The waker that the timer has. Giving it the same one again would cost every message two atomic operations.
    registered: Option<Waker>,
    /// Each poll of it yields once. tokio then looks for I/O, as it would not for a task that woke itself.
    yields: Pin<Box<dyn Future<Output = ()> + Send + Sync>>,
}

impl Clock {
    /// A clock that counts from now.
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            timer: None,
            registered: None,
            yields: Box::pin(async {
                loop {
                    tokio::task::yield_now().await;
                }
            }),
        }
    }
}

/// A clone keeps the same time, and has a timer of its own.
impl Clone for Clock {
    fn clone(&self) -> Self {
        Self {
            origin: self.origin,
            ..Self::new()
        }
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Clock").field("origin", &self.origin)).finish_non_exhaustive()
    }
}

impl sansmux::Clock for Clock {
    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        let sleep = match &mut self.timer {
            Some((set_for, sleep)) if *set_for == deadline => {
                let is_registered = self
                    .registered
                    .as_ref()
                    .is_some_and(|it| it.will_wake(cx.waker()));
                if is_registered && !sleep.is_elapsed() {
                    return Poll::Pending;
                }
                sleep
            }
            timer => {
                let wait = Duration::from_nanos(deadline.as_nanos());
                let Some(at) = self.origin.checked_add(wait) else {
                    return Poll::Pending;
                };
                let (set_for, sleep) =
                    timer.get_or_insert_with(|| (deadline, Box::pin(sleep_until(at))));
                *set_for = deadline;
                sleep.as_mut().reset(at);
                sleep
            }
        };
        // A task that has used up tokio's budget is told to wait, and its waker is not kept.
        let keeps_waker = tokio::task::coop::has_budget_remaining();
        let polled = sleep.as_mut().poll(cx);
        self.registered = (keeps_waker && polled.is_pending()).then(|| cx.waker().clone());
        polled
    }

    fn yield_now(&mut self, cx: &mut Context<'_>) {
        let _ = self.yields.as_mut().poll(cx);
    }
}
