//! The one place where a stream changes its state, and where its slot is freed.
//!
//! The lists, counters, timers and events are derived from the state before and after, so no caller has to keep
//! them right. Nothing here calls back into the engine.

use super::events::{ADMITTED, ENDED, INCOMING, READABLE};
use super::limits::{Line, Place};
use super::{Parts, StreamSet};
use crate::engine::policy::Policy;
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Event, Handles, Lifecycle, Quota, RecvState, SendState, State};
use crate::error::{Error, ErrorKind};
use crate::key::Slot;
use crate::trace::event;

/// A change of one stream's state.
#[derive(Clone, Copy)]
struct Change {
    slot: Slot,
    before: State,
    after: State,
}

impl Change {
    #[inline(always)]
    fn enters(self, holds: impl Fn(State) -> bool) -> bool {
        holds(self.after) && !holds(self.before)
    }

    #[inline(always)]
    fn leaves(self, holds: impl Fn(State) -> bool) -> bool {
        holds(self.before) && !holds(self.after)
    }
}

impl<P: Policy> StreamSet<P> {
    /// Applies `event`. A `cause` fails the stream, unless that is over. The slot may be vacant afterwards.
    #[inline(never)]
    pub(in crate::engine) fn apply(&mut self, slot: Slot, event: Event, cause: Option<Error>) {
        if let Some(before) = self.get(slot).map(|stream| stream.state) {
            self.apply_from(slot, before, event, cause);
        }
    }

    /// The same, for a stream that is in the state `before`. Where that is a constant, most checks fall away.
    #[inline(always)]
    pub(super) fn apply_from(
        &mut self,
        slot: Slot,
        before: State,
        event: Event,
        cause: Option<Error>,
    ) {
        let has_made_room = self.reconcile(slot, before, event, cause);
        if has_made_room && self.has_unopened() {
            self.admit_queued();
        }
    }

    /// Hands out whatever room the own limit has, in order.
    #[inline(never)]
    pub(super) fn admit_queued(&mut self) {
        while let Some(slot) = self.parts.limits.first_in(Line::Admission)
            && self.parts.limits.has_room_to_admit()
            && let Some(before) = self.get(slot).map(|stream| stream.state)
        {
            self.reconcile(slot, before, Event::Admit, None);
        }
        let is_any_admitted = self.count(Place::Admitted) > 0;
        self.parts.activity.request_poll_if(is_any_admitted);
    }

    /// True if the stream has given up a place under the own limit.
    #[inline(always)]
    fn reconcile(&mut self, slot: Slot, before: State, event: Event, cause: Option<Error>) -> bool {
        let Some(entry) = self.table.get_mut(slot) else {
            return false;
        };
        let (stream, parts) = (&mut entry.stream, &mut self.parts);
        debug_assert_eq!(before, stream.state);
        let (after, has_failed) = transition::<P>(stream, before, event, cause);
        let change = Change {
            slot,
            before,
            after,
        };

        if has_failed {
            parts.report_failure(change, stream);
        }
        if event == Event::Shed {
            parts.receiver(slot, stream).discard();
        }
        if before.handles != after.handles {
            parts.follow_handles::<P>(change, stream, event);
        }
        if before.send != after.send {
            parts.follow_send(change, stream);
        }
        if change.enters(|state| state.recv == RecvState::Finished) {
            parts.events.raise(slot, stream, READABLE);
        }
        if before.quota != after.quota {
            parts.limits.move_place(before, after);
            parts.limits.exempt(before);
            parts.growth.reclaim(slot, &mut stream.recv.window);
        }
        if after.handles == Handles::None {
            parts.follow_orphan(change, stream, event);
        }
        let needs_time = self.policy.note_transition(slot, before, after, parts.now);
        parts.activity.request_poll_if(needs_time);
        if before.lifecycle != after.lifecycle {
            self.follow_lifecycle(change);
        }
        if event == Event::Discard && change.enters(State::is_over) {
            self.count_refusal();
        }
        if after.is_freed() {
            self.free(change);
        }
        change.leaves(|state| state.quota == Quota::Own && state.lifecycle != Lifecycle::Closed)
    }

