//! Time as an input.

use core::ops::Add;
use core::time::Duration;

/// A moment, counted in nanoseconds from an origin that the caller picks.
///
/// Arithmetic saturates. A machine that is given an earlier time than before keeps the later one.
///
/// ```
/// use sansmux::Time;
///
/// let origin = std::time::Instant::now();
/// let now = Time::ZERO + origin.elapsed();
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The origin.
    pub const ZERO: Self = Self(0);

    /// The value to which a deadline saturates.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The moment that lies `nanos` nanoseconds after the origin.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// Nanoseconds since the origin.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// The time from `earlier` to this moment, or zero if `earlier` is later.
    pub const fn duration_since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        let seconds = duration.as_secs().saturating_mul(1_000_000_000);
        let nanos = seconds.saturating_add(duration.subsec_nanos().into());
        Self(self.0.saturating_add(nanos))
    }
}

/// A timeout that a call without the current time can request. It starts when the time is next
/// known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Countdown {
    requested: Option<Duration>,
    at: Option<Time>,
}

impl Countdown {
    /// Requests a timeout, counted from the next [`arm`](Self::arm). A running countdown can only
    /// get shorter.
    pub(crate) fn request(&mut self, timeout: Duration) {
        self.requested = Some(self.requested.map_or(timeout, |other| other.min(timeout)));
    }

    #[inline]
    pub(crate) fn arm(&mut self, now: Time) {
        if let Some(timeout) = self.requested {
            self.requested = None;
            self.at = earliest([self.at, Some(now + timeout)]);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.requested.is_some() || self.at.is_some()
    }

    /// A countdown that is requested but not armed is due at once, so that a tick arms it.
    #[inline]
    pub(crate) fn deadline(&self, now: Time) -> Option<Time> {
        self.requested.map(|_| now).or(self.at)
    }

    /// True once, when the time has run out.
    pub(crate) fn expire(&mut self, now: Time) -> bool {
        self.at.take_if(|at| *at <= now).is_some()
    }
}

#[inline]
pub(crate) fn earliest<const N: usize>(deadlines: [Option<Time>; N]) -> Option<Time> {
    let mut least = u64::MAX;
    let mut is_any = false;
    for deadline in &deadlines {
        least = least.min(deadline.map_or(u64::MAX, Time::as_nanos));
        is_any |= deadline.is_some();
    }
    is_any.then_some(Time(least))
}

/// How many bytes move in `time`, at the rate of `bytes` in `elapsed`.
pub(crate) fn at_rate(bytes: u64, elapsed: Duration, time: Duration) -> u64 {
    let moved = u128::from(bytes).saturating_mul(time.as_nanos()) / elapsed.as_nanos().max(1);
    u64::try_from(moved).unwrap_or(u64::MAX)
}

/// `duration` times a fraction.
#[inline]
pub(crate) fn scale(duration: Duration, numerator: u64, denominator: u64) -> Duration {
    let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
    Duration::from_nanos(nanos.saturating_mul(numerator) / denominator.max(1))
}
