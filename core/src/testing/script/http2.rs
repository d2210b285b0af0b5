//! The frames of a scripted HTTP/2 peer.

use std::boxed::Box;
use std::io;
use std::ops::ControlFlow;
use std::string::String;
use std::vec::Vec;

use super::{Peer, Script};
use crate::http2::Decoder;
use crate::testing::{End, Sim};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

/// Frame types.
#[expect(missing_docs, reason = "the RFCs name them")]
pub mod kind {
    pub const DATA: u8 = 0;
    pub const HEADERS: u8 = 1;
    pub const PRIORITY: u8 = 2;
    pub const RST_STREAM: u8 = 3;
    pub const SETTINGS: u8 = 4;
    pub const PUSH_PROMISE: u8 = 5;
    pub const PING: u8 = 6;
    pub const GOAWAY: u8 = 7;
    pub const WINDOW_UPDATE: u8 = 8;
    pub const CONTINUATION: u8 = 9;
    pub const PRIORITY_UPDATE: u8 = 0x10;
}

/// Frame flags.
#[expect(missing_docs, reason = "the RFCs name them")]
pub mod flag {
    pub const ACK: u8 = 1;
    pub const END_STREAM: u8 = 1;
    pub const END_HEADERS: u8 = 4;
    pub const PADDED: u8 = 8;
    pub const HAS_PRIORITY: u8 = 0x20;
}

/// A frame, which need not be valid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// One of [`kind`], or any other number.
    pub kind: u8,
    /// Any of [`flag`].
    pub flags: u8,
    /// The stream's id with the reserved bit, or 0 for the connection.
    pub stream: u32,
    /// What follows the header.
    pub payload: Vec<u8>,
    /// What a [`Peer`] has decoded from the header block that this frame ends. It is never sent.
    pub fields: Vec<(String, String)>,
}

impl Frame {
    /// Any frame.
    pub fn new(kind: u8, flags: u8, stream: u32, payload: impl AsRef<[u8]>) -> Self {
        Self {
            kind,
            flags,
            stream,
            payload: payload.as_ref().to_vec(),
            fields: Vec::new(),
        }
    }

    /// DATA with no flags.
    pub fn data(stream: u32, payload: impl AsRef<[u8]>) -> Self {
        Self::new(kind::DATA, 0, stream, payload)
    }

    /// HEADERS with a whole block of these fields, as literals that leave the table alone.
    pub fn headers(stream: u32, fields: &[(&str, &str)]) -> Self {
        let mut frame = Self::new(kind::HEADERS, flag::END_HEADERS, stream, []);
        for (name, value) in fields {
            frame.payload.push(0);
            put_string(name, &mut frame.payload);
            put_string(value, &mut frame.payload);
        }
        frame
    }

    /// RST_STREAM, with the number of a [code](crate::http2::code).
    pub fn reset(stream: u32, code: u32) -> Self {
        Self::new(kind::RST_STREAM, 0, stream, code.to_be_bytes())
    }

    /// SETTINGS with these ids and values.
    pub fn settings(entries: &[(u16, u32)]) -> Self {
        let mut frame = Self::new(kind::SETTINGS, 0, 0, []);
        for (id, value) in entries {
            frame.payload.extend(id.to_be_bytes());
            frame.payload.extend(value.to_be_bytes());
        }
        frame
    }

    /// The acknowledgement of SETTINGS.
    pub fn settings_ack() -> Self {
        Self::settings(&[]).with(flag::ACK)
    }

    /// A PING that asks for an answer.
    pub fn ping(value: u64) -> Self {
        Self::new(kind::PING, 0, 0, value.to_be_bytes())
    }

    /// GOAWAY with no debug data.
    pub fn go_away(last_stream: u32, code: u32) -> Self {
        let payload = [last_stream, code].map(u32::to_be_bytes);
        Self::new(kind::GOAWAY, 0, 0, payload.concat())
    }

    /// WINDOW_UPDATE.
    pub fn window_update(stream: u32, bytes: u32) -> Self {
        Self::new(kind::WINDOW_UPDATE, 0, stream, bytes.to_be_bytes())
    }

