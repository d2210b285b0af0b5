//! Scripted clients that claim a server's memory or time, with no I/O of their own.

mod uploads;

use std::time::Duration;

use self::uploads::Uploads;
use crate::raw_http2::FrameExt;
use crate::raw_http2::flag::END_HEADERS;
use crate::raw_http2::kind::{CONTINUATION, HEADERS};
use crate::raw_http2::{self as h2, Frame, MAX_FRAME, PREFACE, block, encoded, literal};
use crate::raw_yamux;

/// How often the quiet ones send something, which is within the default keep-alive's 50 s.
const DRIP: Duration = Duration::from_secs(45);

/// What a client does.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Trick {
    /// Uploads to the echo within its credit, and gives none back
    Upload,
    /// Uploads before it has read anything, and never reads
    UploadUnread,
    /// Uploads, and gives one byte of credit now and then
    DripCredit,
    /// Sends pings and no request
    Ping,
    /// Floods the server with pings, and never reads
    PingUnread,
    /// Keeps requests open that refer 16 times to one table entry of 4,000 bytes (HTTP/2)
    References,
    /// Sends such header lists on a closed stream (HTTP/2)
    DeadHeaders,
    /// Sends SETTINGS, each with a byte of DATA on a closed stream (HTTP/2)
    DeadSettings,
    /// Sends 200 KiB of a header block, and then a byte now and then (HTTP/2)
    DripBlock,
    /// Pings, and never acknowledges SETTINGS (HTTP/2)
    NoAck,
}

impl Trick {
    /// Those that the wire has.
    pub fn all(is_http2: bool) -> &'static [Self] {
        let all = <Self as clap::ValueEnum>::value_variants();
        if is_http2 { all } else { &all[..5] }
    }

    /// Whether the client reads what the server sends.
    pub fn reads(self) -> bool {
        !matches!(self, Self::UploadUnread | Self::PingUnread)
    }
}

/// One connection's client.
#[derive(Debug)]
pub struct Hoarder {
    /// What it does.
    pub trick: Trick,
    /// `None` on yamux.
    http2: Option<h2::Reader>,
    unparsed: Vec<u8>,
    uploads: Uploads,
    /// Its greeting, and answers to the server.
    owed: Vec<u8>,
    next_drip: Duration,
}

impl Hoarder {
    /// A client that keeps up to so many `streams` open, and replaces those that are reset.
    pub fn new(is_http2: bool, trick: Trick, streams: usize) -> Self {
        let owed = match is_http2 {
            true => [PREFACE, &encoded(&[Frame::settings(&[])]), &opening(trick)].concat(),
            false => ping(false),
        };
        Self {
            trick,
            http2: is_http2.then(|| h2::Reader::new(false)),
            unparsed: Vec::new(),
            uploads: Uploads::new(is_http2, streams, trick == Trick::References),
            owed,
            next_drip: DRIP,
        }
    }

    /// Takes bytes of the server.
    ///
    /// # Panics
    /// If they are no frames.
    pub fn receive(&mut self, bytes: &[u8]) {
        let Some(reader) = &mut self.http2 else {
            self.unparsed.extend_from_slice(bytes);
            while let Some(frame) = raw_yamux::Frame::parse(&mut self.unparsed).unwrap() {
                self.uploads.hear_yamux(&frame);
                frame.answer().inspect(|pong| pong.encode(&mut self.owed));
            }
            return;
        };
        for frame in reader.read(bytes) {
            self.uploads.hear_http2(&frame);
            let is_mute = self.trick == Trick::DripBlock
                || (self.trick == Trick::NoAck && frame.kind == h2::kind::SETTINGS);
            if let Some(answer) = frame.answer().filter(|_| !is_mute) {
                answer.encode(&mut self.owed);
            }
        }
    }

    /// What it sends next: at most about `most` bytes, but for its greeting.
    pub fn output(&mut self, now: Duration, most: usize) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.owed);
        let is_http2 = self.http2.is_some();
        let mut flood = |frames: Vec<u8>| bytes.extend(frames.repeat(most / frames.len()));
        match self.trick {
            Trick::Upload | Trick::UploadUnread | Trick::DripCredit | Trick::References => {
                self.uploads.write(&mut bytes, most);
            }
            Trick::PingUnread => flood(ping(is_http2)),
            Trick::DeadHeaders => {
                flood(encoded(&[Frame::new(HEADERS, END_HEADERS, 1, REFERENCES)]))
            }
            Trick::DeadSettings => flood(encoded(&[Frame::settings(&[]), Frame::data(1, "x")])),
            Trick::Ping | Trick::DripBlock | Trick::NoAck => {}
        }
        if now >= self.next_drip {
            self.next_drip = now + DRIP;
            match self.trick {
                Trick::Ping | Trick::NoAck => bytes.extend(ping(is_http2)),
                Trick::DripCredit => self.uploads.grant_a_byte(&mut bytes),
                Trick::DripBlock => Frame::new(CONTINUATION, 0, 1, "x").encode(&mut bytes),
                _ => {}
            }
        }
        bytes
    }
}

/// Sixteen times the newest entry of the dynamic table.
pub const REFERENCES: [u8; 16] = [0x80 | 62; 16];

/// The fields of a request that `peer serve` echoes.
fn echo_request() -> Vec<u8> {
    block(&[
        (":method", "POST"),
        (":scheme", "http"),
        (":authority", "a"),
        (":path", "/echo"),
    ])
}

/// What an HTTP/2 client does with stream 1, which no upload uses.
fn opening(trick: Trick) -> Vec<u8> {
    match trick {
        Trick::References | Trick::DeadHeaders | Trick::DeadSettings => {
            let fields = [echo_request(), literal(0x40, "a", [b'x'; 4000])].concat();
            // The DATA draws the one answer that a closed stream gets.
            encoded(&[
                Frame::new(HEADERS, END_HEADERS, 1, fields),
                Frame::reset(1, h2::code::CANCEL),
                Frame::data(1, "x"),
            ])
        }
        Trick::DripBlock => {
            let block = Frame::new(HEADERS, 0, 1, literal(0, "a", vec![b'x'; 250 << 10]));
            encoded(&block.fragments(MAX_FRAME)[..13])
        }
        _ => Vec::new(),
    }
}

fn ping(is_http2: bool) -> Vec<u8> {
    match is_http2 {
        true => encoded(&[Frame::ping(7)]),
        false => raw_yamux::encoded(&[raw_yamux::Frame::ping(7)]),
    }
}
