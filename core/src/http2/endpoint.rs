//! The state of a connection, and the calls that both roles have.

use alloc::collections::BTreeMap;
use core::task::Poll;
use core::time::Duration;

use super::allowance::Allowance;
use super::code::ENHANCE_YOUR_CALM;
use super::config::Config;
use super::go_away::GoAway;
use super::headers::Headers;
use super::history::History;
use super::hpack::Decoder;
use super::message::{Malformed, check_trailers};
use super::policy::Http2Policy;
use super::priority::Priority;
use super::probe::PingAllowance;
use super::reader::Reader;
use super::role::Role;
use super::settings::{ASSUMED_STREAMS, OwnSettings, PeerSettings, Setting, Values};
use super::spare_lists::SpareLists;
use super::useless::UselessFrames;
use super::writer::BlockWriter;
use crate::batch::Batch;
use crate::engine::{Credit, Engine, FlowRules, Replies};
use crate::error::{Error, ErrorCode};
use crate::key::{Slot, StreamId, StreamKey};
use crate::misbehaviour::Misbehaviour;
use crate::mux::{Input, Layers, Mux, Wire};
use crate::time::Time;
use crate::urgency::Urgency;

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(super) engine: Engine<Http2Policy>,
    layers: Layers,
    pub(super) role: Role,
    pub(super) reader: Reader,
    pub(super) decoder: Decoder,
    pub(super) blocks: BlockWriter,
    pub(super) spare_lists: SpareLists,
    #[cfg(feature = "http")]
    pub(super) parsed: super::ParsedEntries,
    pub(super) replies: Replies<Reply>,
    pub(super) own: OwnSettings,
    /// What `own` allows the peer now.
    pub(super) in_force: Values,
    pub(super) peer: PeerSettings,
    pub(super) has_peer_settings: bool,
    /// False once a server's first SETTINGS have shown that it keeps to the old priorities (RFC 9218, 2.1.1).
    pub(super) takes_priority_updates: bool,
    pub(super) ping_allowance: PingAllowance,
    /// What the peer allows the whole connection to send.
    pub(super) credit: Credit,
    /// The client's latest stream. All even ids and all higher ones are idle.
    pub(super) highest_id: StreamId,
    /// The latest stream that a server's application has seen.
    pub(super) last_accepted: StreamId,
    pub(super) history: History,
    /// Priorities that came ahead of their requests.
    pub(super) early_priorities: BTreeMap<StreamId, Priority>,
    pub(super) go_away: GoAway,
    pub(super) last_rejection: Option<Error>,
    pub(super) strict_field_values: bool,
    #[cfg(feature = "http")]
    pub(super) serving: super::config::Serving,
    pub(super) max_continuations: u32,
    /// Against Rapid Reset (CVE-2023-44487).
    pub(super) peer_resets: Allowance,
    /// Against MadeYouReset (CVE-2025-8671) and the reset flood (CVE-2019-9514).
    pub(super) provoked_resets: Allowance,
    pub(super) useless: UselessFrames,
    /// The work of the frame that is being read, beyond its length.
    pub(super) work: usize,
}

#[derive(Debug)]
pub(super) enum Reply {
    Pong(u64),
    /// With the lowest and the last table size of the frame. They hold for the blocks behind the ack.
    SettingsAck([u32; 2]),
    Reset(StreamId, ErrorCode),
    /// Status 431, and a reset if more of the request is coming.
    HeadersTooLarge {
        id: StreamId,
        is_whole: bool,
    },
}

impl Endpoint {
    pub(super) fn new(role: Role, config: Config) -> Self {
        let config = config.fitted_to_budget();
        let (settings, initial) = (config.settings, Values::INITIAL);
        let wanted = Values {
            initial_window_size: settings.initial_window,
            max_concurrent_streams: (role == Role::Server).then_some(settings.max_peer_streams),
            extended_connect: role == Role::Server && config.announced.extended_connect,
            ..config.announced
        };
        let rules = FlowRules {
            initial_credit: initial.initial_window_size,
            connection_credit: Some(initial.initial_window_size),
            // The other half stays for streams that have not grown.
            growth_budget: settings.receive_budget / 2,
            reports_reads_after_fin: false,
        };
        let mut endpoint = Self {
            replies: Replies::new(settings.max_owed_replies),
            engine: Engine::new(&settings, rules, Http2Policy),
            layers: Layers::default(),
            role,
            reader: Reader::new(role),
            decoder: Decoder::new(),
            blocks: BlockWriter::new(),
            spare_lists: SpareLists::default(),
            #[cfg(feature = "http")]
            parsed: super::ParsedEntries::default(),
            own: OwnSettings::new(wanted),
            in_force: initial,
            peer: initial,
            has_peer_settings: false,
            takes_priority_updates: true,
            ping_allowance: PingAllowance::default(),
            credit: Credit::new(initial.initial_window_size),
            highest_id: StreamId(0),
            last_accepted: StreamId(0),
            history: History::default(),
            early_priorities: BTreeMap::new(),
            go_away: GoAway::default(),
            last_rejection: None,
            strict_field_values: config.strict_field_values,
            #[cfg(feature = "http")]
            serving: config.serving,
            max_continuations: config.max_continuations,
            peer_resets: Allowance::new(
                config.max_peer_resets,
                Misbehaviour::RapidReset,
                "reset an unanswered request",
                "max_peer_resets",
            ),
            provoked_resets: Allowance::new(
                config.max_provoked_resets,
                Misbehaviour::ProvokedResets,
                "made this end reset a stream",
                "max_provoked_resets",
            ),
            useless: UselessFrames::new(config.max_empty_frames),
            work: 0,
        };
        endpoint
            .engine
            .streams
            .set_limit_from_peer(Some(ASSUMED_STREAMS));
        endpoint.enforce_own_settings();
        endpoint
    }

