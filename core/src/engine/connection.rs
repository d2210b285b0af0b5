//! The state of a connection, and its outcome.
//!
//! ```text
//!   Open ──Drain──► Draining ──Stop──► Closing ──SendGoAway──► Lingering ──Conclude──► Closed
//!     │                │                 ▲  └─────FailWrite───────▲  ▲
//!     ├────────────────│──────Stop───────┘                           │ Stop
//!     └────────────────┴─────FailWrite─────► ReadOnly ───────────────┘
//! ```
//!
//! `Conclude` also leads to `Closed` from every other phase. [`closing`](super::closing) decides when each
//! event happens, and what it means for the streams.

use alloc::string::String;
use core::time::Duration;

use crate::error::{Error, ErrorKind, Origin};
use crate::time::{Countdown, Time, earliest};

/// From `Closing` on, a phase has the error that writes and pings get. The first cause stands.
#[derive(Clone, Debug, Default)]
pub(super) enum Phase {
    #[default]
    Open,
    /// Closing gracefully: no stream is opened, and the running ones go on.
    Draining,
    /// What can still be framed is, and then the last GOAWAY.
    Closing(Error),
    /// A write has failed. What the peer has sent is still delivered.
    ReadOnly(Error),
    /// No more frames are made. What remains is to flush, shut down and read to the end.
    Lingering(Error),
    Closed(Error),
}

#[derive(Debug)]
pub(super) enum Event {
    Drain,
    /// No more is taken from the application or the peer.
    Stop(Error),
    SendGoAway,
    FailWrite(Error),
    Conclude(Error),
}

impl Phase {
    /// The phase after `event`. One that does not apply changes nothing.
    #[must_use]
    fn next(self, event: Event) -> Self {
        use Phase::{Closed, Closing, Draining, Lingering, Open, ReadOnly};
        match (self, event) {
            (Open, Event::Drain) => Draining,
            (Open | Draining, Event::Stop(cause)) => Closing(cause),
            (Open | Draining, Event::FailWrite(cause)) => ReadOnly(cause),
            (Open | Draining, Event::Conclude(cause)) => Closed(cause),
            (Closing(cause), Event::SendGoAway | Event::FailWrite(_)) => Lingering(cause),
            (ReadOnly(cause), Event::Stop(_)) => Lingering(cause),
            (Closing(cause) | ReadOnly(cause) | Lingering(cause), Event::Conclude(_)) => {
                Closed(cause)
            }
            (phase, _) => phase,
        }
    }
}

/// What has become of the transport's read side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Input {
    #[default]
    Open,
    /// It has broken a rule when that no longer mattered.
    Ignored,
    /// The peer has closed cleanly, which counts as evidence. That was the latest batch with payload then.
    Closed { last_with_payload: u64 },
    /// It has ended, but a write has failed too, so the peer may have reset the transport.
    Reset,
}

/// Without a half-close, the end of input cannot tell a peer that its bytes have arrived. So each end sends a ping and
/// its GOAWAY, and stays in `Closing` to answer the other's.
#[derive(Debug, Default)]
pub(super) struct CloseHandshake {
    pub(super) has_sent_go_away: bool,
    /// If the latest ping came with no stream running: the serial of the next stream then.
    pub(super) pinged_before: Option<u32>,
    /// A refusal has followed our latest ping.
    pub(super) owes_ping: bool,
    /// Streams were closed with no frame of their own, so only the GOAWAY can tell the peer.
    pub(super) has_cut_streams: bool,
}

#[derive(Debug, Default)]
pub(super) struct Connection {
    phase: Phase,
    input: Input,
    /// Why nothing more is written or flushed.
    output_error: Option<Error>,
    /// What makes the outcome an error.
    error: Option<Error>,
    /// The first loss that no handle was left to report. It makes only the outcome an error.
    unreported_loss: Option<Error>,
    /// Both ends know that the connection is ending, so a transport error no longer matters by itself.
    is_end_announced: bool,
    /// What the peer's latest GOAWAY said.
    peer_go_away: Option<Error>,
    /// Set if the transport has no half-close.
    pub(super) handshake: Option<CloseHandshake>,
    /// The timeout of a graceful close.
    drain_timer: Countdown,
    /// The wait for the peer to close too.
    linger_timer: Countdown,
}

