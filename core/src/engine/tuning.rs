//! The size that a stream's receive window should have.
//!
//! It is judged once a *round*: from a window update until the stream has read a byte that needed that update.
//! If the window limits the stream, a round lasts as long as credit takes to come back, and the link is idle for
//! part of it. If the link is the limit it is never idle, and if the reader is, its queue is never empty.

use core::time::Duration;

use super::flow::Window;
use super::pings::Pings;
use crate::time::{Time, at_rate};

/// A link that is idle for less than this part of a round counts as full.
const IDLE_DIVISOR: u32 = 24;

/// A window that has grown has its round-trip time checked this often, so that it can shrink.
const RECHECK: Duration = Duration::from_secs(1);

/// A ping's answer holds for two rounds, and this much longer.
const SAMPLE_LIFE: Duration = Duration::from_millis(100);

/// A shorter round trip counts as this. Credit also waits for both ends' work on the bytes, such as encryption, in
/// pauses that are too short to be seen as idle time.
const LEAST_ROUND_TRIP: Duration = Duration::from_micros(500);

/// What the connection has measured of its link.
pub(super) struct Link<'a> {
    pub(super) now: Time,
    /// See [`Arrivals::idle`](super::arrivals::Arrivals::idle).
    pub(super) idle: Duration,
    /// See [`Drain::hold`](super::drain::Drain::hold).
    pub(super) hold: Duration,
    pub(super) pings: &'a mut Pings,
}

impl Link<'_> {
    /// How long credit took to come back when that was last measured, with both ends' queues.
    pub(super) fn credit_time(&self) -> Duration {
        self.pings.latest_rtt().unwrap_or_default() + self.hold
    }
}

#[derive(Debug)]
pub(super) struct Tuner {
    started_at: Time,
    idle_at_start: Duration,
    /// How much the stream could read without the update that began the round.
    covered: u64,
    /// The window before that update resized it.
    size_at_start: u64,
    read: u64,
    /// The shortest credit time since the window last left the link idle. Any more is a queue that it has built.
    clear_time: Duration,
}

/// What a round has shown.
struct Round {
    size: u64,
    read: u64,
    elapsed: Duration,
    idle: Duration,
    /// The reader has had to wait for bytes.
    has_starved: bool,
    /// The reader has been over half a window behind.
    has_lagged: bool,
}

impl Tuner {
    /// For a window's first update, which ends its first round.
    pub(super) fn new(window: &Window, link: &mut Link<'_>) -> Self {
        // With bytes of ours under way, the shortest round trip says little of how long credit takes.
        if !link.pings.is_payload_confirmed() {
            link.pings.request_sample(link.now, Duration::ZERO);
        }
        Self {
            started_at: window.updated_at(),
            idle_at_start: link.idle,
            covered: 0,
            size_at_start: window.size().into(),
            read: 0,
            clear_time: Duration::ZERO,
        }
    }

    /// Counts the update that is about to be made. At the end of a round, gives a new size if the window
    /// should have one.
    pub(super) fn judge(
        &mut self,
        window: &mut Window,
        is_grown: bool,
        link: &mut Link<'_>,
    ) -> Option<u64> {
        self.read += u64::from(window.released());
        let elapsed = link.now.duration_since(self.started_at);
        // A window that is far too large would take long to read through.
        let is_overdue = elapsed > SAMPLE_LIFE.max(4 * link.credit_time());
        if self.read <= self.covered && !is_overdue {
            return None;
        }
        let (has_starved, has_lagged) = window.take_reader_signs();
        let round = Round {
            size: core::mem::replace(&mut self.size_at_start, window.size().into()),
            read: core::mem::take(&mut self.read),
            elapsed,
            idle: link.idle.saturating_sub(self.idle_at_start).min(elapsed),
            has_starved,
            has_lagged,
        };
        self.started_at = link.now;
        self.idle_at_start = link.idle;
        self.covered = window.size().saturating_sub(window.released()).into();
        let size = self.size_after(&round, window, link);
        if size > Some(window.size().into()) || (round.has_starved && round.is_link_idle()) {
            link.pings.request_sample(link.now, Duration::ZERO);
        } else if is_grown {
            link.pings.request_sample(link.now, RECHECK);
        }
        size
    }

    fn size_after(&mut self, round: &Round, window: &Window, link: &mut Link<'_>) -> Option<u64> {
        let (size, step) = (u64::from(window.size()), u64::from(window.update_step()));
        let min_rtt = match link.pings.min_rtt()? {
            // A clock that shows no round trip shows no rate either.
            Duration::ZERO => Duration::ZERO,
            measured => measured.max(LEAST_ROUND_TRIP),
        };
        // The shortest round trip has no queue in it, so a stream may have this even on a full link, where it
        // would otherwise never catch up with older ones.
        let by_min_rtt = Some((round.read_in(min_rtt * 3 / 2).saturating_add(step)).min(2 * size))
            .filter(|wanted| *wanted > size && round.has_starved && link.pings.validate_min_rtt());
        if link.pings.sampled_at() + 2 * round.elapsed + SAMPLE_LIFE < link.now {
            return by_min_rtt;
        }
        let credit_time = link.credit_time();
        if round.is_limited_by_window(credit_time) {
            self.clear_time = credit_time;
            return by_min_rtt.max(Some(round.filling_size(credit_time)).filter(|it| *it > size));
        }
        self.clear_time = self.clear_time.min(credit_time);
        let clear_time = self.clear_time.max(min_rtt + link.hold);
        let needed = match round.has_starved {
            true => round.carried_in(clear_time),
            false => round.read_in(clear_time),
        };
        let is_excessive = size.saturating_sub(step) / 2 > needed;
        by_min_rtt.or(is_excessive.then(|| needed * 3 / 2 + step))
    }
}

impl Round {
    fn is_link_idle(&self) -> bool {
        self.idle > self.elapsed / IDLE_DIVISOR
    }

    /// What takes much longer than credit does has waited for the sender or for the reader.
    fn is_limited_by_window(&self, credit_time: Duration) -> bool {
        let is_explained = self.idle <= 2 * credit_time && self.elapsed <= 8 * credit_time;
        self.has_starved && self.is_link_idle() && is_explained
    }

    /// The size that would have left the link no idle time.
    ///
    /// It has next to no margin: a margin queues at the peer and delays the peer's own credit, and with data
    /// going both ways each window would then outgrow the other.
    fn filling_size(&self, credit_time: Duration) -> u64 {
        // A reader that fell behind may not manage the rate of the link.
        let most = match self.has_lagged {
            true => self.read_in(4 * credit_time),
            false => 32 * self.size,
        };
        let missing = self.carried_in(self.idle + self.elapsed / 32);
        self.size.saturating_add(missing).min(most)
    }

    /// How much the stream reads in `time`.
    fn read_in(&self, time: Duration) -> u64 {
        at_rate(self.read, self.elapsed, time)
    }

    /// How much it would get in `time` if the link were never idle.
    fn carried_in(&self, time: Duration) -> u64 {
        at_rate(self.read, self.elapsed - self.idle, time)
    }
}
