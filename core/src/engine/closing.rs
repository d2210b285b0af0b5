//! The ways in which a connection ends.

use alloc::string::String;
use core::time::Duration;

use super::Engine;
use super::framing::Work;
use super::stream::{Owner, SendEnd};
use crate::error::{Cause, Error, ErrorKind, Origin};
use crate::time::{Countdown, Time, earliest};
use crate::trace::event;

/// What a close that has run out of time still gets, to say goodbye.
const LAST_WORD: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    Open,
    /// Closing gracefully: running streams go on.
    Draining,
    /// What can still be framed is, and then the farewell.
    Leaving,
    /// No more frames are made. What remains is to flush, shut down and read to the end.
    Left,
    Done,
}

/// Each `no_` field, once set, is the error of that kind of call. The first cause stands.
#[derive(Debug, Default)]
pub(super) struct Life {
    stage: Stage,
    pub(super) no_opens: Option<Error>,
    pub(super) no_writes: Option<Error>,
    pub(super) no_flushes: Option<Error>,
    /// Input is discarded once this is set.
    pub(super) no_reads: Option<Error>,
    no_accepts: bool,
    /// What makes the outcome an error.
    fault: Option<Error>,
    /// The first loss that no handle was left to hear of. It spoils only the outcome.
    untold_loss: Option<Error>,
    /// Both ends know that the connection is over, so a transport error no longer matters by itself.
    goodbye_said: bool,
    /// What the peer said when it last announced that it was leaving.
    peer_notice: Option<Error>,
    input_ended: bool,
    /// The peer ended its side before the transport had failed in any way.
    peer_closed_cleanly: bool,
    has_write_failed: bool,
    ignores_input: bool,
    drain: Countdown,
    linger: Countdown,
}

impl Life {
    pub(super) fn is_draining(&self) -> bool {
        self.stage == Stage::Draining
    }

    #[inline]
    pub(super) fn is_framing(&self) -> bool {
        self.stage < Stage::Left
    }

    pub(super) fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    /// No input can change the outcome any more.
    fn is_settled(&self) -> bool {
        self.fault.is_some() || self.input_ended || self.ignores_input || self.is_done()
    }

    pub(super) fn verdict(&self) -> Result<(), Error> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    pub(super) fn blame(&mut self, error: Error) {
        self.fault.get_or_insert(error);
    }

    pub(super) fn note_untold_loss(&mut self, cause: &Error) {
        self.untold_loss.get_or_insert_with(|| {
            let reason =
                alloc::format!("a stream that had been dropped was not delivered: {cause}");
            Error::new(ErrorKind::CutOff, cause.origin(), reason).with_code(cause.code())
        });
    }

    fn note_unconfirmed(&mut self, ending: &Error) {
        let mut reason =
            String::from("the connection ended with no sign that the peer got its last bytes");
        if ending.kind() == ErrorKind::Transport {
            reason = alloc::format!("{reason}: {ending}");
        }
        self.untold_loss
            .get_or_insert(Error::new(ErrorKind::CutOff, ending.origin(), reason));
    }

    /// The error with which the peer announced its end, if it did so for a failure.
    fn peer_abort(&self) -> Option<Error> {
        self.peer_notice
            .clone()
            .filter(|notice| notice.kind() == ErrorKind::Aborted)
    }

    fn lost(&self, when: &str) -> Error {
        if let Some(abort) = self.peer_abort() {
            return abort;
        }
        let (reason, code) = match &self.peer_notice {
            Some(notice) => (
                alloc::format!("the connection ended {when}; {notice}"),
                notice.code(),
            ),
            None => (alloc::format!("the connection ended {when}"), None),
        };
        Error::new(ErrorKind::ConnectionLost, Origin::Peer, reason).with_code(code)
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.drain.arm(now);
        self.linger.arm(now);
    }

    #[inline]
    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        earliest([self.drain.deadline(now), self.linger.deadline(now)])
    }
}

impl<S: Default> Engine<S> {
    pub(crate) fn outcome(&self) -> Option<Result<(), Error>> {
        let life = &self.life;
        let failure = || life.fault.as_ref().or(life.untold_loss.as_ref());
        (life.is_done()).then(|| failure().cloned().map_or(Ok(()), Err))
    }

