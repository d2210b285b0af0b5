//! Pings, round-trip time, and finding a dead peer.

use alloc::collections::VecDeque;
use core::task::Poll;
use core::time::Duration;

use super::Engine;
use super::framing::Work;
use crate::error::{Error, ErrorKind};
use crate::key::PingKey;
use crate::settings::{KeepAlive, Settings};
use crate::time::{Countdown, Time, earliest};

/// Further pings wait for a pong. go-yamux drops the pongs that it owes beyond 32.
const MAX_UNANSWERED_PINGS: usize = 16;

/// Keep-alive pings go beyond that, up to this, since on a slow link they wait for minutes to be answered.
const MAX_UNANSWERED_KEEP_ALIVES: usize = 256;

/// A peer that is heard may pause for 5 minutes. The rest is for the news that it has gone on.
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 60);

/// The worst link that is allowed for: Linux's largest default send buffer, at 64 kbit/s.
const DEEPEST_BUFFER: u64 = 4 << 20;
const SLOWEST_BYTES_PER_SECOND: u64 = 8000;

/// The base round-trip time is trusted after this many samples; the first often includes start-up.
const TRUSTED_SAMPLES: u8 = 4;

/// A longer round-trip time is acted on before it is trusted, since more samples would take long.
const QUICK_SAMPLE: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct Liveness {
    handshake: Countdown,
    /// The last sign of the peer; `None` until the machine is first told the time.
    heard_at: Option<Time>,
    /// When the keep-alive ping of the present silence was queued.
    probed_at: Option<Time>,
    /// Pings are numbered from 1, and sent until `sent` reaches `wanted`.
    wanted: u64,
    sent: u64,
    /// The latest that has to be a real ping, and the latest that is a keep-alive.
    literal: u64,
    keep_alive: u64,
    /// The first ping behind all payload so far. Its answer proves that the peer has received that.
    behind_payload: u64,
    /// The first ping behind the latest end of a stream.
    behind_end: u64,
    /// When the peer last showed that it reads what we send.
    read_at: Time,
    /// When each unanswered ping was framed. The last is number `sent`.
    unanswered: VecDeque<Time>,
    /// The latest keep-alive ping, which meets no queue and so shows if the path has changed.
    idle_ping: u64,
    samples: u8,
    pub(super) latest_rtt: Option<Duration>,
    pub(super) base_rtt: Option<Duration>,
}

impl Liveness {
    pub(super) fn new(settings: &Settings) -> Self {
        let mut handshake = Countdown::default();
        handshake.request(settings.handshake_timeout);
        Self {
            handshake,
            heard_at: None,
            probed_at: None,
            wanted: 0,
            sent: 0,
            literal: 0,
            keep_alive: 0,
            behind_payload: 0,
            behind_end: 0,
            read_at: Time::ZERO,
            unanswered: VecDeque::new(),
            idle_ping: 0,
            samples: 0,
            latest_rtt: None,
            base_rtt: None,
        }
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.handshake.arm(now);
        self.heard_at.get_or_insert(now);
    }

    /// The peer was alive at `at`.
    #[inline]
    pub(super) fn saw_peer(&mut self, at: Time) {
        if Some(at) > self.heard_at {
            self.heard_at = Some(at);
            self.probed_at = None;
        }
    }

    /// The ping to frame now, if one is wanted.
    #[inline]
    pub(super) fn take_ping(&mut self, now: Time) -> Option<Work> {
        if self.sent >= self.wanted {
            return None;
        }
        let limit = if self.keep_alive > self.sent {
            MAX_UNANSWERED_KEEP_ALIVES
        } else {
            MAX_UNANSWERED_PINGS
        };
        if self.unanswered.len() >= limit {
            return None;
        }
        let number = self.number_ping(now);
        Some(if number <= self.literal {
            Work::Ping(number)
        } else {
            Work::Probe(number)
        })
    }

    #[inline]
    pub(super) fn note_payload(&mut self) {
        self.behind_payload = self.sent + 1;
    }

    #[inline]
    pub(super) fn note_end_of_stream(&mut self) {
        self.note_payload();
        self.behind_end = self.behind_payload;
    }

