//! A timer that lets pending input be read before a timeout is acted on.
//!
//! When a suspended process resumes, a runtime may fire its timers before it polls for I/O, as
//! tokio does. The reply that would meet the deadline may already be in the socket.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::transport::Clock;
use crate::time::Time;

/// A timer that fires this late indicates that the process was suspended.
pub(crate) const LATE: Duration = Duration::from_millis(100);

/// How long the runtime gets to poll for I/O after a suspension. A yield is not enough, since
/// another thread may do that polling.
pub(crate) const CATCH_UP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Timer {
    /// A deadline that has passed, and the delay before it is reported.
    passed: Option<(Time, Delay)>,
}

#[derive(Clone, Copy)]
enum Delay {
    Yield,
    Until(Time),
}

impl Timer {
    /// Ready once `deadline` has passed. If `times_out_by` says that a timeout would result, the
    /// runtime first gets a chance to poll for I/O.
    #[inline]
    pub(super) fn poll(
        &mut self,
        clock: &mut impl Clock,
        cx: &mut Context<'_>,
        deadline: Time,
        times_out_by: impl FnOnce(Time) -> bool,
    ) -> Poll<()> {
        if self.passed.is_none_or(|(known, _)| known != deadline) {
            self.passed = None;
            ready!(clock.poll_until(cx, deadline));
            let now = clock.now().max(deadline);
            if !times_out_by(now) {
                return Poll::Ready(());
            }
            if now.duration_since(deadline) < LATE {
                self.passed = Some((deadline, Delay::Yield));
                clock.yield_now(cx);
                return Poll::Pending;
            }
            self.passed = Some((deadline, Delay::Until(now + CATCH_UP)));
        }
        if let Some((_, Delay::Until(at))) = self.passed {
            ready!(clock.poll_until(cx, at));
        }
        self.passed = None;
        Poll::Ready(())
    }
}
