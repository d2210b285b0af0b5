//! The ways in which a connection ends: what moves it through its [phases](super::connection), and what each
//! means for the streams.

use core::time::Duration;

use super::Engine;
use super::connection::{CloseHandshake, Event};
use super::framing::FrameWriter;
use super::policy::Policy;
use super::stream::Stream;
use super::stream::state::{self, Lifecycle, SendState};
use super::streams::{PONG, SETTINGS};
use crate::batch::Batch;
use crate::error::{Cause, Error, ErrorKind};
use crate::time::Time;
use crate::trace::event;

/// The grace period in which a close that has run out of time may still write its GOAWAY.
const GO_AWAY_GRACE: Duration = Duration::from_millis(250);

impl<P: Policy> Engine<P> {
    #[inline]
    pub(crate) fn outcome(&self) -> Option<Result<(), Error>> {
        self.connection.outcome()
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.connection.is_closed()
    }

    #[inline]
    pub(crate) fn is_draining(&self) -> bool {
        self.connection.is_draining()
    }

    /// False once the connection has failed, or has no stream left to drain.
    #[inline]
    pub(crate) fn takes_writes(&self) -> bool {
        self.connection.write_error().is_none()
    }

    /// False once the last GOAWAY is made, or a write has failed.
    #[inline]
    pub(crate) fn makes_frames(&self) -> bool {
        self.connection.makes_frames()
    }

    pub(crate) fn has_peer_go_away(&self) -> bool {
        self.connection.has_peer_go_away()
    }

    /// Whether the next [`expire`](Self::expire) cuts a graceful close short.
    pub(crate) fn is_close_due(&self) -> bool {
        self.connection
            .drain_deadline(self.now)
            .is_some_and(|at| at <= self.now)
    }

    /// Starts a graceful close. The wire decides when to stop taking the peer's streams.
    pub(crate) fn close(&mut self, timeout: Duration) {
        self.connection.start_drain_timer(timeout);
        self.request_poll();
        if !self.connection.is_open() {
            return;
        }
        event!(DEBUG, self.id, "connection closing");
        self.transition(Event::Drain);
        let closing = Error::local(ErrorKind::Closed, "the connection is closing");
        self.streams.stop_opens(&closing);
        // A queued stream that has been given something to send keeps its turn.
        let is_idle =
            |stream: &Stream| stream.state.lifecycle == Lifecycle::Queued && !stream.has_unsent();
        for slot in self.streams.all_slots() {
            if self.streams.get(slot).is_some_and(is_idle) {
                self.streams.close(slot, Some(closing.clone()));
            }
        }
    }

    /// The peer takes no more streams. Those that it has not been told of fail.
    pub(crate) fn receive_go_away(&mut self, error: Error) {
        if self.connection.note_peer_go_away(error.clone()) {
            self.stop_opens(&error);
        }
        event!(DEBUG, self.id, "the peer is closing the connection");
        if error.kind() == ErrorKind::Aborted && self.has_anything_at_stake() {
            self.connection.set_error(&error);
        }
        if self.connection.handshake.is_some() {
            self.close(Duration::MAX);
        }
    }

    pub(crate) fn set_half_close(&mut self, has_half_close: bool) {
        if self.takes_writes() {
            self.connection.handshake = (!has_half_close).then(CloseHandshake::default);
        }
    }

    pub(crate) fn has_half_close(&self) -> bool {
        self.connection.handshake.is_none()
    }

    /// A stream of the peer is refused. If it crossed our last ping, the peer cannot know that for the last.
    pub(crate) fn note_refusal(&mut self) {
        if let Some(handshake) = &mut self.connection.handshake {
            handshake.owes_ping = handshake.has_sent_go_away && self.pings.has_room();
        }
    }

    /// The peer has sent a ping, which may be the one behind its last payload.
    pub(crate) fn note_ping(&mut self) {
        if let Some(handshake) = &mut self.connection.handshake {
            handshake.pinged_before = self
                .streams
                .is_drained()
                .then(|| self.streams.next_serial());
        }
    }

    /// For input that breaks a rule or a limit. The peer is told why if the transport takes that in time.
    pub(crate) fn fail_input(&mut self, error: Error) {
        if !self.has_anything_at_stake() {
            return self.connection.ignore_input();
        }
        self.connection.set_error(&error);
        self.transition(Event::Stop(error.clone()));
        self.close_streams(&error);
        self.connection.start_linger_timer(self.liveness.linger());
    }

    pub(crate) fn abort(&mut self, reason: &str) {
        let reason = alloc::format!("the connection was aborted: {reason}");
        self.terminate(Error::local(ErrorKind::Aborted, reason));
    }

