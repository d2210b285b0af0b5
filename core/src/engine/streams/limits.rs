//! The stream limits, and the counts and queues that they are enforced with.

use core::time::Duration;

use crate::engine::chain::Chain;
use crate::engine::stream::state::{Handles, Lifecycle, Quota, State};
use crate::error::{Error, ErrorKind};
use crate::key::Slot;
use crate::settings::Settings;
use crate::time::Time;

/// How long the application may accept nothing while streams wait, unless `accept_timeout` is set.
const DEFAULT_ACCEPT_TIMEOUT: Duration = Duration::from_secs(30);

/// What a stream is counted as. Each has exactly one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Queued,
    Admitted,
    /// The peer counts it as open, as it does the next two.
    OwnOpen,
    PeerOpen,
    Exempt,
    Closed,
}

pub(super) const PLACES: usize = 6;

impl Place {
    #[inline]
    pub(super) fn of(state: State) -> Self {
        match (state.lifecycle, state.quota) {
            (Lifecycle::Queued, _) => Self::Queued,
            (Lifecycle::Admitted, _) => Self::Admitted,
            (Lifecycle::Closed, _) => Self::Closed,
            (_, Quota::Own) => Self::OwnOpen,
            (_, Quota::Peer) => Self::PeerOpen,
            (_, Quota::Exempt) => Self::Exempt,
        }
    }
}

/// What a stream waits for, first come first served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Line {
    Admission,
    OpeningFrame,
    Accept,
}

