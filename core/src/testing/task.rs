use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

/// The output of a spawned task, as a future. Dropping it leaves the task running.
pub struct Task<T>(Rc<Slot<T>>);

struct Slot<T> {
    output: Cell<Option<T>>,
    finished: Cell<bool>,
    joiner: Cell<Option<Waker>>,
}

impl<T> Task<T> {
    /// Whether the task has run to its end.
    pub fn is_finished(&self) -> bool {
        self.0.finished.get()
    }

    /// A handle, and the future that runs `future` and reports to it.
    pub(super) fn wrap(future: impl Future<Output = T>) -> (Self, impl Future<Output = ()>) {
        let slot = Rc::new(Slot {
            output: Cell::new(None),
            finished: Cell::new(false),
            joiner: Cell::new(None),
        });
        (Self(Rc::clone(&slot)), async move {
            slot.output.set(Some(future.await));
            slot.finished.set(true);
            if let Some(joiner) = slot.joiner.take() {
                joiner.wake();
            }
        })
    }

    fn take_output(&self) -> Option<T> {
        self.0.output.take()
    }
}

impl<T> Future for Task<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.0.joiner.set(Some(cx.waker().clone()));
        self.take_output().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("finished", &self.is_finished())
            .finish()
    }
}
