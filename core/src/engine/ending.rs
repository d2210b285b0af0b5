//! The ways in which a stream ends, and the one place where its slot and memory are freed.

use core::task::Poll;

use super::Engine;
use super::events::{ENDED, READABLE};
use super::stream::{Gate, Owner, Phase, SendEnd};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::{Slot, StreamKey};
use crate::trace::event;

impl<S: Default> Engine<S> {
    pub(crate) fn reset(&mut self, key: StreamKey, code: Option<ErrorCode>) {
        if self.table.lookup(key).is_ok() {
            let error = Error::local(ErrorKind::Reset, "the stream was reset by this end");
            self.reset_stream(key.slot, error.with_code(code));
        }
    }

    pub(crate) fn ended(&self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup(key)?;
        match &stream.failure {
            Some(failure) => Poll::Ready(Err(failure.clone())),
            None if stream.is_over() => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }

    pub(crate) fn release_send(&mut self, key: StreamKey) {
        if self.table.lookup(key).is_ok() {
            self.release_send_at(key.slot);
        }
    }

    pub(crate) fn release_recv(&mut self, key: StreamKey) {
        if self.table.lookup(key).is_ok() {
            self.release_recv_at(key.slot);
        }
    }

    pub(super) fn release_send_at(&mut self, slot: Slot) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.send.held = false;
        stream.send.flush_wanted = false;
        if stream.send.end == SendEnd::Open {
            stream.send.end = SendEnd::Abandoning;
            if stream.is_unframed() && stream.send.queue.is_empty() {
                return self.reset_stream(slot, abandoned());
            }
            self.needs_poll |= self.scheduler.offer(slot, stream);
        }
        self.settle(slot);
    }

