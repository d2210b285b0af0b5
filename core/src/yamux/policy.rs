//! How yamux treats streams that nobody holds. Go peers lose unread bytes on a reset, so it sends few.

use super::lingering::Lingering;
use super::session::StreamState;
use crate::engine::state::{Handles, Lifecycle, RecvState, State};
use crate::engine::{Chain, Policy, Stream};
use crate::error::ErrorCode;
use crate::key::Slot;
use crate::time::Time;

#[derive(Debug)]
pub(crate) struct YamuxPolicy {
    pub(super) lingering: Lingering,
    /// The streams that were closed before they were accepted. Each gives its place up to a new stream if need be.
    evictable: Chain<1>,
}

impl YamuxPolicy {
    pub(super) fn new(lingering: Lingering) -> Self {
        let evictable = Chain::default();
        Self {
            lingering,
            evictable,
        }
    }

    pub(super) fn oldest_evictable(&self) -> Option<Slot> {
        self.evictable.front(0)
    }
}

impl Policy for YamuxPolicy {
    type WireState = StreamState;

    const RESETS_UNREAD_STREAMS: bool = false;
    const HOLDS_BACK_ACCEPTS: bool = false;
    const OVERLOAD_CODE: Option<ErrorCode> = None;

    /// Some peers reset a stream right behind its message.
    #[inline]
    fn keeps_unaccepted(state: State, unread_len: usize) -> bool {
        state.lifecycle == Lifecycle::ResetQueued || Self::has_message(state, unread_len)
    }

    #[inline]
    fn has_message(state: State, unread_len: usize) -> bool {
        unread_len > 0 || state.recv == RecvState::Finished
    }

    #[inline]
    fn needs_fin_confirmed(_: &Stream) -> bool {
        true
    }

    #[inline(always)]
    fn note_transition(&mut self, slot: Slot, before: State, after: State, now: Time) -> bool {
        if after.handles == Handles::Unaccepted && after.lifecycle == Lifecycle::Closed {
            self.evictable.join(0, slot);
        } else if before.handles == Handles::Unaccepted {
            self.evictable.remove(slot);
        }
        after.handles == Handles::None && self.lingering.note_transition(slot, before, after, now)
    }

    #[inline]
    fn arm(&mut self, now: Time) {
        self.lingering.arm(now);
    }

    fn queue_moved_at(&self) -> Time {
        self.lingering.queue_moved_at()
    }

    fn shrink_to(&mut self, slots: usize) {
        self.lingering.shrink_to(slots);
        self.evictable.shrink_to(slots);
    }
}