    pub(super) fn awaits_pong(&self) -> bool {
        self.answered() < self.wanted.max(self.sent)
    }

    pub(super) fn is_payload_confirmed(&self) -> bool {
        self.answered() >= self.behind_payload
    }

    /// The ping to frame behind the last payload, if there is none yet. No limit holds it back.
    pub(super) fn take_last_ping(&mut self, now: Time) -> Option<Work> {
        (self.sent < self.behind_payload).then(|| Work::Ping(self.number_ping(now)))
    }

    /// The ping to frame behind the latest end of a stream, if there is none yet.
    pub(super) fn take_ping_behind_end(&mut self, now: Time) -> Option<Work> {
        self.wanted = self.wanted.max(self.behind_end);
        self.take_ping(now)
    }

    fn number_ping(&mut self, now: Time) -> u64 {
        self.sent += 1;
        self.unanswered.push_back(now);
        self.sent
    }

    /// Whether a window may grow on the word of the base round-trip time. While that rests on too
    /// few samples, this asks for another.
    pub(super) fn vouch_for_base_rtt(&mut self) -> bool {
        if self.samples >= TRUSTED_SAMPLES {
            return true;
        }
        if self.unanswered.is_empty() {
            self.want_ping();
        }
        self.base_rtt >= Some(QUICK_SAMPLE)
    }

    fn want_ping(&mut self) -> u64 {
        self.wanted = self.wanted.max(self.sent + 1);
        self.wanted
    }

    fn answered(&self) -> u64 {
        self.sent - self.unanswered.len() as u64
    }
}

impl<S: Default> Engine<S> {
    pub(crate) fn ping(&mut self) -> PingKey {
        self.needs_poll = true;
        self.liveness.literal = self.liveness.want_ping();
        PingKey {
            machine: self.id,
            number: self.liveness.literal,
        }
    }

    /// Asks for a ping of the engine's own, and gives its number.
    pub(super) fn probe(&mut self) -> u64 {
        self.needs_poll = true;
        self.liveness.want_ping()
    }

    /// The last sign of the peer, or `start` if that is later.
    pub(super) fn silent_since(&self, start: Time) -> Time {
        self.liveness.heard_at.map_or(start, |at| at.max(start))
    }

    /// The peer has sent what only reading our bytes gives it cause for, such as credit.
    #[inline]
    pub(crate) fn note_peer_reads(&mut self) {
        self.liveness.read_at = self.now;
    }

    /// How long a peer that is heard may show no progress. Bytes to it, and its answer, may first have to
    /// get through a buffer on a slow link.
    pub(super) fn longest_pause(&self) -> Duration {
        let buffered = |bytes: u64| bytes.min(DEEPEST_BUFFER);
        let under_way = buffered(self.counters.bytes_sent) + buffered(self.counters.bytes_received);
        LONGEST_PAUSE + Duration::from_secs(under_way / SLOWEST_BYTES_PER_SECOND)
    }

    /// Starts with `count` pings, which give windows a round-trip time and make a quiet peer speak.
    pub(crate) fn start_with_pings(&mut self, count: u64) {
        self.liveness.wanted = count;
    }

    pub(crate) fn is_answered(&self, ping: PingKey) -> bool {
        ping.number <= self.liveness.answered()
    }

    pub(crate) fn pong(&self, ping: PingKey) -> Poll<Result<Duration, Error>> {
        if ping.machine != self.id {
            return Poll::Ready(Err(Error::misuse("the ping belongs to another connection")));
        }
        match (self.liveness.latest_rtt, &self.life.no_writes) {
            (Some(rtt), _) if self.is_answered(ping) => Poll::Ready(Ok(rtt)),
            (_, Some(error)) => Poll::Ready(Err(error.clone())),
            _ => Poll::Pending,
        }
    }

    /// Takes a pong, which `answers` compares with the number of a ping. A stray one is ignored.
    pub(crate) fn receive_pong(&mut self, answers: impl Fn(u64) -> bool) {
        let liveness = &mut self.liveness;
        let first = liveness.answered() + 1;
        let Some(index) = (first..=liveness.sent).position(answers) else {
            return;
        };
        let Some(sent_at) = liveness.unanswered.drain(..=index).next_back() else {
            return;
        };
        if liveness.answered() == liveness.idle_ping {
            liveness.base_rtt = None;
        }
        self.sample_round_trip(sent_at);
        self.events.pong = true;
        self.note_peer_reads();
        self.linger_if_confirmed();
    }

