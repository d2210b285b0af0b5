//! The growth of receive windows, and the budget that pays for it.
//!
//! Credit cannot be taken back, so a window shrinks by withholding what its reader releases, and that of an idle
//! stream cannot shrink at all. But unused credit holds no memory. When a busy stream finds the budget spent, the
//! growth of idle ones is therefore *lent*: it stops counting until their bytes come.

use alloc::collections::BTreeMap;
use core::time::Duration;

use super::flow::{FlowRules, Window};
use super::tuning::{Link, Tuner};
use crate::key::Slot;
use crate::settings::Settings;
use crate::time::Time;

/// Bytes that come on lent credit may take the sum of all growth up to this many budgets.
const OVERDRAFT: u64 = 3;

/// A stream is idle after two credit times with no window update, and this long at least.
const LEAST_IDLE_TIME: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Growth {
    max_window: u32,
    budget: u64,
    /// A budget that the user has set is never overdrawn.
    may_lend: bool,
    charged: u64,
    next_lending: Time,
    /// Only streams that have had a window update, so that short and idle ones cost nothing.
    accounts: BTreeMap<Slot, Account>,
}

/// All amounts are bytes above the window's initial size.
#[derive(Debug)]
struct Account {
    tuner: Tuner,
    grown: u32,
    /// What `grown` is moving to.
    wanted: u32,
    /// The part of `grown` that is not lent.
    charged: u32,
}

impl Growth {
    pub(super) fn new(settings: &Settings, rules: FlowRules) -> Self {
        Self {
            max_window: settings.max_window,
            budget: rules.growth_budget.into(),
            may_lend: !settings.is_receive_budget_set,
            charged: 0,
            next_lending: Time::ZERO,
            accounts: BTreeMap::new(),
        }
    }

    pub(super) fn max_window(&self) -> u32 {
        self.max_window
    }

    pub(super) fn charged(&self) -> u64 {
        self.charged
    }

    /// Counts the update that is about to be made, and says whether the budget lacks room for [`resize`](Self::resize).
    pub(super) fn judge(&mut self, slot: Slot, window: &mut Window, link: &mut Link<'_>) -> bool {
        if !window.is_tuned() && window.size() >= self.max_window {
            return false;
        }
        window.set_tuned(true);
        let account = self.accounts.entry(slot).or_insert_with(|| Account {
            tuner: Tuner::new(window, link),
            grown: 0,
            wanted: 0,
            charged: 0,
        });
        let initial = window.size().saturating_sub(account.grown);
        if let Some(size) = account.tuner.judge(window, account.grown > 0, link) {
            account.wanted = (size.min(self.max_window.into()) as u32).saturating_sub(initial);
        }
        self.charged + u64::from(account.wanted.saturating_sub(account.charged)) > self.budget
    }

    pub(super) fn charged_and_wanted(&self, slot: Slot) -> (u32, u32) {
        let account = self.accounts.get(&slot);
        account.map_or((0, 0), |it| (it.charged, it.wanted))
    }

    /// Moves the window towards the size that it should have, as far as the budget allows and to a growth of `most`.
    pub(super) fn resize(&mut self, slot: Slot, window: &mut Window, most: u32) {
        let Some(account) = self.accounts.get_mut(&slot) else {
            return;
        };
        let room = u32::try_from(self.budget.saturating_sub(self.charged)).unwrap_or(u32::MAX);
        account.wanted = account
            .wanted
            .min(account.charged.saturating_add(room))
            .min(most);
        if account.wanted >= account.grown {
            window.grow(account.wanted - account.grown);
            account.grown = account.wanted;
        } else {
            account.grown -= window.shrink(account.grown - account.wanted);
        }
        let charge = account.charged.clamp(account.wanted, account.grown);
        account.charge(charge, &mut self.charged);
        window.set_lent(account.charged < account.grown);
    }

    /// The streams that have growth to lend if they are idle, and since when they have to be. `None` if those
    /// were looked for a moment ago.
    pub(super) fn lenders(&mut self, link: &Link<'_>) -> Option<(alloc::vec::Vec<Slot>, Duration)> {
        if !self.may_lend || link.now < self.next_lending {
            return None;
        }
        self.next_lending = link.now + LEAST_IDLE_TIME;
        let charged = self.accounts.iter().filter(|(_, it)| it.charged > 0);
        let idle_time = LEAST_IDLE_TIME.max(2 * link.credit_time());
        Some((charged.map(|(slot, _)| *slot).collect(), idle_time))
    }

    /// Lends the growth of an idle stream, but for what its `unread` bytes and a frame under way take up.
    pub(super) fn lend(&mut self, slot: Slot, window: &mut Window, unread: usize) {
        if let Some(account) = self.accounts.get_mut(&slot) {
            let unread = unread.max(window.taken_up());
            let charge = account.in_use(window, unread).min(account.charged);
            account.charge(charge, &mut self.charged);
            window.set_lent(account.charged < account.grown);
        }
    }

    /// Charges for the lent growth that `unread` bytes take up, whether or not the budget has room. True if that
    /// passes the overdraft.
    pub(super) fn recall(&mut self, slot: Slot, window: &Window, unread: usize) -> bool {
        let Some(account) = self.accounts.get_mut(&slot) else {
            return false;
        };
        let charge = account.in_use(window, unread);
        if charge <= account.charged {
            return false;
        }
        account.charge(charge, &mut self.charged);
        self.charged > OVERDRAFT * self.budget
    }

    /// Returns the growth of a window that will hold no more bytes to the budget.
    #[inline]
    pub(super) fn reclaim(&mut self, slot: Slot, window: &mut Window) {
        if window.is_tuned() {
            window.set_tuned(false);
            let account = self.accounts.remove(&slot);
            self.charged -= account.map_or(0, |account| u64::from(account.charged));
        }
    }

    pub(super) fn release_spare_memory(&mut self) {
        if self.accounts.is_empty() {
            self.accounts = BTreeMap::new();
        }
    }

    #[cfg(debug_assertions)]
    pub(super) fn charge_of(&self, slot: Slot) -> Option<u32> {
        Some(self.accounts.get(&slot)?.charged)
    }
}

impl Account {
    fn charge(&mut self, charge: u32, total: &mut u64) {
        debug_assert!(charge <= self.grown);
        *total = *total - u64::from(self.charged) + u64::from(charge);
        self.charged = charge;
    }

    /// How much of the growth `unread` bytes take up.
    fn in_use(&self, window: &Window, unread: usize) -> u32 {
        let initial = window.size().saturating_sub(self.grown);
        let unread = u32::try_from(unread).unwrap_or(u32::MAX);
        unread.saturating_sub(initial).min(self.grown)
    }
}
