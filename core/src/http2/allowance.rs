//! Allowances for frames that cost work and achieve nothing.

use core::time::Duration;

use super::violation::over_limit;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;
use crate::time::Time;

/// A spent allowance is whole again after this long.
const REFILL_PERIOD: Duration = Duration::from_secs(30);

/// It refills with time, and by one for each useful frame, so a busy honest peer never runs out.
#[derive(Debug)]
pub(super) struct Allowance {
    limit: u32,
    spent: u32,
    refilled_at: Time,
    how: Misbehaviour,
    what: &'static str,
    setting: &'static str,
}

impl Allowance {
    pub(super) fn new(
        limit: u32,
        how: Misbehaviour,
        what: &'static str,
        setting: &'static str,
    ) -> Self {
        Self {
            limit,
            spent: 0,
            refilled_at: Time::ZERO,
            how,
            what,
            setting,
        }
    }

    pub(super) fn spend(&mut self, now: Time) -> Result<(), Error> {
        self.spend_many(1, now)
    }

    pub(super) fn spend_many(&mut self, count: u32, now: Time) -> Result<(), Error> {
        let elapsed = now.duration_since(self.refilled_at).as_nanos();
        let refill = elapsed * u128::from(self.limit) / REFILL_PERIOD.as_nanos();
        if refill > 0 {
            self.spent = self
                .spent
                .saturating_sub(u32::try_from(refill).unwrap_or(u32::MAX));
            self.refilled_at = now;
        }
        if count > self.limit - self.spent {
            let what = alloc::format!("{} more than {} times", self.what, self.limit);
            return Err(over_limit(self.how, what, self.setting));
        }
        self.spent += count;
        Ok(())
    }

    #[inline]
    pub(super) fn earn(&mut self) {
        self.spent = self.spent.saturating_sub(1);
    }
}
