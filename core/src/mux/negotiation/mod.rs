//! Negotiations on streams. They run as bytes arrive, so one needs no reader to end or to fail.
//!
//! A stream is on hold in the engine from the start of its negotiation until that has succeeded. A listener's has
//! succeeded once it has agreed and its confirmation is flushed. A failed negotiation keeps the hold.

mod table;

use core::task::{Poll, ready};

pub(super) use table::Negotiations;

use super::{Mux, SendRules};
use crate::engine::state::{Handles, SendState};
use crate::engine::{Policy, Stream};
use crate::error::{Error, ErrorKind, Origin};
use crate::key::{Slot, StreamKey};
use crate::negotiate::{Dialog, Plan, Step};

/// What a budget reckons for a negotiation, beside the message that is under way.
const NEGOTIATION_COST: usize = 768;

/// What the application wants of a stream that is on hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Read,
    Write,
    Flush,
}

impl<P: Policy<WireState: SendRules>> Mux<'_, P> {
    pub(crate) fn negotiate(&mut self, key: StreamKey, plan: &Plan) -> Result<(), Error> {
        let (stream, wire_state) = self.engine.streams.lookup(key)?;
        let state = stream.state();
        // A stream that has lost its output gives its own error, at the negotiation's first step.
        let is_unfinished = matches!(state.send, SendState::Open | SendState::Lost);
        if state.handles != Handles::Both || !is_unfinished || !wire_state.takes_any_length() {
            let reason = "a negotiation needs both halves, with the send half open to any length";
            return Err(Error::misuse(reason));
        }
        if state.on_hold && !self.layers.negotiations.has_agreed(key.slot) {
            return Err(Error::misuse(
                "the stream's last negotiation has not succeeded yet",
            ));
        }
        self.engine.streams.set_hold(key.slot, true);
        self.layers.negotiations.insert(key, Dialog::new(plan));
        self.engine.streams.attach(key.slot, NEGOTIATION_COST);
        self.start_negotiation_timer(key.slot);
        self.run_negotiation(key.slot);
        Ok(())
    }
}

