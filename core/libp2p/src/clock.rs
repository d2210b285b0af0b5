//! The timer that libp2p itself uses, which needs no runtime.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_timer::Delay;
use sansmux::Time;
use web_time::Instant;

/// A browser's timer takes at most 24 days.
const LONGEST_DELAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug)]
pub(crate) struct Clock {
    origin: Instant,
    timer: Option<(Time, Delay)>,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            origin: Instant::now(),
            timer: None,
        }
    }
}

impl sansmux::Clock for Clock {
    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        self.timer.take_if(|(set_for, _)| *set_for != deadline);
        loop {
            if let Some((_, delay)) = &mut self.timer {
                ready!(Pin::new(delay).poll(cx));
                self.timer = None;
            }
            match deadline.duration_since(self.now()) {
                Duration::ZERO => return Poll::Ready(()),
                wait => self.timer = Some((deadline, Delay::new(wait.min(LONGEST_DELAY)))),
            }
        }
    }
}

#[test]
fn it_conforms() {
    futures::executor::block_on(sansmux::testing::conformance::check_clock(Clock::new())).unwrap();
}
