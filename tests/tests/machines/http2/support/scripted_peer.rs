//! A machine, with the test as its peer and its driver.

use std::ops::{Deref, DerefMut};

use sansmux::bytes::{Buf, Bytes};
use sansmux::http2::PeerSettings;
use sansmux::{Batch, Time};
use sansmux_tests::by_hand::{next_batch, record_output};

use super::*;

pub type Client = Peer<ClientSession>;
pub type Server = Peer<ServerSession>;

/// What both machines can do.
pub trait Role: Streams + Sized {
    const IS_CLIENT: bool;
    /// A valid head for the machine to receive, and one for it to send.
    const INBOUND: &Fields<'static> = if Self::IS_CLIENT { OK } else { POST };
    const OUTBOUND: &Fields<'static> = if Self::IS_CLIENT { POST } else { OK };

    fn create(config: Config) -> Self;
    fn change(&mut self, setting: Setting) -> Result<(), Error>;
    fn settings(&mut self) -> Poll<Result<PeerSettings, Error>>;
    fn send_trailers(&mut self, key: StreamKey, trailers: Headers) -> Result<(), Error>;
    fn peer_trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error>;

    /// Feeds `frames`, which start the peer's message on the next stream, and takes the head.
    fn take_head(peer: &mut Peer<Self>, frames: &[Frame]) -> Result<(StreamKey, Headers), Error>;

    /// Starts the machine's own message on the next stream.
    fn give_head(peer: &mut Peer<Self>, head: Headers) -> Result<StreamKey, Error>;
}

macro_rules! shared_methods {
    () => {
        fn create(config: Config) -> Self {
            Self::new(config)
        }
        fn change(&mut self, setting: Setting) -> Result<(), Error> {
            self.change_setting(setting)
        }
        fn settings(&mut self) -> Poll<Result<PeerSettings, Error>> {
            self.peer_settings()
        }
        fn send_trailers(&mut self, key: StreamKey, trailers: Headers) -> Result<(), Error> {
            self.finish_with_trailers(key, trailers)
        }
        fn peer_trailers(&self, key: StreamKey) -> Result<Option<&Headers>, Error> {
            self.trailers(key)
        }
    };
}

impl Role for ClientSession {
    const IS_CLIENT: bool = true;

    shared_methods!();

    fn take_head(peer: &mut Client, frames: &[Frame]) -> Result<(StreamKey, Headers), Error> {
        let key = peer.request(POST);
        peer.feed(frames);
        Ok((key, ready(peer.response(key))?))
    }

    fn give_head(peer: &mut Client, head: Headers) -> Result<StreamKey, Error> {
        peer.open(head)
    }
}

impl Role for ServerSession {
    const IS_CLIENT: bool = false;

    shared_methods!();

    fn take_head(peer: &mut Server, frames: &[Frame]) -> Result<(StreamKey, Headers), Error> {
        peer.feed(frames);
        match peer.accept()? {
            Poll::Ready(Some(request)) => Ok(request),
            _ => Err(peer.last_rejection().expect("a request or a rejection")),
        }
    }

    fn give_head(peer: &mut Server, head: Headers) -> Result<StreamKey, Error> {
        let key = peer.request(POST);
        peer.respond(key, head).map(|()| key)
    }
}

/// Nothing is written unless a test asks for the output, so the transport is blocked in between.
pub struct Peer<S> {
    session: S,
    reader: Reader,
    pub now: Time,
    /// Input is cut into reads of this size.
    pub read_size: usize,
    /// The lowest stream id that no HEADERS have used.
    pub next_id: u32,
    /// What the machine's connection window allows the test to send.
    pub credit: i64,
    /// The machine's own pings, which are kept out of the output.
    pub pings: Vec<Frame>,
    /// All other frames that the machine has written.
    pub log: Vec<Frame>,
    pub is_shut_down: bool,
}

impl<S: Role> Peer<S> {
    /// Before any byte has passed.
    pub fn silent(config: Config) -> Self {
        Self {
            session: S::create(config),
            reader: Reader::new(S::IS_CLIENT),
            now: Time::ZERO,
            read_size: usize::MAX,
            next_id: 1,
            credit: INITIAL_WINDOW as i64,
            pings: Vec::new(),
            log: Vec::new(),
            is_shut_down: false,
        }
    }

    /// After the test's preface, with the machine's SETTINGS not acknowledged.
    pub fn greeted(config: Config, settings: &[(u16, u32)]) -> Self {
        let mut peer = Self::silent(config);
        peer.feed_magic();
        peer.exchange(&[Frame::settings(settings)]);
        peer
    }

    /// After the whole handshake.
    pub fn with(config: Config, settings: &[(u16, u32)]) -> Self {
        let mut peer = Self::greeted(config, settings);
        assert_eq!(peer.exchange(&[Frame::settings_ack()]), []);
        peer
    }

    pub fn new() -> Self {
        Self::with(Config::default(), &[])
    }

    /// Feeds what comes before the first frame, which is nothing for a client.
    pub fn feed_magic(&mut self) {
        self.feed_bytes(if S::IS_CLIENT { &[] } else { PREFACE });
    }

