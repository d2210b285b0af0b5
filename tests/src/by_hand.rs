//! Drives a pure machine by hand.

use std::task::Poll;

use sansmux::bytes::Buf;
use sansmux::{Action, Error, Machine, StreamKey, Streams, Time};

/// The time in a test whose clock stands still.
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

/// The value of a call that must not be pending.
#[track_caller]
pub fn ready<T>(poll: Poll<T>) -> T {
    match poll {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("pending"),
    }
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