impl Line {
    #[inline]
    pub(super) fn of(state: State) -> Option<Self> {
        match state.lifecycle {
            Lifecycle::Queued => Some(Self::Admission),
            _ if state.is_ready_to_open() => Some(Self::OpeningFrame),
            _ if state.handles == Handles::Unaccepted => Some(Self::Accept),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Limits {
    lines: Chain<3>,
    /// By [`Place`].
    counts: [u32; PLACES],
    /// The streams under [`Quota::Peer`], closed or not, and those of them that are not accepted yet.
    peer_streams: u32,
    unaccepted: u32,
    max_own_streams: u32,
    max_peer_streams: u32,
    max_waiting_opens: u32,
    /// What the peer allows this end, on a wire where it can say so.
    limit_from_peer: Option<u32>,
    holds_back_accepts: bool,
    takes_peer_streams: bool,
    /// What every further open gets.
    open_error: Option<Error>,
    accept_timeout: Option<Duration>,
    /// When the application last took a stream, or was given room to. `None` until the time is next told.
    accepted_at: Option<Time>,
}

impl Limits {
    pub(super) fn new(settings: &Settings, holds_back_accepts: bool) -> Self {
        Self {
            lines: Chain::default(),
            counts: [0; PLACES],
            peer_streams: 0,
            unaccepted: 0,
            max_own_streams: settings.max_own_streams,
            max_peer_streams: settings.max_peer_streams,
            max_waiting_opens: settings.max_waiting_opens,
            limit_from_peer: None,
            holds_back_accepts,
            takes_peer_streams: true,
            open_error: None,
            accept_timeout: settings.accept_timeout,
            accepted_at: None,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, slot: Slot, state: State) {
        self.counts[Place::of(state) as usize] += 1;
        self.peer_streams += u32::from(state.quota == Quota::Peer);
        self.unaccepted += u32::from(state.handles == Handles::Unaccepted);
        if let Some(line) = Line::of(state) {
            self.lines.join(line as usize, slot);
        }
    }

    #[inline(always)]
    pub(super) fn move_place(&mut self, before: State, after: State) {
        self.counts[Place::of(before) as usize] -= 1;
        self.counts[Place::of(after) as usize] += 1;
    }

    #[inline]
    pub(super) fn move_line(&mut self, slot: Slot, line: Option<Line>) {
        self.lines.remove(slot);
        if let Some(line) = line {
            self.lines.join(line as usize, slot);
        }
    }

    #[inline]
    pub(super) fn remove_unaccepted(&mut self, slot: Slot) {
        self.unaccepted -= 1;
        self.lines.remove(slot);
    }

    /// For a stream that was in this state, and counts against no limit now.
    pub(super) fn exempt(&mut self, state: State) {
        self.peer_streams -= u32::from(state.quota == Quota::Peer);
    }

    /// For a stream that is freed.
    #[inline]
    pub(super) fn remove(&mut self, state: State) {
        debug_assert!(state.is_freed());
        self.counts[Place::Closed as usize] -= 1;
        self.peer_streams -= u32::from(state.quota == Quota::Peer);
    }

    #[inline]
    pub(super) fn count(&self, place: Place) -> u32 {
        self.counts[place as usize]
    }

    #[inline]
    pub(super) fn peer_streams(&self) -> u32 {
        self.peer_streams
    }

    #[inline]
    pub(super) fn unaccepted(&self) -> u32 {
        self.unaccepted
    }

    #[inline]
    pub(super) fn first_in(&self, line: Line) -> Option<Slot> {
        self.lines.front(line as usize)
    }

    #[cfg(debug_assertions)]
    pub(super) fn is_in_line(&self, slot: Slot) -> bool {
        self.lines.contains(slot)
    }

    #[inline]
    pub(super) fn own_limit(&self) -> u32 {
        self.max_own_streams
            .min(self.limit_from_peer.unwrap_or(u32::MAX))
    }

    #[inline]
    pub(super) fn max_peer_streams(&self) -> u32 {
        self.max_peer_streams
    }

    pub(super) fn set_max_own_streams(&mut self, limit: u32) {
        self.max_own_streams = limit;
    }

    pub(super) fn set_max_peer_streams(&mut self, limit: u32) {
        self.max_peer_streams = limit;
    }

    pub(super) fn set_limit_from_peer(&mut self, limit: Option<u32>) {
        self.limit_from_peer = limit;
    }

    #[inline]
    pub(super) fn has_room_to_admit(&self) -> bool {
        self.count(Place::OwnOpen) + self.count(Place::Admitted) < self.own_limit()
    }

    /// The state in which an own stream starts.
    #[inline]
    pub(super) fn state_for_open(&self, may_wait: bool) -> Result<State, Error> {
        self.check_opens_allowed()?;
        if self.has_room_to_admit() {
            return Ok(State::ADMITTED);
        }
        let reason = if !may_wait {
            alloc::format!("the limit of {} own streams is reached", self.own_limit())
        } else if self.count(Place::Queued) >= self.max_waiting_opens {
            let limit = self.max_waiting_opens;
            alloc::format!("{limit} streams already wait to open (max_waiting_opens)")
        } else {
            return Ok(State::QUEUED);
        };
        Err(Error::local(ErrorKind::LimitExceeded, reason).retry_safe())
    }

    /// The admitted stream that is next, if the limit, which may have been lowered, still has room for it.
    #[inline]
    pub(super) fn next_to_open(&self) -> Option<Slot> {
        let slot = self.first_in(Line::OpeningFrame)?;
        (self.count(Place::OwnOpen) < self.own_limit()).then_some(slot)
    }

    #[inline]
    pub(super) fn check_opens_allowed(&self) -> Result<(), Error> {
        self.open_error.clone().map_or(Ok(()), Err)
    }

    #[inline]
    pub(super) fn are_opens_stopped(&self) -> bool {
        self.open_error.is_some()
    }

    pub(super) fn stop_opens(&mut self, error: &Error) {
        self.open_error
            .get_or_insert_with(|| error.clone().retry_safe());
    }

    #[inline]
    pub(super) fn takes_peer_streams(&self) -> bool {
        self.takes_peer_streams
    }

    pub(super) fn stop_accepts(&mut self) {
        self.takes_peer_streams = false;
    }

    /// The peer may have more streams than the limit: it counts only the open ones, and it may have opened them
    /// before it learned the limit. The application gets no more than the limit at once, so a client that
    /// cancels its requests cannot pile up handlers (Rapid Reset, CVE-2023-44487).
    #[inline]
    pub(super) fn is_accept_held_back(&self) -> bool {
        self.holds_back_accepts
            && self.unaccepted > 0
            && self.peer_streams - self.unaccepted >= self.max_peer_streams.max(1)
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.accepted_at.get_or_insert(now);
    }

    #[inline]
    pub(super) fn restart_accept_timer(&mut self) {
        self.accepted_at = None;
    }

    /// From now on no stream waits for longer than this to be accepted.
    pub(super) fn cap_accept_timeout(&mut self, timeout: Duration) {
        self.accept_timeout = Some(
            self.accept_timeout
                .unwrap_or(DEFAULT_ACCEPT_TIMEOUT)
                .min(timeout),
        );
    }

    /// When the oldest unaccepted stream, which came at `arrived_at`, is refused. Streams that are held back
    /// wait without limit, unless they hold all of the connection's window and so block those ahead of them.
    #[inline]
    pub(super) fn accept_deadline(
        &self,
        arrived_at: Time,
        is_window_exhausted: bool,
        now: Time,
    ) -> Option<Time> {
        match self.accept_timeout {
            Some(timeout) => Some(arrived_at + timeout),
            None if self.is_accept_held_back() && !is_window_exhausted => None,
            None => Some(arrived_at.max(self.accepted_at.unwrap_or(now)) + DEFAULT_ACCEPT_TIMEOUT),
        }
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.lines.shrink_to(slots);
    }
}
