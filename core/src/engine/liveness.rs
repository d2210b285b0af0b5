//! Signs of the peer, and the deadlines that tell a dead one from a slow one.

use core::time::Duration;

use crate::error::{Error, ErrorKind};
use crate::settings::{DEFAULT_LINGER, KeepAlive, Settings};
use crate::time::{Countdown, Time, earliest};

/// How long a silent peer may hold up a write or an orphan, unless `stall_timeout` is set.
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A peer that is heard may pause for 5 minutes. The rest is for the news that it has gone on.
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 60);

/// The worst link that is allowed for: Linux's largest default send buffer, at 64 kbit/s.
const DEEPEST_BUFFER: u64 = 4 << 20;
const SLOWEST_BYTES_PER_SECOND: u64 = 8000;

#[derive(Debug)]
pub(super) struct Liveness {
    keep_alive: Option<KeepAlive>,
    handshake_timeout: Duration,
    stall_timeout: Option<Duration>,
    linger: Option<Duration>,
    handshake: Countdown,
    /// The last sign of the peer; `None` until the machine is first told the time.
    heard_at: Option<Time>,
    /// When the keep-alive ping of the present silence was queued.
    pinged_at: Option<Time>,
    /// When the peer last showed that it reads what we send.
    read_at: Time,
    bytes_sent: u64,
    bytes_received: u64,
}

/// What the deadlines depend on elsewhere in the connection.
#[derive(Clone, Copy, Debug)]
pub(super) struct Circumstances {
    pub(super) reads_frames: bool,
    pub(super) can_ping: bool,
    /// When the transport last made progress, if it is being waited for.
    pub(super) blocked_since: Option<Time>,
}

impl Liveness {
    pub(super) fn new(settings: &Settings) -> Self {
        let mut handshake = Countdown::default();
        handshake.request(settings.handshake_timeout);
        Self {
            keep_alive: settings.keep_alive,
            handshake_timeout: settings.handshake_timeout,
            stall_timeout: settings.stall_timeout,
            linger: settings.linger,
            handshake,
            heard_at: None,
            pinged_at: None,
            read_at: Time::ZERO,
            bytes_sent: 0,
            bytes_received: 0,
        }
    }

    #[inline]
    pub(super) fn keep_alive(&self) -> Option<KeepAlive> {
        self.keep_alive
    }

    pub(super) fn is_stall_timeout_set(&self) -> bool {
        self.stall_timeout.is_some()
    }

    pub(super) fn is_linger_set(&self) -> bool {
        self.linger.is_some()
    }

    pub(super) fn linger(&self) -> Duration {
        self.linger.unwrap_or(DEFAULT_LINGER)
    }

    pub(super) fn bytes_sent(&self) -> u64 {
        self.bytes_sent
    }

    #[inline]
    pub(super) fn bytes_received(&self) -> u64 {
        self.bytes_received
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.handshake.arm(now);
        self.heard_at.get_or_insert(now);
    }

    #[inline]
    pub(super) fn note_sent(&mut self, len: usize) {
        self.bytes_sent += len as u64;
    }

    #[inline]
    pub(super) fn note_received(&mut self, len: usize, now: Time) {
        self.bytes_received += len as u64;
        self.note_alive_at(now);
    }

    #[inline]
    pub(super) fn take_back_received(&mut self, len: usize) {
        self.bytes_received -= len as u64;
    }

    #[inline]
    pub(super) fn note_alive_at(&mut self, at: Time) {
        if Some(at) > self.heard_at {
            self.heard_at = Some(at);
            self.pinged_at = None;
        }
    }

    #[inline]
    pub(super) fn note_peer_reads(&mut self, now: Time) {
        self.read_at = now;
    }

    #[inline]
    pub(super) fn note_first_frame(&mut self) {
        self.handshake = Countdown::default();
    }

    /// The last sign of the peer, or `start` if that is later.
    fn silent_since(&self, start: Time) -> Time {
        self.heard_at.map_or(start, |at| at.max(start))
    }

