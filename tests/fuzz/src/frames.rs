//! What a peer sends: mostly frames that are near to valid, and sometimes any bytes.

use arbitrary::Arbitrary;

use crate::application::{Size, text};

/// Something for a peer to send.
pub trait Frame {
    /// Its bytes on the wire.
    fn encode(&self) -> Vec<u8>;
}

/// A number that is mostly small or at the edge of a range.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Number {
    Small(u8),
    BelowPower(u8),
    Any(u32),
}

impl Number {
    fn bytes(self) -> [u8; 4] {
        let number = match self {
            Self::Small(number) => (number % 8).into(),
            Self::BelowPower(choice) => {
                (u32::MAX >> (choice % 32)).wrapping_add((choice / 128).into())
            }
            Self::Any(number) => number,
        };
        number.to_be_bytes()
    }
}

/// A stream's id, which is mostly one that the opening conversation has used.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Id {
    First,
    Second,
    Third,
    Other(Number),
}

impl Id {
    fn bytes(self) -> [u8; 4] {
        match self {
            Self::First => [0, 0, 0, 1],
            Self::Second => [0, 0, 0, 3],
            Self::Third => [0, 0, 0, 5],
            Self::Other(number) => number.bytes(),
        }
    }
}

#[derive(Arbitrary, Debug)]
pub enum Payload {
    Text(Size),
    Bytes(Vec<u8>),
}

impl Payload {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Text(size) => text(0, size.get()).into(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }
}

#[derive(Arbitrary, Debug)]
pub enum YamuxFrame {
    Data {
        flags: u8,
        id: Id,
        payload: Payload,
    },
    Control {
        kind: u8,
        flags: u8,
        id: Id,
        length: Number,
    },
    Raw(Vec<u8>),
}

impl Frame for YamuxFrame {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Data { flags, id, payload } => {
                let payload = payload.bytes();
                let length = (payload.len() as u32).to_be_bytes();
                [&[0, 0, 0, *flags][..], &id.bytes(), &length, &payload].concat()
            }
            Self::Control {
                kind,
                flags,
                id,
                length,
            } => [[0, kind % 4, 0, *flags], id.bytes(), length.bytes()].concat(),
            Self::Raw(bytes) => bytes.clone(),
        }
    }
}

pub(crate) const HEADERS: u8 = 1;
pub(crate) const SETTINGS: u8 = 4;
pub(crate) const CONTINUATION: u8 = 9;
pub(crate) const END_HEADERS: u8 = 4;

/// Header blocks that are valid in some place, as indexes into the static table and literals.
const BLOCKS: [&[u8]; 12] = [
    b"\x82\x87\x84",
    b"\x83\x87\x84\x01\x01h\x0f\x0d\x014",
    b"\x02\x04HEAD\x87\x84",
    b"\x02\x07CONNECT\x01\x03h:1",
    b"\x02\x07CONNECT\x87\x84\x00\x09:protocol\x01w",
    b"\x82\x87\x84\x40\x08priority\x06u=1, i",
    b"\x88",
    b"\x88\x0f\x0d\x014",
    b"\x89",
    b"\x08\x03103",
    b"\x40\x03sum\x011",
    b"",
];

#[derive(Arbitrary, Debug)]
pub enum Http2Frame {
    Data {
        flags: u8,
        id: Id,
        payload: Payload,
    },
    Head {
        ends: bool,
        id: Id,
        block: u8,
        more: Vec<u8>,
    },
    Setting(u8, Number),
    SettingsAck,
    Reset(Id, u8),
    WindowUpdate(Id, Number),
    /// PING, GOAWAY or PRIORITY_UPDATE, of the right length.
    Control {
        kind: u8,
        id: Id,
        value: Number,
    },
    Any {
        kind: u8,
        flags: u8,
        id: Id,
        payload: Vec<u8>,
    },
    Raw(Vec<u8>),
}

pub(crate) fn http2_frame(kind: u8, flags: u8, id: [u8; 4], payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &id, payload].concat()
}

impl Frame for Http2Frame {
    fn encode(&self) -> Vec<u8> {
        match self {
            Self::Data { flags, id, payload } => {
                http2_frame(0, *flags, id.bytes(), &payload.bytes())
            }
            Self::Head {
                ends,
                id,
                block,
                more,
            } => {
                let block = [BLOCKS[usize::from(*block) % BLOCKS.len()], more].concat();
                http2_frame(HEADERS, END_HEADERS | u8::from(*ends), id.bytes(), &block)
            }
            Self::Setting(name, value) => {
                let setting = [&[0, name % 10][..], &value.bytes()].concat();
                http2_frame(SETTINGS, 0, [0; 4], &setting)
            }
            Self::SettingsAck => http2_frame(SETTINGS, 1, [0; 4], &[]),
            Self::Reset(id, code) => http2_frame(3, 0, id.bytes(), &[0, 0, 0, code % 16]),
            Self::WindowUpdate(id, size) => http2_frame(8, 0, id.bytes(), &size.bytes()),
            Self::Control { kind, id, value } => {
                let (id, value) = (id.bytes(), value.bytes());
                match kind % 3 {
                    0 => http2_frame(6, kind / 128, [0; 4], &[id, value].concat()),
                    1 => http2_frame(7, 0, [0; 4], &[id, value].concat()),
                    _ => http2_frame(16, 0, [0; 4], &[&id[..], b"u=", &value[3..]].concat()),
                }
            }
            Self::Any {
                kind,
                flags,
                id,
                payload,
            } => http2_frame(kind % 18, *flags, id.bytes(), payload),
            Self::Raw(bytes) => bytes.clone(),
        }
    }
}
