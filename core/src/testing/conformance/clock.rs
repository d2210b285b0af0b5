use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::{CheckResult, Nonconformance, check, ensure};
use crate::{Clock, Time};

const SOON: Duration = Duration::from_millis(20);

/// A timer may fire this early by its clock.
const SLACK: Duration = Duration::from_millis(2);

/// Checks that `clock` runs forwards, and that its timer fires on time and follows the latest deadline
/// and the latest waker.
///
/// # Errors
/// The first rule that it breaks.
pub async fn check_clock(mut clock: impl Clock) -> Result<(), Nonconformance> {
    let clock = &mut clock;
    check("the timer rings at its deadline", wait(clock, SOON, None)).await?;
    check("a deadline that has come stays come", async {
        let deadline = clock.now();
        poll_fn(|cx| clock.poll_until(cx, deadline)).await;
        poll_fn(|cx| clock.poll_until(cx, deadline)).await;
        Ok(())
    })
    .await?;
    let far = Time::from_nanos(u64::MAX);
    check(
        "the timer can be moved from centuries ahead",
        wait(clock, SOON, Some(far)),
    )
    .await?;
    let earlier = clock.now() + SOON;
    check(
        "the timer can be moved later",
        wait(clock, 4 * SOON, Some(earlier)),
    )
    .await?;
    check("the timer wakes the latest waker", async {
        let deadline = clock.now() + SOON;
        let _ = clock.poll_until(&mut Context::from_waker(Waker::noop()), deadline);
        poll_fn(|cx| clock.poll_until(cx, deadline)).await;
        Ok(())
    })
    .await
}

async fn wait(clock: &mut impl Clock, duration: Duration, set_first: Option<Time>) -> CheckResult {
    if let Some(first) = set_first {
        let has_fired = poll_fn(|cx| Poll::Ready(clock.poll_until(cx, first).is_ready())).await;
        ensure(
            !has_fired || clock.now() + SLACK >= first,
            "it rang at once",
        )?;
    }
    let deadline = clock.now() + duration;
    poll_fn(|cx| clock.poll_until(cx, deadline)).await;
    ensure(
        clock.now() + SLACK >= deadline,
        "it rang early by its own clock",
    )
}
