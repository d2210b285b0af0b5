//! The settings that every wire has, and their setters.

use core::fmt::Debug;
use core::ops::RangeInclusive;
use core::time::Duration;

use crate::budget::Budget;
use crate::error::{Error, ErrorKind};

const KIB: u32 = 1024;
const MIB: u32 = 1024 * KIB;

/// No window and no budget is larger: both wires can announce this much.
pub(crate) const MAX_WINDOW: u32 = i32::MAX as u32;

/// How long the peer has to end its side after ours, unless `linger` is set.
pub(crate) const DEFAULT_LINGER: Duration = Duration::from_secs(10);

/// The limits for a peer that is not trusted.
pub(crate) const UNTRUSTED_MAX_IDLE: Duration = Duration::from_secs(5 * 60);
pub(crate) const UNTRUSTED_MAX_AGE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) max_own_streams: u32,
    pub(crate) max_peer_streams: u32,
    pub(crate) max_waiting_opens: u32,
    pub(crate) max_owed_replies: u32,
    pub(crate) low_watermark: usize,
    pub(crate) high_watermark: usize,
    pub(crate) wait_for_credit: bool,
    pub(crate) initial_window: u32,
    pub(crate) max_window: u32,
    pub(crate) receive_budget: u32,
    pub(crate) is_receive_budget_set: bool,
    pub(crate) keep_alive: Option<KeepAlive>,
    pub(crate) handshake_timeout: Duration,
    /// This and the next two are `None` unless the user has set them. A set one is a plain deadline,
    /// while the default gives a peer that shows signs of life more time.
    pub(crate) stall_timeout: Option<Duration>,
    pub(crate) accept_timeout: Option<Duration>,
    pub(crate) linger: Option<Duration>,
    pub(crate) close_timeout: Duration,
    pub(crate) budget: Option<Budget>,
    pub(crate) max_idle: Option<Duration>,
    pub(crate) max_age: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct KeepAlive {
    pub(crate) interval: Duration,
    pub(crate) timeout: Duration,
    /// The user has asked for these pings, so they go out whatever the peer may think of them.
    pub(crate) is_explicit: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_own_streams: 256,
            max_peer_streams: 1024,
            max_waiting_opens: 1 << 20,
            max_owed_replies: 1 << 16,
            low_watermark: 64 * KIB as usize,
            // A writer stops above it: at one whole batch, with no stray byte to send alone.
            high_watermark: 256 * KIB as usize - 1,
            wait_for_credit: false,
            initial_window: 256 * KIB,
            max_window: 16 * MIB,
            receive_budget: 128 * MIB,
            is_receive_budget_set: false,
            keep_alive: Some(KeepAlive {
                interval: Duration::from_secs(30),
                timeout: Duration::from_secs(20),
                is_explicit: false,
            }),
            handshake_timeout: Duration::from_secs(10),
            stall_timeout: None,
            accept_timeout: None,
            linger: None,
            close_timeout: Duration::from_secs(30),
            budget: None,
            max_idle: None,
            max_age: None,
        }
    }
}

pub(crate) fn in_range<T: PartialOrd + Debug>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T, Error> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    let reason = alloc::format!("{name} must be from {least:?} to {most:?}, not {value:?}");
    Err(Error::local(ErrorKind::InvalidSetting, reason))
}

pub(crate) fn timeout(name: &str, value: Duration) -> Result<Duration, Error> {
    if value >= Duration::from_millis(1) {
        return Ok(value);
    }
    let reason = alloc::format!("{name} must be 1ms or more, not {value:?}");
    Err(Error::local(ErrorKind::InvalidSetting, reason))
}

pub(crate) fn check_budget(budget: &Budget, least: usize) -> Result<(), Error> {
    let limit = budget.limit();
    if limit >= least {
        return Ok(());
    }
    let reason =
        alloc::format!("the budget must be {least} bytes or more on this wire, not {limit}");
    Err(Error::local(ErrorKind::InvalidSetting, reason))
}

