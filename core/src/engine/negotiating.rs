//! Negotiations on streams. They run as bytes arrive, so one needs no reader to end or to fail.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use core::task::{Poll, ready};

use super::Engine;
use super::events::{NEGOTIATED, READABLE, WRITABLE};
use super::stream::{Gate, Length, SendEnd};
use crate::error::{Error, ErrorKind, Origin};
use crate::key::{Slot, StreamKey};
use crate::negotiate::{Dialog, Plan, Step};
use crate::time::Time;

/// Kept apart from the streams, so that one with no negotiation pays nothing.
#[derive(Debug, Default)]
pub(super) struct Negotiations {
    by_slot: BTreeMap<Slot, Box<Negotiation>>,
    /// Those whose timeout starts at the next call that tells the time.
    unarmed: BTreeSet<Slot>,
    deadlines: BTreeSet<(Time, Slot)>,
}

#[derive(Debug)]
struct Negotiation {
    dialog: Dialog,
    deadline: Option<Time>,
}

impl Negotiations {
    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        while !self.unarmed.is_empty()
            && let Some(slot) = self.unarmed.pop_first()
            && let Some(negotiation) = self.by_slot.get_mut(&slot)
        {
            let at = *negotiation
                .deadline
                .get_or_insert(now + negotiation.dialog.timeout());
            self.deadlines.insert((at, slot));
        }
    }

    #[inline]
    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        if self.by_slot.is_empty() {
            return None;
        }
        let soonest = || self.deadlines.first().map(|(at, _)| *at);
        self.unarmed.first().map(|_| now).or_else(soonest)
    }

    #[inline]
    pub(super) fn forget(&mut self, slot: Slot) {
        if !self.by_slot.is_empty() {
            self.stop_timer(slot);
            self.by_slot.remove(&slot);
        }
    }

    fn stop_timer(&mut self, slot: Slot) {
        self.unarmed.remove(&slot);
        if let Some(at) =
            (self.by_slot.get_mut(&slot)).and_then(|negotiation| negotiation.deadline.take())
        {
            self.deadlines.remove(&(at, slot));
        }
    }

    fn dialog(&mut self, slot: Slot) -> Option<&mut Dialog> {
        Some(&mut self.by_slot.get_mut(&slot)?.dialog)
    }
}

impl<S: Default> Engine<S> {
    pub(crate) fn negotiate(&mut self, key: StreamKey, plan: &Plan) -> Result<(), Error> {
        let stream = self.table.lookup_mut(key)?;
        let send = &stream.send;
        if !(send.held
            && stream.recv.held
            && send.end == SendEnd::Open
            && send.length == Length::Any)
        {
            return Err(Error::misuse(
                "a negotiation needs both halves, with the send half open to any length",
            ));
        }
        if stream.gate == Gate::Negotiating {
            return Err(Error::misuse(
                "the stream's last negotiation has not succeeded yet",
            ));
        }
        stream.gate = Gate::Negotiating;
        self.negotiations.forget(key.slot);
        let (dialog, deadline) = (Dialog::new(plan), None);
        (self.negotiations.by_slot).insert(key.slot, Box::new(Negotiation { dialog, deadline }));
        self.start_negotiation_timer(key.slot);
        self.run_negotiation(key.slot);
        Ok(())
    }

    pub(crate) fn negotiation_step(&mut self, key: StreamKey) -> Poll<Result<Step, Error>> {
        if self.table.lookup(key)?.gate == Gate::Confirming {
            // If the flush has failed, the dialer has gone, and what it sent is still worth reading.
            let _ = ready!(self.flush(key));
            self.open_gate(key.slot);
        }
        let dialog = self.negotiations.dialog(key.slot);
        let step = dialog
            .ok_or_else(|| Error::misuse("the stream has had no negotiation"))?
            .step();
        if step.is_pending() {
            ready!(self.pass_gate(key, false))?;
        }
        step
    }

    pub(crate) fn answer(&mut self, key: StreamKey, take: bool) {
        if self
            .table
            .lookup(key)
            .is_ok_and(|stream| stream.gate == Gate::Negotiating)
            && let Some(dialog) = self.negotiations.dialog(key.slot)
        {
            dialog.answer(take);
            self.run_negotiation(key.slot);
        }
    }

