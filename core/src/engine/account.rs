//! What one connection has reserved of a [`Budget`], and how much more it may have.
//!
//! It reserves before it allocates, and in steps, so that most calls touch nothing that is shared.

use core::time::Duration;

use super::progress::Progress;
use crate::budget::{Budget, Level, Loss};
use crate::error::{Error, ErrorKind};
use crate::time::{Time, at_rate};

/// What a connection holds without a reservation. It is part of the fixed amount for each connection.
const FREE: usize = 4 * 1024;

const STEPS: (usize, usize) = (256, 256 * 1024);

/// What a batch may pin. Only a budget with this much to spare has payload passed on without a copy.
const PINNING_ROOM: usize = 8 << 20;

/// How often a connection above its fair share looks at the budget. Nothing else could tell it of pressure.
const SHORT_LOOK: Duration = Duration::from_millis(100);

/// The same below its share, which shrinks as connections join.
const LONG_LOOK: Duration = Duration::from_secs(1);

/// What a connection may claim falls to [`Level::Stuck`] over this time without progress.
const STICKING_TIME: Duration = Duration::from_millis(500);

/// A connection counts as a hoarder for this long after it had streams shed.
const HOARDER_TIME: Duration = Duration::from_secs(10);

/// Writers count as starved for this long after one found no room. They try again at each look.
const STARVED_TIME: Duration = SHORT_LOOK.saturating_mul(3);

/// What memory is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Spare,
    Growth,
    Stream,
    /// A write or a buffer, which can be declined with nothing lost, and so is declined before input is.
    Output,
    /// Bytes that have arrived.
    Input,
    Upkeep,
}

#[derive(Debug)]
pub(super) struct Account {
    budget: Budget,
    reserved: usize,
    terms: Terms,
    pub(super) progress: Progress,
    hoarder_until: Time,
    /// A refusal marks it in the same way, but only for further streams.
    refused_until: Time,
    starved_until: Time,
    now: Time,
    looked_at: Option<Time>,
}

/// The budget as it was when the connection last touched it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Terms {
    /// Half of the budget, split evenly.
    pub(super) share: usize,
    pub(super) free: usize,
    pub(super) is_roomy: bool,
    pub(super) is_alone: bool,
    pub(super) is_under_pressure: bool,
}

impl Terms {
    /// A size for one of the connection's buffers: a `1 / divisor` part of its share, or of what is free.
    pub(super) fn portion(self, divisor: usize) -> usize {
        self.share.max(self.free / 4) / divisor
    }
}

impl Account {
    pub(super) fn new(budget: &Budget) -> Self {
        budget.join();
        let mut account = Self {
            budget: budget.clone(),
            reserved: 0,
            terms: Terms::default(),
            progress: Progress::default(),
            hoarder_until: Time::ZERO,
            refused_until: Time::ZERO,
            starved_until: Time::ZERO,
            now: Time::ZERO,
            looked_at: None,
        };
        account.read_terms();
        account
    }

    #[inline]
    pub(super) fn terms(&self) -> Terms {
        self.terms
    }

    pub(super) fn limit(&self) -> usize {
        self.budget.limit()
    }

    /// Whether the connection may hold `total` bytes, if need be by reserving more.
    #[inline]
    pub(super) fn cover(&mut self, total: usize, claim: Claim) -> bool {
        total <= FREE + self.reserved || self.reserve(total, claim)
    }

    /// Gives back what `held` bytes leave over, but for a step.
    #[inline]
    pub(super) fn trim(&mut self, held: usize) {
        let needed = held.saturating_sub(FREE);
        if self.reserved > needed + 2 * self.step() {
            self.release_above(needed + self.step());
        }
    }

    /// Gives back all that `held` bytes leave over.
    pub(super) fn release_surplus(&mut self, held: usize) {
        self.release_above(held.saturating_sub(FREE));
    }

    /// Takes the time, and says whether a look at the budget is due. The terms are fresh then.
    #[inline]
    pub(super) fn advance(&mut self, now: Time) -> bool {
        self.now = now;
        let is_due = self.looked_at.is_none_or(|at| at + SHORT_LOOK <= now);
        if is_due {
            self.looked_at = Some(now);
            self.read_terms();
        }
        is_due
    }

    /// `None` for a connection that has nothing to give back, and that `waits` for no room.
    #[inline]
    pub(super) fn next_look(&self, waits: bool) -> Option<Time> {
        let is_urgent = waits || (self.reserved > self.terms.share && !self.terms.is_alone);
        let period = if is_urgent { SHORT_LOOK } else { LONG_LOOK };
        (waits || self.reserved > 0).then(|| self.looked_at.unwrap_or_default() + period)
    }

    #[inline]
    pub(super) fn has_reservation(&self) -> bool {
        self.reserved > 0
    }

    /// Whether `held` bytes are more than the connection is sure to keep.
    #[inline]
    pub(super) fn is_above_share(&self, held: usize) -> bool {
        held > FREE + self.terms.share
    }

