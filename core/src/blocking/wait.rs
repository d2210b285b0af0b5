//! Waiting on the calling thread for a call that is polled.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::driver::timed_out;
use crate::error::Error;

struct Signal {
    thread: Thread,
    is_woken: AtomicBool,
}

std::thread_local! {
    static OF_THIS_THREAD: RefCell<(Arc<Signal>, Waker)> = RefCell::new(new_signal());
}

pub(super) fn for_future<T>(
    timeout: Option<Duration>,
    future: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let mut future = pin!(future);
    for_poll(timeout, |cx| future.as_mut().poll(cx))?
}

/// Repeats `poll` at each wake. An error is the timeout.
pub(super) fn for_poll<T>(
    timeout: Option<Duration>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Result<T, Error> {
    // A call within another, or from the destructor of a thread-local, needs a signal of its own.
    OF_THIS_THREAD
        .try_with(|signal| Some(repeat(&*signal.try_borrow_mut().ok()?, timeout, &mut poll)))
        .ok()
        .flatten()
        .unwrap_or_else(|| repeat(&new_signal(), timeout, &mut poll))
}

fn repeat<T>(
    (signal, waker): &(Arc<Signal>, Waker),
    timeout: Option<Duration>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Result<T, Error> {
    let mut since = None;
    let mut is_overdue = false;
    loop {
        if let Poll::Ready(output) = poll(&mut Context::from_waker(waker)) {
            return Ok(output);
        }
        // A call that only yields wakes itself, and gets one more poll even if it has no time to wait.
        loop {
            let left = timeout
                .map(|it| it.saturating_sub(since.get_or_insert_with(Instant::now).elapsed()));
            let is_woken = signal.is_woken.swap(false, Ordering::Acquire);
            if left == Some(Duration::ZERO)
                && (std::mem::replace(&mut is_overdue, true) || !is_woken)
            {
                return Err(timed_out(timeout.unwrap_or_default()));
            }
            match left {
                _ if is_woken => break,
                Some(left) => thread::park_timeout(left),
                None => thread::park(),
            }
        }
    }
}

fn new_signal() -> (Arc<Signal>, Waker) {
    let signal = Arc::new(Signal {
        thread: thread::current(),
        is_woken: AtomicBool::new(false),
    });
    (signal.clone(), signal.into())
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

#[test]
fn a_call_within_another_leaves_the_outer_wake() {
    let mut polls = 0;
    let outer = for_poll(Some(Duration::from_secs(5)), |cx| {
        polls += 1;
        if polls > 1 {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        for_poll(Some(Duration::ZERO), |_| Poll::<()>::Pending).unwrap_err();
        Poll::Pending
    });
    outer.unwrap();
}
