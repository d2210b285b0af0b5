//! Wakers to wake or drop once the lock is released, since either can run any code.

use std::collections::VecDeque;
use std::task::Waker;

#[derive(Default)]
pub(super) struct Deferred(pub(super) VecDeque<Errand>);

pub(super) struct Errand {
    pub(super) purpose: Purpose,
    waker: Waker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Discard,
    Wake,
    /// To tell a task that its flush is complete.
    Flushed,
    /// To have a task fill its stream up to the high watermark again.
    Refill,
}

impl Errand {
    #[inline]
    pub(super) fn run(self) {
        if self.purpose != Purpose::Discard {
            self.waker.wake();
        }
    }
}

impl Deferred {
    #[inline]
    pub(super) fn wake(&mut self, waker: &mut Option<Waker>) {
        self.push(Purpose::Wake, waker.take());
    }

    #[inline]
    pub(super) fn discard(&mut self, waker: Option<Waker>) {
        self.push(Purpose::Discard, waker);
    }

    #[inline]
    pub(super) fn push(&mut self, purpose: Purpose, waker: Option<Waker>) {
        if let Some(waker) = waker {
            self.0.push_back(Errand { purpose, waker });
        }
    }

    #[inline]
    pub(super) fn register(&mut self, place: &mut Option<Waker>, waker: &Waker) {
        if !place.as_ref().is_some_and(|known| known.will_wake(waker)) {
            self.discard(place.replace(waker.clone()));
        }
    }
}
