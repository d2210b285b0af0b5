//! A server that measures nothing: it has fixed windows, and sends 16 KiB frames whenever it has credit.

use std::cell::Cell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use sansmux::Transport;
use sansmux::testing::End;
use sansmux_tests::handle_wire::{HandleWire, Http};
use sansmux_tests::raw_http2::FrameExt;
use sansmux_tests::raw_http2::{self as h2, flag, kind};
use sansmux_tests::raw_yamux::{self as yamux, ACK, Kind, SYN};

use crate::rig::Flow;

static FRAME: [u8; h2::MAX_FRAME] = [0; h2::MAX_FRAME];

/// What the server makes of a frame.
pub enum Heard {
    Open,
    Data(u32, usize),
    Credit(u32, u32),
    InitialCredit(u32),
    Ping(Vec<u8>),
    Reply(Vec<u8>),
}

/// The frames of a wire.
pub trait Dialect: HandleWire {
    /// The credit that a stream starts with, and that of stream 0, the connection.
    const CREDITS: [u64; 2];

    fn reader() -> impl FnMut(&[u8]) -> Vec<Heard>;
    fn greeting(window: u32) -> Vec<u8>;
    fn answer(id: u32, window: u32) -> Vec<u8>;
    fn data(id: u32, payload: &[u8]) -> Vec<u8>;
    fn credit(id: u32, bytes: u32) -> Vec<u8>;
}

impl Dialect for sansmux::Connection {
    const CREDITS: [u64; 2] = [yamux::INITIAL_WINDOW as u64, u64::MAX];

    fn reader() -> impl FnMut(&[u8]) -> Vec<Heard> {
        let mut unparsed = Vec::new();
        move |bytes| {
            unparsed.extend_from_slice(bytes);
            let frames = std::iter::from_fn(|| yamux::Frame::parse(&mut unparsed).unwrap());
            let heard = frames.flat_map(|frame| {
                let rest = match frame.kind {
                    Kind::Data => Some(Heard::Data(frame.stream, frame.payload.len())),
                    Kind::WindowUpdate => Some(Heard::Credit(frame.stream, frame.length)),
                    _ => frame
                        .answer()
                        .map(|pong| Heard::Ping(yamux::encoded(&[pong]))),
                };
                [frame.signals(SYN).then_some(Heard::Open), rest]
            });
            heard.flatten().collect()
        }
    }

    fn greeting(_window: u32) -> Vec<u8> {
        Vec::new()
    }

    fn answer(id: u32, window: u32) -> Vec<u8> {
        let extra = window - yamux::INITIAL_WINDOW as u32;
        yamux::encoded(&[yamux::Frame::header(Kind::WindowUpdate, ACK, id, extra)])
    }

    fn data(id: u32, payload: &[u8]) -> Vec<u8> {
        yamux::encoded(&[yamux::Frame::data(id, payload)])
    }

    fn credit(id: u32, bytes: u32) -> Vec<u8> {
        yamux::encoded(&[yamux::Frame::window_update(id, bytes)])
    }
}

impl Dialect for Http {
    const CREDITS: [u64; 2] = [h2::INITIAL_WINDOW as u64; 2];

    fn reader() -> impl FnMut(&[u8]) -> Vec<Heard> {
        let mut reader = h2::Reader::new(true);
        move |bytes| {
            let heard = reader.read(bytes).into_iter().flat_map(|frame| {
                let answer = frame.answer().map(|answer| h2::encoded(&[answer]));
                match frame.kind {
                    kind::HEADERS => [Some(Heard::Open), None],
                    kind::DATA => [Some(Heard::Data(frame.stream, frame.payload.len())), None],
                    kind::WINDOW_UPDATE => [Some(Heard::Credit(frame.stream, frame.word(0))), None],
                    kind::PING => [answer.map(Heard::Ping), None],
                    kind::SETTINGS if frame.flags & flag::ACK == 0 => {
                        let window = frame.setting(h2::setting::INITIAL_WINDOW_SIZE);
                        [window.map(Heard::InitialCredit), answer.map(Heard::Reply)]
                    }
                    _ => [None, None],
                }
            });
            heard.flatten().collect()
        }
    }

    fn greeting(window: u32) -> Vec<u8> {
        h2::encoded(&[
            h2::Frame::settings(&[(h2::setting::INITIAL_WINDOW_SIZE, window)]),
            h2::Frame::window_update(0, h2::MAX_31_BITS - h2::INITIAL_WINDOW as u32),
        ])
    }