    pub(super) fn release_recv_at(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            stream.recv.held = false;
            let discarded = stream.recv.queue.clear(&mut self.pool);
            self.dequeued(slot, discarded);
            self.settle(slot);
        }
    }

    /// Fails the stream and tells the peer, if it knows of the stream.
    pub(crate) fn reset_stream(&mut self, slot: Slot, error: Error) {
        let Some(stream) = self.table.get(slot) else {
            return;
        };
        if stream.is_unframed() {
            self.fail_stream(slot, error);
        } else if stream.phase == Phase::Live {
            let unseen = stream.owner == Owner::Unaccepted;
            self.mark_failed(slot, error);
            self.owe_reset(slot);
            if unseen && !self.rules.keeps_reset_streams {
                self.discard_unaccepted(slot);
            }
        }
    }

    /// Like [`reset_stream`](Self::reset_stream), but what is queued goes first.
    pub(super) fn reset_behind_queue(&mut self, slot: Slot, error: Error) {
        self.mark_failed(slot, error);
        if let Some(stream) = self
            .table
            .get_mut(slot)
            .filter(|stream| stream.send.end == SendEnd::Open)
        {
            stream.send.end = SendEnd::Abandoning;
            self.needs_poll |= self.scheduler.offer(slot, stream);
        }
    }

    /// Fails the stream with nothing sent: the peer has reset it, or the connection is over.
    pub(crate) fn fail_stream(&mut self, slot: Slot, error: Error) {
        self.mark_failed(slot, error);
        self.end_on_wire(slot);
    }

    /// Fails an own stream that the peer has turned away, so that even its flushed bytes are lost.
    pub(crate) fn fail_turned_away(&mut self, slot: Slot, error: Error) {
        if let Some(stream) = self.table.get_mut(slot).filter(|stream| !stream.is_over()) {
            stream.send.lost = true;
            self.counters.turned_away_streams += 1;
            if !stream.is_held() && stream.send.end != SendEnd::Abandoning {
                self.life.note_untold_loss(&error);
            }
        }
        self.fail_stream(slot, error);
    }

    /// For a connection that is ending. Fails a finished stream that nobody reads and of which the peer has
    /// given no sign, since nothing else would tell that it may not have been taken.
    pub(crate) fn fail_unacknowledged(&mut self, slot: Slot, error: &Error) {
        if let Some(stream) = self.table.get_mut(slot).filter(|stream| !stream.is_over())
            && stream.send.end == SendEnd::Finished
            && !stream.recv.held
        {
            stream.send.lost = true;
            self.life.note_untold_loss(error);
            self.fail_stream(slot, error.clone());
        }
    }

    /// Makes the stream's calls fail, and wakes whoever waits on it. The first cause stands.
    pub(super) fn mark_failed(&mut self, slot: Slot, error: Error) {
        let stream = self.table.get_mut(slot);
        let Some(stream) = stream.filter(|stream| !stream.is_over()) else {
            return;
        };
        let unseen = stream.is_unframed();
        (stream.failure).get_or_insert_with(|| if unseen { error.retry_safe() } else { error });
        self.events.raise_for_writer(slot, stream);
        self.events.raise(slot, stream, READABLE | ENDED);
    }

    pub(super) fn owe_reset(&mut self, slot: Slot) {
        self.discard_unsent(slot);
        if let Some(stream) = self.table.get_mut(slot) {
            stream.phase = Phase::Resetting;
            self.events.raise(slot, stream, ENDED);
            self.orphans.cancel(slot);
            self.scheduler.control.join(0, slot);
            self.needs_poll = true;
        }
    }

    pub(super) fn discard_unsent(&mut self, slot: Slot) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        stream.send.lost |= stream.has_unsent() || stream.is_unframed();
        if core::mem::take(&mut stream.send.head_owed) {
            // A stream that ends cleanly can owe no more than a hint, such as a new priority.
            stream.send.lost |= stream.failure.is_some();
            self.events.raise_for_writer(slot, stream);
        }
        let discarded = stream.send.queue.clear(&mut self.pool);
        stream.send.unwritten -= discarded;
        self.counters.queued_to_send -= discarded as u64;
        self.scheduler.withdraw(slot, stream);
    }

    /// No more frames of the stream will be sent or taken.
    pub(crate) fn end_on_wire(&mut self, slot: Slot) {
        self.discard_unsent(slot);
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        let (id, owner, since) = (stream.id, stream.owner, stream.since);
        let count = match core::mem::replace(&mut stream.phase, Phase::Ended) {
            Phase::Ended => return,
            Phase::Waiting => &mut self.admission.waiting,
            Phase::Reserved => &mut self.admission.reserved,
            _ if owner == Owner::Parked => &mut self.admission.parked,
            _ if owner == Owner::Own => &mut self.admission.own_live,
            _ => &mut self.admission.peer_live,
        };
        *count -= 1;
        event!(
            DEBUG,
            self.id,
            stream = id.0,
            sent = stream.send.total,
            received = stream.recv.total,
            failure = crate::trace::failure(stream.failure.as_ref()),
            "stream ended"
        );
        self.events.raise(slot, stream, ENDED);
        self.table.ids.unbind(id);
        self.scheduler.control.remove(slot);
        self.orphans.end(slot, since, self.now);
        self.needs_poll |= self.life.is_draining();
        let is_worth_accepting = |stream| self.has_unread_message(stream);
        match owner {
            Owner::Own => {
                self.admission.lists.remove(slot);
                self.admit_waiting();
            }
            Owner::Unaccepted
                if self.rules.keeps_reset_streams
                    && self.table.get(slot).is_some_and(is_worth_accepting) =>
            {
                self.timers.evictable.join(0, slot);
            }
            Owner::Unaccepted => return self.discard_unaccepted(slot),
            Owner::Accepted | Owner::Parked => {}
        }
        self.settle(slot);
    }

    /// Draws the consequences after a half has ended or been released.
    pub(super) fn settle(&mut self, slot: Slot) {
        let Some(stream) = self.table.get(slot) else {
            return;
        };
        let sent = stream.send.end == SendEnd::Finished;
        // The send half of a lazy dialer may still ask for the confirmation.
        let awaits_answer = stream.send.held && stream.gate == Gate::Negotiating;
        let unwanted = sent && !stream.recv.held && !awaits_answer;
        match (stream.phase, self.rules.patience) {
            (Phase::Live, _) if sent && stream.recv.finished => self.end_on_wire(slot),
            (Phase::Live, None) if unwanted => self.owe_reset(slot),
            _ if stream.is_held() => {}
            (Phase::Ended, _) => self.free(slot),
            (Phase::Resetting, _) => {}
            // It would be reset right behind its opening frame.
            (_, None) if stream.is_unframed() && stream.send.queue.is_empty() => {
                self.fail_stream(slot, abandoned());
            }
            (_, Some(patience)) if stream.recv.unwanted > patience => self.owe_reset(slot),
            _ => self.needs_poll |= self.orphans.adopt(slot),
        }
    }

    fn free(&mut self, slot: Slot) {
        let Some(stream) = self.table.get_mut(slot) else {
            return;
        };
        self.counters.window_growth -= u64::from(stream.recv.window.take_growth());
        if stream.owner == Owner::Accepted {
            self.retry_held_back_accept();
            self.admission.peer_slots -= 1;
        }
        self.table.remove(slot);
        self.negotiations.forget(slot);
        self.events.streams.remove(slot);
        self.outbox.flush_waiters.remove(slot);
        self.note_activity();
    }
}

pub(super) fn abandoned() -> Error {
    let reason = "the stream was reset because its send half was dropped unfinished";
    Error::local(ErrorKind::Reset, reason)
}
