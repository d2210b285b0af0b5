//! A client that sends a pattern on each of its streams, and checks the echo.

use std::task::Poll;

use sansmux::http2::{ClientSession, Headers};
use sansmux::testing::Pattern;
use sansmux::yamux::Session;
use sansmux::{Error, StreamKey, Streams, Time};
use sansmux_tests::by_hand::carry_out;

use super::host::{Host, Served};
use crate::formula::KIB;

pub struct Honest {
    pub served: Box<dyn Served>,
    client: Box<dyn Streams>,
    /// Each stream that is running, with how much it has sent and how much has come back.
    streams: Vec<(StreamKey, usize, usize)>,
    len: usize,
}

impl Honest {
    pub fn new(host: &mut Host, is_http2: bool, streams: usize, len: usize) -> Self {
        let mut served = host.serve(is_http2);
        let now = Time::ZERO + host.now;
        let (client, keys): (Box<dyn Streams>, Vec<_>) = if is_http2 {
            let mut client = ClientSession::new(Default::default());
            // A small server's window is not known before its SETTINGS.
            let preface = sansmux_tests::by_hand::output_at(&mut client, now);
            sansmux::Machine::receive(
                &mut client,
                now,
                &host.exchange(&mut *served, &preface, true),
            );
            let request = || Headers::request("POST", "http", "a", "/echo");
            let keys = (0..streams)
                .map(|_| client.open(request()).unwrap())
                .collect();
            (Box::new(client), keys)
        } else {
            let mut client = Session::client(Default::default());
            let keys = (0..streams).map(|_| client.open().unwrap()).collect();
            (Box::new(client), keys)
        };
        Self {
            served,
            client,
            streams: keys.into_iter().map(|key| (key, 0, 0)).collect(),
            len,
        }
    }

    /// Moves up to about `most` bytes to the server, and its answer back. True once every echo has ended.
    pub fn turn(&mut self, host: &mut Host, most: usize) -> Result<bool, Error> {
        let now = Time::ZERO + host.now;
        let mut running = Vec::new();
        for mut stream in std::mem::take(&mut self.streams) {
            if self.work(&mut stream)?.is_pending() {
                running.push(stream);
            }
        }
        self.streams = running;
        let mut input = Vec::new();
        while input.len() < most
            && let Some(action) = self.client.poll_action(now)
        {
            if let sansmux::Action::NeedWrite(batch) = &action {
                batch
                    .slices()
                    .for_each(|slice| input.extend_from_slice(slice));
            }
            carry_out(&mut *self.client, now, action, usize::MAX);
        }
        let output = host.exchange(&mut *self.served, &input, true);
        self.client.receive(now, &output);
        Ok(self.streams.is_empty())
    }

    fn work(
        &mut self,
        (key, sent, echoed): &mut (StreamKey, usize, usize),
    ) -> Poll<Result<(), Error>> {
        let pattern = Pattern::new(key.index() as u64);
        if *sent < self.len {
            let piece = pattern.bytes(*sent as u64, (self.len - *sent).min(32 * KIB));
            if let Poll::Ready(len) = self.client.write(*key, &piece)? {
                *sent += len;
            }
            if *sent == self.len {
                self.client.finish(*key)?;
            }
        }
        while let Some(piece) = std::task::ready!(self.client.recv(*key))? {
            assert!(
                pattern.matches(*echoed as u64, &piece),
                "wrong bytes at {echoed}"
            );
            *echoed += piece.len();
        }
        assert_eq!(*echoed, self.len);
        Poll::Ready(Ok(()))
    }
}