    /// How long a peer that is heard may show no progress. Bytes to it, and its answer, may first have to
    /// get through a buffer on a slow link.
    pub(super) fn longest_pause(&self) -> Duration {
        let buffered =
            self.bytes_sent.min(DEEPEST_BUFFER) + self.bytes_received.min(DEEPEST_BUFFER);
        LONGEST_PAUSE + Duration::from_secs(buffered / SLOWEST_BYTES_PER_SECOND)
    }

    /// How long the peer may be silent: longer than keep-alive allows, where that is on.
    pub(super) fn longest_silence(&self) -> Duration {
        self.keep_alive.map_or(self.longest_pause(), |it| {
            DEFAULT_STALL_TIMEOUT.max(it.interval.saturating_add(it.timeout))
        })
    }

    /// When a wait for the peer that began at `since` is given up, if the peer last got on at `moved_at`.
    pub(super) fn stall_deadline(&self, since: Time, moved_at: Time) -> Time {
        if let Some(timeout) = self.stall_timeout {
            return since + timeout;
        }
        let if_silent = self.silent_since(since) + DEFAULT_STALL_TIMEOUT;
        let if_heard = since.max(moved_at) + self.longest_pause();
        if_silent.min(if_heard)
    }

    /// When half of the silence has passed that would end a wait which began at `since`.
    pub(super) fn halfway_to_stall(&self, since: Time) -> Option<Time> {
        let at = self.silent_since(since) + DEFAULT_STALL_TIMEOUT / 2;
        self.stall_timeout.is_none().then_some(at)
    }

    #[inline]
    pub(super) fn deadline(&self, now: Time, circumstances: Circumstances) -> Option<Time> {
        earliest([
            self.handshake.deadline(now),
            self.keep_alive_deadline(circumstances),
            self.write_deadline(circumstances),
        ])
    }

    /// Gives the keep-alive's settings if its ping is due.
    ///
    /// # Errors
    /// If the peer is given up.
    pub(super) fn tick(
        &mut self,
        now: Time,
        circumstances: Circumstances,
    ) -> Result<Option<KeepAlive>, Error> {
        let has_passed = |deadline: Option<Time>| deadline.is_some_and(|at| at <= now);
        if self.handshake.expire(now) && circumstances.reads_frames {
            let timeout = self.handshake_timeout;
            return Err(timed_out(
                "sent no first frame",
                timeout,
                "handshake_timeout",
            ));
        }
        if has_passed(self.write_deadline(circumstances)) {
            let waited = now.duration_since(circumstances.blocked_since.unwrap_or(now));
            let whole_seconds = Duration::from_secs(waited.as_secs());
            let timeout = self.stall_timeout.unwrap_or(whole_seconds);
            return Err(timed_out("took no bytes", timeout, "stall_timeout"));
        }
        let is_due = has_passed(self.keep_alive_deadline(circumstances));
        match self.keep_alive.filter(|_| is_due) {
            Some(keep_alive) if self.pinged_at.replace(now).is_some() => Err(timed_out(
                "answered no ping",
                keep_alive.timeout,
                "keep_alive",
            )),
            due => Ok(due),
        }
    }

    fn keep_alive_deadline(&self, circumstances: Circumstances) -> Option<Time> {
        let keep_alive = self.keep_alive.filter(|_| circumstances.can_ping)?;
        match self.pinged_at {
            Some(pinged_at) => Some(pinged_at + keep_alive.timeout),
            None => Some(self.heard_at? + keep_alive.interval),
        }
    }

    fn write_deadline(&self, circumstances: Circumstances) -> Option<Time> {
        Some(self.stall_deadline(circumstances.blocked_since?, self.read_at))
    }
}

fn timed_out(what: &str, timeout: Duration, setting: &str) -> Error {
    let reason = alloc::format!("the peer {what} within {timeout:?} ({setting})");
    Error::peer(ErrorKind::TimedOut, reason)
}