    pub(crate) fn receive_eof(&mut self, is_within_frame: bool) {
        if self.is_closed() || self.connection.has_input_ended() {
            return;
        }
        if is_within_frame && self.has_anything_at_stake() {
            let error = self.connection.lost_error("in the middle of a frame");
            self.connection.set_error(&error);
        }
        self.connection
            .note_end_of_input(self.outbox.last_with_payload());
        let unfinished = self.connection.lost_error("before the stream did");
        for slot in self.streams.all_slots() {
            if self.streams.get(slot).is_some_and(needs_peer) {
                self.connection.set_error(&unfinished);
                self.streams.count_lost(slot);
                self.streams
                    .apply(slot, state::Event::Fail, Some(unfinished.clone()));
            }
        }
        let closed = || Error::peer(ErrorKind::Closed, "the peer closed the connection");
        self.transition(Event::Stop(self.error().cloned().unwrap_or_else(closed)));
        if self.outbox.is_closed() {
            self.conclude(&unfinished);
        }
    }

    pub(crate) fn read_failed(&mut self, cause: Cause) {
        if !self.is_closed() {
            let error = self
                .connection
                .peer_abort()
                .unwrap_or(Error::transport("read", cause));
            self.connection.set_error_unless_announced(&error);
            self.conclude(&error);
        }
    }

    pub(crate) fn write_failed(&mut self, cause: Cause) {
        if self.outbox.is_closed() {
            return;
        }
        let error = Error::transport("write", cause);
        self.connection.set_error_unless_announced(&error);
        self.connection
            .note_failed_write(self.outbox.last_with_payload());
        self.transition(Event::FailWrite(error.clone()));
        self.stop_output(&error);
        self.await_end_of_input();
    }

    /// Why the connection is not ending gracefully.
    pub(super) fn error(&self) -> Option<&Error> {
        self.connection.error()
    }

    /// Input is still decoded behind our last frame, for a pong or a refusal that decides the outcome.
    #[inline]
    pub(super) fn takes_input(&self) -> bool {
        self.connection.reads_frames() || !self.connection.is_outcome_decided()
    }

    pub(super) fn run_out_of_ids(&mut self) {
        let reason = "the connection has used up its stream ids; make a new one";
        self.stop_opens(&Error::local(ErrorKind::Closed, reason));
    }

    /// Ends the connection with nothing more written.
    pub(super) fn terminate(&mut self, error: Error) {
        if !self.is_closed() {
            self.connection.set_error(&error);
            self.conclude(&error);
        }
    }

    /// For when no stream has a frame. A connection that is ending then sends a ping behind its last payload, and
    /// its GOAWAY. True if it made either.
    #[inline]
    pub(super) fn write_last_frames(
        &mut self,
        writer: &mut impl FrameWriter<P::WireState>,
        may_close: bool,
        batch: &mut Batch,
    ) -> bool {
        if self.is_draining() && may_close && self.streams.is_drained() {
            self.transition(Event::Stop(closed()));
        }
        if !self.connection.is_closing() {
            return false;
        }
        if !self.connection.is_in_close_handshake() {
            self.write_ping_and_go_away(writer, batch);
        } else if let Some(handshake) = &mut self.connection.handshake
            && core::mem::take(&mut handshake.owes_ping)
        {
            writer.ping(self.pings.take_now(self.now), batch);
        } else if self.is_close_handshake_over() {
            self.transition(Event::SendGoAway);
        } else {
            return false;
        }
        true
    }

    #[cold]
    fn write_ping_and_go_away(
        &mut self,
        writer: &mut impl FrameWriter<P::WireState>,
        batch: &mut Batch,
    ) {
        let starts_handshake =
            self.connection.handshake.is_some() && !self.connection.is_outcome_decided();
        if starts_handshake {
            writer.ping(self.pings.take_now(self.now), batch);
        } else if self.awaits_confirmation()
            && let Some(ping) = self.pings.take_last(self.now)
        {
            writer.ping(ping, batch);
        }
        let reason = "the connection ended before the stream's bytes could be sent";
        self.close_streams(&Error::peer(ErrorKind::ConnectionLost, reason));
        self.connection.note_own_go_away();
        let handshake = self.connection.handshake.as_ref();
        let cuts_streams = handshake.is_some_and(|it| it.has_cut_streams);
        writer.go_away(self.error(), cuts_streams, batch);
        if starts_handshake {
            self.outbox.hasten_flush();
            self.start_linger();
        } else {
            self.transition(Event::SendGoAway);
        }
    }

    /// Neither end needs anything more of the other.
    fn is_close_handshake_over(&self) -> bool {
        let pinged_before = self
            .connection
            .handshake
            .as_ref()
            .and_then(|it| it.pinged_before);
        let has_peers_last_frames =
            self.has_peer_go_away() && pinged_before == Some(self.streams.next_serial());
        self.connection.is_outcome_decided()
            || (has_peers_last_frames && self.is_payload_confirmed())
    }

    /// The write side is over. Closing a socket over unread input would reset it, and could destroy the last
    /// bytes that were sent.
    pub(super) fn await_end_of_input(&mut self) {
        self.request_poll();
        self.start_linger();
        let is_shut_for_good =
            self.connection.handshake.is_some() && self.connection.output_error().is_none();
        if self.connection.has_input_ended() || is_shut_for_good {
            self.stop_lingering();
        }
    }