    /// Why the connection is not ending gracefully.
    pub(crate) fn fault(&self) -> Option<&Error> {
        self.life.fault.as_ref()
    }

    /// Input is still decoded behind our last frame, for a pong or a refusal that decides the outcome.
    #[inline]
    pub(crate) fn takes_input(&self) -> bool {
        self.life.no_reads.is_none() || !self.life.is_settled()
    }

    /// A clean outcome hangs on a sign that the peer has received the payload, and one can still come.
    fn awaits_confirmation(&self) -> bool {
        !self.life.is_settled() && !self.liveness.is_payload_confirmed()
    }

    /// False once we have left and all has arrived, when a fault of the peer costs nothing.
    fn has_anything_at_stake(&self) -> bool {
        self.life.no_reads.is_none() || self.awaits_confirmation()
    }

    /// For input that breaks a rule or a limit.
    pub(super) fn fail_input(&mut self, error: Error) {
        if self.has_anything_at_stake() {
            self.fail(error);
        } else {
            self.life.ignores_input = true;
        }
    }

    /// The peer has refused a stream that this end had closed the connection over.
    pub(crate) fn note_late_refusal(&mut self, error: &Error) {
        self.counters.turned_away_streams += 1;
        self.life.note_untold_loss(error);
    }

    pub(crate) fn is_payload_confirmed(&self) -> bool {
        self.liveness.is_payload_confirmed()
    }

    pub(crate) fn has_peer_announced_end(&self) -> bool {
        self.life.peer_notice.is_some()
    }

    pub(super) fn is_close_due(&self) -> bool {
        self.life
            .drain
            .deadline(self.now)
            .is_some_and(|at| at <= self.now)
    }

    pub(crate) fn takes_peer_streams(&self) -> bool {
        !self.life.no_accepts
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.life.is_draining()
    }

    /// False once nothing but the farewell may be sent, or not even that.
    pub(crate) fn is_framing(&self) -> bool {
        self.life.is_framing()
    }

    /// Starts a graceful close. The protocol decides when to stop taking the peer's streams.
    pub(crate) fn close(&mut self, timeout: Duration) {
        self.life.drain.request(timeout);
        self.needs_poll = true;
        if self.life.stage != Stage::Open {
            return;
        }
        event!(DEBUG, self.id, "connection closing");
        self.life.stage = Stage::Draining;
        let closing = Error::local(ErrorKind::Closed, "the connection is closing");
        (self.life.no_opens).get_or_insert_with(|| closing.clone().retry_safe());
        // A stream that has been given something to send keeps its turn.
        for slot in self.table.all_slots() {
            if (self.table.get(slot)).is_some_and(|stream| stream.is_idle_in_line()) {
                self.fail_stream(slot, closing.clone());
            }
        }
    }

    /// Refuses the streams that wait to be accepted, and has `accept` say that no more will come.
    pub(crate) fn refuse_peer_streams(&mut self) {
        self.stop_accepts();
        for slot in self.table.all_slots() {
            let stream = self.table.get(slot);
            if stream.is_some_and(|s| s.owner == Owner::Unaccepted && !s.is_over()) {
                self.discard_unaccepted(slot);
            }
        }
    }

    /// The peer takes no more streams. Those that it has not been told of fail.
    pub(crate) fn peer_is_leaving(&mut self, error: Error) {
        if !core::mem::replace(&mut self.life.goodbye_said, true) {
            self.stop_opens(&error);
        }
        event!(DEBUG, self.id, "the peer is closing the connection");
        if error.kind() == ErrorKind::Aborted && self.has_anything_at_stake() {
            self.life.blame(error.clone());
        }
        self.life.peer_notice = Some(error);
    }

    pub(crate) fn run_out_of_ids(&mut self) {
        let reason = "the connection has used up its stream ids; make a new one";
        self.stop_opens(&Error::local(ErrorKind::Closed, reason));
    }

