//! The latest frames on a simulation's links. The protocol is detected from the first bytes.

use std::collections::VecDeque;
use std::fmt;
use std::string::String;
use std::time::Duration;

use smallvec::SmallVec;

const FRAMES_KEPT: usize = 80;
const PAYLOAD_SHOWN: usize = 24;

/// A longer run of pings is only counted, or keep-alives would push out what led to a hang.
const PINGS_SHOWN: usize = 4;

/// A frame's header and the start of its payload.
type Start = SmallVec<[u8; 12 + PAYLOAD_SHOWN]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Format {
    /// Nothing but a negotiation has come so far.
    #[default]
    Multistream,
    Preface,
    Yamux,
    Http2,
    Unknown,
}

#[derive(Debug, Default)]
pub(super) struct Transcript {
    lines: VecDeque<Line>,
    dropped: u64,
    /// The stream and the reason of each reset that is made and not yet written.
    resets: VecDeque<(u32, String)>,
}

#[derive(Debug)]
struct Line {
    at: Duration,
    /// The ends of a link are numbered from 1, in the order in which they were made.
    from: usize,
    format: Format,
    start: Start,
    len: usize,
    later_pings: u64,
    reason: Option<String>,
}

/// Cuts what one end writes into frames.
#[derive(Debug, Default)]
pub(super) struct Splitter {
    format: Format,
    start: Start,
    skip: usize,
}

impl Splitter {
    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        at: Duration,
        from: usize,
        transcript: &mut Transcript,
    ) {
        loop {
            let skipped = self.skip.min(bytes.len());
            self.skip -= skipped;
            bytes = &bytes[skipped..];
            let (shown, len) = self.measure(bytes.len());
            if self.start.len() < shown {
                let (piece, rest) = bytes.split_at((shown - self.start.len()).min(bytes.len()));
                if piece.is_empty() {
                    return;
                }
                self.start.extend_from_slice(piece);
                bytes = rest;
                continue;
            }
            let format = self.format;
            let start = std::mem::take(&mut self.start);
            self.skip = len.saturating_sub(start.len());
            transcript.push(Line {
                at,
                from,
                format,
                start,
                len,
                later_pings: 0,
                reason: None,
            });
            if format == Format::Preface {
                self.format = Format::Http2;
            }
        }
    }

    /// How many bytes of the present frame to keep, and its length, as far as they are known.
    fn measure(&mut self, available: usize) -> (usize, usize) {
        let framed = |header: usize, payload: usize| {
            (
                header + payload.min(PAYLOAD_SHOWN),
                payload.saturating_add(header),
            )
        };
        let start = &self.start[..];
        self.format = match (self.format, start) {
            (Format::Multistream, [] | [_]) => return (2, 0),
            (Format::Multistream, [len @ 1..0x80, b'/' | b'n' | b'l', ..]) => {
                return framed(1, (*len).into());
            }
            (Format::Multistream, [0, ..]) if start.len() < 4 => return (4, 0),
            (Format::Multistream, [b'P', b'R']) => Format::Preface,
            (Format::Multistream, [0, 0, len, 4]) if len % 6 == 0 => Format::Http2,
            (Format::Multistream, [0, 0..4, 0, 0..16]) => Format::Yamux,
            (Format::Multistream, _) => Format::Unknown,
            (format, _) => format,
        };
        match (self.format, start) {
            (Format::Preface, _) => (24, 24),
            (Format::Yamux, [_, 0, ..]) => framed(12, number(start, 8..12) as usize),
            (Format::Yamux, _) => framed(12, 0),
            (Format::Http2, _) => framed(9, number(start, 0..3) as usize),
            _ => framed(0, (start.len() + available).max(1)),
        }
    }
}

impl Transcript {
    pub(super) fn expect_reset(&mut self, stream: u32, reason: String) {
        if self.resets.len() == FRAMES_KEPT {
            self.resets.pop_front();
        }
        self.resets.push_back((stream, reason));
    }

    fn push(&mut self, mut line: Line) {
        if let Some(stream) = line.reset_stream()
            && let Some(index) = self.resets.iter().rposition(|(id, _)| *id == stream)
        {
            line.reason = self.resets.remove(index).map(|(_, reason)| reason);
        }
        let pings_in_a_row = self
            .lines
            .iter()
            .rev()
            .take_while(|line| line.is_ping())
            .count();
        if line.is_ping()
            && pings_in_a_row >= PINGS_SHOWN
            && let Some(last) = self.lines.back_mut()
        {
            last.later_pings += 1;
            return;
        }
        if self.lines.len() == FRAMES_KEPT {
            self.lines.pop_front();
            self.dropped += 1;
        }
        self.lines.push_back(line);
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.dropped > 0 {
            writeln!(f, "({} earlier frames)", self.dropped)?;
        }
        for line in &self.lines {
            write!(
                f,
                "{:>12.6}s  {}  ",
                line.at.as_secs_f64(),
                Direction(line.from)
            )?;
            line.write_frame(f)?;
            if let Some(reason) = &line.reason {
                write!(f, " ({reason})")?;
            }
            writeln!(f)?;
            if line.later_pings > 0 {
                writeln!(f, "({} more pings and pongs)", line.later_pings)?;
            }
        }
        Ok(())
    }
}

