//! A server's machine, and a scripted client that keeps nothing of what it is sent.

use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use sansmux::{ErrorKind, StreamKey, Time};
use sansmux_tests::by_hand::carry_out;

use crate::formula::{BLOCK, Bounded, KIB, Limits};

/// The largest payload that both wires take.
pub const PAYLOAD: usize = 16 * KIB;
pub static FILLER: [u8; BLOCK] = [b'x'; BLOCK];

pub struct ScriptedClient<W> {
    pub server: W,
    pub now: Time,
    /// How many inputs, actions, events and ticks there have been.
    pub calls: usize,
    next_id: u32,
}

impl<W: Bounded> ScriptedClient<W> {
    pub fn new(limits: Limits) -> Self {
        let mut peer = Self {
            server: W::with_limits(limits),
            now: Time::ZERO,
            calls: 0,
            next_id: 1,
        };
        peer.drain();
        peer.feed(&W::greeting());
        peer.drain();
        peer
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.calls += 1;
        self.server.receive(self.now, bytes);
    }

    /// Feeds `bytes` as the only ones in a read block of the largest size.
    pub fn feed_in_a_block(&mut self, bytes: &[u8]) {
        let mut block = Vec::with_capacity(BLOCK);
        block.extend_from_slice(bytes);
        self.calls += 1;
        self.server
            .receive_shared(self.now, Bytes::from(block), BLOCK);
    }

    pub fn feed_data(&mut self, id: u32, len: usize) {
        for start in (0..len).step_by(PAYLOAD) {
            self.feed(&W::data_frame(id, &FILLER[..PAYLOAD.min(len - start)]));
        }
    }

    pub fn fresh_id(&mut self) -> u32 {
        self.next_id += 2;
        self.next_id - 2
    }

    pub fn open(&mut self) -> u32 {
        let id = self.fresh_id();
        self.feed(&W::open_frame(id));
        id
    }

    /// An accepted stream that takes writes.
    pub fn stream(&mut self) -> (StreamKey, u32) {
        let id = self.open();
        (self.server.take_stream(), id)
    }

    pub fn release(&mut self, key: StreamKey) {
        self.server.release_send(key);
        self.server.release_recv(key);
    }

    pub fn write_until_blocked(&mut self, key: StreamKey) {
        while let Poll::Ready(written) = self.server.write(key, &FILLER[..1000]) {
            written.unwrap();
        }
    }

    /// Reads up to `most` bytes of the server's output, and says how many there were.
    pub fn read(&mut self, most: usize) -> usize {
        let mut left = most;
        while left > 0
            && let Some(action) = self.server.poll_action(self.now)
        {
            self.calls += 1;
            left -= carry_out(&mut self.server, self.now, action, left);
        }
        self.calls += std::iter::from_fn(|| self.server.poll_event()).count();
        most - left
    }

    pub fn drain(&mut self) -> usize {
        self.read(usize::MAX)
    }

    pub fn wait(&mut self, duration: Duration) {
        let end = self.now + duration;
        while let Some(deadline) = self.server.deadline().filter(|at| *at <= end) {
            self.now = self.now.max(deadline);
            self.server.tick(self.now);
            self.calls += 1;
            self.drain();
        }
        self.now = end;
    }

    #[track_caller]
    pub fn assert_lives(&mut self) {
        self.drain();
        self.feed(&W::ping_frame());
        assert_eq!(self.drain(), W::ping_frame().len(), "no pong");
    }

    #[track_caller]
    pub fn assert_ended(&mut self, kind: ErrorKind, reason: &str) {
        self.drain();
        self.server.receive_eof();
        let error = self.server.outcome().expect("an outcome").unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(reason),
            "{error}"
        );
    }

    #[track_caller]
    pub fn assert_stopped_by(&mut self, setting: &str) {
        self.assert_ended(ErrorKind::LimitExceeded, setting);
    }
}
