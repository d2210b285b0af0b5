//! Fails a check that is never woken, or that is woken endlessly.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{format, thread};

use super::CheckResult;

/// A check fails when a whole period has passed with no poll.
const PERIOD: Duration = Duration::from_millis(2500);
const MAX_POLLS: u32 = 5_000_000;

struct Signals(Mutex<State>);

struct State {
    task: Waker,
    is_woken: bool,
    polls: u32,
    has_given_up: bool,
}

/// The check is polled only when its own waker was used: any other poll would hide a lost wake-up.
pub(super) async fn watch(check: impl Future<Output = CheckResult>) -> CheckResult {
    let signals = Arc::new(Signals(Mutex::new(State {
        task: Waker::noop().clone(),
        is_woken: true,
        polls: 0,
        has_given_up: false,
    })));
    let (_stop_at_drop, stopped) = mpsc::channel::<()>();
    let watched = signals.clone();
    let watchdog = thread::Builder::new().spawn(move || {
        let mut polls_seen = 0;
        while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            watched.signal(|state| {
                state.has_given_up = state.polls == polls_seen;
                polls_seen = state.polls;
            });
        }
    });
    watchdog.map_err(|error| format!("the check could not start its thread: {error}"))?;
    let mut check = pin!(check);
    let waker = Waker::from(signals.clone());
    poll_fn(|cx| {
        let mut state = signals.lock();
        state.task.clone_from(cx.waker());
        if !std::mem::take(&mut state.is_woken) {
            if state.has_given_up {
                return Poll::Ready(Err("it waited and was never woken".into()));
            }
            return Poll::Pending;
        }
        state.polls += 1;
        state.has_given_up = false;
        if state.polls > MAX_POLLS {
            return Poll::Ready(Err("it was woken without end".into()));
        }
        drop(state);
        check.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await
}

impl Signals {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn signal(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        let task = state.task.clone();
        drop(state);
        task.wake();
    }
}

impl Wake for Signals {
    fn wake(self: Arc<Self>) {
        self.signal(|state| state.is_woken = true);
    }
}