    fn answer(id: u32, _window: u32) -> Vec<u8> {
        h2::encoded(&[h2::Frame::headers(id, &[(":status", "200")])])
    }

    fn data(id: u32, payload: &[u8]) -> Vec<u8> {
        h2::encoded(&[h2::Frame::data(id, payload)])
    }

    fn credit(id: u32, bytes: u32) -> Vec<u8> {
        h2::encoded(&[h2::Frame::window_update(id, bytes)])
    }
}

pub struct Server {
    end: End,
    window: u32,
    /// What to do with the next streams: send on them, or count what they bring.
    plan: VecDeque<Option<Rc<Flow>>>,
    streams: Vec<Stream>,
    initial_credit: u64,
    connection_credit: u64,
    next_turn: usize,
    unsent: Vec<u8>,
    is_ping_free: bool,
    /// The pings that a gRPC server would hold against its client: those with no DATA or HEADERS since the last.
    pub strikes: Rc<Cell<u32>>,
}

struct Stream {
    upload: Option<Rc<Flow>>,
    granted: u64,
    sent: u64,
    unreported: u32,
}

impl Server {
    pub fn new<W: Dialect>(end: End, window: u32, plan: VecDeque<Option<Rc<Flow>>>) -> Self {
        Self {
            end,
            window,
            plan,
            streams: Vec::new(),
            initial_credit: W::CREDITS[0],
            connection_credit: W::CREDITS[1],
            next_turn: 0,
            unsent: W::greeting(window),
            is_ping_free: true,
            strikes: Rc::default(),
        }
    }

    pub async fn run<W: Dialect>(mut self) -> io::Result<()> {
        let (mut read, mut block) = (W::reader(), vec![0; 4 * FRAME.len()]);
        poll_fn(|cx| {
            while let Poll::Ready(len @ 1..) = self.end.poll_read(cx, &mut block)? {
                read(&block[..len])
                    .into_iter()
                    .for_each(|heard| self.hear::<W>(heard));
            }
            ready!(self.poll_send::<W>(cx))?;
            Poll::Pending
        })
        .await
    }

    fn hear<W: Dialect>(&mut self, heard: Heard) {
        match heard {
            Heard::Open => {
                self.unsent
                    .extend(W::answer(id_at(self.streams.len()), self.window));
                self.is_ping_free = true;
                let upload = self.plan.pop_front().expect("the stream is planned");
                self.streams.push(Stream {
                    upload,
                    granted: 0,
                    sent: 0,
                    unreported: 0,
                });
            }
            Heard::Data(id, len) => {
                let stream = &mut self.streams[id as usize / 2];
                if let Some(flow) = &stream.upload {
                    flow.read.set(flow.read.get() + len as u64);
                }
                stream.unreported += len as u32;
                if stream.unreported >= self.window / 2 {
                    self.unsent
                        .extend(W::credit(id, std::mem::take(&mut stream.unreported)));
                }
            }
            Heard::Credit(0, bytes) => self.connection_credit += u64::from(bytes),
            Heard::Credit(id, bytes) => self.streams[id as usize / 2].granted += u64::from(bytes),
            Heard::InitialCredit(bytes) => self.initial_credit = bytes.into(),
            Heard::Ping(pong) => {
                let is_free = std::mem::take(&mut self.is_ping_free);
                self.strikes.set(self.strikes.get() + u32::from(!is_free));
                self.unsent.extend(pong);
            }
            Heard::Reply(reply) => self.unsent.extend(reply),
        }
    }

    fn poll_send<W: Dialect>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() || self.frame_data::<W>() {
            let len = ready!(self.end.poll_write(cx, &[IoSlice::new(&self.unsent)]))?;
            self.unsent.drain(..len);
        }
        self.end.poll_flush(cx)
    }

    /// False if no download has credit.
    fn frame_data<W: Dialect>(&mut self) -> bool {
        for _ in 0..self.streams.len() {
            self.next_turn = (self.next_turn + 1) % self.streams.len();
            let stream = &mut self.streams[self.next_turn];
            let credit = self.initial_credit + stream.granted - stream.sent;
            let len = credit.min(self.connection_credit).min(FRAME.len() as u64);
            if stream.upload.is_none() && len > 0 {
                stream.sent += len;
                self.connection_credit -= len;
                self.unsent = W::data(id_at(self.next_turn), &FRAME[..len as usize]);
                self.is_ping_free = true;
                return true;
            }
        }
        false
    }
}

fn id_at(index: usize) -> u32 {
    2 * index as u32 + 1
}
