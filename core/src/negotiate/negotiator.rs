use core::task::Poll;

use bytes::{Buf, Bytes, BytesMut};

use super::dialog::{Dialog, Step};
use super::plan::Plan;
use crate::batch::Batch;
use crate::error::{Cause, Error, ErrorKind};
use crate::key::ConnectionId;
use crate::machine::{Action, Machine, Sealed};
use crate::time::{Countdown, Time};

/// The most input that is buffered after the negotiation, for a driver that ignores
/// [`Negotiator::wants_input`].
const MAX_SURPLUS: usize = 16 * 1024 * 1024;

/// The largest write that combines a lazy proposal with the start of the payload.
const MAX_EARLY: usize = 64 * 1024;

/// A negotiation on a transport, with no I/O and no clock.
///
/// Drive it through [`Machine`] and watch its [`step`](Self::step). At an `Ok` [`outcome`](Machine::outcome)
/// it has nothing left to write or flush: give the [surplus](Self::take_surplus) and the transport
/// to whatever was agreed on. It never asks for a shutdown.
#[derive(Debug)]
pub struct Negotiator {
    dialog: Dialog,
    id: ConnectionId,
    now: Time,
    timeout: Countdown,
    writing: WriteState,
    is_flushed: bool,
    /// Input that the dialog has not consumed. After an agreement, this is the surplus.
    unread: BytesMut,
    /// Set once input has ended: `Ok` at EOF, `Err` after a failed read.
    input_end: Option<Result<(), Error>>,
    needs_poll: bool,
}

#[derive(Debug)]
enum WriteState {
    Idle,
    /// The driver holds a batch.
    InProgress,
    /// The driver has returned this batch partly written.
    Partial(Batch),
    Flushing,
    Failed(Error),
}

impl Negotiator {
    /// A negotiation that has sent and received nothing.
    pub fn new(plan: &Plan) -> Self {
        let dialog = Dialog::new(plan);
        let mut timeout = Countdown::default();
        timeout.request(dialog.timeout());
        Self {
            dialog,
            id: ConnectionId::unique(),
            now: Time::ZERO,
            timeout,
            writing: WriteState::Idle,
            is_flushed: true,
            unread: BytesMut::new(),
            input_end: None,
            needs_poll: true,
        }
    }

    /// How far the negotiation has got. Ask again after each call of [`Machine`].
    ///
    /// # Errors
    /// See [`Step`].
    pub fn step(&mut self) -> Poll<Result<Step, Error>> {
        if self.dialog.is_listener() && self.dialog.conclusion().is_some() && self.owes_output() {
            return Poll::Pending;
        }
        let step = self.dialog.step();
        if let Poll::Ready(Ok(Step::Assumed(_))) = step {
            self.timeout = Countdown::default();
            self.timeout.request(self.dialog.timeout());
        }
        step
    }

    /// Takes or refuses the name of a [`Step::Asked`].
    pub fn answer(&mut self, take: bool) {
        self.dialog.answer(take);
        self.process_input();
    }

    /// False while more input would only add to the surplus, which may not pass 16 MiB.
    pub fn wants_input(&self) -> bool {
        self.dialog.wants_input()
    }

    /// After a [`Step::Assumed`] and before the next action, puts the start of `payload` into the same
    /// write as the proposal. Says how many bytes that was, which at any other time is 0.
    pub fn send_early(&mut self, payload: &[u8]) -> usize {
        if !self.dialog.is_assuming() || self.dialog.output.is_empty() {
            return 0;
        }
        let len = payload
            .len()
            .min(MAX_EARLY.saturating_sub(self.dialog.output.len()));
        self.dialog.output.extend_from_slice(&payload[..len]);
        len
    }

    /// Takes the bytes that came behind the last message. They are the application's.
    pub fn take_surplus(&mut self) -> Bytes {
        match self.dialog.conclusion() {
            Some(Ok(())) => core::mem::take(&mut self.unread).freeze(),
            _ => Bytes::new(),
        }
    }

    fn owes_output(&self) -> bool {
        match self.writing {
            WriteState::Failed(_) => false,
            WriteState::Idle => !self.is_flushed || !self.dialog.output.is_empty(),
            _ => true,
        }
    }

    fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.timeout.arm(self.now);
    }

    fn process_input(&mut self) {
        self.needs_poll = true;
        if self.dialog.conclusion().is_some() {
            return;
        }
        let used = self.dialog.feed(&self.unread);
        self.unread.advance(used);
        match self.input_end.clone().filter(|_| self.dialog.wants_input()) {
            Some(Err(error)) => self.dialog.fail(error),
            Some(Ok(())) => self.dialog.end_input(),
            None => {}
        }
        // A failure is reported without waiting for pending output, unless that holds a refusal.
        if let Some(Err(error)) = self
            .dialog
            .conclusion()
            .filter(|_| !self.dialog.has_refused())
        {
            self.writing = WriteState::Failed(error);
        }
    }

    fn give_up(&mut self, error: Error) {
        self.dialog.fail(error.clone());
        self.writing = WriteState::Failed(error);
        self.needs_poll = true;
    }
}

