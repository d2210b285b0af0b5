//! Pings, and what their answers show: the round-trip time, and how far the peer has read.

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::time::Time;

/// Further pings wait for a pong. go-yamux drops the pongs that it owes beyond 32.
const MAX_UNANSWERED: usize = 16;

/// Keep-alive pings go beyond that, up to this, since on a slow link they wait for minutes to be answered.
const MAX_UNANSWERED_KEEP_ALIVES: usize = 256;

/// The minimum round-trip time is valid after this many samples; the first often includes start-up.
const VALID_SAMPLES: u8 = 4;

/// A longer round-trip time is valid at once, since more samples would take long.
const QUICK_SAMPLE: Duration = Duration::from_millis(5);

/// Pings that only measure are at least this far apart. Servers limit how many they take in a second.
pub(super) const SAMPLE_SPACING: Duration = Duration::from_millis(50);

/// A ping to put in a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ping {
    pub(crate) number: u64,
    /// The engine sends it of its own accord, so any frame will do that the peer answers in order.
    pub(crate) is_probe: bool,
}

/// Pings are numbered from 1, and a pong answers all that came before its own.
#[derive(Debug, Default)]
pub(super) struct Pings {
    /// Pings are sent until `sent` reaches `wanted`.
    wanted: u64,
    sent: u64,
    /// When each unanswered ping was framed. The last is number `sent`.
    unanswered: VecDeque<Time>,
    /// The latest that is no probe.
    literal: u64,
    keep_alive: u64,
    /// The latest keep-alive that meets no queue of ours, and so shows if the path has changed.
    idle: u64,
    /// The first behind all payload so far. Its answer proves that the peer has received that.
    behind_payload: u64,
    /// A ping whose own round trip is wanted. Later pongs can come right behind its own, with far shorter ones.
    timed: u64,
    timed_rtt: Option<Duration>,
    samples: u8,
    sampled_at: Time,
    /// When the latest ping was framed.
    sent_at: Option<Time>,
    latest_rtt: Option<Duration>,
    min_rtt: Option<Duration>,
}

impl Pings {
    /// The number that the next ping will have.
    #[inline]
    fn next_number(&self) -> u64 {
        self.sent + 1
    }

    /// Asks for the pings up to this one.
    pub(super) fn request_up_to(&mut self, number: u64) {
        self.wanted = self.wanted.max(number);
    }

    /// Asks for a ping, and gives its number. Requests that come before it is sent share it.
    pub(super) fn request_probe(&mut self) -> u64 {
        self.request_up_to(self.next_number());
        self.wanted
    }

    /// Asks for a ping, of which [`timed_rtt`](Self::timed_rtt) then tells.
    pub(super) fn request_timed_probe(&mut self) {
        self.timed = self.request_probe();
        self.timed_rtt = None;
    }

    pub(super) fn timed_rtt(&self) -> Option<Duration> {
        self.timed_rtt
    }

    /// Asks for a ping to measure by, unless one is under way or the latest is under `spacing` old.
    pub(super) fn request_sample(&mut self, now: Time, spacing: Duration) {
        let is_recent = |at| now < at + spacing.max(SAMPLE_SPACING);
        if !self.awaits_pong() && !self.sent_at.is_some_and(is_recent) {
            self.request_probe();
        }
    }

    pub(super) fn request_ping(&mut self) -> u64 {
        self.literal = self.request_probe();
        self.literal
    }

    pub(super) fn request_keep_alive(&mut self, is_literal: bool, is_idle: bool) {
        self.keep_alive = match is_literal {
            true => self.request_ping(),
            false => self.request_probe(),
        };
        if is_idle {
            self.idle = self.keep_alive;
        }
    }

    /// The ping to frame now, if one is wanted.
    #[inline]
    pub(super) fn take(&mut self, now: Time) -> Option<Ping> {
        if self.sent >= self.wanted {
            return None;
        }
        let limit = match self.keep_alive > self.sent {
            true => MAX_UNANSWERED_KEEP_ALIVES,
            false => MAX_UNANSWERED,
        };
        let is_probe = self.next_number() > self.literal;
        (self.unanswered.len() < limit).then(|| self.send(now, is_probe))
    }

    /// The ping to frame behind the last payload, if there is none yet. No limit holds it back.
    pub(super) fn take_last(&mut self, now: Time) -> Option<Ping> {
        (self.sent < self.behind_payload).then(|| self.send(now, false))
    }

    /// A ping to frame at once. No limit holds it back.
    pub(super) fn take_now(&mut self, now: Time) -> Ping {
        self.send(now, false)
    }

    /// Takes a pong, which `answers` compares with the number of a ping. False for a stray one.
    pub(super) fn receive_pong(&mut self, now: Time, answers: impl Fn(u64) -> bool) -> bool {
        let first = self.answered() + 1;
        let Some(index) = (first..=self.sent).position(answers) else {
            return false;
        };
        let mut sent_at = now;
        for (number, at) in (first..).zip(self.unanswered.drain(..=index)) {
            sent_at = at;
            if number == self.timed {
                self.timed_rtt = Some(now.duration_since(at));
            }
        }
        if self.answered() == self.idle {
            self.min_rtt = None;
        }
        self.sample_rtt(sent_at, now);
        true
    }

    pub(super) fn is_answered(&self, number: u64) -> bool {
        number <= self.answered()
    }

    pub(super) fn has_room(&self) -> bool {
        self.unanswered.len() < MAX_UNANSWERED
    }

    pub(super) fn awaits_pong(&self) -> bool {
        !self.is_answered(self.wanted.max(self.sent))
    }

    /// A stream's bytes or its FIN have gone into a frame.
    #[inline]
    pub(super) fn note_payload(&mut self) {
        self.behind_payload = self.next_number();
    }

    pub(super) fn is_payload_confirmed(&self) -> bool {
        self.is_answered(self.behind_payload)
    }

    pub(super) fn sample_rtt(&mut self, sent_at: Time, now: Time) {
        let rtt = now.duration_since(sent_at);
        self.sampled_at = now;
        self.min_rtt = Some(self.min_rtt.map_or(rtt, |min| min.min(rtt)));
        self.latest_rtt = Some(rtt);
        self.samples = self.samples.saturating_add(1);
    }

    pub(super) fn latest_rtt(&self) -> Option<Duration> {
        self.latest_rtt
    }

    /// When the latest round trip ended.
    pub(super) fn sampled_at(&self) -> Time {
        self.sampled_at
    }

    pub(super) fn min_rtt(&self) -> Option<Duration> {
        self.min_rtt
    }

    /// Whether a window may grow by the minimum round-trip time. While that rests on too few samples, this
    /// asks for another.
    pub(super) fn validate_min_rtt(&mut self) -> bool {
        if self.samples >= VALID_SAMPLES {
            return true;
        }
        if self.unanswered.is_empty() {
            self.request_probe();
        }
        self.min_rtt >= Some(QUICK_SAMPLE)
    }

    fn send(&mut self, now: Time, is_probe: bool) -> Ping {
        self.sent += 1;
        self.sent_at = Some(now);
        self.unanswered.push_back(now);
        let number = self.sent;
        Ping { number, is_probe }
    }

    fn answered(&self) -> u64 {
        self.sent - self.unanswered.len() as u64
    }
}
