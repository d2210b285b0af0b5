use std::task::Poll;

use sansmux::bytes::Buf;
use sansmux::yamux::{Config, Session};
use sansmux::{Action, Error, Machine, StreamKey, Streams, Time};
use sansmux_tests::raw_yamux::{Frame, Kind};

pub const NOW: Time = Time::ZERO;

/// Carries out every action, and gives the bytes that were flushed.
pub fn output_at(machine: &mut impl Machine, now: Time) -> Vec<u8> {
    let (mut written, mut flushed) = (Vec::new(), Vec::new());
    for _ in 0..100_000 {
        match machine.poll_action(now) {
            None => return flushed,
            Some(Action::NeedWrite(mut batch)) => {
                batch
                    .slices()
                    .for_each(|slice| written.extend_from_slice(slice));
                batch.advance(batch.remaining());
                machine.write_done(now, batch);
            }
            Some(Action::NeedFlush) => {
                flushed.append(&mut written);
                machine.flush_done(now);
            }
            Some(Action::NeedShutdown) => machine.shutdown_done(now),
        }
    }
    panic!("the machine never came to rest");
}

/// What the session sends, without its pings and pongs.
pub fn sent(session: &mut Session) -> Vec<Frame> {
    let mut bytes = output_at(session, NOW);
    let frames = std::iter::from_fn(|| Frame::parse(&mut bytes).unwrap());
    frames.filter(|frame| frame.kind != Kind::Ping).collect()
}

pub fn encoded(frames: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frames.iter().for_each(|frame| frame.encode(&mut bytes));
    bytes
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
pub fn ready<T>(poll: Poll<T>) -> T {
    match poll {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("pending"),
    }
}

#[track_caller]
pub fn accept(session: &mut Session) -> StreamKey {
    ready(session.accept()).unwrap().unwrap()
}

/// The bytes that wait, and what follows them.
pub fn read_all(streams: &mut impl Streams, key: StreamKey) -> (Vec<u8>, Poll<Result<(), Error>>) {
    let mut bytes = Vec::new();
    loop {
        match streams.recv(key) {
            Poll::Ready(Ok(Some(piece))) => bytes.extend_from_slice(&piece),
            end => return (bytes, end.map_ok(|_| ())),
        }
    }
}
