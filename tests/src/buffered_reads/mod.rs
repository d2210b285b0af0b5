//! A buffered read as a value, to be made on either API.

pub mod model;

use std::task::Poll;

use bytes::Bytes;
use sansmux::{Error, RecvHalf, StreamKey, Streams};

/// A buffered read, with its arguments.
#[derive(Clone, Copy, Debug)]
pub enum Read {
    /// `recv_up_to`
    UpTo(usize),
    /// `recv_exact`
    Exact(usize),
    /// `recv_until`
    Until(&'static [u8], usize),
    /// `recv_line`
    Line(usize),
    /// `peek`
    Peek(usize),
    /// `recv_to_end`
    ToEnd(usize),
    /// Gives no bytes if it found the delimiter, and `None` if not.
    Skip(&'static [u8], usize),
}

/// What any read gives. `None` is the end of the stream.
pub type Answer = Result<Option<Bytes>, Error>;

impl Read {
    /// Makes the read on a pure machine.
    pub fn poll(&mut self, streams: &mut impl Streams, key: StreamKey) -> Poll<Answer> {
        match self {
            Self::UpTo(limit) => streams.recv_up_to(key, *limit),
            Self::Exact(count) => streams.recv_exact(key, *count).map_ok(Some),
            Self::Until(delimiter, limit) => streams.recv_until(key, delimiter, *limit),
            Self::Line(limit) => streams.recv_line(key, *limit),
            Self::Peek(count) => streams.peek(key, *count).map_ok(Some),
            Self::ToEnd(limit) => streams.recv_to_end(key, *limit).map_ok(Some),
            Self::Skip(delimiter, left) => {
                streams.skip_through(key, delimiter, left).map_ok(skipped)
            }
        }
    }

    /// Makes the read on a handle.
    pub async fn on(self, half: &mut RecvHalf) -> Answer {
        match self {
            Self::UpTo(limit) => half.recv_up_to(limit).await,
            Self::Exact(count) => half.recv_exact(count).await.map(Some),
            Self::Until(delimiter, limit) => half.recv_until(delimiter, limit).await,
            Self::Line(limit) => half.recv_line(limit).await,
            Self::Peek(count) => half.peek(count).await.map(Some),
            Self::ToEnd(limit) => half.recv_to_end(limit).await.map(Some),
            Self::Skip(delimiter, limit) => half.skip_through(delimiter, limit).await.map(skipped),
        }
    }
}

fn skipped(found: bool) -> Option<Bytes> {
    found.then(Bytes::new)
}