    pub fn feed_bytes(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(self.read_size) {
            self.session.receive(self.now, piece);
        }
    }

    pub fn feed(&mut self, frames: &[Frame]) {
        self.credit -= data_len(frames) as i64;
        self.note_ids(frames);
        self.feed_bytes(&encoded(frames));
    }

    /// Carries out every action, and gives the frames that were flushed.
    pub fn output(&mut self) -> Vec<Frame> {
        let output = record_output(&mut self.session, self.now);
        self.is_shut_down |= output.is_shut_down;
        let flushed = self.parse(&output.flushed);
        self.parse(&output.unflushed);
        flushed
    }

    /// Takes the next batch and leaves it unwritten, as a full transport does.
    pub fn hold_batch(&mut self) -> Batch {
        next_batch(&mut self.session, self.now)
    }

    pub fn write_out(&mut self, mut batch: Batch) -> Vec<Frame> {
        let bytes = batch.copy_to_bytes(batch.remaining());
        self.session.write_done(self.now, batch);
        self.parse(&bytes)
    }

    /// Parses what the machine wrote, and keeps track of its pings, credit and stream ids.
    fn parse(&mut self, bytes: &[u8]) -> Vec<Frame> {
        let mut frames = self.reader.read(bytes);
        let is_own_ping = |frame: &mut Frame| frame.kind == PING && frame.flags & ACK == 0;
        self.pings.extend(frames.extract_if(.., is_own_ping));
        let grants = of_kind(&frames, WINDOW_UPDATE).filter(|frame| frame.stream == 0);
        self.credit += grants.map(|frame| i64::from(frame.word(0))).sum::<i64>();
        self.note_ids(&frames);
        self.log.extend_from_slice(&frames);
        frames
    }

    pub fn exchange(&mut self, frames: &[Frame]) -> Vec<Frame> {
        self.feed(frames);
        self.output()
    }

    pub fn answer_pings(&mut self) -> Vec<Frame> {
        let pongs: Vec<_> = self.pings.drain(..).filter_map(|f| f.answer()).collect();
        self.exchange(&pongs)
    }

    /// Lets time pass, with a tick at each deadline, and gives the output.
    pub fn wait(&mut self, time: Duration) -> Vec<Frame> {
        let (until, mut frames) = (self.now + time, self.output());
        for _ in 0..10_000 {
            let Some(at) = self.deadline().filter(|at| *at <= until) else {
                self.now = until;
                return frames;
            };
            self.now = self.now.max(at);
            self.session.tick(self.now);
            frames.extend(self.output());
        }
        panic!("the deadline does not move");
    }

    /// The next stream, with both heads exchanged and both halves open.
    pub fn stream(&mut self) -> (StreamKey, u32) {
        let id = self.next_id;
        let key = S::give_head(self, headers(S::OUTBOUND)).unwrap();
        self.output();
        if S::IS_CLIENT {
            self.exchange(&[Frame::headers(id, OK)]);
        }
        (key, id)
    }

    pub fn head(&mut self, frames: &[Frame]) -> Result<(StreamKey, Headers), Error> {
        S::take_head(self, frames)
    }

    /// Queues all of `data`, whatever the watermark.
    pub fn put(&mut self, key: StreamKey, data: impl AsRef<[u8]>) {
        ready(self.send(key, &mut Bytes::copy_from_slice(data.as_ref()))).unwrap();
    }

    /// The bytes that wait, and what follows them.
    pub fn read_all(&mut self, key: StreamKey) -> (Vec<u8>, Poll<Result<(), Error>>) {
        let mut bytes = Vec::new();
        loop {
            match self.recv(key) {
                Poll::Ready(Ok(Some(piece))) => bytes.extend_from_slice(&piece),
                end => return (bytes, end.map_ok(|_| ())),
            }
        }
    }

    /// A body that has ended cleanly.
    #[track_caller]
    pub fn read_to_end(&mut self, key: StreamKey) -> Vec<u8> {
        let (bytes, end) = self.read_all(key);
        ready(end).unwrap();
        bytes
    }

    pub fn release(&mut self, key: StreamKey) {
        self.release_send(key);
        self.release_recv(key);
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.poll_event()).collect()
    }

    fn note_ids(&mut self, frames: &[Frame]) {
        let next = of_kind(frames, HEADERS).map(|frame| (frame.stream & MAX_31_BITS) + 2);
        self.next_id = next.fold(self.next_id, u32::max);
    }
}

impl Client {
    /// Opens a stream and writes its head.
    pub fn request(&mut self, fields: &Fields) -> StreamKey {
        let key = self.open(headers(fields)).unwrap();
        self.output();
        key
    }
}

impl Server {
    /// Feeds the head of a request, and accepts it.
    pub fn request(&mut self, fields: &Fields) -> StreamKey {
        let head = Frame::headers(self.next_id, fields);
        self.head(&[head]).unwrap().0
    }
}

impl<S> Deref for Peer<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.session
    }
}

impl<S> DerefMut for Peer<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.session
    }
}