/// The direction that the end with this number writes to.
pub(super) struct Direction(pub(super) usize);

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            from if from % 2 == 1 => write!(f, "{from} -> {}", from + 1),
            from => write!(f, "{} <- {from}", from.saturating_sub(1)),
        }
    }
}

impl Line {
    fn is_ping(&self) -> bool {
        matches!(
            (self.format, &self.start[..]),
            (Format::Yamux, [_, 2, ..]) | (Format::Http2, [_, _, _, 6, ..])
        )
    }

    fn reset_stream(&self) -> Option<u32> {
        match (self.format, &self.start[..]) {
            (Format::Yamux, [_, 0 | 1, _, flags, ..]) if flags & 8 != 0 => {
                Some(number(&self.start, 4..8))
            }
            (Format::Http2, [_, _, _, 3, ..]) => Some(number(&self.start, 5..9)),
            _ => None,
        }
    }

    fn write_frame(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            Format::Multistream => f
                .write_str("multistream")
                .and_then(|()| self.write_payload(1, f)),
            Format::Preface => f.write_str("preface"),
            Format::Yamux => self.write_yamux(f),
            Format::Http2 => self.write_http2(f),
            Format::Unknown => f.write_str("bytes").and_then(|()| self.write_payload(0, f)),
        }
    }

    fn write_yamux(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |range| number(&self.start, range);
        let kinds = ["Data", "WindowUpdate", "Ping", "GoAway"];
        write_type_and_stream(&kinds, field(1..2), field(4..8), f)?;
        write_flags(
            &[(1, "SYN"), (2, "ACK"), (4, "FIN"), (8, "RST")],
            field(2..4),
            f,
        )?;
        match field(1..2) {
            0 => self.write_payload(12, f),
            1 => write!(f, " +{}", field(8..12)),
            _ => write!(f, " {}", field(8..12)),
        }
    }

    fn write_http2(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |range| number(&self.start, range);
        let kinds = [
            "DATA",
            "HEADERS",
            "PRIORITY",
            "RST_STREAM",
            "SETTINGS",
            "PUSH_PROMISE",
            "PING",
            "GOAWAY",
            "WINDOW_UPDATE",
            "CONTINUATION",
        ];
        let kind = field(3..4);
        write_type_and_stream(&kinds, kind, field(5..9), f)?;
        let first_flag = if kind < 2 { "END_STREAM" } else { "ACK" };
        write_flags(
            &[(1, first_flag), (4, "END_HEADERS"), (8, "PADDED")],
            field(4..5),
            f,
        )?;
        match kind {
            0 => self.write_payload(9, f),
            3 => write!(f, " code {}", field(9..13)),
            4 => (9..self.start.len())
                .step_by(6)
                .try_for_each(|at| write!(f, " {}={}", field(at..at + 2), field(at + 2..at + 6))),
            6 => write!(f, " {}", field(13..17)),
            7 => write!(f, " last {} code {}", field(9..13), field(13..17)),
            8 => write!(f, " +{}", field(9..13)),
            _ => write!(f, " {} B", self.len - 9),
        }
    }

    fn write_payload(&self, header: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.start.get(header..).unwrap_or_default().escape_ascii();
        let cut = if self.start.len() < self.len {
            "..."
        } else {
            ""
        };
        write!(f, " {} B \"{shown}{cut}\"", self.len - header)
    }
}

fn write_type_and_stream(
    kinds: &[&str],
    kind: u32,
    stream: u32,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    match kinds.get(kind as usize) {
        Some(name) => f.write_str(name)?,
        None => write!(f, "type {kind}")?,
    }
    if stream == 0 {
        Ok(())
    } else {
        write!(f, " stream {stream}")
    }
}

fn write_flags(names: &[(u32, &str)], flags: u32, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut set = names.iter().filter(|(flag, _)| flags & flag != 0);
    set.try_for_each(|(_, name)| write!(f, " {name}"))
}

/// A big-endian field, or 0 if it is not there.
fn number(bytes: &[u8], range: std::ops::Range<usize>) -> u32 {
    bytes
        .get(range)
        .unwrap_or_default()
        .iter()
        .fold(0, |number, byte| number << 8 | u32::from(*byte))
}
