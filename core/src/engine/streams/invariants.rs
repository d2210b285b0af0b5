//! Debug builds recount every counter and list from the table.
//!
//! A failed check is a bug of the engine. No input and no order of calls may cause one.

use super::StreamSet;
use super::limits::{Line, PLACES, Place};
use crate::engine::outbox::Outbox;
use crate::engine::policy::Policy;
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Handles, Lifecycle, Quota, RecvState, SendState};
use crate::key::Slot;

/// A table of up to this many slots is checked at every call, and a larger one as much less often.
const SLOTS_PER_CALL: usize = 16;

#[derive(Debug, Default, PartialEq, Eq)]
struct Counts {
    places: [u32; PLACES],
    peer_streams: u32,
    unaccepted: u32,
    queued_to_send: u64,
    queued_to_read: u64,
    window_growth: u64,
}

impl<P: Policy> StreamSet<P> {
    pub(in crate::engine) fn check_invariants(&mut self, outbox: &Outbox) {
        self.parts.calls_since_check += 1;
        let size = self.all_slots().size_hint().0 + outbox.frames_in_flight();
        if self.parts.calls_since_check * SLOTS_PER_CALL < size {
            return;
        }
        self.parts.calls_since_check = 0;
        let mut counts = Counts {
            queued_to_send: outbox.payload_in_flight(),
            ..Counts::default()
        };
        for slot in self.all_slots() {
            let Some(stream) = self.get(slot) else {
                self.check_vacant(slot);
                continue;
            };
            check_state(stream);
            self.check_lists(slot, stream);
            counts.places[Place::of(stream.state) as usize] += 1;
            counts.peer_streams += u32::from(stream.state.quota == Quota::Peer);
            counts.unaccepted += u32::from(stream.state.handles == Handles::Unaccepted);
            counts.queued_to_send += stream.unsent_len() as u64;
            counts.queued_to_read += stream.unread_len() as u64;
            let charge = self.parts.growth.charge_of(slot);
            assert_eq!(charge.is_some(), stream.recv.window.is_tuned());
            counts.window_growth += u64::from(charge.unwrap_or(0));
        }
        assert_eq!(counts, self.kept_counts());
        let limits = &self.parts.limits;
        assert!(limits.count(Place::Queued) == 0 || !limits.has_room_to_admit());
    }

    fn kept_counts(&self) -> Counts {
        use Place::{Admitted, Closed, Exempt, OwnOpen, PeerOpen, Queued};
        let parts = &self.parts;
        Counts {
            places: [Queued, Admitted, OwnOpen, PeerOpen, Exempt, Closed]
                .map(|place| self.count(place)),
            peer_streams: parts.limits.peer_streams(),
            unaccepted: parts.limits.unaccepted(),
            queued_to_send: parts.totals.queued_to_send,
            queued_to_read: parts.totals.queued_to_read,
            window_growth: parts.growth.charged(),
        }
    }

    fn check_vacant(&self, slot: Slot) {
        let parts = &self.parts;
        assert!(!parts.limits.is_in_line(slot) && !parts.stalls.contains(slot));
        assert!(!parts.scheduler.has_control(slot) && parts.growth.charge_of(slot).is_none());
        assert!(!parts.events.has_events(slot) && !parts.events.is_flush_waiter(slot));
    }

    fn check_lists(&self, slot: Slot, stream: &Stream) {
        let (parts, state) = (&self.parts, stream.state);
        assert_eq!(self.find(stream.id) == Some(slot), state.is_on_wire());
        assert_eq!(parts.limits.is_in_line(slot), Line::of(state).is_some());
        assert_eq!(parts.events.has_events(slot), stream.events != 0);
        assert_eq!(parts.stalls.contains(slot), state.is_sending_orphan());
        let has_control = parts.scheduler.has_control(slot);
        let has_turn = parts.scheduler.has_turn(slot, stream);
        match state.lifecycle {
            Lifecycle::Open => {
                let can_send = stream.unsent_len() > 0 && stream.send.credit() > 0;
                let has_bare_fin = stream.unsent_len() == 0 && state.send == SendState::FinQueued;
                assert!(
                    has_turn || !(can_send || has_bare_fin || stream.send.owes_leading_frames())
                );
            }
            Lifecycle::ResetQueued => assert!(has_control && !has_turn),
            _ => assert!(!has_control && !has_turn),
        }
    }
}

fn check_state(stream: &Stream) {
    let state = stream.state;
    assert!(!state.is_freed());
    assert!(stream.unsent_len() <= stream.send.unwritten());
    assert!(stream.unread_len() == 0 || state.has_reader());
    let has_sent_all =
        state.is_over() || matches!(state.send, SendState::FinSent | SendState::Lost);
    assert!(stream.unsent_len() == 0 || !has_sent_all);
    // A reader is never left waiting for a FIN that cannot come.
    assert!(state.recv != RecvState::Open || !state.is_over());
    assert!(state.recv != RecvState::Failed || stream.error().is_some() || !state.has_reader());
}