/// Gives a wire's `Config`, which has a field `settings`, the setters that all wires share.
macro_rules! common_setters {
    (least_window: $least_window:expr, least_budget: $least_budget:expr) => {
        /// The preset for a peer that is not trusted, as on any server that others can reach. It sets the
        /// [`budget`](Self::budget), and unless you set them, [`max_idle`](Self::max_idle) to 5 minutes and
        /// [`max_age`](Self::max_age) to an hour.
        ///
        /// # Errors
        /// As for [`budget`](Self::budget).
        pub fn untrusted(mut self, budget: &$crate::Budget) -> Result<Self, $crate::Error> {
            use $crate::settings::{UNTRUSTED_MAX_AGE, UNTRUSTED_MAX_IDLE};
            self.settings.max_idle.get_or_insert(UNTRUSTED_MAX_IDLE);
            self.settings.max_age.get_or_insert(UNTRUSTED_MAX_AGE);
            self.budget(budget)
        }

        /// Has the connection's memory count against a [`Budget`](crate::Budget) that it shares with others. By
        /// default there is none.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if it is under 1 MiB on yamux, or 16 KiB on
        /// HTTP/2.
        pub fn budget(mut self, budget: &$crate::Budget) -> Result<Self, $crate::Error> {
            $crate::settings::check_budget(budget, $least_budget)?;
            self.settings.budget = Some(budget.clone());
            Ok(self)
        }

        /// How many streams this end has open at once; more wait their turn. The default is 256.
        #[must_use]
        pub fn max_own_streams(mut self, limit: u32) -> Self {
            self.settings.max_own_streams = limit;
            self
        }

        /// How many streams the peer may have at once; more are refused. Each may hold its initial window of
        /// unread bytes. The default is 1,024 on yamux and 256 on HTTP/2.
        #[must_use]
        #[doc(alias("max_concurrent_streams", "max_num_streams"))]
        pub fn max_peer_streams(mut self, limit: u32) -> Self {
            self.settings.max_peer_streams = limit;
            self
        }

        /// How many own streams may wait for the limit; one more fails. The default is 1,048,576.
        #[must_use]
        pub fn max_waiting_opens(mut self, limit: u32) -> Self {
            self.settings.max_waiting_opens = limit;
            self
        }

        /// How many pongs, refusals and acknowledgements may be owed to a peer that does not read them; one
        /// more ends the connection. The default is 65,536, more than one read can ask for.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 16.
        pub fn max_owed_replies(mut self, limit: u32) -> Result<Self, $crate::Error> {
            self.settings.max_owed_replies =
                $crate::settings::in_range("max_owed_replies", limit, 16..=u32::MAX)?;
            Ok(self)
        }

        /// A stream stops taking writes when more than `high` of its bytes are unwritten, and resumes below
        /// `low`. The defaults are 64 KiB and one byte less than 256 KiB.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) unless `1 <= low <= high`.
        #[doc(alias("backpressure", "max_send_buffer_size"))]
        pub fn watermarks(mut self, low: usize, high: usize) -> Result<Self, $crate::Error> {
            use $crate::settings::in_range;
            self.settings.high_watermark = in_range("the high watermark", high, 1..=usize::MAX)?;
            self.settings.low_watermark = in_range("the low watermark", low, 1..=high)?;
            Ok(self)
        }

        /// Whether a stream takes only bytes that the peer has given credit for, so that what a write has taken can be
        /// sent whether or not the peer reads on. A `send` still takes its `Bytes` whole. It is off by default.
        #[must_use]
        pub fn wait_for_credit(mut self, wait: bool) -> Self {
            self.settings.wait_for_credit = wait;
            self
        }

        /// A stream's receive window starts at `initial` bytes, and moves between that and `max` as the link
        /// needs. The defaults are 256 KiB and 16 MiB.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) unless `initial <= max` and both are below 2
        /// GiB. The least is 256 KiB on yamux, and 1 byte on HTTP/2.
        #[doc(alias("initial_window_size", "receive_window", "adaptive_window"))]
        pub fn stream_window(mut self, initial: u32, max: u32) -> Result<Self, $crate::Error> {
            use $crate::settings::{MAX_WINDOW, in_range};
            self.settings.initial_window = in_range(
                "the initial stream window",
                initial,
                $least_window..=MAX_WINDOW,
            )?;
            self.settings.max_window =
                in_range("the largest stream window", max, initial..=MAX_WINDOW)?;
            Ok(self)
        }

        /// How far the receive windows of one connection may grow in all. The default is 128 MiB. Memory is used only
        /// by bytes that have arrived and are unread. Unless this is called, busy streams may also borrow what idle
        /// ones have grown by, so yamux streams may hold up to three times the default.
        ///
        /// To bound the memory of many connections together, use [`budget`](Self::budget).
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 65,535 bytes, or from 2 GiB up.
        #[doc(alias("initial_connection_window_size", "max_connection_receive_window"))]
        pub fn receive_budget(mut self, bytes: u32) -> Result<Self, $crate::Error> {
            use $crate::settings::{MAX_WINDOW, in_range};
            self.settings.receive_budget = in_range("receive_budget", bytes, 65_535..=MAX_WINDOW)?;
            self.settings.is_receive_budget_set = true;
            Ok(self)
        }

        /// Pings after `interval` with no sign of the peer, and fails after `timeout` more. The defaults are 30
        /// s and 20 s. Unless this is called, an HTTP/2 client sends an empty SETTINGS frame in place of a PING
        /// that a gRPC server would count against it.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if either is below 1 ms.
        #[doc(alias("keepalive", "heartbeat"))]
        pub fn keep_alive(
            mut self,
            interval: core::time::Duration,
            timeout: core::time::Duration,
        ) -> Result<Self, $crate::Error> {
            self.settings.keep_alive = Some($crate::settings::KeepAlive {
                interval: $crate::settings::timeout("the keep-alive interval", interval)?,
                timeout: $crate::settings::timeout("the keep-alive timeout", timeout)?,
                is_explicit: true,
            });
            Ok(self)
        }

        /// Switches keep-alive off, so that a silent peer is never given up.
        #[must_use]
        pub fn no_keep_alive(mut self) -> Self {
            self.settings.keep_alive = None;
            self
        }

        $crate::settings::timeout_setters! {
            /// How long the peer has for its first frame. The default is 10 s.
            handshake_timeout,
            /// How long the transport may take no bytes before the connection fails, and how long a
            /// stream with no handle left may send nothing before it is reset. Unless it is set, both
            /// get 60 s if the peer is silent, and at least 6 minutes if it is heard.
            stall_timeout,
            /// How long a stream of the peer waits to be accepted before it is refused. Unless it is
            /// set, streams wait until the application has accepted none for 30 s.
            accept_timeout,
            /// How long to wait for the peer's end after ours, on a closing connection and on a
            /// finished stream with no handle left. Unless it is set, a connection waits until the peer
            /// is known to have its bytes and then 10 s, and a stream at least 6 minutes.
            linger,
            /// How long the graceful close may take that starts when the last async handle is
            /// dropped, or at [`max_idle`](Self::max_idle) or [`max_age`](Self::max_age). The default is 30 s.
            close_timeout,
            /// How long the connection may have no stream before it closes gracefully. Pings do not count. By
            /// default, and with `Duration::MAX`, there is no limit.
            #[doc(alias = "idle_timeout")]
            max_idle,
            /// How long the connection lasts before it closes gracefully, which gives running streams
            /// [`close_timeout`](Self::close_timeout) more. By default, and with `Duration::MAX`, there is no limit.
            #[doc(alias = "max_connection_age")]
            max_age,
        }
    };
}

macro_rules! timeout_setters {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 1 ms.
        pub fn $name(mut self, timeout: core::time::Duration) -> Result<Self, $crate::Error> {
            self.settings.$name = $crate::settings::timeout(stringify!($name), timeout)?.into();
            Ok(self)
        }
    )*};
}

pub(crate) use {common_setters, timeout_setters};
