//! Wakers to wake or drop once the lock is released, since either can run any code.

use std::collections::VecDeque;
use std::task::Waker;

#[derive(Default)]
pub(super) struct Deferred {
    queues: [VecDeque<Waker>; 4],
    /// Set when a waker is added.
    pub(super) has_news: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Wake,
    /// To tell a task that its flush is complete.
    Flushed,
    /// To have a task fill its stream up to the high watermark again.
    Refill,
    Discard,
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
            self.queue(purpose).push_back(waker);
            self.has_news = true;
        }
    }

    #[inline]
    pub(super) fn register(&mut self, place: &mut Option<Waker>, waker: &Waker) {
        if !place.as_ref().is_some_and(|known| known.will_wake(waker)) {
            self.discard(place.replace(waker.clone()));
        }
    }

    #[inline]
    pub(super) fn queue(&mut self, purpose: Purpose) -> &mut VecDeque<Waker> {
        &mut self.queues[purpose as usize]
    }

    /// Takes the one waker, if that is all there is, and says whether to wake it. The storage stays.
    #[inline]
    pub(super) fn take_only(&mut self) -> Option<(Waker, bool)> {
        if self.queues.iter().map(VecDeque::len).sum::<usize>() != 1 {
            return None;
        }
        self.has_news = false;
        let is_wake = self.queue(Purpose::Discard).is_empty();
        Some((
            self.queues.iter_mut().find_map(VecDeque::pop_front)?,
            is_wake,
        ))
    }

    pub(super) fn run_all(&mut self) {
        self.queue(Purpose::Discard).clear();
        for queue in &mut self.queues {
            queue.drain(..).for_each(Waker::wake);
        }
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.queues.iter_mut().for_each(VecDeque::shrink_to_fit);
    }
}