    /// Whether other connections need what this one holds, or its own writers do.
    #[inline]
    pub(super) fn is_in_the_way(&self, held: usize) -> bool {
        let has_rivals = !self.terms.is_alone || self.now < self.starved_until;
        self.terms.is_under_pressure && has_rivals && self.is_above_share(held)
    }

    pub(super) fn note_starved_writer(&mut self) {
        self.starved_until = self.now + STARVED_TIME;
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.progress.stuck_for(self.now) >= STICKING_TIME
    }

    pub(super) fn is_hoarder(&self) -> bool {
        self.now < self.hoarder_until && !self.terms.is_alone
    }

    pub(super) fn note_hoarding(&mut self) {
        self.hoarder_until = self.now + HOARDER_TIME;
    }

    /// The error for a stream that is not made.
    pub(super) fn refuse(&mut self) -> Error {
        self.refused_until = self.now + HOARDER_TIME;
        self.lose(Loss::Refusal).retry_safe()
    }

    /// Counts the loss, and gives its error.
    #[cold]
    pub(super) fn lose(&self, loss: Loss) -> Error {
        self.budget.count(loss);
        let (kind, what) = match loss {
            Loss::Refusal => (ErrorKind::Refused, "the stream was refused"),
            Loss::Reset => (ErrorKind::LimitExceeded, "the stream was reset"),
            Loss::Connection => (ErrorKind::LimitExceeded, "the connection was ended"),
        };
        let limit = self.limit();
        let reason =
            alloc::format!("{what}: the memory budget of {limit} bytes has no room (budget)");
        Error::local(kind, reason)
    }

    #[inline(never)]
    fn reserve(&mut self, total: usize, claim: Claim) -> bool {
        self.read_terms();
        let (missing, ceiling) = (total - FREE - self.reserved, self.ceiling(total, claim));
        let with_step = missing.saturating_add(self.step());
        let taken = [with_step, missing]
            .into_iter()
            .find(|bytes| self.budget.take(*bytes, ceiling));
        self.reserved += taken.unwrap_or(0);
        taken.is_some()
    }

    /// How full the budget may get by this claim.
    fn ceiling(&self, total: usize, claim: Claim) -> usize {
        let at = |level| self.budget.at(level);
        let is_barred = self.now < self.refused_until && !self.terms.is_alone;
        let by_standing = match claim {
            Claim::Spare => return at(Level::Spare),
            Claim::Growth => return at(Level::Half),
            Claim::Upkeep => at(Level::Moving).midpoint(at(Level::Full)),
            _ if self.is_hoarder() => at(Level::Half),
            Claim::Stream if is_barred => at(Level::Half),
            Claim::Stream | Claim::Input => self.ceiling_by_progress(),
            Claim::Output => self.ceiling_by_progress() - self.limit() / 16,
        };
        match self.is_above_share(total) {
            true => by_standing,
            false => by_standing.max(self.ceiling_within_share(total)),
        }
    }

    fn ceiling_by_progress(&self) -> usize {
        let at = |level| self.budget.at(level);
        if self.terms.is_alone {
            return at(Level::Moving);
        }
        let top = at(if self.progress.is_proven() {
            Level::Moving
        } else {
            Level::Unproven
        });
        let stuck_for = self.progress.stuck_for(self.now).min(STICKING_TIME);
        top - at_rate((top - at(Level::Stuck)) as u64, STICKING_TIME, stuck_for) as usize
    }

    /// Shares are not set aside, so the less a connection has of its own, the more of the last room it may take.
    /// That falls steeply, or a crowd of small newcomers would leave none for the connections that move.
    fn ceiling_within_share(&self, total: usize) -> usize {
        let (least, share) = (self.budget.at(Level::Unproven), self.terms.share.max(1));
        let left = (FREE + share).saturating_sub(total);
        let shrink = |room: usize| (room as u128 * left as u128 / share as u128) as usize;
        least + (0..4).fold(self.budget.at(Level::Full) - least, |room, _| shrink(room))
    }

    #[inline]
    fn step(&self) -> usize {
        (self.terms.share / 16).clamp(STEPS.0, STEPS.1)
    }

    fn release_above(&mut self, kept: usize) {
        if self.reserved > kept {
            self.budget.give_back(self.reserved - kept);
            self.reserved = kept;
            self.read_terms();
        }
    }

    fn read_terms(&mut self) {
        let budget = &self.budget;
        let (used, connections) = (budget.used(), budget.connections());
        self.terms = Terms {
            share: budget.at(Level::Half) / connections.max(1),
            free: budget.limit() - used,
            is_roomy: used.saturating_add(PINNING_ROOM) <= budget.at(Level::Spare),
            is_alone: connections <= 1,
            is_under_pressure: budget.is_under_pressure(),
        };
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.budget.give_back(self.reserved);
        self.budget.leave();
    }
}
