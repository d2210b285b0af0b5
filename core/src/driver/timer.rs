//! A deadline that lets input go first.
//!
//! When a process is resumed, a runtime may fire its timers before it has looked for I/O; tokio does. The
//! answer that would meet the deadline may be in the socket by then.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::transport::Clock;
use crate::time::Time;

/// A timer that rings this late shows that the process was paused.
const LATE: Duration = Duration::from_millis(100);

/// What the runtime then gets to find its I/O, which may be another thread's job.
const CATCH_UP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Timer {
    /// A deadline that has come, and what it still waits for.
    passed: Option<(Time, Delay)>,
}

#[derive(Clone, Copy)]
enum Delay {
    Yield,
    Until(Time),
}

impl Timer {
    /// Ready once `deadline` has come and, if anything `times_out_by` then, the runtime has had a turn since.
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
