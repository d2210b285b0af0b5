//! Which of the tasks that have something to do the driver wakes in one turn.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use super::deferred::{Deferred, Purpose};
use crate::time::Time;

/// With more, the answers of the first would wait for the work of the last, and the peer for both.
const WAKES_PER_TURN: usize = 64;

/// A turn with more tasks than this to wake leaves those whose flush is complete to the next.
const FEW_WAKES: usize = 8;

/// Any more are woken at once. A task that polls many streams leaves wakers faster than turns use them.
const MAX_POSTPONED: usize = 1024;

/// About one batch: what writers are to have ready. More would leave the cache before its turn came.
const BACKLOG: usize = 256 * 1024;

/// While others keep a backlog, a batch's worth of writers is woken for this many bytes written. It is
/// a little more than they bring, so that a backlog of their own making goes.
const WRITTEN_PER_REFILL: usize = BACKLOG + BACKLOG / 8;

/// No writer is held back longer, nor kept longer from the news of a reset or a flush.
const LONGEST_HOLD: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Pacing {
    pub(super) deferred: Deferred,
    /// Writers that wait for their turn, each with the time by which it has to be woken.
    refills: VecDeque<(Time, Waker)>,
    high_watermark: usize,
    written_since_refill: usize,
}

impl Pacing {
    pub(super) fn new(high_watermark: usize) -> Self {
        Self {
            high_watermark,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn count_written(&mut self, bytes: usize) {
        let written = self.written_since_refill.saturating_add(bytes);
        self.written_since_refill = written.min(2 * WRITTEN_PER_REFILL);
    }

    /// When the driver has to come back for the writers that it holds.
    #[inline]
    pub(super) fn deadline(&self) -> Option<Time> {
        self.refills.front().map(|(at, _)| *at)
    }

    /// Ends a turn that leaves `backlog` bytes waiting for the transport. True if
    /// the driver has to come back at once.
    #[inline]
    pub(super) fn end_turn(&mut self, now: Time, backlog: u64) -> bool {
        let was_crowded = self.deferred.has_news && self.wake_some(now);
        let has_more = !self.refills.is_empty() && self.refill(now, backlog);
        was_crowded || has_more
    }

    pub(super) fn wake_all(&mut self) {
        self.deferred.run_all();
        self.refills.drain(..).for_each(|(_, waker)| waker.wake());
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.deferred.release_spare_memory();
        self.refills.shrink_to_fit();
    }

    /// True if there were several to wake. The driver then comes back by itself behind them: if the first
    /// woke it, an executor that runs the latest woken task next would have it write each message alone.
    fn wake_some(&mut self, now: Time) -> bool {
        let deferred = &mut self.deferred;
        while deferred.queue(Purpose::Discard).pop_front().is_some() {}
        while let Some(waker) = deferred.queue(Purpose::Refill).pop_front() {
            self.refills.push_back((now + LONGEST_HOLD, waker));
        }
        let [ready, flushed] = [Purpose::Wake, Purpose::Flushed].map(|it| deferred.queue(it).len());
        // Equal parts keep both ends equally busy.
        let mut quota = match ready {
            0..=FEW_WAKES => WAKES_PER_TURN,
            _ => ready.div_ceil(ready.div_ceil(WAKES_PER_TURN)),
        };
        quota = quota.max((ready + flushed).saturating_sub(MAX_POSTPONED));
        for purpose in [Purpose::Wake, Purpose::Flushed] {
            while quota > 0
                && let Some(waker) = deferred.queue(purpose).pop_front()
            {
                quota -= 1;
                waker.wake();
            }
        }
        // The rest go first in the next turn. A task that comes late often finds its answer there too.
        while let Some(waker) = deferred.queue(Purpose::Flushed).pop_front() {
            deferred.queue(Purpose::Wake).push_back(waker);
        }
        deferred.has_news = !deferred.queue(Purpose::Wake).is_empty();
        ready + flushed > 1
    }

    /// Wakes writers as fast as the transport takes their bytes. True if it has to be called again at once.
    fn refill(&mut self, now: Time, backlog: u64) -> bool {
        let runs_dry = backlog <= BACKLOG.max(self.high_watermark) as u64;
        let mut due = self.refills.partition_point(|(at, _)| *at <= now);
        if runs_dry || self.written_since_refill >= WRITTEN_PER_REFILL {
            let per_batch = (BACKLOG / self.high_watermark.max(1)).max(1);
            due = due.max(per_batch).min(self.refills.len());
            self.written_since_refill =
                self.written_since_refill.saturating_sub(WRITTEN_PER_REFILL);
        }
        (self.refills.drain(..due)).for_each(|(_, waker)| waker.wake());
        !self.refills.is_empty() && runs_dry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wakers_that_come_faster_than_turns_use_them_do_not_pile_up() {
        let mut pacing = Pacing::default();
        for purpose in [Purpose::Wake, Purpose::Flushed].repeat(10) {
            for _ in 0..1000 {
                (pacing.deferred).push(purpose, Some(Waker::noop().clone()));
            }
            assert!(pacing.end_turn(Time::ZERO, 0));
            assert!(pacing.deferred.queue(Purpose::Wake).len() <= MAX_POSTPONED);
        }
    }
}