    /// No further own stream can start. The others go on.
    fn stop_opens(&mut self, error: &Error) {
        (self.life.no_opens).get_or_insert_with(|| error.clone().retry_safe());
        for slot in self.table.all_slots() {
            if let Some(stream) = self.table.get(slot).filter(|stream| stream.is_unframed()) {
                if !stream.is_held() {
                    self.life.blame(error.clone());
                }
                self.fail_stream(slot, error.clone());
            }
        }
    }

    /// Fails the connection, and tells the peer why if the transport takes it within the linger time.
    pub(crate) fn fail(&mut self, error: Error) {
        self.life.blame(error.clone());
        self.leave(&error);
        self.fail_streams(&error);
        self.life.linger.request(self.settings.linger());
    }

    /// Ends the connection with nothing more written.
    pub(crate) fn terminate(&mut self, error: Error) {
        if !self.life.is_done() {
            self.life.blame(error.clone());
            self.conclude(&error);
        }
    }

    pub(crate) fn abort(&mut self, reason: &str) {
        let reason = alloc::format!("the connection was aborted: {reason}");
        self.terminate(Error::local(ErrorKind::Aborted, reason));
    }

    pub(crate) fn receive_eof(&mut self, within_frame: bool) {
        if self.life.is_done() || self.life.input_ended {
            return;
        }
        if within_frame && self.has_anything_at_stake() {
            self.life.blame(self.life.lost("in the middle of a frame"));
        }
        self.life.input_ended = true;
        self.life.peer_closed_cleanly = !self.life.has_write_failed;
        let unfinished = self.life.lost("before the stream did");
        for slot in self.table.all_slots() {
            let Some(stream) = self.table.get(slot).filter(|stream| !stream.is_spent()) else {
                continue;
            };
            let heard_out = stream.recv.finished || !stream.recv.held;
            if stream.is_unframed() || !heard_out || stream.send.end == SendEnd::Open {
                self.life.blame(unfinished.clone());
                self.mark_failed(slot, unfinished.clone());
            }
        }
        self.life.goodbye_said = true;
        let closed = Error::peer(ErrorKind::Closed, "the peer closed the connection");
        self.leave(&self.life.fault.clone().unwrap_or(closed));
        if self.outbox.is_closed() {
            self.conclude(&unfinished);
        }
    }

    pub(crate) fn read_failed(&mut self, cause: Cause) {
        if !self.life.is_done() {
            let error = self
                .life
                .peer_abort()
                .unwrap_or(Error::transport("read", cause));
            if !self.life.goodbye_said {
                self.life.blame(error.clone());
            }
            self.conclude(&error);
        }
    }

    pub(crate) fn write_failed(&mut self, cause: Cause) {
        if self.outbox.is_closed() {
            return;
        }
        let error = Error::transport("write", cause);
        if !self.life.goodbye_said {
            self.life.blame(error.clone());
        }
        self.life.stage = Stage::Left;
        self.life.has_write_failed = true;
        self.stop_writes(&error);
        self.stop_output(&error);
        self.await_end_of_input();
    }

    /// The write side is over. Closing a socket over unread input would reset it, and could destroy
    /// the last bytes that were sent.
    pub(super) fn await_end_of_input(&mut self) {
        self.needs_poll = true;
        let may_be_under_way = self.awaits_confirmation() && !self.life.has_write_failed;
        if !may_be_under_way || self.settings.linger.is_some() {
            self.life.linger.request(self.settings.linger());
        } else if self.life.drain.deadline(self.now) == Some(Time::NEVER) {
            // No ping can follow a shutdown, so nothing else would find a peer that has died.
            self.life.linger.request(self.longest_pause());
        }
        if self.life.input_ended {
            self.conclude_lingering();
        }
    }

    pub(super) fn linger_if_confirmed(&mut self) {
        if self.outbox.is_closed() && self.liveness.is_payload_confirmed() {
            self.life.linger.request(self.settings.linger());
        }
    }

