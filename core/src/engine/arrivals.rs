//! How long the inbound link has carried nothing.
//!
//! That tells a window which is too small from a link which is full. A round-trip time cannot, since it grows
//! with a longer path and with a queue alike.

use core::time::Duration;

use crate::time::{Time, scale};

/// A shorter silence may be the time that this end took over the previous read.
const SHORTEST_SILENCE: Duration = Duration::from_micros(250);

/// The recent rate is taken over this many bytes.
const SAMPLE_LEN: u64 = 64 * 1024;

/// TLS hands on nothing of a record until all of it has come, and its records end where frames do.
const RECORD_LEN: u64 = 16 * 1024;

#[derive(Debug, Default)]
pub(super) struct Arrivals {
    idle: Duration,
    latest_at: Time,
    /// A silence within a frame is the link's doing: the peer has sent the rest.
    is_within_frame: bool,
    sample_len: u64,
    sample_started_at: Time,
    /// How long a whole record took at the rate of the previous sample.
    record_time: Duration,
}

impl Arrivals {
    /// `len` bytes have come, which may end within a frame.
    #[inline]
    pub(super) fn note(&mut self, len: usize, is_within_frame: bool, now: Time) {
        self.idle += self.silence(len as u64, now);
        self.latest_at = now;
        self.is_within_frame = is_within_frame;
        self.sample_len += len as u64;
        if self.sample_len >= SAMPLE_LEN {
            let elapsed = now.duration_since(self.sample_started_at);
            self.record_time = scale(elapsed, RECORD_LEN, self.sample_len);
            self.sample_len = 0;
            self.sample_started_at = now;
        }
    }

    /// The sum of all silences so far.
    pub(super) fn idle(&self, now: Time) -> Duration {
        self.idle + self.silence(RECORD_LEN, now)
    }

    /// The time since the latest read, unless `len` bytes may have been on their way during it.
    #[inline]
    fn silence(&self, len: u64, now: Time) -> Duration {
        let gap = now.duration_since(self.latest_at);
        let is_idle = gap >= SHORTEST_SILENCE
            && !self.is_within_frame
            && gap > scale(self.record_time, 3 * len.min(RECORD_LEN), 2 * RECORD_LEN);
        if is_idle { gap } else { Duration::ZERO }
    }
}
