//! Limits how many tasks the driver wakes in one turn.

use alloc::collections::VecDeque;
use core::task::Waker;
use core::time::Duration;

use super::deferred::{Deferred, Purpose};
use crate::time::Time;

/// With more wakes in a turn, the first tasks' responses would wait for the last tasks' work, and
/// the peer would sit idle meanwhile.
const WAKES_PER_TURN: usize = 64;

/// If more than this many `Purpose::Wake` tasks are ready, tasks whose flush is complete normally
/// wait for the next turn.
const FEW_WAKES: usize = 8;

/// Wakers beyond this many are woken at once. Without the cap the queue would grow without bound,
/// since a task that polls many streams adds wakers faster than turns remove them.
const MAX_POSTPONED: usize = 1024;

/// How many bytes writers should keep queued: about one batch. More would fall out of the CPU cache
/// before being sent.
const BACKLOG: usize = 256 * 1024;

/// While the backlog is above [`BACKLOG`], one batch's worth of writers is woken each time this
/// many bytes are written. It exceeds what those writers add, so that the backlog shrinks.
const WRITTEN_PER_REFILL: usize = BACKLOG + BACKLOG / 8;

/// The longest delay of a writer's wake. It also bounds how late a delayed writer learns of a reset
/// or a flush.
const MAX_WAKE_DELAY: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Pacing {
    pub(super) deferred: Deferred,
    /// Writers whose wake is delayed, oldest first, each with its deadline.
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

    /// When the oldest delayed writer must be woken.
    #[inline]
    pub(super) fn deadline(&self) -> Option<Time> {
        self.refills.front().map(|(at, _)| *at)
    }

    /// Wakes this turn's share of tasks. `backlog` is the number of bytes still queued to send.
    /// Returns true if the driver must be polled again at once.
    #[inline]
    pub(super) fn end_turn(&mut self, now: Time, backlog: u64) -> bool {
        let woke_several = self.deferred.has_wakers && self.wake_some(now);
        let has_more = !self.refills.is_empty() && self.refill(now, backlog);
        woke_several || has_more
    }

    pub(super) fn wake_all(&mut self) {
        self.deferred.run_all();
        self.wake_writers();
    }

    pub(super) fn wake_writers(&mut self) {
        self.refills.drain(..).for_each(|(_, waker)| waker.wake());
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.deferred.release_spare_memory();
        self.refills.shrink_to_fit();
    }

    /// Wakes up to a turn's quota of tasks, and returns true if more than one was ready. The driver
    /// then yields, to run after them. If the first task woke it instead, an executor with a LIFO
    /// slot would make it write each message separately.
    fn wake_some(&mut self, now: Time) -> bool {
        let deferred = &mut self.deferred;
        if deferred.queue(Purpose::Refill).is_empty()
            && let Some((waker, is_wake)) = deferred.take_only()
        {
            if is_wake {
                waker.wake();
            }
            return false;
        }
        while deferred.queue(Purpose::Discard).pop_front().is_some() {}
        while let Some(waker) = deferred.queue(Purpose::Refill).pop_front() {
            self.refills.push_back((now + MAX_WAKE_DELAY, waker));
        }
        let ready = deferred.queue(Purpose::Wake).len();
        let flushed = deferred.queue(Purpose::Flushed).len();
        // Split the ready tasks evenly over turns, so that both ends of the connection stay equally
        // busy.
        let mut quota = match ready {
            0..=FEW_WAKES => WAKES_PER_TURN,
            _ => ready.div_ceil(ready.div_ceil(WAKES_PER_TURN)),
        };
        quota = quota.max((ready + flushed).saturating_sub(MAX_POSTPONED));
        for purpose in [Purpose::Wake, Purpose::Flushed] {
            let queue = deferred.queue(purpose);
            let count = quota.min(queue.len());
            quota -= count;
            queue.drain(..count).for_each(Waker::wake);
        }
        // Postponed flush wakes go first in the next turn. By then the task's response has often
        // arrived too, which saves it a second wake.
        deferred.promote_flushed();
        deferred.has_wakers = !deferred.queue(Purpose::Wake).is_empty();
        ready + flushed > 1
    }

    /// Wakes writers as fast as the transport takes their bytes. True if it has to be called again at once.
    fn refill(&mut self, now: Time, backlog: u64) -> bool {
        let is_backlog_low = backlog <= BACKLOG.max(self.high_watermark) as u64;
        let mut due = self.refills.partition_point(|(at, _)| *at <= now);
        if is_backlog_low || self.written_since_refill >= WRITTEN_PER_REFILL {
            let per_batch = (BACKLOG / self.high_watermark.max(1)).max(1);
            due = due.max(per_batch).min(self.refills.len());
            self.written_since_refill =
                self.written_since_refill.saturating_sub(WRITTEN_PER_REFILL);
        }
        self.refills
            .drain(..due)
            .for_each(|(_, waker)| waker.wake());
        !self.refills.is_empty() && is_backlog_low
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
                pacing.deferred.push(purpose, Some(Waker::noop().clone()));
            }
            assert!(pacing.end_turn(Time::ZERO, 0));
            assert!(pacing.deferred.queue(Purpose::Wake).len() <= MAX_POSTPONED);
        }
    }
}