    pub(super) fn check_closing(&mut self) {
        if self.life.drain.expire(self.now) {
            if self.outbox.is_closed() && self.awaits_confirmation() {
                return self.conclude_lingering();
            }
            let reason = "the connection was closed at its deadline with streams unfinished";
            let cut_off = Error::local(ErrorKind::CutOff, reason);
            self.fail_streams(&cut_off);
            self.leave(&closed());
            self.life.linger.request(LAST_WORD);
        }
        if self.life.linger.expire(self.now) {
            self.conclude_lingering();
        }
    }

    /// The last frames, once there is nothing else to send and the connection is ending.
    pub(super) fn farewell(&mut self, may_leave: bool) -> Option<Work> {
        if self.life.is_draining() {
            let admission = &self.admission;
            let own = admission.waiting + admission.reserved + admission.own_live;
            if may_leave && own == 0 && admission.peer_live == 0 && admission.parked == 0 {
                self.leave(&closed());
            } else if self.rules.patience.is_some() {
                // The peer may never finish a lingering stream, and the deadline leaves no time to ask.
                return self.liveness.take_ping_behind_end(self.now);
            }
        }
        if self.life.stage != Stage::Leaving {
            return None;
        }
        if self.awaits_confirmation()
            && let Some(ping) = self.liveness.take_last_ping(self.now)
        {
            return Some(ping);
        }
        let reason = "the connection ended before the stream's bytes could be sent";
        self.fail_streams(&Error::peer(ErrorKind::ConnectionLost, reason));
        (self.life.stage, self.life.goodbye_said) = (Stage::Left, true);
        Some(Work::Farewell)
    }

    fn conclude_lingering(&mut self) {
        let reason = "the connection was closed before the transport took its last bytes";
        let cut_off = || Error::local(ErrorKind::CutOff, reason);
        self.conclude(&self.life.no_flushes.clone().unwrap_or_else(cut_off));
    }

    /// Reaches the outcome. `error` goes to whatever is unfinished, and is then the outcome too.
    fn conclude(&mut self, error: &Error) {
        self.leave(error);
        self.fail_streams(error);
        self.stop_output(error);
        if !self.life.peer_closed_cleanly && !self.liveness.is_payload_confirmed() {
            self.life.note_unconfirmed(error);
        }
        self.life.stage = Stage::Done;
        event!(
            DEBUG,
            self.id,
            failure = crate::trace::failure(self.life.fault.as_ref()),
            "connection ended"
        );
    }

    /// Stops taking input and new work.
    fn leave(&mut self, error: &Error) {
        self.life.stage = self.life.stage.max(Stage::Leaving);
        self.life.no_reads.get_or_insert_with(|| error.clone());
        self.stop_writes(error);
        self.stop_accepts();
    }

    /// Has `accept` say, after the streams that wait for it, that no more will come.
    pub(crate) fn stop_accepts(&mut self) {
        self.life.no_accepts = true;
        self.events.incoming = true;
    }

    fn stop_writes(&mut self, error: &Error) {
        if self.life.no_writes.is_none() {
            self.life.no_writes = Some(error.clone());
            self.stop_opens(error);
            self.events.pong = true;
            self.events.settings |= self.events.settings_awaited;
        }
        self.needs_poll = true;
    }

    fn stop_output(&mut self, error: &Error) {
        if self.outbox.has_unflushed_payload() {
            self.life.blame(error.clone());
        }
        self.life.no_flushes.get_or_insert_with(|| error.clone());
        self.close_outbox();
        for slot in self.table.all_slots() {
            if let Some(stream) = self.table.get_mut(slot) {
                if stream.has_unsent() && !stream.is_over() {
                    self.life.blame(error.clone());
                }
                self.events.raise_for_writer(slot, stream);
                self.discard_unsent(slot);
            }
        }
    }

    fn fail_streams(&mut self, error: &Error) {
        for slot in self.table.all_slots() {
            if self
                .table
                .get(slot)
                .is_some_and(|stream| !stream.is_spent())
            {
                self.life.blame(error.clone());
                self.mark_failed(slot, error.clone());
            }
            self.end_on_wire(slot);
        }
    }
}

fn closed() -> Error {
    Error::local(ErrorKind::Closed, "the connection is closed")
}