    /// A frame that was made at `sent_at` has been answered.
    pub(crate) fn sample_round_trip(&mut self, sent_at: Time) {
        let (liveness, rtt) = (&mut self.liveness, self.now.duration_since(sent_at));
        liveness.base_rtt = Some(liveness.base_rtt.map_or(rtt, |base| base.min(rtt)));
        liveness.latest_rtt = Some(rtt);
        liveness.samples = liveness.samples.saturating_add(1);
    }

    /// Input has arrived. The sender's keep-alive ping may be far behind it in some buffer, so an end
    /// that has only listened for an interval speaks up unasked.
    #[inline]
    pub(super) fn ping_if_quiet(&mut self) {
        if let Some(keep_alive) = self.settings.keep_alive
            && let Some(spoke_at) = self.outbox.spoke_at()
            && spoke_at + keep_alive.interval <= self.now
        {
            self.want_keep_alive(keep_alive);
        }
    }

    fn want_keep_alive(&mut self, keep_alive: KeepAlive) -> u64 {
        let number = self.probe();
        self.liveness.keep_alive = number;
        if keep_alive.is_explicit {
            self.liveness.literal = number;
        }
        number
    }

    /// The peer has sent its first frame.
    #[inline]
    pub(crate) fn handshake_done(&mut self) {
        self.liveness.handshake = Countdown::default();
    }

    pub(super) fn liveness_deadline(&self) -> Option<Time> {
        let handshake = self.liveness.handshake.deadline(self.now);
        earliest([handshake, self.keep_alive_deadline(), self.stall_deadline()])
    }

    pub(super) fn check_liveness(&mut self) -> Result<(), Error> {
        let now = self.now;
        let passed = |deadline: Option<Time>| deadline.is_some_and(|at| at <= now);
        if self.liveness.handshake.expire(now) && self.life.no_reads.is_none() {
            let timeout = self.settings.handshake_timeout;
            return Err(timed_out(
                "sent no first frame",
                timeout,
                "handshake_timeout",
            ));
        }
        if passed(self.stall_deadline()) {
            let waited = now.duration_since(self.outbox.waiting_since().unwrap_or(now));
            let timeout = self
                .settings
                .stall_timeout
                .unwrap_or(Duration::from_secs(waited.as_secs()));
            return Err(timed_out("took no bytes", timeout, "stall_timeout"));
        }
        if let Some(keep_alive) = self.settings.keep_alive
            && passed(self.keep_alive_deadline())
        {
            if self.liveness.probed_at.replace(now).is_some() {
                return Err(timed_out(
                    "answered no ping",
                    keep_alive.timeout,
                    "keep_alive",
                ));
            }
            let number = self.want_keep_alive(keep_alive);
            if self.counters.queued_to_send == 0 {
                self.liveness.idle_ping = number;
            }
        }
        Ok(())
    }

    fn keep_alive_deadline(&self) -> Option<Time> {
        let keep_alive = self.settings.keep_alive?;
        if self.life.no_writes.is_some() {
            return None;
        }
        match self.liveness.probed_at {
            Some(probed_at) => Some(probed_at + keep_alive.timeout),
            None => Some(self.liveness.heard_at? + keep_alive.interval),
        }
    }

    fn stall_deadline(&self) -> Option<Time> {
        let since = self.outbox.waiting_since()?;
        if let Some(timeout) = self.settings.stall_timeout {
            return Some(since + timeout);
        }
        let if_silent = self.silent_since(since) + self.settings.stall_timeout();
        let if_heard = since.max(self.liveness.read_at) + self.longest_pause();
        Some(if_silent.min(if_heard))
    }
}

fn timed_out(what: &str, timeout: Duration, setting: &str) -> Error {
    let reason = alloc::format!("the peer {what} within {timeout:?} ({setting})");
    Error::peer(ErrorKind::TimedOut, reason)
}
