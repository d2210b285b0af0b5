//! Wakers to wake or drop after the lock is released, because either can run arbitrary code.

use alloc::collections::VecDeque;
use core::task::Waker;

#[derive(Default)]
pub(super) struct Deferred {
    /// One queue for each [`Purpose`].
    queues: [VecDeque<Waker>; 4],
    /// False only if every queue is empty. It spares the hot path four length checks.
    pub(super) has_wakers: bool,
}

/// Why a waker is queued. The driver paces each purpose differently.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Wake,
    /// Wake a task whose flush is complete.
    Flushed,
    /// Wake a blocked writer, which will refill its stream to the high watermark.
    Refill,
    /// Drop the waker without waking it.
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
            self.has_wakers = true;
        }
    }

    /// Stores `waker` in `place`, and defers dropping the one that it replaces.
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

    /// If exactly one waker is queued, takes it and says whether to wake it. The queues keep their
    /// allocations.
    #[inline]
    pub(super) fn take_only(&mut self) -> Option<(Waker, bool)> {
        if self.queues.iter().map(VecDeque::len).sum::<usize>() != 1 {
            return None;
        }
        self.has_wakers = false;
        let is_wake = self.queue(Purpose::Discard).is_empty();
        let waker = self.queues.iter_mut().find_map(VecDeque::pop_front)?;
        Some((waker, is_wake))
    }

    /// Queues the tasks whose flush is complete behind the others that are to be woken.
    pub(super) fn promote_flushed(&mut self) {
        let [wake, flushed, ..] = &mut self.queues;
        wake.append(flushed);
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
