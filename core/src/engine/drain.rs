//! How fast the transport takes bytes, and so how long a batch may be.
//!
//! Nothing can pass a batch that is out. A batch is therefore what the transport takes in [`BATCH_TIME`].

use core::time::Duration;

use crate::batch::MAX_BATCH_LEN;
use crate::time::{Time, at_rate};

const BATCH_TIME: Duration = Duration::from_millis(20);

/// Headers cost about 1% of frames this long.
const MIN_BATCH_LEN: usize = 1024;

/// Before anything is measured. It takes 33 ms at 1 Mbit/s, and half a second at 64 kbit/s.
const FIRST_BATCH_LEN: usize = 4096;

/// A rate is taken over at least this long. An empty socket buffer fills at once whatever the link, and one of
/// 128 KiB then earns no more than the first batch.
const PERIOD: Duration = Duration::from_millis(640);

/// A period with less waiting shows only what the application had to send.
const TELLING_WAIT: Duration = Duration::from_millis(80);

#[derive(Debug)]
pub(super) struct Drain {
    batch_len: usize,
    period: Period,
    /// How long the previous period was, if the transport drew it out by taking its bytes in bursts.
    span: Duration,
    previous_hold: Duration,
}

#[derive(Debug, Default)]
struct Period {
    started_at: Time,
    written: u64,
    waited: Duration,
    longest_hold: Duration,
}

impl Default for Drain {
    fn default() -> Self {
        Self {
            batch_len: FIRST_BATCH_LEN,
            period: Period::default(),
            span: PERIOD,
            previous_hold: Duration::ZERO,
        }
    }
}

impl Drain {
    #[inline]
    pub(super) fn batch_len(&self) -> usize {
        self.batch_len
    }

    /// The longest that a new frame has lately had to wait for the batch before it.
    pub(super) fn hold(&self) -> Duration {
        self.period.longest_hold.max(self.previous_hold)
    }

    /// After `waited`, the transport has taken `len` bytes of a batch that was made `held` ago, or flushed it.
    #[inline]
    pub(super) fn note(&mut self, len: usize, waited: Duration, held: Duration, now: Time) {
        self.period.waited += waited;
        self.period.longest_hold = self.period.longest_hold.max(held);
        if self.period.started_at + PERIOD <= now {
            self.end_period(now);
        }
        self.period.written += len as u64;
        if self.batch_len < MAX_BATCH_LEN {
            self.batch_len = self.batch_len.max(self.earned_len());
        }
    }

    fn end_period(&mut self, now: Time) {
        self.span = PERIOD;
        if self.period.waited >= TELLING_WAIT {
            let elapsed = now.duration_since(self.period.started_at);
            self.span = elapsed.min(PERIOD + self.period.waited);
            self.batch_len = self.earned_len();
        }
        self.previous_hold = self.period.longest_hold;
        self.period = Period {
            started_at: now,
            ..Period::default()
        };
    }

    fn earned_len(&self) -> usize {
        let len = at_rate(self.period.written, self.span, BATCH_TIME);
        len.clamp(MIN_BATCH_LEN as u64, MAX_BATCH_LEN as u64) as usize
    }
}
