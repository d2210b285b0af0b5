//! Which of the tasks that have something to do the driver wakes in one turn.

use std::collections::VecDeque;
use std::time::Duration;

use super::deferred::{Deferred, Errand, Purpose};
use crate::time::Time;

/// With more, the answers of the first would wait for the work of the last, and the peer for both.
const WAKES_PER_TURN: usize = 64;

/// About one batch: what writers are to have ready. More would leave the cache before its turn came.
const BACKLOG: usize = 256 * 1024;

/// While others keep a backlog, a batch's worth of writers is woken for this many bytes written. It is
/// a little more than they bring, so that a backlog of their own making goes.
const WRITTEN_PER_REFILL: usize = BACKLOG + BACKLOG / 8;

/// No writer is held back longer, nor kept longer from the news of a reset or a flush.
const LONGEST_HOLD: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Pacing {
    ready: VecDeque<Errand>,
    /// They go behind this turn's readers. A task that comes late often finds its answer there too.
    flushed: VecDeque<Errand>,
    /// Each with the time by which it has to run.
    refills: VecDeque<(Time, Errand)>,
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
    pub(super) fn take_over(&mut self, now: Time, deferred: &mut Deferred) {
        while let Some(errand) = deferred.0.pop_front() {
            match errand.purpose {
                Purpose::Discard | Purpose::Wake => self.ready.push_back(errand),
                Purpose::Flushed => self.flushed.push_back(errand),
                Purpose::Refill => self.refills.push_back((now + LONGEST_HOLD, errand)),
            }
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
        // The driver comes back by itself behind several tasks. If the first of them woke it, an
        // executor that runs the latest woken task next would have it write each message alone.
        let is_wake = |errand: &&Errand| errand.purpose != Purpose::Discard;
        let was_crowded = (self
            .ready
            .iter()
            .chain(&self.flushed)
            .filter(is_wake)
            .nth(1))
        .is_some();
        let quota = run(&mut self.ready, WAKES_PER_TURN);
        run(&mut self.flushed, quota);
        if !self.flushed.is_empty() {
            self.ready.append(&mut self.flushed);
        }
        let has_more = !self.refills.is_empty() && self.refill(now, backlog);
        was_crowded || has_more
    }

    pub(super) fn wake_all(&mut self) {
        let refills = self.refills.drain(..).map(|(_, errand)| errand);
        let others = self.ready.drain(..).chain(self.flushed.drain(..));
        others.chain(refills).for_each(Errand::run);
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.ready.shrink_to_fit();
        self.flushed.shrink_to_fit();
        self.refills.shrink_to_fit();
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
        (self.refills.drain(..due)).for_each(|(_, errand)| errand.run());
        !self.refills.is_empty() && runs_dry
    }
}

/// Runs the oldest errands, and gives what is left of `quota`.
#[inline]
fn run(queue: &mut VecDeque<Errand>, mut quota: usize) -> usize {
    while quota > 0
        && let Some(errand) = queue.pop_front()
    {
        quota -= usize::from(errand.purpose != Purpose::Discard);
        errand.run();
    }
    quota
}
