//! Debug builds recount every counter and list from the table.

use super::Engine;
use super::stream::{Owner, Phase, SendEnd, Stream};
use crate::key::Slot;

/// A table of up to this many slots is checked at every call, and a larger one as much less often.
const SLOTS_PER_CALL: usize = 16;

impl<S: Default> Engine<S> {
    pub(super) fn check_invariants(&mut self) {
        self.calls_since_check += 1;
        if self.calls_since_check * SLOTS_PER_CALL < self.table.all_slots().size_hint().0 {
            return;
        }
        self.calls_since_check = 0;
        let (mut counts, mut unread, mut unwritten) = ([0; 7], 0, 0);
        for slot in self.table.all_slots() {
            let Some(stream) = self.table.get(slot) else {
                assert!(!self.admission.lists.contains(slot) && !self.orphans.contains(slot));
                assert!(!self.scheduler.control.contains(slot));
                assert!(!self.events.streams.contains(slot));
                assert!(!self.outbox.flush_waiters.contains(slot));
                assert!(!self.timers.evictable.contains(slot));
                continue;
            };
            self.check_stream(slot, stream);
            let on_wire = matches!(stream.phase, Phase::Live | Phase::Resetting);
            let is_peers = matches!(stream.owner, Owner::Unaccepted | Owner::Accepted);
            let facts = [
                stream.phase == Phase::Waiting,
                stream.phase == Phase::Reserved,
                on_wire && stream.owner == Owner::Own,
                on_wire && is_peers,
                on_wire && stream.owner == Owner::Parked,
                is_peers,
                stream.owner == Owner::Unaccepted,
            ];
            for (count, holds) in counts.iter_mut().zip(facts) {
                *count += u32::from(holds);
            }
            unread += stream.recv.queue.len() as u64;
            unwritten += stream.send.unwritten as u64;
        }
        let a = &self.admission;
        let counted = [
            a.waiting,
            a.reserved,
            a.own_live,
            a.peer_live,
            a.parked,
            a.peer_slots,
            a.unaccepted,
        ];
        assert_eq!(counts, counted);
        assert_eq!(unread, self.counters.queued_to_read);
        assert!(unwritten <= self.counters.queued_to_send);
    }

    fn check_stream(&self, slot: Slot, stream: &Stream<S>) {
        let (send, is_live) = (&stream.send, stream.phase == Phase::Live);
        let on_wire = is_live || stream.phase == Phase::Resetting;
        assert!(stream.is_held() || stream.phase != Phase::Ended);
        assert_eq!(self.table.find(stream.id) == Some(slot), on_wire);
        assert!(send.queue.len() <= send.unwritten);
        assert!(!stream.is_over() || send.queue.is_empty());
        assert!(!is_live || send.end != SendEnd::Finished || !stream.recv.finished);
        assert_eq!(self.events.streams.contains(slot), stream.events != 0);
        assert_eq!(
            self.orphans.contains(slot),
            !stream.is_held() && !stream.is_over()
        );
        let is_listed = match stream.phase {
            Phase::Waiting => true,
            Phase::Reserved => !stream.is_withheld,
            _ => stream.owner == Owner::Unaccepted,
        };
        assert_eq!(self.admission.lists.contains(slot), is_listed);
        assert!(on_wire || !self.scheduler.control.contains(slot));
        assert!(stream.phase != Phase::Resetting || self.scheduler.control.contains(slot));
        assert!(is_live || !self.scheduler.contains(slot, stream));
        let can_send = !send.queue.is_empty() && send.credit.available() > 0;
        assert!(!(is_live && can_send) || self.scheduler.contains(slot, stream));
    }
}
