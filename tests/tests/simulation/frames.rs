//! What the frames of either wire mean, parsed with no code of the library.

use sansmux_tests::raw_http2::FrameExt;
use sansmux_tests::raw_http2::{self, code, flag, kind, setting};
use sansmux_tests::raw_yamux::{self, ACK, FIN, Kind, RST, SYN};

use crate::setup::{CLIENT, Setup, Wire};

/// One effect of a frame. Stream 0 is the connection.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Open(u32),
    /// The acknowledgement or head that comes before the accepting end's data.
    Answer(u32),
    Data(u32, usize),
    Finish(u32),
    Reset(u32),
    Grant(u32, u32),
    Settings(Limits),
    SettingsAck,
    /// Streams above this id are over.
    GoAway(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub window: Option<u32>,
    pub streams: Option<u32>,
    pub frame: Option<u32>,
}

pub struct Parser {
    side: usize,
    may_shed: bool,
    /// Where the last whole frame ended.
    offset: usize,
    state: State,
}

enum State {
    Yamux(Vec<u8>),
    Http2(Box<raw_http2::Reader>),
}

impl Parser {
    pub fn new(setup: &Setup, side: usize) -> Self {
        let is_client = side == CLIENT;
        let (offset, state) = match setup.wire {
            Wire::Yamux => (0, State::Yamux(Vec::new())),
            Wire::Http2 => (
                usize::from(is_client) * raw_http2::PREFACE.len(),
                State::Http2(Box::new(raw_http2::Reader::new(is_client))),
            ),
        };
        Self {
            side,
            may_shed: setup.memory.is_some(),
            offset,
            state,
        }
    }

    /// The effects of the frames that `bytes` complete, each with the offset of its frame's end.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<(usize, Effect)> {
        let mut effects = Vec::new();
        match &mut self.state {
            State::Yamux(unparsed) => {
                unparsed.extend_from_slice(bytes);
                while let Some(frame) = raw_yamux::Frame::parse(unparsed).expect("a yamux frame") {
                    self.offset += 12 + frame.payload.len();
                    effects.extend(of_yamux(&frame).map(|effect| (self.offset, effect)));
                }
            }
            State::Http2(reader) => {
                for frame in reader.read(bytes) {
                    self.offset += 9 + frame.payload.len();
                    effects.extend(
                        of_http2(&frame, self.side, self.may_shed)
                            .map(|effect| (self.offset, effect)),
                    );
                }
            }
        }
        effects
    }
}

fn of_yamux(frame: &raw_yamux::Frame) -> impl Iterator<Item = Effect> {
    let (id, length) = (frame.stream, frame.length);
    let accuses = frame.kind == Kind::GoAway && length != 0;
    assert!(!accuses, "an honest peer is accused: {frame:?}");
    let grants = frame.kind == Kind::WindowUpdate && length > 0 && !frame.signals(RST);
    let effects = [
        frame.signals(SYN).then_some(Effect::Open(id)),
        frame.signals(ACK).then_some(Effect::Answer(id)),
        grants.then_some(Effect::Grant(id, length)),
        (frame.kind == Kind::Data).then_some(Effect::Data(id, length as usize)),
        frame.signals(FIN).then_some(Effect::Finish(id)),
        frame.signals(RST).then_some(Effect::Reset(id)),
    ];
    effects.into_iter().flatten()
}

fn of_http2(frame: &raw_http2::Frame, side: usize, may_shed: bool) -> impl Iterator<Item = Effect> {
    let id = frame.stream;
    let check_code = |code| {
        let harmless = [code::NO_ERROR, code::CANCEL, code::REFUSED_STREAM];
        assert!(
            harmless.contains(&code) || (may_shed && code == code::ENHANCE_YOUR_CALM),
            "an honest peer is accused: {frame:?}"
        );
    };
    let effect = match frame.kind {
        kind::HEADERS if side == CLIENT && frame.field(":method").is_some() => {
            Some(Effect::Open(id))
        }
        kind::HEADERS if frame.field(":status").is_some() => Some(Effect::Answer(id)),
        kind::DATA => Some(Effect::Data(id, frame.payload.len())),
        kind::WINDOW_UPDATE => Some(Effect::Grant(id, frame.word(0))),
        kind::SETTINGS if frame.flags & flag::ACK != 0 => Some(Effect::SettingsAck),
        kind::SETTINGS => Some(Effect::Settings(Limits {
            window: frame.setting(setting::INITIAL_WINDOW_SIZE),
            streams: frame.setting(setting::MAX_CONCURRENT_STREAMS),
            frame: frame.setting(setting::MAX_FRAME_SIZE),
        })),
        kind::RST_STREAM => {
            check_code(frame.word(0));
            Some(Effect::Reset(id))
        }
        kind::GOAWAY => {
            check_code(frame.word(1));
            Some(Effect::GoAway(frame.word(0)))
        }
        _ => None,
    };
    effect
        .into_iter()
        .chain(frame.ends_stream().then_some(Effect::Finish(id)))
}