    #[inline(always)]
    fn follow_lifecycle(&mut self, change: Change) {
        let Change {
            slot,
            before,
            after,
        } = change;
        let Some(entry) = self.table.get_mut(slot) else {
            return;
        };
        let (stream, parts) = (&mut entry.stream, &mut self.parts);
        let id = stream.id;
        parts.limits.move_place(before, after);
        if before.is_unopened() {
            parts.update_line(change);
        }
        if before.lifecycle == Lifecycle::Queued {
            parts.events.raise(slot, stream, ADMITTED);
        }
        if after.is_over() {
            if after.send != SendState::FinSent || stream.send.owes_leading_frames() {
                parts.discard_output(slot, stream);
            }
            parts.events.raise(slot, stream, ENDED);
            // A graceful close waits for streams to end.
            parts
                .activity
                .request_poll_if(parts.limits.are_opens_stopped());
        }
        match after.lifecycle {
            Lifecycle::Queued | Lifecycle::Admitted => {}
            Lifecycle::Open => {
                event!(
                    DEBUG,
                    self.table.machine(),
                    stream = id.0,
                    key = self.table.key(slot).map(tracing::field::display),
                    "stream opened"
                );
                self.table.bind(id, slot);
            }
            Lifecycle::ResetQueued => parts.schedule_control(slot),
            Lifecycle::Closed => {
                if before.is_on_wire() {
                    parts.scheduler.cancel_control(slot);
                    self.table.unbind(id);
                }
                self.trace_end(slot);
            }
        }
    }

    /// Frees the slot of a stream that is closed and has no handle.
    #[inline]
    fn free(
        &mut self,
        Change {
            slot,
            before,
            after,
        }: Change,
    ) {
        let parts = &mut self.parts;
        if let Some(entry) = self.table.get_mut(slot) {
            let stream = &mut entry.stream;
            debug_assert!(stream.unread_len() == 0 && stream.unsent_len() == 0);
            parts.growth.reclaim(slot, &mut stream.recv.window);
            let was_accepted = after.quota == Quota::Peer && before.handles != Handles::Unaccepted;
            if was_accepted && parts.limits.is_accept_held_back() {
                parts.events.announce(INCOMING);
                // The end of a refused stream is no sign that the application is at work.
                if stream.error().map(Error::kind) != Some(ErrorKind::Refused) {
                    parts.restart_accept_timer();
                }
            }
        }
        parts.limits.remove(after);
        parts.events.forget(slot);
        if let Some(memory) = &mut parts.memory {
            memory.forget(slot);
        }
        parts.activity.note_traffic();
        self.table.remove(slot);
    }

    #[inline]
    fn trace_end(&self, slot: Slot) {
        if let Some(_stream) = self.get(slot) {
            event!(
                DEBUG,
                self.table.machine(),
                stream = _stream.id.0,
                key = self.table.key(slot).map(tracing::field::display),
                sent = _stream.send.total(),
                received = _stream.recv.total(),
                failure = crate::trace::failure(_stream.error()),
                "stream ended"
            );
        }
    }
}

/// Sets the stream's state and error: `event`, and then the events that follow from the queues or from the
/// wire's policy. Gives that state, and whether the stream has failed by it.
#[inline(always)]
fn transition<P: Policy>(
    stream: &mut Stream,
    before: State,
    event: Event,
    cause: Option<Error>,
) -> (State, bool) {
    let mut state = before.next(event);
    if is_pointless::<P>(state, stream.unsent_len()) {
        state = state.next(Event::Reset);
    }
    let ends_unopened = before.is_unopened() && state.is_over();
    // Bytes are lost even if the stream is over, and its reader has to learn why.
    let is_shed = event == Event::Shed;
    if is_shed {
        stream.error = None;
    }
    let has_failed = is_shed || (!before.is_over() && (cause.is_some() || ends_unopened));
    if has_failed {
        set_error(stream, cause);
    }
    if state.is_over() && state.lifecycle != before.lifecycle {
        if stream.would_lose_output() {
            state = state.next(Event::Lose);
        }
        if state.handles == Handles::Unaccepted && !P::keeps_unaccepted(state, stream.unread_len())
        {
            state = state.next(Event::Discard);
        }
    }
    stream.state = state;
    (state, has_failed)
}