impl Sealed for Negotiator {
    #[cfg(feature = "testing")]
    fn describe(&self, _: crate::machine::Waiters<'_>) -> alloc::string::String {
        let role = if self.dialog.is_listener() {
            "listener"
        } else {
            "dialer"
        };
        let state = match self.outcome() {
            Some(Ok(())) => "is done",
            Some(Err(error)) => return alloc::format!("the {role} has failed: {error}"),
            None if self.owes_output() => "waits for the transport to write or flush",
            None if self.wants_input() => "waits for a message",
            None => "waits for an answer to its question",
        };
        alloc::format!("the {role} {state}")
    }
}

impl Machine for Negotiator {
    fn poll_action(&mut self, now: Time) -> Option<Action> {
        self.advance(now);
        self.needs_poll = false;
        let (writing, action) = match core::mem::replace(&mut self.writing, WriteState::Idle) {
            WriteState::Partial(batch) => (WriteState::InProgress, Some(Action::NeedWrite(batch))),
            WriteState::Idle if !self.dialog.output.is_empty() => {
                let mut batch = Batch::new(self.id);
                batch.put(&core::mem::take(&mut self.dialog.output));
                self.is_flushed = false;
                (WriteState::InProgress, Some(Action::NeedWrite(batch)))
            }
            WriteState::Idle if !self.is_flushed => (WriteState::Flushing, Some(Action::NeedFlush)),
            other => (other, None),
        };
        self.writing = writing;
        action
    }

    fn needs_poll(&self) -> bool {
        self.needs_poll
    }

    fn write_done(&mut self, now: Time, batch: Batch) {
        self.advance(now);
        if batch.machine() == self.id && matches!(self.writing, WriteState::InProgress) {
            self.writing = if batch.has_remaining() {
                WriteState::Partial(batch)
            } else {
                WriteState::Idle
            };
            self.needs_poll = true;
        }
    }

    fn flush_done(&mut self, now: Time) {
        self.advance(now);
        if matches!(self.writing, WriteState::Flushing) {
            self.writing = WriteState::Idle;
            self.is_flushed = true;
            self.needs_poll = true;
        }
    }

    fn shutdown_done(&mut self, _now: Time) {}

    // A listener or a lazy dialer keeps reading, since the peer's bytes may still complete the
    // negotiation.
    fn write_failed(&mut self, cause: Cause) {
        if self.outcome().is_some() || matches!(self.writing, WriteState::Failed(_)) {
            return;
        }
        let error = Error::transport("write", cause);
        if self.dialog.wants_input() && !self.dialog.is_listener() && !self.dialog.is_assuming() {
            return self.give_up(error);
        }
        self.writing = WriteState::Failed(error);
        self.needs_poll = true;
    }

    fn set_vectored(&mut self, _vectored: bool) {}

    fn set_half_close(&mut self, _has_half_close: bool) {}

    fn receive(&mut self, now: Time, bytes: &[u8]) {
        self.advance(now);
        if self.input_end.is_some() || matches!(self.dialog.conclusion(), Some(Err(_))) {
            return;
        }
        if self.unread.len() > MAX_SURPLUS {
            let reason = "over 16 MiB arrived behind the negotiation and were not taken";
            return self.give_up(Error::local(ErrorKind::LimitExceeded, reason));
        }
        self.unread.extend_from_slice(bytes);
        self.process_input();
    }

    fn receive_shared(&mut self, now: Time, bytes: Bytes, _backing: usize) {
        self.receive(now, &bytes);
    }

    fn receive_eof(&mut self) {
        self.input_end.get_or_insert(Ok(()));
        self.process_input();
    }

    fn read_failed(&mut self, cause: Cause) {
        self.input_end
            .get_or_insert_with(|| Err(Error::transport("read", cause)));
        self.process_input();
    }

    fn deadline(&self) -> Option<Time> {
        let is_over = self.dialog.conclusion().is_some()
            && !(self.dialog.is_listener() && self.owes_output());
        self.timeout.deadline(self.now).filter(|_| !is_over)
    }

    fn tick(&mut self, now: Time) {
        self.advance(now);
        if self.deadline().is_some() && self.timeout.expire(self.now) {
            self.give_up(self.dialog.timed_out());
        }
    }

    fn outcome(&self) -> Option<Result<(), Error>> {
        let conclusion = self.dialog.conclusion().filter(|_| !self.owes_output())?;
        Some(match &self.writing {
            WriteState::Failed(error) if !self.dialog.is_listener() => {
                conclusion.and(Err(error.clone()))
            }
            _ => conclusion,
        })
    }
}
