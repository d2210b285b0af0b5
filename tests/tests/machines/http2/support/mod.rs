//! All that the tests import.

mod scripted_peer;
mod verdict;

pub use std::task::Poll;
pub use std::time::Duration;

pub use sansmux::http2::{ClientSession, Config, Headers, ServerSession, Setting};
pub use sansmux::{Error, ErrorCode, ErrorKind, Event, Machine, Origin, StreamKey, Streams};
pub use sansmux_tests::by_hand::ready;
pub use sansmux_tests::raw_http2::{code::*, flag::*, kind::*, setting::*, *};

pub use scripted_peer::{Client, Peer, Role, Server};
pub use verdict::{Verdict::*, check_on_open_stream, check_rows};

pub type Fields<'a> = [(&'a str, &'a str)];

pub const GET: &Fields = &request_line("GET");
pub const POST: &Fields = &request_line("POST");
pub const OK: &Fields = &[(":status", "200")];
pub const SECOND: Duration = Duration::from_secs(1);

pub const fn request_line(method: &str) -> [(&str, &str); 4] {
    [
        (":method", method),
        (":scheme", "http"),
        (":authority", "example.com"),
        (":path", "/"),
    ]
}

pub fn plus<'a>(fields: &Fields<'a>, more: &Fields<'a>) -> Vec<(&'a str, &'a str)> {
    [fields, more].concat()
}

pub fn headers(fields: &Fields) -> Headers {
    let add = |list: Headers, (name, value): &(&str, &str)| list.with(name, value);
    fields.iter().fold(Headers::new(), add)
}

/// `len` bytes of DATA in frames of the default size.
pub fn body(stream: u32, len: usize) -> Vec<Frame> {
    let frame = |piece| Frame::data(stream, piece);
    vec![b'x'; len].chunks(MAX_FRAME).map(frame).collect()
}

/// The type and the stream of each frame.
pub fn outline(frames: &[Frame]) -> Vec<(u8, u32)> {
    (frames.iter().map(|frame| (frame.kind, frame.stream))).collect()
}

pub fn of_kind(frames: &[Frame], kind: u8) -> impl Iterator<Item = &Frame> {
    frames.iter().filter(move |frame| frame.kind == kind)
}

pub fn streams_of(frames: &[Frame], kind: u8) -> Vec<u32> {
    of_kind(frames, kind).map(|frame| frame.stream).collect()
}

pub fn data_len(frames: &[Frame]) -> usize {
    of_kind(frames, DATA).map(|frame| frame.payload.len()).sum()
}

#[track_caller]
pub fn failure<T: std::fmt::Debug>(poll: Poll<Result<T, Error>>) -> Error {
    ready(poll).unwrap_err()
}

#[track_caller]
pub fn assert_misuse<T: std::fmt::Debug>(result: Result<T, Error>) {
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Misuse);
}