/// Whether nothing can come of the stream any more, so that it is reset.
#[inline(always)]
fn is_pointless<P: Policy>(state: State, unsent_len: usize) -> bool {
    if state.is_unopened() {
        // Its reset would come right behind its opening frame.
        let is_unread = P::RESETS_UNREAD_STREAMS && state.handles == Handles::None;
        return unsent_len == 0 && (state.send == SendState::ResetAfterDrain || is_unread);
    }
    // The layer that holds a stream reads it on behalf of the writer.
    let is_read = state.has_reader() || (state.on_hold && state.has_writer());
    P::RESETS_UNREAD_STREAMS && state.send == SendState::FinSent && !is_read
}

#[cold]
fn set_error(stream: &mut Stream, cause: Option<Error>) {
    if stream.error.is_none() {
        let error = cause.unwrap_or_else(abandoned);
        let is_unseen = stream.state.is_unopened();
        stream.error = Some(if is_unseen { error.retry_safe() } else { error });
    }
}

pub(super) fn abandoned() -> Error {
    let reason = "the stream was reset because its send half was dropped unfinished";
    Error::local(ErrorKind::Reset, reason)
}

impl Parts {
    /// Wakes every call that may be waiting on the stream.
    #[cold]
    fn report_failure(&mut self, change: Change, stream: &mut Stream) {
        let admitted = if change.before.is_unopened() {
            ADMITTED
        } else {
            0
        };
        let kinds = admitted | stream.take_writer_events() | READABLE | ENDED;
        self.events.raise(change.slot, stream, kinds);
    }

    #[inline(always)]
    fn follow_handles<P: Policy>(&mut self, change: Change, stream: &mut Stream, event: Event) {
        let Change {
            slot,
            before,
            after,
        } = change;
        if before.handles == Handles::Unaccepted {
            self.limits.remove_unaccepted(slot);
            // An `accept` that was held back can now be told that no more will come.
            if self.limits.unaccepted() == 0 && !self.limits.takes_peer_streams() {
                self.events.announce(INCOMING);
            }
            let is_refusal = event == Event::Discard && !before.is_over();
            if after.handles == Handles::None && !is_refusal {
                self.totals.discarded_streams +=
                    u64::from(P::has_message(after, stream.unread_len()));
            }
        } else if before.handles == Handles::Opening {
            self.update_line(change);
        }
        if !after.has_writer() {
            stream.send.set_flush_wanted(false);
        }
        // Unread bytes go with the last reader, and their capacity goes back to the peer.
        if !after.has_reader() && stream.unread_len() > 0 {
            self.receiver(slot, stream).discard();
        }
    }

    #[inline(always)]
    fn follow_send(&mut self, change: Change, stream: &mut Stream) {
        match change.after.send {
            SendState::Lost => self.discard_output(change.slot, stream),
            SendState::FinSent => self.scheduler.withdraw(change.slot, stream),
            _ => self.schedule(change.slot, stream),
        }
    }

    #[inline(always)]
    fn follow_orphan(&mut self, change: Change, stream: &Stream, event: Event) {
        if change.enters(State::is_sending_orphan) {
            self.stalls.add(change.slot);
            self.activity.request_poll_if(true);
        } else if change.leaves(State::is_sending_orphan) {
            if event != Event::Reset {
                self.stalls.note_progress(stream.since, self.now);
            }
            self.stalls.remove(change.slot);
        }
    }

    /// For an own stream that the peer did not know of.
    #[inline]
    fn update_line(&mut self, change: Change) {
        if Line::of(change.before) != Line::of(change.after) {
            self.limits.move_line(change.slot, Line::of(change.after));
            self.activity
                .request_poll_if(change.after.is_ready_to_open());
        }
    }
}