    /// For a call on a stream whose gate is not open. Ready when the call can go on.
    #[cold]
    pub(super) fn pass_gate(
        &mut self,
        key: StreamKey,
        is_sending: bool,
    ) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup(key)?;
        let (gate, failure) = (stream.gate, stream.failure.clone());
        let Some(dialog) = self
            .negotiations
            .dialog(key.slot)
            .filter(|_| gate == Gate::Negotiating)
        else {
            // The caller has stopped waiting for the confirmation's flush.
            if is_sending {
                self.open_gate(key.slot);
            }
            return Poll::Ready(Ok(()));
        };
        if let Some(Err(error)) = dialog.conclusion() {
            return Poll::Ready(Err(error));
        }
        if let Some(failure) = failure {
            let by_dialer = (failure.kind(), failure.origin()) == (ErrorKind::Reset, Origin::Peer);
            let given_up = dialog.as_given_up().filter(|_| by_dialer);
            return Poll::Ready(Err(given_up.unwrap_or(failure)));
        }
        let is_assuming = dialog.is_assuming();
        if is_assuming && !dialog.output.is_empty() {
            self.send_negotiation_output(key.slot);
            self.start_negotiation_timer(key.slot);
        }
        if is_assuming && is_sending {
            Poll::Ready(Ok(()))
        } else {
            Poll::Pending
        }
    }

    /// Gives the dialog what has arrived, and acts on what it makes of that.
    #[cold]
    pub(super) fn run_negotiation(&mut self, slot: Slot) {
        let (Some(stream), Some(dialog)) =
            (self.table.get_mut(slot), self.negotiations.dialog(slot))
        else {
            return;
        };
        let (queue, mut removed) = (&mut stream.recv.queue, 0);
        while dialog.wants_input() && !queue.is_empty() {
            let used = dialog.feed(queue.front());
            queue.advance(used, &mut self.pool);
            removed += used;
        }
        if stream.recv.finished {
            dialog.end_input();
        }
        let (conclusion, is_listener) = (dialog.conclusion(), dialog.is_listener());
        let (has_reader, has_refused) = (stream.recv.held, dialog.has_refused());
        // Bytes that nobody can read would hold the connection's credit.
        if !has_reader || matches!(conclusion, Some(Err(_))) {
            removed += queue.clear(&mut self.pool);
        }
        let (is_assuming, has_output) = (dialog.is_assuming(), !dialog.output.is_empty());
        if is_assuming || !dialog.wants_input() {
            self.events
                .raise(slot, stream, NEGOTIATED | READABLE | WRITABLE);
        }
        if let Some(Ok(())) = conclusion {
            stream.gate = Gate::Confirming;
        }
        self.dequeued(slot, removed);
        if is_assuming && has_output {
            return self.negotiations.stop_timer(slot);
        }
        self.send_negotiation_output(slot);
        match conclusion {
            Some(Ok(())) if !is_listener => {
                self.open_gate(slot);
                if !has_reader {
                    self.settle(slot);
                }
            }
            Some(Err(error)) => {
                self.negotiations.stop_timer(slot);
                if has_refused {
                    self.reset_behind_queue(slot, error);
                } else {
                    self.reset_stream(slot, error);
                }
            }
            _ => {}
        }
    }

    pub(super) fn expire_negotiations(&mut self) {
        while let Some(&(_, slot)) = self
            .negotiations
            .deadlines
            .first()
            .filter(|(at, _)| *at <= self.now)
        {
            self.negotiations.stop_timer(slot);
            let (Some(stream), Some(dialog)) =
                (self.table.get_mut(slot), self.negotiations.dialog(slot))
            else {
                continue;
            };
            let is_flushed =
                !stream.owes_frames() && self.outbox.has_flushed(stream.send.last_batch);
            if stream.failure.is_none() && !(stream.gate == Gate::Confirming && is_flushed) {
                stream.gate = Gate::Negotiating;
                dialog.fail(dialog.timed_out());
                self.run_negotiation(slot);
            }
        }
    }

    fn start_negotiation_timer(&mut self, slot: Slot) {
        self.negotiations.unarmed.insert(slot);
        self.needs_poll = true;
    }

    fn open_gate(&mut self, slot: Slot) {
        self.negotiations.stop_timer(slot);
        if let Some(stream) = self.table.get_mut(slot) {
            stream.gate = Gate::Open;
        }
    }

    /// It passes the watermark, being bounded by the limit on proposals.
    fn send_negotiation_output(&mut self, slot: Slot) {
        let (Some(stream), Some(dialog)) =
            (self.table.get_mut(slot), self.negotiations.dialog(slot))
        else {
            return;
        };
        let output = core::mem::take(&mut dialog.output);
        if stream.send.end == SendEnd::Open
            && stream.failure.is_none()
            && self.life.no_writes.is_none()
        {
            stream.send.queue.push_copy(&output, &mut self.pool);
            stream.send.unwritten += output.len();
            self.counters.queued_to_send += output.len() as u64;
            self.needs_poll |= self.scheduler.offer(slot, stream);
        }
    }
}
