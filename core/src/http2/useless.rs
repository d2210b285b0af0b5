//! Tells frames that achieve nothing from those that are only late, and charges the former for their work.

use core::time::Duration;

use super::allowance::Allowance;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;
use crate::time::Time;

/// A frame counts once, and once more for each so much of its work, in bytes of decoded fields.
const WORK_PER_FRAME: usize = 1024;

/// The most answers that can be owed: more than a peer sends for all the bytes that can be under way.
const MAX_ANSWERS: u64 = 1 << 20;

/// Frames that race a reset get this long. Any that come later are on a slow link, and so are few.
const RACE_TIME: Duration = Duration::from_secs(30);

/// The frames with no payload that may race one reset: a 1xx response, a head, an empty DATA frame and trailers.
const RACING_WITHOUT_PAYLOAD: usize = 4;

/// Against floods of empty frames (CVE-2019-9518), SETTINGS (CVE-2019-9515), priorities (CVE-2019-9513), window
/// updates, and frames on closed streams.
#[derive(Debug)]
pub(super) struct UselessFrames {
    allowance: Allowance,
    /// How many answers have come, against two for each byte sent and for each stream of the peer.
    answers: u64,
    /// How many bytes of DATA and of fields may still be on their way to streams that this end has reset.
    racing: usize,
    racing_without_payload: usize,
    race_ends_at: Time,
}

impl UselessFrames {
    pub(super) fn new(limit: u32) -> Self {
        let what = "sent a frame that moves no message on";
        Self {
            allowance: Allowance::new(
                limit,
                Misbehaviour::EmptyFrameFlood,
                what,
                "max_empty_frames",
            ),
            answers: 0,
            racing: 0,
            racing_without_payload: 0,
            race_ends_at: Time::ZERO,
        }
    }

    /// A frame has moved a message on.
    #[inline]
    pub(super) fn earn(&mut self) {
        self.allowance.earn();
    }

    pub(super) fn count(&mut self, work: usize, now: Time) -> Result<(), Error> {
        let count = u32::try_from(1 + work / WORK_PER_FRAME).unwrap_or(u32::MAX);
        self.allowance.spend_many(count, now)
    }

    /// For a frame that answers bytes of ours: a window update, a pong, or a reset that has crossed a stream's end.
    /// An honest peer may send one for the stream and one for the connection as it reads each byte.
    #[inline]
    pub(super) fn count_answer(&mut self, bytes_sent: u64, now: Time) -> Result<(), Error> {
        let due = bytes_sent.saturating_mul(2);
        self.answers = self.answers.max(due.saturating_sub(MAX_ANSWERS));
        if self.answers >= due {
            return self.count(0, now);
        }
        self.answers += 1;
        Ok(())
    }

    /// A client may raise a new request's window, and the connection's, before anything is sent on it.
    #[inline]
    pub(super) fn note_request(&mut self) {
        self.earn();
        self.answers = self.answers.saturating_sub(2);
    }

    /// This end has reset a stream on which the peer may have sent `len` more bytes.
    pub(super) fn note_reset(&mut self, len: usize, now: Time) {
        self.end_race_if_due(now);
        self.racing = self.racing.saturating_add(len);
        self.racing_without_payload = self
            .racing_without_payload
            .saturating_add(RACING_WITHOUT_PAYLOAD);
        self.race_ends_at = now + RACE_TIME;
    }

    /// For DATA or a header list of `len` bytes on a closed stream.
    pub(super) fn count_late(&mut self, len: usize, work: usize, now: Time) -> Result<(), Error> {
        self.end_race_if_due(now);
        let has_no_payload = usize::from(len == 0 || work > 0);
        let bytes_left = self.racing.checked_sub(len);
        match bytes_left.zip(self.racing_without_payload.checked_sub(has_no_payload)) {
            Some((bytes, frames)) => {
                self.racing = bytes;
                self.racing_without_payload = frames;
            }
            None => self.count(work, now)?,
        }
        Ok(())
    }

    fn end_race_if_due(&mut self, now: Time) {
        if self.race_ends_at <= now {
            self.racing = 0;
            self.racing_without_payload = 0;
        }
    }
}
