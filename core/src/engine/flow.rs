//! Flow control: the credit to send, and the windows to receive.
//!
//! A byte takes up *capacity* in its stream's window, and on HTTP/2 in the connection's, from its arrival until
//! it is *released*, mostly by being read. Released capacity goes back to the peer in a window update.

use core::mem::take;
use core::time::Duration;

use crate::settings::Settings;
use crate::time::Time;

/// A slow reader can take many minutes over half a window. So that its peer does not take it for one that has
/// stopped, it sends a window update this often.
const PROGRESS_REPORT: Duration = Duration::from_secs(10);

/// Window updates go by halves of a small window. A large one has them more often, since what is released and
/// not yet announced fills no link.
const LEAST_STEP: u32 = 128 * 1024;
const STEPS_PER_WINDOW: u32 = 32;

/// From a gigabyte a second, the wakes that each update costs both ends matter more, and updates are this far apart.
const BRISK_STEP: u32 = 512 * 1024;

/// The numbers that a wire fixes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FlowRules {
    /// The credit with which a stream starts in either direction, until the ends say otherwise.
    pub(crate) initial_credit: u32,
    /// The same for the whole connection, on a wire that has such a window. Its size is the receive budget.
    pub(crate) connection_credit: Option<u32>,
    /// How far the windows of streams may grow, all together.
    pub(crate) growth_budget: u32,
    /// Whether a peer that has sent its FIN still wants to hear that its bytes are being read.
    pub(crate) reports_reads_after_fin: bool,
}

/// The flow control of a connection, apart from what each stream keeps.
#[derive(Debug)]
pub(super) struct Flow {
    /// The credit with which a new stream sends.
    initial_credit: u32,
    /// The size of a new stream's window, and how much of that the peer knows of.
    initial_window: u32,
    assumed_window: u32,
    reports_reads_after_fin: bool,
    /// The next read is reported, however little it releases.
    owes_progress_report: bool,
    connection: Option<Window>,
    /// The most credit that the peer is given for the connection at a time, for a memory budget's sake.
    credit_cap: u32,
}

impl Flow {
    pub(super) fn new(settings: &Settings, rules: FlowRules) -> Self {
        let connection = |assumed| Window::new(settings.receive_budget, assumed, Time::ZERO);
        Self {
            initial_credit: rules.initial_credit,
            initial_window: settings.initial_window,
            assumed_window: rules.initial_credit,
            reports_reads_after_fin: rules.reports_reads_after_fin,
            owes_progress_report: false,
            connection: rules.connection_credit.map(connection),
            credit_cap: u32::MAX,
        }
    }

    #[inline]
    pub(super) fn initial_credit(&self) -> u32 {
        self.initial_credit
    }

    pub(super) fn initial_window(&self) -> u32 {
        self.initial_window
    }

    /// Says by how much the credit of every stream moves (RFC 9113, 6.9.2).
    pub(super) fn set_initial_credit(&mut self, credit: u32) -> i64 {
        i64::from(credit) - i64::from(core::mem::replace(&mut self.initial_credit, credit))
    }

    #[inline]
    pub(super) fn new_window(&self, now: Time) -> Window {
        Window::new(self.initial_window, self.assumed_window, now)
    }

    /// For a size that the peer is told for all streams at once. Gives the size that it knew before.
    pub(super) fn set_initial_window(&mut self, size: u32) -> u32 {
        self.initial_window = size;
        core::mem::replace(&mut self.assumed_window, size)
    }

    pub(super) fn set_owes_progress_report(&mut self, owes: bool) {
        self.owes_progress_report = owes;
    }

    /// Whether a stream's peer, which watches for progress, has gone long without news of bytes that are read.
    #[inline]
    pub(super) fn is_progress_report_due(&self, window: &Window, has_fin: bool, now: Time) -> bool {
        let is_watched = match has_fin {
            true => self.reports_reads_after_fin && window.released > 0,
            false if self.owes_progress_report => window.released > 0,
            false => window.is_below_threshold(),
        };
        is_watched && window.updated_at + PROGRESS_REPORT <= now
    }

    /// Spends the peer's credit for the whole connection, or says how little it has.
    #[inline]
    pub(super) fn charge_connection(&mut self, len: u32) -> Result<(), usize> {
        self.connection
            .as_mut()
            .map_or(Ok(()), |window| window.charge(len))
    }

    pub(super) fn is_connection_exhausted(&self) -> bool {
        self.connection
            .as_ref()
            .is_some_and(|window| window.credit.available() == 0)
    }

    /// True if the connection is then due a window update.
    #[inline]
    pub(super) fn release_connection(&mut self, len: usize) -> bool {
        self.connection.as_mut().is_some_and(|window| {
            window.release(len);
            window.capped_update(self.credit_cap).is_some()
        })
    }

    /// True if the connection is then due a window update.
    #[inline]
    pub(super) fn cap_connection_credit(&mut self, most: usize) -> bool {
        let cap = u32::try_from(most).unwrap_or(u32::MAX);
        core::mem::replace(&mut self.credit_cap, cap) != cap && self.release_connection(0)
    }

    /// The connection's window update, if one is due.
    #[inline]
    pub(super) fn take_connection_update(&mut self) -> Option<u32> {
        let window = self.connection.as_mut()?;
        let increment = window.capped_update(self.credit_cap)?;
        window.released -= increment;
        window.credit.0 += i64::from(increment);
        Some(increment)
    }
}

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
        debug_assert!(bytes <= self.available());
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

