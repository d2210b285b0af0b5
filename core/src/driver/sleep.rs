//! Timers on any [`Clock`].

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::transport::Clock;
use crate::error::{Error, ErrorKind};

/// Waits until `duration` has passed since this call. Give it a clone of a clock, or a `&mut`.
pub fn sleep(mut clock: impl Clock, duration: Duration) -> impl Future<Output = ()> {
    let deadline = clock.now() + duration;
    poll_fn(move |cx| clock.poll_until(cx, deadline))
}

/// The output of `future`, unless `duration` passes first, counted from this call. The future is dropped then.
///
/// ```
/// use sansmux::{Clock, Connection, Error, timeout};
/// use std::time::Duration;
///
/// async fn is_quick(connection: &Connection, clock: &(impl Clock + Clone)) -> Result<Duration, Error> {
///     timeout(clock.clone(), Duration::from_secs(1), connection.ping()).await?
/// }
/// ```
///
/// # Errors
/// [`TimedOut`](ErrorKind::TimedOut).
pub fn timeout<F: Future>(
    clock: impl Clock,
    duration: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, Error>> {
    let expiry = sleep(clock, duration);
    async move {
        let (mut future, mut expiry) = (pin!(future), pin!(expiry));
        poll_fn(|cx| match future.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            Poll::Pending => expiry.as_mut().poll(cx).map(|()| Err(timed_out(duration))),
        })
        .await
    }
}

pub(crate) fn timed_out(duration: Duration) -> Error {
    Error::local(
        ErrorKind::TimedOut,
        std::format!("the call was not done within {duration:?}"),
    )
}