impl Connection {
    pub(super) fn apply(&mut self, event: Event) {
        match &event {
            Event::FailWrite(error) | Event::Conclude(error) => {
                self.output_error.get_or_insert_with(|| error.clone());
            }
            Event::Drain | Event::Stop(_) | Event::SendGoAway => {}
        }
        self.phase = core::mem::take(&mut self.phase).next(event);
    }

    pub(super) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    #[inline]
    pub(super) fn is_draining(&self) -> bool {
        matches!(self.phase, Phase::Draining)
    }

    #[inline]
    pub(super) fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing(_))
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed(_))
    }

    #[inline]
    pub(super) fn makes_frames(&self) -> bool {
        matches!(
            self.phase,
            Phase::Open | Phase::Draining | Phase::Closing(_)
        )
    }

    /// Whether the peer's frames still reach streams.
    #[inline]
    pub(super) fn reads_frames(&self) -> bool {
        matches!(
            self.phase,
            Phase::Open | Phase::Draining | Phase::ReadOnly(_)
        )
    }

    /// What a write, a finish or a ping gets.
    #[inline]
    pub(super) fn write_error(&self) -> Option<&Error> {
        match &self.phase {
            Phase::Open | Phase::Draining => None,
            Phase::Closing(cause)
            | Phase::ReadOnly(cause)
            | Phase::Lingering(cause)
            | Phase::Closed(cause) => Some(cause),
        }
    }

    /// What a flush gets.
    #[inline]
    pub(super) fn output_error(&self) -> Option<&Error> {
        self.output_error.as_ref()
    }

    pub(super) fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    pub(super) fn set_error(&mut self, error: &Error) {
        self.error.get_or_insert_with(|| error.clone());
    }

    /// For an error of the transport, which is expected once either end has announced the end.
    pub(super) fn set_error_unless_announced(&mut self, error: &Error) {
        if !self.is_end_announced {
            self.set_error(error);
        }
    }

    pub(super) fn note_unreported_loss(&mut self, cause: &Error) {
        self.unreported_loss.get_or_insert_with(|| {
            let reason =
                alloc::format!("a stream that had been dropped was not delivered: {cause}");
            Error::new(ErrorKind::CutOff, cause.origin(), reason).with_code(cause.code())
        });
    }

    /// The connection ends for `cause`, with no evidence that the last payload has arrived.
    pub(super) fn note_unconfirmed(&mut self, cause: &Error) {
        let mut reason =
            String::from("the connection ended with no sign that the peer got its last bytes");
        if cause.kind() == ErrorKind::Transport {
            reason = alloc::format!("{reason}: {cause}");
        }
        let error = Error::new(ErrorKind::CutOff, cause.origin(), reason);
        self.unreported_loss.get_or_insert(error);
    }

    #[inline]
    pub(super) fn outcome(&self) -> Option<Result<(), Error>> {
        let error = || self.error.as_ref().or(self.unreported_loss.as_ref());
        self.is_closed()
            .then(|| error().cloned().map_or(Ok(()), Err))
    }

    /// No input can change the outcome any more.
    pub(super) fn is_outcome_decided(&self) -> bool {
        self.error.is_some() || self.input != Input::Open || self.is_closed()
    }

    /// True if it is the first announcement of the end, by either side.
    pub(super) fn note_peer_go_away(&mut self, error: Error) -> bool {
        self.peer_go_away = Some(error);
        !core::mem::replace(&mut self.is_end_announced, true)
    }

    pub(super) fn note_own_go_away(&mut self) {
        self.is_end_announced = true;
        if let Some(handshake) = &mut self.handshake {
            handshake.has_sent_go_away = true;
        }
    }

    pub(super) fn is_in_close_handshake(&self) -> bool {
        self.handshake
            .as_ref()
            .is_some_and(|it| it.has_sent_go_away)
    }

    pub(super) fn has_peer_go_away(&self) -> bool {
        self.peer_go_away.is_some()
    }

    /// The peer's GOAWAY, if that had an error code.
    pub(super) fn peer_abort(&self) -> Option<Error> {
        let is_abort = |error: &Error| error.kind() == ErrorKind::Aborted;
        self.peer_go_away.clone().filter(is_abort)
    }

    /// The error for an end of input that came too early, at the point that `when` names.
    pub(super) fn lost_error(&self, when: &str) -> Error {
        let lost = |reason| Error::new(ErrorKind::ConnectionLost, Origin::Peer, reason);
        match (self.peer_abort(), &self.peer_go_away) {
            (Some(abort), _) => abort,
            (None, Some(go_away)) => lost(alloc::format!("the connection ended {when}; {go_away}"))
                .with_code(go_away.code()),
            (None, None) => lost(alloc::format!("the connection ended {when}")),
        }
    }

    pub(super) fn ignore_input(&mut self) {
        self.input = Input::Ignored;
    }

    pub(super) fn has_input_ended(&self) -> bool {
        matches!(self.input, Input::Closed { .. } | Input::Reset)
    }

    pub(super) fn has_peer_closed_cleanly(&self) -> bool {
        matches!(self.input, Input::Closed { .. })
    }

    pub(super) fn note_end_of_input(&mut self, last_with_payload: u64) {
        self.is_end_announced = true;
        self.input = match self.output_error {
            None => Input::Closed { last_with_payload },
            Some(_) => Input::Reset,
        };
    }

    /// The peer's close says nothing of payload that followed it and then met a failed write.
    pub(super) fn note_failed_write(&mut self, last_with_payload: u64) {
        if self.has_peer_closed_cleanly() && self.input != (Input::Closed { last_with_payload }) {
            self.input = Input::Reset;
        }
    }

    /// A timer that is running can only get shorter.
    pub(super) fn start_drain_timer(&mut self, timeout: Duration) {
        self.drain_timer.request(timeout);
    }

    pub(super) fn start_linger_timer(&mut self, timeout: Duration) {
        self.linger_timer.request(timeout);
    }

    pub(super) fn drain_deadline(&self, now: Time) -> Option<Time> {
        self.drain_timer.deadline(now)
    }

    pub(super) fn expire_drain_timer(&mut self, now: Time) -> bool {
        self.drain_timer.expire(now)
    }

    pub(super) fn expire_linger_timer(&mut self, now: Time) -> bool {
        self.linger_timer.expire(now)
    }

    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.drain_timer.arm(now);
        self.linger_timer.arm(now);
    }

    #[inline]
    pub(super) fn deadline(&self, now: Time) -> Option<Time> {
        earliest([
            self.drain_timer.deadline(now),
            self.linger_timer.deadline(now),
        ])
    }
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    #[test]
    fn every_phase_takes_every_event_as_drawn_and_keeps_its_first_cause() {
        let [first, second] = ["first", "second"].map(Error::misuse);
        let phases = [
            Phase::Open,
            Phase::Draining,
            Phase::Closing(first.clone()),
            Phase::ReadOnly(first.clone()),
            Phase::Lingering(first.clone()),
            Phase::Closed(first),
        ];
        // For Drain, Stop, SendGoAway, FailWrite and Conclude: the index of the next phase.
        let expected = [
            [1, 2, 0, 3, 5],
            [1, 2, 1, 3, 5],
            [2, 2, 4, 4, 5],
            [3, 4, 3, 3, 5],
            [4, 4, 4, 4, 5],
            [5, 5, 5, 5, 5],
        ];
        for (from, row) in expected.into_iter().enumerate() {
            let events = [
                Event::Drain,
                Event::Stop(second.clone()),
                Event::SendGoAway,
                Event::FailWrite(second.clone()),
                Event::Conclude(second.clone()),
            ];
            for (event, to) in events.into_iter().zip(row) {
                let phase = phases[from].clone().next(event);
                assert_eq!(
                    core::mem::discriminant(&phase),
                    core::mem::discriminant(&phases[to])
                );
                let connection = Connection {
                    phase,
                    ..Connection::default()
                };
                let cause = (to >= 2).then_some(if from >= 2 { "first" } else { "second" });
                assert_eq!(
                    connection.write_error().map(Error::to_string).as_deref(),
                    cause
                );
            }
        }
    }
}
