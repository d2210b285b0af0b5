//! Drives a pure machine by hand.

use std::task::Poll;

use sansmux::bytes::Buf;
use sansmux::{Action, Batch, Error, Machine, StreamKey, Streams, Time};

/// The time in a test whose clock stands still.
pub const NOW: Time = Time::ZERO;

/// What a machine has asked its transport to do.
#[derive(Debug, Default)]
pub struct Output {
    /// The bytes that were written before the last flush.
    pub flushed: Vec<u8>,
    /// The bytes that were written after it.
    pub unflushed: Vec<u8>,
    /// Whether it asked for a shutdown.
    pub is_shut_down: bool,
}

/// Carries out one action on a transport that takes at most `most` bytes and discards them. Returns
/// how many it took. It allocates nothing, so the tests that count allocations can use it.
pub fn carry_out(
    machine: &mut (impl Machine + ?Sized),
    now: Time,
    action: Action,
    most: usize,
) -> usize {
    match action {
        Action::NeedWrite(mut batch) => {
            let count = most.min(batch.remaining());
            batch.advance(count);
            machine.write_done(now, batch);
            return count;
        }
        Action::NeedFlush => machine.flush_done(now),
        Action::NeedShutdown => machine.shutdown_done(now),
    }
    0
}

/// Carries out every action, and records them.
pub fn record_output(machine: &mut impl Machine, now: Time) -> Output {
    let mut output = Output::default();
    for _ in 0..100_000 {
        let Some(action) = machine.poll_action(now) else {
            return output;
        };
        match &action {
            Action::NeedWrite(batch) => {
                for slice in batch.slices() {
                    output.unflushed.extend_from_slice(slice);
                }
            }
            Action::NeedFlush => output.flushed.append(&mut output.unflushed),
            Action::NeedShutdown => output.is_shut_down = true,
        }
        carry_out(machine, now, action, usize::MAX);
    }
    panic!("the machine never came to rest");
}

/// Carries out every action, and gives the bytes that were flushed.
pub fn output_at(machine: &mut impl Machine, now: Time) -> Vec<u8> {
    record_output(machine, now).flushed
}

/// Takes the next action, which must be a write, and leaves it undone, as a full transport does.
#[track_caller]
pub fn next_batch(machine: &mut impl Machine, now: Time) -> Batch {
    match machine.poll_action(now) {
        Some(Action::NeedWrite(batch)) => batch,
        other => panic!("not a write: {other:?}"),
    }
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
