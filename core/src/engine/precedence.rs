//! Keeps less urgent streams from taking the link while a more urgent one waits for credit.
//!
//! What they send meanwhile queues in the socket, delays the urgent stream's next bytes and so its credit, and
//! leaves it only a window's share. So while the two contend, time is cut into rounds of one ping each, and the
//! less urgent streams get what the urgent ones leave of the path's capacity, and no queue.

use alloc::boxed::Box;
use core::mem::take;
use core::time::Duration;

use super::pings::{Pings, SAMPLE_SPACING};
use crate::time::{Time, at_rate, earliest, scale};

/// A contest ends after this many rounds in which the urgent level has had credit, or no other has had data.
const QUIET_ROUNDS: u8 = 12;

/// A round's limit is released in this many parts, since one burst would be a queue again.
const PARTS: u32 = 8;

/// A path that has shown itself slower than its shortest round trip is taken to be so for this many rounds.
const SLOW_PATH_ROUNDS: u8 = 32;

/// Nothing is held back for a pong that is this much later than four round trips.
const PONG_GRACE: Duration = Duration::from_millis(200);

/// A round trip that is at most this much over the shortest has met no queue.
const NO_QUEUE: Duration = Duration::from_micros(500);

/// Shorter turns would be mostly headers.
const SHORTEST_TURN: usize = 256;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Precedence {
    /// A bit for each level on which a stream has run out of credit since the latest round began.
    stalled: u8,
    contest: Option<Box<Contest>>,
}

#[derive(Debug, Default)]
struct Contest {
    /// The level that has run out of credit, and for how many rounds there has been no contention.
    level: usize,
    quiet_rounds: u8,
    /// What the less urgent levels have sent since the urgent one last did.
    overtaken: usize,
    round: Round,
    previous: Option<Round>,
    /// The link's rate in bytes a second.
    rate: u64,
    /// A round trip that was seen on an idle link, and for how many more rounds it holds.
    slow_path: Option<(Duration, u8)>,
    now: Time,
    /// When the round may end, or streams that are held back may go on.
    deadline: Option<Time>,
}

#[derive(Debug, Default)]
struct Round {
    has_begun: bool,
    started_at: Time,
    rtt: Option<Duration>,
    urgent_bytes: u64,
    other_bytes: u64,
    limit: Option<Limit>,
    has_held_back: bool,
}

/// What the less urgent levels may send in a round, which should take `duration`.
#[derive(Clone, Copy, Debug)]
struct Limit {
    bytes: u64,
    duration: Duration,
}

impl Precedence {
    #[inline]
    pub(super) fn note_stall(&mut self, level: u8) {
        self.stalled |= 1 << level;
    }

    #[inline]
    pub(super) fn note_sent(&mut self, level: u8, len: usize) {
        if let Some(contest) = &mut self.contest {
            if usize::from(level) <= contest.level {
                contest.round.urgent_bytes += len as u64;
                contest.overtaken = 0;
            } else {
                contest.round.other_bytes += len as u64;
                contest.overtaken = contest.overtaken.saturating_add(len);
            }
        }
    }

    /// How much `level`, the most urgent one that can send, may send in a full turn.
    #[inline]
    pub(super) fn allowance(&mut self, level: usize) -> usize {
        let stalled = self.stalled.trailing_zeros() as usize;
        match &mut self.contest {
            Some(contest) if level > contest.level => return contest.allowance_of_others(),
            None if stalled < level => self.begin_contest(stalled),
            _ => {}
        }
        usize::MAX
    }

    /// The level that waits for credit, while less urgent ones contend with it.
    #[inline]
    pub(super) fn contested_level(&self) -> Option<usize> {
        self.contest.as_ref().map(|contest| contest.level)
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Time> {
        self.contest.as_ref()?.deadline
    }

    /// True once, when the [`deadline`](Self::deadline) has passed.
    pub(super) fn expire(&mut self, now: Time) -> bool {
        let contest = self.contest.as_mut();
        contest.is_some_and(|it| it.deadline.take_if(|at| *at <= now).is_some())
    }

    /// Ends the round if its time has come, and begins the next.
    #[inline]
    pub(super) fn advance(&mut self, now: Time, pings: &mut Pings) {
        if let Some(contest) = &mut self.contest
            && !contest.advance(&mut self.stalled, now, pings)
        {
            self.contest = None;
        }
    }

    #[cold]
    fn begin_contest(&mut self, level: usize) {
        self.contest = Some(Box::new(Contest {
            level,
            ..Contest::default()
        }));
    }
}

impl Contest {
    fn allowance_of_others(&mut self) -> usize {
        let round = &mut self.round;
        let Some(Limit { bytes, duration }) = round.limit else {
            // The urgent level's credit may be about to come, so turns start short, and double.
            return self.overtaken.max(SHORTEST_TURN);
        };
        let part = duration / PARTS;
        let parts = self.now.duration_since(round.started_at).as_nanos() / part.as_nanos();
        let released = scale(part, parts as u64 + 1, 1);
        if released > 4 * duration + PONG_GRACE {
            return usize::MAX;
        }
        let allowed = at_rate(bytes, duration, released).min(bytes);
        if round.other_bytes < allowed {
            let left = usize::try_from(allowed - round.other_bytes).unwrap_or(usize::MAX);
            return left.max(SHORTEST_TURN);
        }
        round.has_held_back = true;
        self.wake_at(self.round.started_at + released);
        0
    }

