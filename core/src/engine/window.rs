//! Flow-control arithmetic.

use core::time::Duration;

use crate::time::Time;

/// How many bytes may still be sent. It can fall below zero when a window is shrunk.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Credit(i64);

/// More credit than the wire allows.
#[derive(Debug)]
pub(crate) struct Overflow;

impl Credit {
    pub(crate) fn new(bytes: u32) -> Self {
        Self(bytes.into())
    }

    #[inline]
    pub(crate) fn available(self) -> usize {
        usize::try_from(self.0.max(0)).unwrap_or(usize::MAX)
    }

    /// `bytes` is at most what is available.
    #[inline]
    pub(crate) fn spend(&mut self, bytes: usize) {
        self.0 -= bytes as i64;
    }

    pub(crate) fn add(&mut self, change: i64, ceiling: u32) -> Result<(), Overflow> {
        let sum = self.0.saturating_add(change);
        if sum > i64::from(ceiling) {
            return Err(Overflow);
        }
        self.0 = sum;
        Ok(())
    }
}

/// A receive window. Its size is the peer's credit, plus what is unread, plus the refund.
#[derive(Debug)]
pub(crate) struct Window {
    size: u32,
    /// The part of `size` that the budget paid for.
    grown: u32,
    credit: Credit,
    /// Bytes that the reader is done with and that the peer has not been told of.
    refund: u32,
    granted_at: Time,
}

impl Window {
    /// A window of `size`, of which the peer assumes `assumed` until it is told more.
    pub(crate) fn new(size: u32, assumed: u32, now: Time) -> Self {
        Self {
            size: size.max(assumed),
            grown: 0,
            credit: Credit::new(assumed),
            refund: size.saturating_sub(assumed),
            granted_at: now,
        }
    }

    pub(crate) fn size(&self) -> u32 {
        self.size
    }

    /// Spends the peer's credit, or says how little it has.
    #[inline]
    pub(crate) fn charge(&mut self, bytes: u32) -> Result<(), usize> {
        if bytes as usize > self.credit.available() {
            return Err(self.credit.available());
        }
        self.credit.spend(bytes as usize);
        Ok(())
    }

    #[inline]
    pub(crate) fn refund(&mut self, bytes: usize) {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        self.refund = self.refund.saturating_add(bytes);
    }

    #[inline]
    pub(crate) fn is_grant_due(&self) -> bool {
        self.refund > 0 && self.refund >= self.size / 2
    }

    /// Whether a connection's window is due a grant. Unread streams may hold most of it, so the
    /// measure is what the peer has left, not the size.
    #[inline]
    pub(crate) fn runs_low(&self) -> bool {
        self.refund > 0 && i64::from(self.refund) >= self.credit.0
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.credit.available() == 0
    }

    /// Whether the peer has gone `period` without learning of bytes that are read.
    #[inline]
    pub(crate) fn is_refund_older_than(&self, period: Duration, now: Time) -> bool {
        self.granted_at + period <= now && self.refund > 0
    }

    /// Follows a change of the initial window, which moves the peer's credit with no frame.
    pub(crate) fn shift(&mut self, from: u32, to: u32) {
        self.size = self.size.saturating_sub(from).saturating_add(to);
        self.credit.0 += i64::from(to) - i64::from(from);
    }

    /// Turns the refund into credit, and says how much to tell the peer.
    pub(crate) fn grant(&mut self, now: Time) -> u32 {
        let amount = core::mem::take(&mut self.refund);
        self.credit.0 += i64::from(amount);
        self.granted_at = now;
        amount
    }

    /// Whether the window is what limits its stream, given the round-trip time with no queue in it.
    ///
    /// Credit goes back by half windows, so a stream needs twice what it reads in a round trip, and
    /// a margin. A slow link or a slow reader lowers that rate, and so stops the growth.
    pub(crate) fn is_the_limit(&self, now: Time, base_rtt: Duration) -> bool {
        const ROUND_TRIPS: u128 = 3;
        let elapsed = now.duration_since(self.granted_at).as_nanos();
        u128::from(self.refund) * ROUND_TRIPS * base_rtt.as_nanos()
            > u128::from(self.size) * elapsed
    }

    /// Doubles the window as far as the limits allow, and says how many bytes that took.
    pub(crate) fn grow(&mut self, max_size: u32, budget_left: u32) -> u32 {
        let room = max_size.saturating_sub(self.size);
        let extra = self.size.min(room).min(budget_left);
        self.size += extra;
        self.grown += extra;
        self.refund(extra as usize);
        extra
    }

    /// Gives back what the budget paid.
    pub(crate) fn take_growth(&mut self) -> u32 {
        core::mem::take(&mut self.grown)
    }
}
