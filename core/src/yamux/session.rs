use core::task::Poll;
use core::time::Duration;

use super::backlog::Backlog;
use super::config::Config;
use super::frame::INITIAL_CREDIT;
use super::lingering::Lingering;
use super::policy::YamuxPolicy;
use super::reader::Reader;
use super::writer::Sent;
use crate::batch::Batch;
use crate::engine::{Engine, FlowRules, Replies};
use crate::error::Error;
use crate::key::{StreamId, StreamKey};
use crate::mux::{Input, Layers, Mux, SendRules, Wire, implement_machine};
use crate::time::Time;

/// One end of a yamux connection, with no I/O and no clock.
///
/// Drive it through [`Machine`](crate::Machine), and use its streams through
/// [`Streams`](crate::Streams). Either end can open streams; the roles only decide who has the odd ids.
///
/// Dropping it discards what is unsent and unread, and tells the peer nothing.
#[derive(Debug)]
pub struct Session {
    pub(super) engine: Engine<YamuxPolicy>,
    layers: Layers,
    pub(super) reader: Reader,
    pub(super) sent: Sent,
    pub(super) replies: Replies<Reply>,
    own_parity: u32,
    pub(super) backlog: Backlog,
    /// The streams that wait to be accepted are not looked over for their ACK before this. With an
    /// `accept_timeout` they never are.
    pub(super) next_ack_sweep: Option<Time>,
    /// How many own streams the peer has refused since it last accepted one.
    pub(crate) refusals_in_a_row: u32,
}

/// What yamux keeps for one stream.
#[derive(Debug, Default)]
pub(crate) struct StreamState {
    pub(super) handshake: Handshake,
    /// The bytes that have come since the stream became a half-closed orphan.
    pub(super) discarded: u32,
}

impl SendRules for StreamState {}

/// How far a stream's SYN and ACK have got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Handshake {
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
        self.engine.streams.open(StreamState::default(), true)
    }

    /// Makes a stream if the limit has room now.
    ///
    /// # Errors
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if it has not, and as for [`open`](Self::open).
    pub fn try_open(&mut self) -> Result<StreamKey, Error> {
        self.engine.streams.open(StreamState::default(), false)
    }

    /// Takes the oldest stream that the peer has opened, and acknowledges it. `None` means that the
    /// connection is closing cleanly and no more will come.
    ///
    /// # Errors
    /// If the connection has failed, once the streams that arrived before that are taken.
    pub fn accept(&mut self) -> Poll<Result<Option<StreamKey>, Error>> {
        let accepted = self.engine.accept();
        if let Poll::Ready(Ok(Some(key))) = accepted {
            self.owe_ack(key.slot);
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

    #[inline]
    pub(super) fn is_own(&self, id: StreamId) -> bool {
        id.0 % 2 == self.own_parity
    }

    fn new(config: Config, first_id: StreamId) -> Self {
        let settings = &config.settings;
        let rules = FlowRules {
            initial_credit: INITIAL_CREDIT,
            connection_credit: None,
            growth_budget: settings.receive_budget,
            reports_reads_after_fin: true,
        };
        let policy = YamuxPolicy::new(Lingering::new(settings.linger));
        let mut engine = Engine::new(settings, rules, policy);
        // A tentacle listener reads nothing until 16 bytes have come, and one frame is 12.
        engine.start_with_pings(2);
        Self {
            engine,
            layers: Layers::default(),
            reader: Reader::default(),
            sent: Sent::new(&config, first_id),
            replies: Replies::new(settings.max_owed_replies),
            own_parity: first_id.0 % 2,
            backlog: Backlog::default(),
            refusals_in_a_row: 0,
            next_ack_sweep: settings.accept_timeout.is_none().then_some(Time::ZERO),
        }
    }
}

impl Wire for Session {
    type Policy = YamuxPolicy;

    #[inline]
    fn engine(&self) -> &Engine<Self::Policy> {
        &self.engine
    }

    #[inline]
    fn layers(&self) -> &Layers {
        &self.layers
    }

    #[inline]
    fn mux(&mut self) -> Mux<'_, Self::Policy> {
        Mux {
            engine: &mut self.engine,
            layers: &mut self.layers,
        }
    }

    #[cfg(feature = "testing")]
    fn name(&self) -> &'static str {
        if self.own_parity == 1 {
            "the yamux client"
        } else {
            "the yamux server"
        }
    }

    fn read_frames(&mut self, input: &mut Input<'_>) -> Result<(), Error> {
        self.decode(input)
    }

    fn is_within_frame(&self) -> bool {
        self.reader.is_within_frame()
    }

    fn write_frames(&mut self, batch: &mut Batch) {
        self.fill(batch);
    }

    fn begin_close(&mut self, timeout: Duration) {
        self.engine.close(timeout);
        self.engine.streams.refuse_peer_streams();
    }

    fn limit_peer_streams(&mut self, limit: u32) {
        self.engine.streams.set_max_peer_streams(limit);
    }

    #[inline]
    fn next_timeout(&self) -> Option<Time> {
        self.lingering_deadline()
    }

    fn expire(&mut self) {
        self.expire_lingering();
    }

    fn note_end_of_input(&mut self) {
        self.fail_crossed_streams();
    }

    fn footprint(&self) -> usize {
        self.replies.footprint()
    }

    fn release_frame_memory(&mut self) {
        self.replies.clear();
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