    fn wake_at(&mut self, at: Time) {
        self.deadline = earliest([self.deadline, Some(at)]);
    }

    /// False if the contest is over.
    #[inline(never)]
    fn advance(&mut self, stalled: &mut u8, now: Time, pings: &mut Pings) -> bool {
        self.now = now;
        let round = &mut self.round;
        let least_end = round.started_at + SAMPLE_SPACING;
        let mut limit = None;
        if round.has_begun {
            round.rtt = pings.timed_rtt();
            if round.rtt.is_none() {
                return true;
            }
            if now < least_end {
                self.wake_at(least_end);
                return true;
            }
            if !self.goes_on(take(stalled)) {
                return false;
            }
            limit = self.next_limit(pings.min_rtt().unwrap_or_default());
            self.previous = Some(take(&mut self.round));
        }
        pings.request_timed_probe();
        self.round = Round {
            has_begun: true,
            started_at: now,
            limit,
            ..Round::default()
        };
        true
    }

    /// `stalled` has the levels that ran out of credit in the round that ends.
    fn goes_on(&mut self, stalled: u8) -> bool {
        let level = stalled.trailing_zeros() as usize;
        let has_others = self.round.has_held_back || self.round.other_bytes > 0;
        self.quiet_rounds += 1;
        if level <= self.level && has_others {
            self.level = level;
            self.quiet_rounds = 0;
        }
        self.quiet_rounds < QUIET_ROUNDS
    }

    fn next_limit(&mut self, min_rtt: Duration) -> Option<Limit> {
        let (round, previous) = (&self.round, self.previous.as_ref()?);
        let rtt = round.rtt.filter(|rtt| !rtt.is_zero())?;
        // The previous round's bytes lay between its ping and this one's, and so arrived between their pongs.
        let between_pongs =
            (round.started_at + rtt).duration_since(previous.started_at + previous.rtt?);
        let rate = at_rate(
            previous.urgent_bytes + previous.other_bytes,
            between_pongs,
            SECOND,
        );
        self.slow_path = self
            .slow_path
            .and_then(|(path, rounds)| Some((path.min(rtt), rounds.checked_sub(1)?)));
        if !previous.has_held_back {
            self.rate = rate;
        } else if rate < self.rate - self.rate / 8 {
            // Holding back has left the link idle, so one of these round trips has no queue of ours in it.
            self.slow_path = Some((rtt.min(previous.rtt?), SLOW_PATH_ROUNDS));
            self.rate -= self.rate / 16;
        } else {
            self.rate = self.rate.max(rate);
        }
        // An urgent level that has had no credit for two round trips waits for its reader, and not for the link.
        if round.urgent_bytes + previous.urgent_bytes == 0 || self.rate == 0 {
            return None;
        }
        let path = self.slow_path.map_or(min_rtt, |(rtt, _)| rtt);
        // With no queue there is nothing to cure, and the rate is only what the application had to send.
        if round.limit.is_none() && rtt <= path + NO_QUEUE {
            return None;
        }
        let duration = rtt.max(SAMPLE_SPACING);
        // A round of several round trips need not pause for much longer than the queue takes to drain.
        let pause = rtt.saturating_sub(path).max(duration / 8);
        let by_path = at_rate(at_rate(self.rate, SECOND, path), rtt, duration);
        let by_pause = at_rate(self.rate, SECOND, duration.saturating_sub(pause));
        let urgent_bytes = round.urgent_bytes.min(previous.urgent_bytes);
        // A little more than the path has room for finds out whether it has become faster.
        let room = (by_path.saturating_add(by_path / 64)).saturating_sub(urgent_bytes);
        let bytes = (room.saturating_add(room / 3)).max(by_pause.saturating_sub(urgent_bytes));
        Some(Limit { bytes, duration })
    }
}
