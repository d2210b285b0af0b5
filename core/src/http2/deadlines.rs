//! How long a peer has for a header block, and for the acknowledgement of SETTINGS. Keep-alive ends neither wait,
//! since a byte now and then satisfies it.

use core::time::Duration;

use super::code::{ENHANCE_YOUR_CALM, SETTINGS_TIMEOUT};
use super::endpoint::Endpoint;
use crate::error::Error;
use crate::misbehaviour::Misbehaviour;
use crate::time::{Time, earliest};

/// Each byte of a header block adds this to its deadline, which allows for a link of 8 kbit/s.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

impl Endpoint {
    #[inline]
    pub(super) fn peer_deadline(&self) -> Option<Time> {
        earliest([self.block_deadline(), self.settings_deadline()])
            .filter(|_| self.engine.takes_writes())
    }

    pub(super) fn expire_peer_deadline(&mut self) {
        let now = self.engine.now();
        let has_passed = |deadline: Option<Time>| deadline.is_some_and(|at| at <= now);
        if !has_passed(self.peer_deadline()) {
            return;
        }
        let error = if has_passed(self.block_deadline()) {
            let reason = "the peer took too long over a header block";
            Error::blaming(Misbehaviour::SlowHeaderBlock, reason).with_code(Some(ENHANCE_YOUR_CALM))
        } else {
            let reason = "the peer has not acknowledged SETTINGS in time (RFC 9113, 6.5.3)";
            Error::blaming(Misbehaviour::UnacknowledgedSettings, reason)
                .with_code(Some(SETTINGS_TIMEOUT))
        };
        self.reader.abandon_block();
        self.engine.fail_input(error);
    }

    #[inline]
    fn block_deadline(&self) -> Option<Time> {
        let started_at = self.reader.block_started_at?;
        let len = u32::try_from(self.reader.footprint()).unwrap_or(u32::MAX);
        Some(started_at + self.engine.longest_silence() + TIME_PER_BYTE * len)
    }

    #[inline]
    fn settings_deadline(&self) -> Option<Time> {
        let sent_at = self.own.oldest_unacknowledged_change()?;
        Some(
            sent_at
                + self
                    .engine
                    .longest_pause()
                    .max(self.engine.longest_silence()),
        )
    }
}