/// A receive window. Its size is the peer's credit, plus what is unread, plus what is released.
#[derive(Debug)]
pub(super) struct Window {
    size: u32,
    credit: Credit,
    /// Capacity that the reader is done with and that the peer has not been told of.
    released: u32,
    updated_at: Time,
    /// [`Growth`](super::growth::Growth) has an account for it, and whether that has lent credit.
    is_tuned: bool,
    is_lent: bool,
    /// Since they were last taken, bytes have arrived to an empty queue, and to one of over half the window.
    has_starved: bool,
    has_lagged: bool,
    /// Its latest update was for more than a byte a nanosecond.
    is_brisk: bool,
}

impl Window {
    /// A window of `size`, of which the peer assumes `assumed` until it is told more.
    fn new(size: u32, assumed: u32, now: Time) -> Self {
        Self {
            size: size.max(assumed),
            credit: Credit::new(assumed),
            released: size.saturating_sub(assumed),
            updated_at: now,
            is_tuned: false,
            is_lent: false,
            has_starved: false,
            has_lagged: false,
            is_brisk: false,
        }
    }

    pub(super) fn size(&self) -> u32 {
        self.size
    }

    pub(super) fn released(&self) -> u32 {
        self.released
    }

    pub(super) fn credit(&self) -> usize {
        self.credit.available()
    }

    /// The capacity that is charged and not yet released.
    pub(super) fn taken_up(&self) -> usize {
        ((self.size.saturating_sub(self.released)) as usize).saturating_sub(self.credit.available())
    }

    pub(super) fn updated_at(&self) -> Time {
        self.updated_at
    }

    #[inline]
    pub(super) fn is_tuned(&self) -> bool {
        self.is_tuned
    }

    pub(super) fn set_tuned(&mut self, is_tuned: bool) {
        self.is_tuned = is_tuned;
        self.is_lent &= is_tuned;
    }

    #[inline]
    pub(super) fn is_lent(&self) -> bool {
        self.is_lent
    }

    pub(super) fn set_lent(&mut self, is_lent: bool) {
        self.is_lent = is_lent;
    }

    /// Bytes are about to join `unread` others.
    #[inline]
    pub(super) fn note_arrival(&mut self, unread: usize) {
        self.has_starved |= unread == 0;
        self.has_lagged |= unread > (self.size / 2) as usize;
    }

    /// Whether the reader has starved, and whether it has lagged.
    pub(super) fn take_reader_signs(&mut self) -> (bool, bool) {
        (take(&mut self.has_starved), take(&mut self.has_lagged))
    }

    pub(super) fn grow(&mut self, bytes: u32) {
        self.size += bytes;
        self.release(bytes as usize);
    }

    /// Withholds up to `bytes` of the released capacity, and says how much. Some is always left for an update,
    /// or a slow reader would look like one that has stopped.
    pub(super) fn shrink(&mut self, bytes: u32) -> u32 {
        let withheld = bytes.min(self.released - self.released.div_ceil(16));
        self.size = self.size.saturating_sub(withheld);
        self.released -= withheld;
        withheld
    }

    /// Spends the peer's credit, or says how little it has.
    #[inline]
    pub(super) fn charge(&mut self, len: u32) -> Result<(), usize> {
        if len as usize > self.credit.available() {
            return Err(self.credit.available());
        }
        self.credit.spend(len as usize);
        Ok(())
    }

    #[inline]
    pub(super) fn release(&mut self, len: usize) {
        let len = u32::try_from(len).unwrap_or(u32::MAX);
        self.released = self.released.saturating_add(len);
    }

    /// How much released capacity makes an update due.
    #[inline]
    pub(super) fn update_step(&self) -> u32 {
        let least = if self.is_brisk {
            BRISK_STEP
        } else {
            LEAST_STEP
        };
        (self.size / 2).min(least.max(self.size / STEPS_PER_WINDOW))
    }

    #[inline]
    pub(super) fn is_update_due(&self) -> bool {
        self.is_whole_step(self.released)
    }

    #[inline]
    fn is_whole_step(&self, len: u32) -> bool {
        // The first comparison spares most reads the second.
        len >= LEAST_STEP.min(self.size / 2) && len >= self.update_step().max(1)
    }

    /// Follows a change of the initial window, which moves the peer's credit with no window update.
    pub(super) fn shift(&mut self, from: u32, to: u32) {
        self.size = self.size.saturating_sub(from).saturating_add(to);
        self.credit.0 += i64::from(to) - i64::from(from);
    }

    /// Turns the released capacity into credit, and gives the increment to tell the peer.
    #[inline]
    pub(super) fn take_update(&mut self, now: Time) -> u32 {
        let increment = take(&mut self.released);
        self.credit.0 += i64::from(increment);
        let elapsed = now.duration_since(self.updated_at).as_nanos();
        self.is_brisk = (1..increment.into()).contains(&elapsed);
        self.updated_at = now;
        increment
    }

    /// Whether an update would at least double the peer's credit. That suits a window of which unread bytes
    /// may hold most, where half of the size would never be released.
    #[inline]
    fn is_below_threshold(&self) -> bool {
        self.released > 0 && i64::from(self.released) >= self.credit.0
    }

    /// The connection's update that is due, if the peer is to have at most `cap` of credit.
    #[inline]
    fn capped_update(&self, cap: u32) -> Option<u32> {
        let credit = self.credit.available() as u32;
        let increment = self.released.min(cap.saturating_sub(credit));
        (self.is_whole_step(increment) || increment >= credit.max(1)).then_some(increment)
    }
}
