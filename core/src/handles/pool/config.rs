use std::time::Duration;

use crate::error::Error;
use crate::settings::{in_range, timeout};

/// The settings of a [`Pool`](crate::Pool), on either wire. Start from `PoolConfig::default()`.
#[derive(Clone, Debug)]
pub struct PoolConfig {
    pub(super) min_connections: usize,
    pub(super) max_connections: usize,
    pub(super) max_waiting_opens: usize,
    pub(in crate::handles) wait_timeout: Duration,
    pub(super) connect_timeout: Duration,
    pub(super) max_idle: Duration,
    pub(in crate::handles) first_pause: Duration,
    pub(in crate::handles) longest_pause: Duration,
    pub(super) fails_fast: bool,
    #[cfg(feature = "http")]
    pub(in crate::handles) max_replay: usize,
}

impl Default for PoolConfig {
    fn default() -> Self {
        Self {
            min_connections: 0,
            max_connections: 16,
            max_waiting_opens: 1 << 16,
            wait_timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(5),
            max_idle: Duration::from_secs(90),
            first_pause: Duration::from_millis(50),
            longest_pause: Duration::from_secs(2),
            fails_fast: false,
            #[cfg(feature = "http")]
            max_replay: 256 * 1024,
        }
    }
}

impl PoolConfig {
    /// How many connections take new streams. The pool keeps `min` open even when they are idle, and uses them in turn,
    /// which spreads the work over cores. It adds more when all are at their stream limit. The defaults are 0 and 16.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) unless `min <= max` and `1 <= max`.
    pub fn connections(mut self, min: usize, max: usize) -> Result<Self, Error> {
        self.max_connections = in_range("the most connections", max, 1..=usize::MAX)?;
        self.min_connections = in_range("the fewest connections", min, 0..=max)?;
        Ok(self)
    }

    /// How many callers may wait for a stream; one more fails. The default is 65,536.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) for 0.
    pub fn max_waiting_opens(mut self, limit: usize) -> Result<Self, Error> {
        self.max_waiting_opens = in_range("max_waiting_opens", limit, 1..=usize::MAX)?;
        Ok(self)
    }

    /// How long a caller waits for a stream. The retries of a request get as long again, together. The default is 10 s.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 1 ms.
    pub fn wait_timeout(mut self, limit: Duration) -> Result<Self, Error> {
        self.wait_timeout = timeout("wait_timeout", limit)?;
        Ok(self)
    }

    /// How long an attempt may take, from the call of `connect` to the peer's first answer. The default is 5 s.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 1 ms.
    pub fn connect_timeout(mut self, limit: Duration) -> Result<Self, Error> {
        self.connect_timeout = timeout("connect_timeout", limit)?;
        Ok(self)
    }

    /// How long a connection may have no stream before it is closed, which can take a quarter longer. The default is
    /// 90 s.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 1 ms.
    pub fn max_idle(mut self, limit: Duration) -> Result<Self, Error> {
        self.max_idle = timeout("max_idle", limit)?;
        Ok(self)
    }

    /// The pause after a failure, which doubles from `first` to `longest` while failures go on. Each pause is shortened by
    /// up to a half, at random. The defaults are 50 ms and 2 s.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) unless `1 ms <= first <= longest`.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Result<Self, Error> {
        self.first_pause = timeout("the first pause", first)?;
        self.longest_pause = in_range("the longest pause", longest, first..=Duration::MAX)?;
        Ok(self)
    }

    /// Whether a caller fails at once when the target is known to be down, or the most connections are at their stream
    /// limit. The pool then tries to connect until it succeeds, also with no caller. It is off by default.
    #[must_use]
    pub fn fail_fast(mut self, fail: bool) -> Self {
        self.fails_fast = fail;
        self
    }

    /// How many bytes of a request's body are kept for a retry, until its response comes. Each frame of the body counts
    /// 64 bytes more. The default is 256 KiB.
    #[cfg(feature = "http")]
    #[must_use]
    pub fn max_replay(mut self, bytes: usize) -> Self {
        self.max_replay = bytes;
        self
    }
}
