//! The same moves of a client in the frames of each wire.

use sansmux::http2::{self, Headers, ServerSession};
use sansmux::{Machine, StreamKey, Streams, yamux};
use sansmux_tests::by_hand::ready;
use sansmux_tests::raw_http2::{self as h2, code, encoded};
use sansmux_tests::raw_yamux::{self, FIN, Frame, RST, SYN};

use crate::formula::{Limits, Terms};

pub const POST: &[(&str, &str)] = &[
    (":method", "POST"),
    (":scheme", "http"),
    (":authority", "a"),
    (":path", "/"),
];

/// More than any scenario sends.
const HUGE_CREDIT: u32 = 1 << 30;

pub trait Wire: Machine + Streams {
    fn server(limits: Limits) -> Self;
    fn terms(limits: Limits) -> Terms;
    fn take_stream(&mut self) -> StreamKey;
    fn greeting() -> Vec<u8>;
    fn open(id: u32) -> Vec<u8>;
    fn data(id: u32, payload: &[u8]) -> Vec<u8>;
    fn finish_frame(id: u32) -> Vec<u8>;
    fn reset_frame(id: u32) -> Vec<u8>;
    fn huge_credit(id: u32) -> Vec<u8>;
    fn ping_frame() -> Vec<u8>;
}

impl Wire for yamux::Session {
    fn server(limits: Limits) -> Self {
        let config = yamux::Config::default()
            .no_keep_alive()
            .max_peer_streams(limits.streams);
        Self::server(config.max_owed_replies(limits.replies).unwrap())
    }

    fn terms(limits: Limits) -> Terms {
        Terms::yamux(limits, 0).without_growth(limits.streams as usize)
    }

    fn take_stream(&mut self) -> StreamKey {
        ready(self.accept()).unwrap().unwrap()
    }

    fn greeting() -> Vec<u8> {
        Self::ping_frame()
    }

    fn open(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, SYN)])
    }

    fn data(id: u32, payload: &[u8]) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::data(id, payload)])
    }

    fn finish_frame(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, FIN)])
    }

    fn reset_frame(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::signal(id, RST)])
    }

    fn huge_credit(id: u32) -> Vec<u8> {
        raw_yamux::encoded(&[Frame::credit(id, HUGE_CREDIT)])
    }

    fn ping_frame() -> Vec<u8> {
        raw_yamux::encoded(&[Frame::ping(7)])
    }
}

impl Wire for ServerSession {
    fn server(limits: Limits) -> Self {
        let config = http2::Config::default()
            .no_keep_alive()
            .max_peer_streams(limits.streams)
            .max_continuations(limits.frames)
            .max_empty_frames(limits.frames)
            .max_peer_resets(limits.frames)
            .max_provoked_resets(limits.frames);
        Self::new(config.max_owed_replies(limits.replies).unwrap())
    }

    fn terms(limits: Limits) -> Terms {
        Terms::http2_server(limits).without_growth(2 * limits.streams as usize)
    }

    fn take_stream(&mut self) -> StreamKey {
        let (key, _) = ready(self.accept()).unwrap().unwrap();
        self.respond(key, Headers::response(200)).unwrap();
        key
    }

    fn greeting() -> Vec<u8> {
        let frames = encoded(&[h2::Frame::settings(&[]), h2::Frame::settings_ack()]);
        [h2::PREFACE, &frames].concat()
    }

    fn open(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::headers(id, POST)])
    }

    fn data(id: u32, payload: &[u8]) -> Vec<u8> {
        encoded(&[h2::Frame::data(id, payload)])
    }

    fn finish_frame(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::data(id, []).end()])
    }

    fn reset_frame(id: u32) -> Vec<u8> {
        encoded(&[h2::Frame::reset(id, code::CANCEL)])
    }

    fn huge_credit(id: u32) -> Vec<u8> {
        encoded(&[0, id].map(|id| h2::Frame::credit(id, HUGE_CREDIT)))
    }

    fn ping_frame() -> Vec<u8> {
        encoded(&[h2::Frame::ping(7)])
    }
}