    /// The same frame with these flags too.
    #[must_use]
    pub fn with(mut self, flags: u8) -> Self {
        self.flags |= flags;
        self
    }

    /// The same frame with END_STREAM.
    #[must_use]
    pub fn end_stream(self) -> Self {
        self.with(flag::END_STREAM)
    }

    /// The answer to this frame, if it is a PING or SETTINGS that asks for one.
    pub fn answer(&self) -> Option<Self> {
        match (self.kind, self.flags & flag::ACK) {
            (kind::PING, 0) => Some(self.clone().with(flag::ACK)),
            (kind::SETTINGS, 0) => Some(Self::settings_ack()),
            _ => None,
        }
    }

    /// Whether this is DATA or HEADERS with END_STREAM.
    pub fn ends_stream(&self) -> bool {
        matches!(self.kind, kind::DATA | kind::HEADERS) && self.flags & flag::END_STREAM != 0
    }

    /// The first decoded field with this name.
    pub fn field(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|field| field.0 == name)?;
        Some(value)
    }

    /// Appends the frame's bytes.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(&(self.payload.len() as u32).to_be_bytes()[1..]);
        bytes.extend([self.kind, self.flags]);
        bytes.extend(self.stream.to_be_bytes());
        bytes.extend(&self.payload);
    }

    /// Takes the first frame out of `bytes`, if all of it is there.
    pub fn parse(bytes: &mut &[u8]) -> Option<Self> {
        let (&[high, middle, low, kind, flags, stream @ ..], rest) =
            bytes.split_first_chunk::<9>()?;
        let (payload, rest) =
            rest.split_at_checked(u32::from_be_bytes([0, high, middle, low]) as usize)?;
        *bytes = rest;
        Some(Self::new(kind, flags, u32::from_be_bytes(stream), payload))
    }
}

impl Peer<Frame> {
    /// An HTTP/2 client. The preface goes ahead of its first bytes, which should be [`Frame::settings`].
    pub fn http2_client(sim: &Sim, end: End) -> Self {
        Self::new(sim, end, script(&[]), PREFACE)
    }

    /// An HTTP/2 server, whose first frame should be [`Frame::settings`].
    pub fn http2_server(sim: &Sim, end: End) -> Self {
        Self::new(sim, end, script(PREFACE), &[])
    }
}

/// `preface` is expected ahead of the first frame.
fn script(mut preface: &'static [u8]) -> Script<Frame> {
    let (mut decoder, mut block) = (Decoder::new(), Vec::new());
    let parse = move |bytes: &mut Vec<u8>| {
        let Some((start, mut rest)) = bytes.split_at_checked(preface.len()) else {
            return Ok(None);
        };
        if start != preface {
            return Err(io::Error::other("the HTTP/2 preface is wrong"));
        }
        let Some(mut frame) = Frame::parse(&mut rest) else {
            return Ok(None);
        };
        bytes.drain(..bytes.len() - rest.len());
        preface = &[];
        if matches!(frame.kind, kind::HEADERS | kind::CONTINUATION) {
            block.extend(&frame.payload);
            if frame.flags & flag::END_HEADERS != 0 {
                frame.fields = decode(&mut decoder, &std::mem::take(&mut block))?;
            }
        }
        Ok(Some(frame))
    };
    Script {
        encode: Frame::encode,
        answer: Frame::answer,
        parse: Box::new(parse),
    }
}

fn decode(decoder: &mut Decoder, block: &[u8]) -> io::Result<Vec<(String, String)>> {
    let mut fields = Vec::new();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let decoded = decoder.decode(block, |name, value, _| {
        fields.push((text(&name), text(&value)));
        ControlFlow::Continue(())
    });
    decoded.map(|()| fields).map_err(io::Error::other)
}

/// A string with no Huffman code (RFC 7541, 5.2).
fn put_string(text: &str, block: &mut Vec<u8>) {
    block.push(text.len().min(127) as u8);
    if let Some(mut rest) = text.len().checked_sub(127) {
        while rest >= 0x80 {
            block.push(0x80 | rest as u8);
            rest >>= 7;
        }
        block.push(rest as u8);
    }
    block.extend(text.as_bytes());
}
