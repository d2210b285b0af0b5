//! The kit's HTTP/2 frames, which share no code with the machines, and what only our tests need of them.

use std::fmt;

pub use sansmux::testing::script::http2::{Frame, flag, kind};

/// What a client sends before its first frame.
pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The credit that the connection starts with, and each stream until SETTINGS say otherwise.
pub const INITIAL_WINDOW: usize = 65_535;
/// The largest payload until SETTINGS say otherwise.
pub const MAX_FRAME: usize = 16_384;
/// The largest stream id, and the largest window.
pub const MAX_31_BITS: u32 = i32::MAX as u32;

macro_rules! numbers {
    ($($(#[$doc:meta])* mod $module:ident: $type:ty { $($name:ident = $value:expr,)* })*) => {$(
        $(#[$doc])*
        pub mod $module {$(
            #[doc = concat!("`", stringify!($name), "`.")]
            pub const $name: $type = $value;
        )*}
    )*};
}

numbers! {
    /// The ids of settings.
    mod setting: u16 {
        HEADER_TABLE_SIZE = 1, ENABLE_PUSH = 2, MAX_CONCURRENT_STREAMS = 3, INITIAL_WINDOW_SIZE = 4,
        MAX_FRAME_SIZE = 5, MAX_HEADER_LIST_SIZE = 6, ENABLE_CONNECT_PROTOCOL = 8,
        NO_RFC7540_PRIORITIES = 9,
    }
    /// Error codes.
    mod code: u32 {
        NO_ERROR = 0, PROTOCOL_ERROR = 1, INTERNAL_ERROR = 2, FLOW_CONTROL_ERROR = 3,
        SETTINGS_TIMEOUT = 4, STREAM_CLOSED = 5, FRAME_SIZE_ERROR = 6, REFUSED_STREAM = 7,
        CANCEL = 8, COMPRESSION_ERROR = 9, ENHANCE_YOUR_CALM = 11,
    }
}

/// What only our own tests do with a frame.
pub trait FrameExt: Sized {
    /// PRIORITY with the default weight.
    fn priority(stream: u32, parent: u32) -> Self;
    /// PRIORITY_UPDATE for `stream`, with the text of a `priority` field.
    fn priority_update(stream: u32, value: &str) -> Self;
    /// The same frame on another stream.
    #[must_use]
    fn on(self, stream: u32) -> Self;
    /// The same frame with a length byte and `padding` zeros.
    #[must_use]
    fn padded(self, padding: u8) -> Self;
    /// These HEADERS cut into fragments of `size` bytes, all but the first in CONTINUATION frames.
    fn fragments(&self, size: usize) -> Vec<Self>;
    /// The payload's 32-bit word with this index.
    fn word(&self, index: usize) -> u32;
    /// The last value that these SETTINGS give to `id`.
    fn setting(&self, id: u16) -> Option<u32>;
}

impl FrameExt for Frame {
    fn priority(stream: u32, parent: u32) -> Self {
        let payload = [&parent.to_be_bytes()[..], &[15]].concat();
        Self::new(kind::PRIORITY, 0, stream, payload)
    }

    fn priority_update(stream: u32, value: &str) -> Self {
        let payload = [&stream.to_be_bytes(), value.as_bytes()].concat();
        Self::new(kind::PRIORITY_UPDATE, 0, 0, payload)
    }

    fn on(self, stream: u32) -> Self {
        let mut frame = self;
        frame.stream = stream;
        frame
    }

    fn padded(mut self, padding: u8) -> Self {
        self.payload.insert(0, padding);
        self.payload.extend(vec![0; padding.into()]);
        self.with(flag::PADDED)
    }

    fn fragments(&self, size: usize) -> Vec<Self> {
        let continuation = |piece| Self::new(kind::CONTINUATION, 0, self.stream, piece);
        let mut frames: Vec<_> = self.payload.chunks(size).map(continuation).collect();
        (frames[0].kind, frames[0].flags) = (self.kind, self.flags & !flag::END_HEADERS);
        let last = frames.len() - 1;
        frames[last].flags |= flag::END_HEADERS;
        frames
    }

    fn word(&self, index: usize) -> u32 {
        u32::from_be_bytes(self.payload.as_chunks().0[index])
    }

    fn setting(&self, id: u16) -> Option<u32> {
        let mut entries = self.payload.as_chunks::<6>().0.iter();
        let [_, _, value @ ..] = entries.rfind(|entry| entry[..2] == id.to_be_bytes())?;
        Some(u32::from_be_bytes(*value))
    }
}

/// The bytes of `frames`.
pub fn encoded(frames: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frames.iter().for_each(|frame| frame.encode(&mut bytes));
    bytes
}

/// A header block of literals that leaves the dynamic table alone.
pub fn block(fields: &[(&str, &str)]) -> Vec<u8> {
    let literals = fields.iter().map(|(name, value)| literal(0, name, value));
    literals.collect::<Vec<_>>().concat()
}

/// A field with a new name. `first` is 0x00 for a plain one, 0x10 never to index it, and 0x40 to index it.
pub fn literal(first: u8, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = vec![first];
    for text in [name.as_ref(), value.as_ref()] {
        bytes.extend(integer(0, 7, text.len()));
        bytes.extend(text);
    }
    bytes
}

/// An HPACK integer that starts in the low `prefix_bits` of `first`.
pub fn integer(first: u8, prefix_bits: u32, value: usize) -> Vec<u8> {
    let full = (1 << prefix_bits) - 1;
    let Some(mut rest) = value.checked_sub(full) else {
        return vec![first | value as u8];
    };
    let mut bytes = vec![first | full as u8];
    while rest >= 0x80 {
        bytes.push(0x80 | rest as u8);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

/// Turns what one end sends into frames, and decodes its header blocks with an outside decoder.
pub struct Reader {
    preface_due: bool,
    unparsed: Vec<u8>,
    /// The stream and the fragments of a header block that has not ended.
    open_block: Option<(u32, Vec<u8>)>,
    hpack: loona_hpack::Decoder<'static>,
}

impl Reader {
    /// For the bytes of a client, which start with the [`PREFACE`], or else of a server.
    pub fn new(of_client: bool) -> Self {
        Self {
            preface_due: of_client,
            unparsed: Vec::new(),
            open_block: None,
            hpack: loona_hpack::Decoder::new(),
        }
    }

    /// The frames that `bytes` complete.
    ///
    /// # Panics
    /// At a wrong preface, and at a header block that is interrupted or cannot be decoded.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Frame> {
        self.unparsed.extend(bytes);
        let (mut frames, mut used) = (Vec::new(), 0);
        if self.preface_due {
            let Some(preface) = self.unparsed.get(..PREFACE.len()) else {
                return frames;
            };
            assert_eq!(preface, PREFACE);
            (self.preface_due, used) = (false, PREFACE.len());
        }
        let mut rest = &self.unparsed[used..];
        frames.extend(std::iter::from_fn(|| Frame::parse(&mut rest)));
        self.unparsed.drain(..self.unparsed.len() - rest.len());
        frames
            .iter_mut()
            .for_each(|frame| self.decode_fields(frame));
        frames
    }

    fn decode_fields(&mut self, frame: &mut Frame) {
        let mut block = match (self.open_block.take(), frame.kind) {
            (None, kind::HEADERS) => Vec::new(),
            (Some((stream, block)), kind::CONTINUATION) if stream == frame.stream => block,
            (Some(_), _) | (_, kind::CONTINUATION) => panic!("out of place: {frame:?}"),
            (None, _) => return,
        };
        block.extend(&frame.payload);
        if frame.flags & flag::END_HEADERS == 0 {
            self.open_block = Some((frame.stream, block));
            return;
        }
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for (name, value) in self.hpack.decode(&block).expect("a valid header block") {
            frame.fields.push((text(&name), text(&value)));
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
