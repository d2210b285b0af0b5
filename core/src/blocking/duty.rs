//! One direction of a socket's I/O, which its thread lends to callers that move data in bulk.
//!
//! A caller that would only wait for the thread does the I/O itself. That saves two wakes for each batch, and keeps the
//! bytes in one core's cache.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

/// A thread takes its duty back when callers have left it undone for this long.
const STAND_BY: Duration = Duration::from_millis(1);

/// A read or a write of this many bytes is bulk.
const BULK_STEP: usize = 16 * 1024;

/// The thread holds the state at all times but while it stands by, so it misses nothing that a caller leaves there.
pub(super) struct Duty<T> {
    state: Mutex<T>,
    loan: Mutex<Loan>,
    handed_back: Condvar,
}

#[derive(Default)]
struct Loan {
    /// The latest caller that found the duty taken.
    asker: Option<Waker>,
    is_out: bool,
    /// A caller has moved bulk since the thread last looked.
    is_renewed: bool,
}

impl<T> Duty<T> {
    pub(super) fn new(state: T) -> Self {
        Self {
            state: Mutex::new(state),
            loan: Mutex::default(),
            handed_back: Condvar::new(),
        }
    }

    /// The thread's loop. `step` gives the number of bytes that it has moved, or `None` at the end.
    pub(super) fn run(&self, mut step: impl FnMut(&mut T) -> Option<usize>) {
        let mut state = lock(&self.state);
        while let Some(moved) = step(&mut state) {
            if moved >= BULK_STEP {
                state = self.lend_if_asked(state);
            }
        }
    }

    /// Has a caller take one step, if the duty is on loan. `false` means that it has to wait for its waker.
    pub(super) fn step_in(&self, waker: &Waker, step: impl FnOnce(&mut T) -> usize) -> bool {
        let mut loan = lock(&self.loan);
        let Some(Ok(mut state)) = loan.is_out.then(|| self.state.try_lock()) else {
            loan.asker = Some(waker.clone());
            return false;
        };
        drop(loan);
        let moved = step(&mut state);
        drop(state);
        let mut loan = lock(&self.loan);
        loan.is_renewed |= moved >= BULK_STEP;
        if moved == 0 {
            loan.is_out = false;
            self.handed_back.notify_one();
        }
        moved > 0
    }

    fn lend_if_asked<'a>(&'a self, state: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let mut loan = lock(&self.loan);
        let Some(asker) = loan.asker.take() else {
            return state;
        };
        drop(state);
        (loan.is_out, loan.is_renewed) = (true, true);
        asker.wake();
        while std::mem::take(&mut loan.is_renewed) && loan.is_out {
            let waited = self.handed_back.wait_timeout(loan, STAND_BY);
            loan = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        loan.is_out = false;
        drop(loan);
        lock(&self.state)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
