//! Own streams of which the peer has given no sign.
//!
//! Go peers queue 256 streams for their application and refuse any more, so no more are sent. Other peers
//! never acknowledge a stream that they only read. Only time tells the two apart.

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::key::{PingKey, StreamId};
use crate::time::Time;

/// libp2p's limit on streams that are opened and not acknowledged.
const LIMIT: u32 = 256;

/// How long the oldest stream may go unacknowledged before the peer is taken for one that does not acknowledge.
const ACK_WAIT: Duration = Duration::from_secs(25);

/// Under a stream limit of at most [`LIMIT`], only parked streams can fill the backlog. They must hold up
/// new ones no longer than they did under that limit.
const PARKED_ACK_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Backlog {
    /// In the order of their ids.
    ids: VecDeque<StreamId>,
    /// When the peer last took a stream that was ahead of all these, or else when the oldest was sent.
    moved_at: Time,
    highest_acknowledged: Option<StreamId>,
    /// The peer has taken more than [`LIMIT`] streams with no sign, so a pong is all that it will give.
    never_acknowledges: bool,
    /// A ping whose answer shows that the peer has read the backlog up to this id.
    probe: Option<(PingKey, StreamId)>,
}

impl Backlog {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.ids.len() >= LIMIT as usize
    }

    pub(super) fn has_peer_acknowledged_any(&self) -> bool {
        self.highest_acknowledged.is_some()
    }

    #[inline]
    pub(super) fn push(&mut self, id: StreamId, now: Time) {
        if self.ids.is_empty() {
            self.moved_at = now;
        }
        self.ids.push_back(id);
    }

    /// The peer has sent its first frame on the stream, which may have left the backlog long ago.
    #[inline]
    pub(super) fn answer(&mut self, id: StreamId, is_refusal: bool, now: Time) {
        self.never_acknowledges = false;
        if !is_refusal {
            self.highest_acknowledged = self.highest_acknowledged.max(Some(id));
        }
        if self.ids.front().is_none_or(|oldest| id <= *oldest) {
            self.moved_at = now;
            self.probe = None;
        }
        self.remove(id);
    }

    /// Says whether the stream was in the backlog.
    #[inline]
    pub(super) fn remove(&mut self, id: StreamId) -> bool {
        if self.ids.front() == Some(&id) {
            return self.ids.pop_front().is_some();
        }
        let index = self.ids.binary_search(&id);
        index.is_ok_and(|index| self.ids.remove(index).is_some())
    }

    /// When a full backlog is to be probed, unless that is under way.
    pub(super) fn probe_time(&self, stream_limit: u32) -> Option<Time> {
        let wait = match stream_limit {
            _ if self.never_acknowledges => Duration::ZERO,
            ..=LIMIT => PARKED_ACK_WAIT,
            _ => ACK_WAIT,
        };
        self.probe.is_none().then(|| self.moved_at + wait)
    }

    pub(super) fn start_probe(&mut self, ping: PingKey) {
        self.probe = self.ids.back().map(|newest| (ping, *newest));
    }

    /// Ends the probe if it is answered, and releases the streams that the peer will not acknowledge.
    pub(super) fn end_probe(&mut self, now: Time, is_answered: impl Fn(PingKey) -> bool) {
        let Some((_, newest)) = self.probe.take_if(|(ping, _)| is_answered(*ping)) else {
            return;
        };
        // Applications accept in order, so streams behind the last acknowledged one may still be queued.
        let overtaking = self
            .highest_acknowledged
            .filter(|id| self.ids.front().is_some_and(|oldest| oldest < id));
        self.never_acknowledges = overtaking.is_none();
        let released = overtaking.unwrap_or(newest);
        self.ids.retain(|id| *id > released);
        self.moved_at = now;
    }
}