    fn start_linger(&mut self) {
        let may_be_under_way =
            self.awaits_confirmation() && self.connection.output_error().is_none();
        if !may_be_under_way || self.liveness.is_linger_set() {
            self.connection.start_linger_timer(self.liveness.linger());
        } else if self.connection.drain_deadline(self.now) == Some(Time::NEVER) {
            // No ping can follow a shutdown, so nothing else would find a peer that has died.
            self.connection.start_linger_timer(self.longest_pause());
        }
    }

    pub(super) fn linger_if_confirmed(&mut self) {
        let has_sent_all = self.outbox.is_closed() || self.connection.is_in_close_handshake();
        if has_sent_all && self.is_payload_confirmed() {
            self.connection.start_linger_timer(self.liveness.linger());
        }
    }

    pub(super) fn expire_close(&mut self) {
        if self.connection.expire_drain_timer(self.now) {
            if self.outbox.is_closed() && self.awaits_confirmation() {
                return self.stop_lingering();
            }
            let reason = match &self.lifetime {
                Some(lifetime) if lifetime.is_too_old(self.now) => {
                    "the connection was closed for its age with streams unfinished (max_age)"
                }
                _ => "the connection was closed at its deadline with streams unfinished",
            };
            self.close_streams(&Error::local(ErrorKind::CutOff, reason));
            self.transition(Event::Stop(closed()));
            self.connection.start_linger_timer(GO_AWAY_GRACE);
        }
        if self.connection.expire_linger_timer(self.now) {
            self.stop_lingering();
        }
    }

    /// The one place where the phase changes. What the application may no longer do follows from it.
    fn transition(&mut self, event: Event) {
        let took_writes = self.takes_writes();
        self.connection.apply(event);
        if took_writes && let Some(error) = self.connection.write_error().cloned() {
            self.stop_opens(&error);
            self.streams.announce(if self.are_settings_awaited {
                PONG | SETTINGS
            } else {
                PONG
            });
        }
        if !self.connection.reads_frames() {
            self.streams.stop_accepts();
        }
        self.request_poll();
    }

    /// A clean outcome hangs on a sign that the peer has received the payload, and one can still come.
    fn awaits_confirmation(&self) -> bool {
        !self.connection.is_outcome_decided() && !self.is_payload_confirmed()
    }

    /// False once this end has closed and all has arrived, when a fault of the peer costs nothing.
    fn has_anything_at_stake(&self) -> bool {
        self.connection.reads_frames() || self.awaits_confirmation()
    }

    fn stop_lingering(&mut self) {
        let reason = "the connection was closed before the transport took its last bytes";
        let cut_off = || Error::local(ErrorKind::CutOff, reason);
        self.conclude(
            &self
                .connection
                .output_error()
                .cloned()
                .unwrap_or_else(cut_off),
        );
    }

    /// Reaches the outcome. `error` goes to whatever is unfinished, and is then the outcome too.
    fn conclude(&mut self, error: &Error) {
        self.transition(Event::Conclude(error.clone()));
        self.close_streams(error);
        self.stop_output(error);
        if !self.connection.has_peer_closed_cleanly() && !self.is_payload_confirmed() {
            self.connection.note_unconfirmed(error);
        }
        event!(
            DEBUG,
            self.id,
            failure = crate::trace::failure(self.error()),
            "connection ended"
        );
    }

    /// No further own stream can start. The open ones go on.
    fn stop_opens(&mut self, error: &Error) {
        self.streams.stop_opens(error);
        for slot in self.streams.all_slots() {
            if let Some(state) = self.streams.get(slot).map(Stream::state)
                && state.is_unopened()
            {
                if !state.has_handle() {
                    self.connection.set_error(error);
                }
                self.streams.close(slot, Some(error.clone()));
            }
        }
    }

    fn stop_output(&mut self, error: &Error) {
        if !self.outbox.has_flushed(self.outbox.last_with_payload()) {
            self.connection.set_error(error);
        }
        self.close_outbox();
        for slot in self.streams.all_slots() {
            if self.streams.get(slot).is_some_and(Stream::has_unsent) {
                self.connection.set_error(error);
            }
            self.streams.stop_output(slot);
        }
    }

    /// Closes every stream. One that the application still needs fails, and so does the connection.
    fn close_streams(&mut self, error: &Error) {
        if let Some(handshake) = &mut self.connection.handshake {
            handshake.has_cut_streams |= !self.streams.is_drained();
        }
        for slot in self.streams.all_slots() {
            let is_needed = self.streams.get(slot).is_some_and(Stream::is_needed);
            if is_needed {
                self.connection.set_error(error);
                self.streams.count_lost(slot);
            }
            self.streams.close(slot, is_needed.then(|| error.clone()));
        }
    }
}

/// Whether the stream cannot end well once the peer's input has ended. What it has finished can still be sent.
fn needs_peer(stream: &Stream) -> bool {
    let state = stream.state;
    let awaits_input = state.has_reader() && !stream.has_received_fin();
    stream.is_needed() && (state.is_unopened() || awaits_input || state.send == SendState::Open)
}

fn closed() -> Error {
    Error::local(ErrorKind::Closed, "the connection is closed")
}
