use core::task::Poll;
use core::time::Duration;

use super::backlog::Backlog;
use super::config::Config;
use super::frame::INITIAL_CREDIT;
use super::reader::Reader;
use crate::batch::Batch;
use crate::engine::{Ending, Engine, Input, Protocol, Replies, Rules, implement_machine};
use crate::error::{Error, ErrorKind};
use crate::key::{StreamId, StreamKey};
use crate::time::Time;

/// Go peers lose unread bytes on a reset, so a short reply that nobody wants is let through.
const PATIENCE: u32 = 64 * 1024;

/// One end of a yamux connection, with no I/O and no clock.
///
/// Drive it through [`Machine`](crate::Machine), and use its streams through
/// [`Streams`](crate::Streams). Either end can open streams; the roles only decide who has the odd ids.
///
/// Dropping it discards what is unsent and unread, and tells the peer nothing.
#[derive(Debug)]
pub struct Session {
    pub(super) engine: Engine<Handshake>,
    pub(super) reader: Reader,
    pub(super) replies: Replies<Reply>,
    /// `None` once the ids are used up.
    pub(super) next_id: Option<StreamId>,
    pub(super) own_parity: u32,
    pub(super) backlog: Backlog,
    /// The streams that wait to be accepted are not looked over for their ACK before this.
    pub(super) next_ack_sweep: Time,
    pub(super) go_away: GoAway,
    pub(super) send_reset_codes: bool,
}

/// When the GoAway of a graceful close is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GoAway {
    /// Behind the last stream, since most peers end every stream when they see it.
    Last,
    First,
    Sent,
}

/// How far a stream's SYN and ACK have got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Handshake {
    /// An own stream with no frame from the peer yet, or one of the peer's that is owed no ACK yet.
    #[default]
    Unanswered,
    AckOwed,
    Complete,
}

#[derive(Debug)]
pub(super) enum Reply {
    Pong(u32),
    Refusal(StreamId),
}

impl Session {
    /// The end that dialed.
    pub fn client(config: Config) -> Self {
        Self::new(config, StreamId(1))
    }

    /// The end that listened.
    pub fn server(config: Config) -> Self {
        Self::new(config, StreamId(2))
    }

    /// Makes a stream. If the limit has no room it waits its turn, and
    /// [`Streams::admitted`](crate::Streams::admitted) tells when that has come.
    ///
    /// # Errors
    /// [`Closed`](crate::ErrorKind::Closed) if the connection is closing, its failure if it has failed, and
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if `max_waiting_opens` streams wait already.
    pub fn open(&mut self) -> Result<StreamKey, Error> {
        self.engine.open(Handshake::Unanswered)
    }

    /// Makes a stream if the limit has room now.
    ///
    /// # Errors
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it has not, and as for [`open`](Self::open).
    pub fn try_open(&mut self) -> Result<StreamKey, Error> {
        self.engine.try_open(Handshake::Unanswered)
    }

    /// Takes the oldest stream that the peer has opened, and acknowledges it. `None` means that the
    /// connection is closing cleanly and no more will come.
    ///
    /// # Errors
    /// If the connection has failed, once the streams that arrived before that are taken.
    pub fn accept(&mut self) -> Poll<Result<Option<StreamKey>, Error>> {
        let accepted = self.engine.accept();
        if let Poll::Ready(Ok(Some(key))) = accepted
            && let Some(stream) = self.engine.table.get_mut(key.slot)
            && stream.wire == Handshake::Unanswered
        {
            stream.wire = Handshake::AckOwed;
            self.engine.owe_head(key.slot);
        }
        accepted
    }

    /// Turns away the stream that [`accept`](Self::accept) would give. `false` means that no more will come.
    ///
    /// # Errors
    /// As for [`accept`](Self::accept).
    pub fn refuse(&mut self) -> Poll<Result<bool, Error>> {
        self.engine.refuse()
    }

    fn new(config: Config, first_id: StreamId) -> Self {
        let rules = Rules {
            initial_credit: INITIAL_CREDIT,
            assumed_window: INITIAL_CREDIT,
            assumed_connection_window: None,
            growth_budget: config.settings.receive_budget,
            patience: Some(PATIENCE),
            keeps_reset_streams: true,
            holds_back_accepts: false,
        };
        let replies = Replies::new(config.settings.max_owed_replies);
        let mut engine = Engine::new(config.settings, rules);
        // A tentacle listener reads nothing until 16 bytes have come, and one frame is 12.
        engine.start_with_pings(2);
        Self {
            engine,
            reader: Reader::default(),
            replies,
            next_id: Some(first_id),
            own_parity: first_id.0 % 2,
            backlog: Backlog::default(),
            next_ack_sweep: Time::ZERO,
            go_away: if config.early_go_away {
                GoAway::First
            } else {
                GoAway::Last
            },
            send_reset_codes: config.send_reset_codes,
        }
    }
}

impl Protocol for Session {
    type Stream = Handshake;

    #[inline]
    fn engine(&self) -> &Engine<Handshake> {
        &self.engine
    }

    #[inline]
    fn engine_mut(&mut self) -> &mut Engine<Handshake> {
        &mut self.engine
    }

    #[cfg(feature = "testing")]
    fn name(&self) -> &'static str {
        if self.own_parity == 1 {
            "the yamux client"
        } else {
            "the yamux server"
        }
    }

    fn decode(&mut self, input: Input<'_>) -> Result<(), Error> {
        self.read_frames(input)
    }

    fn is_within_frame(&self) -> bool {
        self.reader.is_within_frame()
    }

    fn fill(&mut self, batch: &mut Batch) {
        self.write_frames(batch);
    }

    fn begin_close(&mut self, timeout: Duration) {
        self.engine.close(timeout);
        self.engine.refuse_peer_streams();
    }

    fn limit_peer_streams(&mut self, limit: u32) {
        self.engine.set_max_peer_streams(limit);
    }

    /// A pong shows that the peer has a stream's bytes, but only an ACK that its application has the stream.
    fn before_end(&mut self, ending: Ending) {
        let engine = &mut self.engine;
        let (is_in_doubt, reason) = match ending {
            Ending::ByPeer => (
                engine.has_peer_announced_end() && !engine.is_payload_confirmed(),
                "it crossed the peer's GoAway",
            ),
            Ending::AtDeadline => (
                self.backlog.has_peer_acknowledged_any(),
                "the peer had not accepted it at the close's deadline",
            ),
        };
        if !is_in_doubt {
            return;
        }
        let error = Error::peer(ErrorKind::CutOff, reason);
        for slot in engine.table.all_slots() {
            if engine.table.get(slot).is_some_and(|stream| {
                stream.wire == Handshake::Unanswered && stream.id.0 % 2 == self.own_parity
            }) {
                engine.fail_unacknowledged(slot, &error);
            }
        }
    }
}

implement_machine!(Session);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, Machine, Streams, Time};

    #[test]
    fn the_last_id_is_used_and_later_opens_are_safe_to_retry() {
        let mut session = Session::new(Config::default(), StreamId(u32::MAX));
        let [last, beyond] = [(); 2].map(|()| session.open().unwrap());
        session.poll_action(Time::ZERO);
        let id = session.stream_stats(last).unwrap().id;
        assert_eq!(id, Some(StreamId(u32::MAX)));
        let Poll::Ready(Err(error)) = session.admitted(beyond) else {
            panic!("a stream started with no id");
        };
        assert!(error.kind() == ErrorKind::Closed && error.is_retry_safe());
        assert!(session.open().is_err() && session.ended(last).is_pending());
    }
}
