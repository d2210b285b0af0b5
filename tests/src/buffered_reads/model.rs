//! What each read gives, worked out naively on a `Vec`.

use std::task::Poll::{self, Pending, Ready};

use sansmux::testing::Sim;
use sansmux::{Error, ErrorKind};

use super::{Answer, Read};

/// Several overlap themselves, so that a search has to fall back.
const DELIMITERS: [&[u8]; 7] = [
    b"\n",
    b"\r\n",
    b"aa",
    b"aab",
    b"abab\n",
    b"aabaaab",
    b"\r\n\r\n",
];

type Expected<'a> = Poll<Result<Option<&'a [u8]>, ErrorKind>>;

/// A stream's bytes, and how far they have been read.
#[derive(Debug)]
pub struct Model {
    /// All that the writer will send.
    pub bytes: Vec<u8>,
    /// How many of them reads have taken.
    pub consumed: usize,
    /// Whether the bytes are followed by a finish, and not a reset.
    pub is_whole: bool,
}

impl Model {
    /// Random bytes that are rich in delimiters and their parts.
    pub fn random(sim: &Sim) -> Self {
        let word = |_| {
            let word = DELIMITERS[sim.random(DELIMITERS.len())];
            &word[sim.random(2)..=sim.random(word.len())]
        };
        let bytes = (0..sim.random(150)).flat_map(word).copied().collect();
        Self {
            bytes,
            consumed: 0,
            is_whole: sim.random(4) > 0,
        }
    }

    /// Checks a read that was made when `arrived` bytes had come, and perhaps the end.
    #[track_caller]
    pub fn check(
        &mut self,
        read: Read,
        (arrived, has_ended): (usize, bool),
        answer: &Poll<Answer>,
    ) {
        let rest = &self.bytes[self.consumed..arrived];
        let read = match (read, answer) {
            // It may stop at the end of a piece.
            (Read::UpTo(limit), Ready(Ok(Some(piece)))) => {
                Read::UpTo(limit.min(piece.len().max(1)))
            }
            _ => read,
        };
        let (mut expected, consumed) = expect(read, rest, has_ended && self.is_whole);
        if has_ended && expected.is_pending() {
            expected = Ready(Err(ErrorKind::Reset));
        }
        let given = match answer {
            Ready(answer) => Ready(answer.as_ref().map(Option::as_deref).map_err(Error::kind)),
            Pending => Pending,
        };
        assert_eq!(given, expected, "{read:?} of \"{}\"", rest.escape_ascii());
        self.consumed += consumed;
    }

    /// Checks that a cancelled `read` has left the stream at `consumed`.
    pub fn check_cancelled(&mut self, read: Read, consumed: usize) {
        let most = match read {
            Read::Skip(delimiter, limit) => {
                before(&self.bytes[self.consumed..], delimiter).min(limit)
            }
            _ => 0,
        };
        assert!(
            (self.consumed..=self.consumed + most).contains(&consumed),
            "{read:?}"
        );
        self.consumed = consumed;
    }
}

/// Any read, mostly with a small size or limit.
pub fn random_read(sim: &Sim) -> Read {
    let size = [sim.random(4), sim.random(12), sim.random(60)][sim.random(3)];
    let limit = if sim.random(8) == 0 { usize::MAX } else { size };
    let delimiter = DELIMITERS[sim.random(DELIMITERS.len())];
    match sim.random(9) {
        0 => Read::UpTo(limit),
        1 => Read::Exact(size),
        2 | 3 => Read::Until(delimiter, limit),
        4 | 5 => Read::Line(limit),
        6 => Read::Peek(size),
        7 => Read::ToEnd(size),
        _ => Read::Skip(delimiter, limit),
    }
}

/// How many bytes come before the first place where `delimiter` starts, or still could.
fn before(rest: &[u8], delimiter: &[u8]) -> usize {
    let fits = |at: &usize| rest[*at..].iter().zip(delimiter).all(|(a, b)| a == b);
    (0..rest.len()).find(fits).unwrap_or(rest.len())
}

/// The answer, and how many bytes are consumed.
fn expect(read: Read, rest: &[u8], finished: bool) -> (Expected<'_>, usize) {
    let give = |len: usize, consumed| (Ready(Ok(Some(&rest[..len]))), consumed);
    let too_long = |consumed| (Ready(Err(ErrorKind::LimitExceeded)), consumed);
    let end = |consumed| (Ready(Ok(None)), consumed);
    let (all, at) = (rest.len(), |delimiter| before(rest, delimiter));
    let has = |delimiter| rest[at(delimiter)..].starts_with(delimiter);
    let line = &rest[..at(b"\n")];
    let text = line.strip_suffix(b"\r").unwrap_or(line);
    match read {
        Read::UpTo(limit) if limit == 0 || all > 0 => give(limit.min(all), limit.min(all)),
        Read::Exact(count) if count <= all => give(count, count),
        Read::Peek(count) if count <= all || finished => give(count.min(all), 0),
        Read::ToEnd(limit) if all > limit => too_long(0),
        Read::ToEnd(_) if finished => give(all, all),
        Read::Until(mark, limit) if at(mark) > limit => too_long(0),
        Read::Until(mark, _) if has(mark) => give(at(mark), at(mark) + mark.len()),
        Read::Line(limit) if text.len() > limit => too_long(0),
        Read::Line(_) if has(b"\n") => give(text.len(), line.len() + 1),
        Read::Line(limit) if finished && all > limit => too_long(0),
        Read::Line(_) if finished && all > 0 => give(all, all),
        Read::Skip(mark, limit) if at(mark) > limit => too_long(limit),
        Read::Skip(mark, _) if has(mark) => give(0, at(mark) + mark.len()),
        Read::Skip(mark, _) if !finished => (Pending, at(mark)),
        Read::Skip(_, limit) if all > limit => too_long(limit),
        Read::Skip(..) => end(all),
        _ if !finished => (Pending, 0),
        Read::UpTo(_) | Read::Until(..) | Read::Line(_) if all == 0 => end(0),
        _ => (Ready(Err(ErrorKind::UnexpectedEnd)), 0),
    }
}