impl<P: Policy> Mux<'_, P> {
    pub(crate) fn negotiation_step(&mut self, key: StreamKey) -> Poll<Result<Step, Error>> {
        let (stream, _) = self.engine.streams.lookup(key)?;
        if stream.state().on_hold && self.layers.negotiations.has_agreed(key.slot) {
            // If the flush has failed, the dialer has gone, and what it sent is still worth reading.
            let _ = ready!(self.engine.flush(key));
            self.end_hold(key.slot);
        }
        let dialog = self.layers.negotiations.dialog_of(key);
        let step = dialog
            .ok_or_else(|| Error::misuse("the stream has had no negotiation"))?
            .step();
        if step.is_pending() {
            ready!(self.pass_negotiation(key, Call::Read))?;
        }
        step
    }

    pub(crate) fn answer(&mut self, key: StreamKey, take: bool) {
        if self.engine.streams.lookup(key).is_ok()
            && !self.layers.negotiations.has_agreed(key.slot)
            && let Some(dialog) = self.layers.negotiations.dialog_of(key)
        {
            dialog.answer(take);
            self.run_negotiation(key.slot);
        }
    }

    /// For a call on a stream that is on hold. Ready when the call can go on.
    #[cold]
    pub(super) fn pass_negotiation(
        &mut self,
        key: StreamKey,
        call: Call,
    ) -> Poll<Result<(), Error>> {
        let (stream, _) = self.engine.streams.lookup(key)?;
        let Some(dialog) = self.layers.negotiations.dialog_of(key) else {
            return Poll::Ready(Ok(()));
        };
        if let Some(conclusion) = dialog.conclusion() {
            // A writer has stopped waiting for the confirmation's flush.
            if conclusion.is_ok() && call == Call::Write {
                self.end_hold(key.slot);
            }
            return Poll::Ready(conclusion);
        }
        if let Some(error) = stream.error() {
            let is_by_dialer = error.kind() == ErrorKind::Reset && error.origin() == Origin::Peer;
            let given_up = dialog.as_given_up().filter(|_| is_by_dialer);
            return Poll::Ready(Err(given_up.unwrap_or_else(|| error.clone())));
        }
        let is_assuming = dialog.is_assuming();
        if is_assuming && !dialog.output.is_empty() {
            self.send_negotiation_output(key.slot);
            self.start_negotiation_timer(key.slot);
        }
        match is_assuming && call != Call::Read {
            true => Poll::Ready(Ok(())),
            false => Poll::Pending,
        }
    }

    /// Bytes have come for a stream that is on hold.
    #[cold]
    pub(super) fn feed_negotiation(&mut self, slot: Slot) {
        if self.layers.negotiations.has_agreed(slot) {
            self.engine.streams.wake_reader(slot);
        } else {
            self.run_negotiation(slot);
        }
        // Bytes that nobody can read would hold the connection's window.
        if let Some(mut receiver) = self.engine.streams.receiver_at(slot)
            && !receiver.stream().state().has_reader()
        {
            receiver.discard();
        }
    }

    /// The peer's FIN has come for a stream that is on hold. The FIN may close the stream, so the dialog goes first.
    #[cold]
    pub(super) fn end_negotiation_input(&mut self, slot: Slot) {
        if !self.layers.negotiations.has_agreed(slot) {
            self.run_negotiation_with(slot, true);
        }
    }

    pub(super) fn expire_negotiations(&mut self) {
        while let Some(key) = self.layers.negotiations.pop_expired(self.engine.now()) {
            let streams = &self.engine.streams;
            let stream = streams
                .get(key.slot)
                .filter(|_| streams.key(key.slot) == Some(key));
            let has_agreed = self.layers.negotiations.has_agreed(key.slot);
            let is_late = |stream: &Stream| {
                stream.error().is_none() && !(has_agreed && self.engine.is_flushed(stream))
            };
            if stream.is_none() {
                self.layers.negotiations.remove(key.slot);
            } else if stream.is_some_and(is_late)
                && let Some(dialog) = self.layers.negotiations.dialog(key.slot)
            {
                dialog.fail(dialog.timed_out());
                self.run_negotiation(key.slot);
            }
            self.forget_negotiation_if_unused(key.slot);
        }
    }

    /// A negotiation is kept while a handle can ask for its result, or while its timer runs for an orphan.
    #[inline]
    pub(super) fn forget_negotiation_if_unused(&mut self, slot: Slot) {
        if !self.layers.negotiations.is_empty() {
            self.check_negotiation_is_used(slot);
        }
    }

    #[inline(never)]
    fn check_negotiation_is_used(&mut self, slot: Slot) {
        let negotiations = &mut self.layers.negotiations;
        let is_used = self
            .engine
            .streams
            .get(slot)
            .map(Stream::state)
            .is_some_and(|state| {
                state.has_handle()
                    || (state.on_hold && !state.is_over() && negotiations.is_timer_running(slot))
            });
        if !is_used {
            negotiations.remove(slot);
        }
    }

    fn run_negotiation(&mut self, slot: Slot) {
        let has_fin = self
            .engine
            .streams
            .get(slot)
            .is_some_and(Stream::has_received_fin);
        self.run_negotiation_with(slot, has_fin);
    }

    /// Gives the dialog what has arrived, and acts on what it makes of that.
    fn run_negotiation_with(&mut self, slot: Slot, has_fin: bool) {
        let (Some(mut receiver), Some(dialog)) = (
            self.engine.streams.receiver_at(slot),
            self.layers.negotiations.dialog(slot),
        ) else {
            return;
        };
        let footprint = dialog.footprint();
        receiver.read(|queue, pool| {
            while dialog.wants_input() && !queue.is_empty() {
                let used = dialog.feed(queue.front());
                queue.advance(used, pool);
            }
        });
        if has_fin {
            dialog.end_input();
        }
        let conclusion = dialog.conclusion();
        if !receiver.stream().state().has_reader() || matches!(conclusion, Some(Err(_))) {
            receiver.discard();
        }
        let (is_listener, has_refused) = (dialog.is_listener(), dialog.has_refused());
        self.engine.streams.detach(slot, footprint);
        self.engine.streams.attach(slot, dialog.footprint());
        if dialog.is_assuming() || !dialog.wants_input() {
            self.engine.streams.wake_held(slot);
        }
        // A lazy dialer's proposal waits for the application's first call, and so does its timeout.
        if dialog.is_assuming() && !dialog.output.is_empty() {
            return self.layers.negotiations.stop_timer(slot);
        }
        self.send_negotiation_output(slot);
        match conclusion {
            Some(Ok(())) if !is_listener => self.end_hold(slot),
            Some(Err(error)) => {
                self.layers.negotiations.stop_timer(slot);
                if has_refused {
                    self.engine.streams.reset_after_drain(slot, error);
                } else {
                    self.engine.streams.reset(slot, error);
                }
            }
            _ => {}
        }
        self.forget_negotiation_if_unused(slot);
    }

    fn start_negotiation_timer(&mut self, slot: Slot) {
        self.layers.negotiations.start_timer(slot);
        self.engine.request_poll();
    }

    fn end_hold(&mut self, slot: Slot) {
        self.layers.negotiations.stop_timer(slot);
        self.engine.streams.set_hold(slot, false);
    }

    /// The limit on proposals bounds this output, so it may pass the watermark.
    fn send_negotiation_output(&mut self, slot: Slot) {
        if let Some(dialog) = self.layers.negotiations.dialog(slot)
            && let Some(mut sender) = self.engine.sender_at(slot)
        {
            sender.write_unbounded(&core::mem::take(&mut dialog.output));
        }
    }
}
