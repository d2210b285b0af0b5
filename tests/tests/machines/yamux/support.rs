//! Short ways to drive a yamux session.

use sansmux::yamux::{Config, Session};
use sansmux::{Machine, StreamKey};
use sansmux_tests::raw_yamux::{Frame, Kind};

pub use sansmux_tests::by_hand::*;
pub use sansmux_tests::raw_yamux::encoded;

/// What the session sends, without its pings and pongs.
pub fn sent(session: &mut Session) -> Vec<Frame> {
    let mut bytes = output_at(session, NOW);
    let frames = std::iter::from_fn(|| Frame::parse(&mut bytes).unwrap());
    frames.filter(|frame| frame.kind != Kind::Ping).collect()
}

pub fn feed(session: &mut Session, frames: &[Frame]) {
    session.receive(NOW, &encoded(frames));
}

pub fn server() -> Session {
    Session::server(Config::default())
}

pub fn client() -> Session {
    Session::client(Config::default())
}

#[track_caller]
pub fn accept(session: &mut Session) -> StreamKey {
    ready(session.accept()).unwrap().unwrap()
}
