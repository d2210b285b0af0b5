//! The kinds of read, and what each may give.

use bytes::Bytes;
use sansmux::testing::Sim;
use sansmux::{Error, ErrorKind};

use crate::setup::Dice;

/// Payload has only the bytes below 16, so that delimiters and line ends are common.
pub const ALPHABET: u8 = 0x0f;

const DELIMITERS: [&[u8]; 4] = [&[1], &[1, 2], &[3, 3], &[4, 5, 4]];

#[derive(Clone, Copy, Debug)]
pub enum Read {
    Piece,
    UpTo(usize),
    Copy(usize),
    /// Borrows a piece, and consumes at most this much of it.
    Lend(usize),
    Exact(usize),
    Peek(usize),
    ToEnd(usize),
    Until(&'static [u8], usize),
    Line(usize),
    Skip(&'static [u8]),
}

impl Read {
    pub fn random(sim: &Sim, message: usize, is_buffered: bool) -> Self {
        let (size, delimiter) = (sim.size(message), sim.pick(&DELIMITERS));
        match sim.random(if is_buffered { 10 } else { 4 }) {
            0 => Self::Piece,
            1 => Self::UpTo(size),
            2 => Self::Copy(size),
            3 => Self::Lend(size),
            4 => Self::Exact(size),
            5 => Self::Peek(size),
            6 => Self::ToEnd(2 * size),
            7 => Self::Until(delimiter, size),
            8 => Self::Line(size),
            _ => Self::Skip(delimiter),
        }
    }

    /// Whether `error` is this read's own, which leaves the stream as it was.
    pub fn is_answered_by(self, error: &Error) -> bool {
        let is_own = matches!(
            error.kind(),
            ErrorKind::UnexpectedEnd | ErrorKind::LimitExceeded
        );
        is_own
            && matches!(
                self,
                Self::Exact(_) | Self::ToEnd(_) | Self::Until(..) | Self::Line(_)
            )
    }

    /// How many bytes the read consumed, or `None` if `answer` is wrong. `rest` is all that the peer
    /// has written and is not yet consumed.
    pub fn consumed(
        self,
        answer: &Result<Option<Bytes>, Error>,
        rest: &[u8],
        finished: bool,
    ) -> Option<usize> {
        let bytes = match answer {
            Ok(Some(bytes)) => Some(bytes).filter(|bytes| rest.starts_with(bytes))?,
            Ok(None) => {
                let is_spent = match self {
                    Self::Skip(delimiter) => find(rest, delimiter).is_none(),
                    _ => rest.is_empty(),
                };
                return (finished && is_spent).then_some(rest.len());
            }
            Err(error) => return self.may_fail(error.kind(), rest, finished).then_some(0),
        };
        let len = bytes.len();
        let is_all = finished && len == rest.len();
        match self {
            Self::Piece => (len > 0).then_some(len),
            Self::UpTo(most) | Self::Copy(most) | Self::Lend(most) => {
                (1..=most).contains(&len).then_some(len)
            }
            Self::Exact(count) => (len == count).then_some(len),
            Self::Peek(count) => (len == count || (len < count && is_all)).then_some(0),
            Self::ToEnd(limit) => (is_all && len <= limit).then_some(len),
            Self::Until(delimiter, limit) => {
                (find(rest, delimiter)? == len && len <= limit).then_some(len + delimiter.len())
            }
            Self::Line(limit) => match first_line(rest) {
                Some((line, with_end)) => (line == len && len <= limit).then_some(with_end),
                None => (is_all && (1..=limit).contains(&len)).then_some(len),
            },
            Self::Skip(delimiter) => Some(find(rest, delimiter)? + delimiter.len()),
        }
    }

    fn may_fail(self, kind: ErrorKind, rest: &[u8], finished: bool) -> bool {
        match (self, kind) {
            (Self::Exact(count), ErrorKind::UnexpectedEnd) => finished && rest.len() < count,
            (Self::Until(delimiter, _), ErrorKind::UnexpectedEnd) => {
                finished && !rest.is_empty() && find(rest, delimiter).is_none()
            }
            (Self::ToEnd(limit), ErrorKind::LimitExceeded) => rest.len() > limit,
            (Self::Until(delimiter, limit), ErrorKind::LimitExceeded) => {
                find(rest, delimiter).unwrap_or(rest.len()) > limit
            }
            (Self::Line(limit), ErrorKind::LimitExceeded) => {
                first_line(rest).map_or(rest.len(), |(line, _)| line) > limit
            }
            _ => false,
        }
    }
}

fn find(bytes: &[u8], delimiter: &[u8]) -> Option<usize> {
    bytes
        .windows(delimiter.len())
        .position(|window| window == delimiter)
}

/// Its length without and with its end.
fn first_line(bytes: &[u8]) -> Option<(usize, usize)> {
    let newline = find(bytes, b"\n")?;
    let has_return = bytes[..newline].ends_with(b"\r");
    Some((newline - usize::from(has_return), newline + 1))
}