    pub(super) fn finish_with_trailers(
        &mut self,
        key: StreamKey,
        trailers: Headers,
    ) -> Result<(), Error> {
        check_trailers(&trailers).map_err(Malformed::by_caller)?;
        self.peer.check_fits(&trailers)?;
        let sender = self.engine.sender(key)?;
        sender.check_open()?;
        if sender.wire_state().is_tunnel {
            return Err(Error::misuse("a CONNECT tunnel can have no trailers"));
        }
        self.mux().finish(key)?;
        if !trailers.is_empty() {
            self.attach_outgoing(key.slot, trailers.packed_len());
            let (_, exchange) = self.engine.streams.lookup_mut(key)?;
            exchange.extras().trailers_out = Some(trailers);
        }
        Ok(())
    }

    pub(super) fn trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error> {
        let (stream, exchange) = self.engine.streams.lookup(key)?;
        match stream.error() {
            _ if stream.has_received_fin() => Ok(exchange.trailers_in()),
            Some(error) => Err(error.clone()),
            None => Err(Error::misuse("trailers come after the end of the body")),
        }
    }

    pub(super) fn peer_settings(&mut self) -> Poll<Result<PeerSettings, Error>> {
        if self.has_peer_settings {
            return Poll::Ready(Ok(self.peer));
        }
        self.engine.await_settings()?;
        Poll::Pending
    }

    pub(super) fn change_setting(&mut self, setting: Setting) -> Result<(), Error> {
        self.own.wanted.change(setting)?;
        self.own.wanted.extended_connect &= self.role == Role::Server;
        self.enforce_own_settings();
        Ok(())
    }

    pub(super) fn enforce_own_settings(&mut self) {
        self.in_force = self.own.in_force();
        self.decoder.set_limit(self.in_force.header_table_size);
        self.engine
            .streams
            .set_initial_window(self.in_force.initial_window_size);
        self.engine.request_poll();
    }

    pub(super) fn max_header_list_size(&self) -> usize {
        self.in_force
            .max_header_list_size
            .map_or(usize::MAX, |size| size as usize)
    }

    #[inline]
    pub(super) fn is_idle(&self, id: StreamId) -> bool {
        id.0.is_multiple_of(2) || id > self.highest_id
    }

    /// Makes room in the budget for `more` bytes that belong to no stream. An error ends the connection.
    pub(super) fn make_room(&mut self, more: usize) -> Result<(), Error> {
        self.engine.make_room_for_wire(self.footprint(), more)
    }

    /// Counts a list that the application has given a stream to send, until the stream is released.
    #[inline]
    pub(super) fn attach_outgoing(&mut self, slot: Slot, len: usize) {
        self.engine.streams.attach(slot, 2 * len);
    }

    /// For a stream that this end has ended. The peer may have sent its `credit`, a head and trailers meanwhile.
    pub(super) fn expect_late_frames(&mut self, credit: usize) {
        let len = credit.saturating_add(self.max_header_list_size().saturating_mul(2));
        self.useless.note_reset(len, self.engine.now());
    }

    /// Converts a list that the peer has sent, and keeps its room for the next.
    #[cfg(feature = "http")]
    #[inline]
    pub(super) fn parse<T>(
        &mut self,
        list: Headers,
        parse: impl FnOnce(&Headers, &mut super::ParsedEntries) -> T,
    ) -> T {
        let parsed = parse(&list, &mut self.parsed);
        self.spare_lists.put(list);
        self.drop_caches_unless_roomy();
        parsed
    }

    /// What only buys speed is not kept under a budget that is short of room.
    #[inline]
    pub(super) fn drop_caches_unless_roomy(&mut self) {
        if !self.engine.streams.is_roomy() {
            self.drop_caches();
        }
    }

    fn drop_caches(&mut self) {
        self.spare_lists = SpareLists::default();
        #[cfg(feature = "http")]
        drop(core::mem::take(&mut self.parsed));
    }

    pub(super) fn owe(&mut self, reply: Reply) -> Result<(), Error> {
        if self.engine.makes_frames() {
            if let cost @ 1.. = self.replies.cost_of_push() {
                self.make_room(cost).inspect_err(|_| self.replies.clear())?;
            }
            let pushed = self.replies.push(reply);
            pushed.map_err(|error| error.with_code(Some(ENHANCE_YOUR_CALM)))?;
        }
        Ok(())
    }
}

impl Wire for Endpoint {
    type Policy = Http2Policy;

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
        match self.role {
            Role::Client => "the HTTP/2 client",
            Role::Server => "the HTTP/2 server",
        }
    }

    fn read_frames(&mut self, input: &mut Input<'_>) -> Result<(), Error> {
        let decoded = self.decode(input);
        match decoded {
            Ok(()) => self.reader.time_block(self.engine.now()),
            Err(_) => self.reader.abandon_block(),
        }
        decoded
    }

    fn is_within_frame(&self) -> bool {
        self.reader.is_within_frame()
    }

    fn write_frames(&mut self, batch: &mut Batch) {
        self.fill(batch);
        self.drop_caches_unless_roomy();
    }

    fn begin_close(&mut self, timeout: Duration) {
        self.close_gracefully(timeout);
    }

    fn limit_peer_streams(&mut self, limit: u32) {
        if self.role == Role::Server {
            self.engine.streams.set_max_peer_streams(limit);
            self.own.wanted.max_concurrent_streams = Some(limit);
            self.enforce_own_settings();
        }
    }

    fn change_urgency(&mut self, key: StreamKey, urgency: Urgency) {
        self.engine.streams.set_urgency(key, urgency);
        let Ok((stream, exchange)) = self.engine.streams.lookup_mut(key) else {
            return;
        };
        if self.role == Role::Client {
            exchange.urgency_wanted = urgency;
            // A request that is not sent yet takes it along in its `priority` field.
            let is_running = !stream.state().is_unopened() && !stream.has_received_fin();
            if is_running && self.takes_priority_updates && exchange.urgency_told != urgency {
                self.engine.streams.owe_leading_frames(key.slot);
            }
        }
    }

    #[inline]
    fn next_timeout(&self) -> Option<Time> {
        self.peer_deadline()
    }

    fn expire(&mut self) {
        self.expire_peer_deadline();
    }

    fn footprint(&self) -> usize {
        let priorities = self.early_priorities.len() * 4 * size_of::<(StreamId, Priority)>();
        let compression = self.decoder.footprint() + self.blocks.footprint();
        #[cfg(feature = "http")]
        let compression = compression + self.parsed.footprint();
        self.reader.footprint()
            + self.spare_lists.footprint()
            + self.replies.footprint()
            + self.own.footprint()
            + compression
            + priorities
    }

    fn release_frame_memory(&mut self) {
        self.replies.clear();
        self.reader.abandon_block();
        self.release_spare_memory();
    }

    fn release_spare_memory(&mut self) {
        self.blocks.release_spare_memory();
        self.decoder.release_spare_memory();
        self.drop_caches();
    }
}

/// Gives a session, whose field `0` is an [`Endpoint`], the methods that both roles have.
macro_rules! session_methods {
    () => {
        /// Ends the send half with `trailers`, behind the bytes that it has accepted.
        ///
        /// # Errors
        /// [`Misuse`](crate::ErrorKind::Misuse) if they are malformed or the half is finished,
        /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if they are too large for the peer,
        /// and as for [`Streams::finish`](crate::Streams::finish).
        pub fn finish_with_trailers(
            &mut self,
            key: StreamKey,
            trailers: Headers,
        ) -> Result<(), Error> {
            self.0.finish_with_trailers(key, trailers)
        }

        /// The peer's trailers, if it sent any. Ask once a read has given the end of the body.
        ///
        /// # Errors
        /// If the peer has not finished the stream.
        pub fn trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error> {
            self.0.trailers(key)
        }

        /// The length of the peer's whole body, if its head has come and tells. Unlike the
        /// `content-length` field, it is 0 for a response that can have no body.
        pub fn body_length(&self, key: StreamKey) -> Option<u64> {
            let (_, exchange) = self.0.engine.streams.lookup(key).ok()?;
            exchange.length_in
        }

        /// The peer's latest settings. Until its first come this is pending, and
        /// [`Event::Settings`](crate::Event::Settings) follows.
        ///
        /// # Errors
        /// If the connection ends before that.
        pub fn peer_settings(&mut self) -> Poll<Result<super::PeerSettings, Error>> {
            self.0.peer_settings()
        }

        /// [`Streams::reset`](crate::Streams::reset), with the cause that this end is to see.
        #[cfg(feature = "http")]
        pub(crate) fn fail(&mut self, key: StreamKey, error: Error) {
            self.0.engine.streams.reset(key.slot, error);
        }

        /// See [`Endpoint::parse`].
        #[cfg(feature = "http")]
        #[inline]
        pub(crate) fn parse<T>(
            &mut self,
            list: Headers,
            parse: impl FnOnce(&Headers, &mut super::ParsedEntries) -> T,
        ) -> T {
            self.0.parse(list, parse)
        }

        /// Tells the peer of a new value.
        ///
        /// # Errors
        /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if it is outside its range.
        pub fn change_setting(&mut self, setting: super::Setting) -> Result<(), Error> {
            self.0.change_setting(setting)
        }
    };
}

pub(super) use session_methods;
