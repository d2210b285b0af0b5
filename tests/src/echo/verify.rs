//! Bytes that depend on their stream and whole offset, so that a swap or a gap shows.

use sansmux::{RecvHalf, SendHalf};

use super::Failure;

const PIECE: u64 = 64 * 1024;

pub(super) async fn send_pattern(mut send: SendHalf, stream: u32, len: u64) -> Result<(), Failure> {
    for piece in pieces(stream, len) {
        send.send(piece.into()).await?;
    }
    Ok(send.finish()?)
}

pub(super) async fn expect_pattern(
    mut recv: RecvHalf,
    stream: u32,
    len: u64,
) -> Result<(), Failure> {
    let mut expected = Expected::new(stream, len);
    while let Some(piece) = recv.recv().await.map_err(|it| expected.interrupted(it))? {
        expected.take(&piece)?;
    }
    Ok(expected.end()?)
}

pub(super) fn pieces(stream: u32, len: u64) -> impl Iterator<Item = Vec<u8>> {
    let offsets = (0..len).step_by(PIECE as usize);
    offsets.map(move |offset| pattern(stream, offset, PIECE.min(len - offset) as usize))
}

/// The echo of a stream's [`pieces`].
pub(super) struct Expected {
    stream: u32,
    len: u64,
    offset: u64,
}

impl Expected {
    pub(super) fn new(stream: u32, len: u64) -> Self {
        Self {
            stream,
            len,
            offset: 0,
        }
    }

    pub(super) fn take(&mut self, piece: &[u8]) -> Result<(), String> {
        let Self {
            stream,
            len,
            offset,
        } = *self;
        if piece != pattern(stream, offset, piece.len()) {
            return Err(format!(
                "the echo differs within {} bytes of offset {offset}",
                piece.len()
            ));
        }
        self.offset += piece.len() as u64;
        if self.offset > len {
            return Err(format!(
                "the echo is longer than the {len} bytes that were sent"
            ));
        }
        Ok(())
    }

    pub(super) fn interrupted(&self, error: impl std::fmt::Display) -> String {
        format!("after {} bytes: {error}", self.offset)
    }

    pub(super) fn end(self) -> Result<(), String> {
        let Self { len, offset, .. } = self;
        match offset < len {
            true => Err(format!("the echo ended after {offset} of {len} bytes")),
            false => Ok(()),
        }
    }
}

fn pattern(stream: u32, offset: u64, len: usize) -> Vec<u8> {
    let skip = (offset % 8) as usize;
    let mut bytes = Vec::with_capacity(len + 16);
    for word in (offset / 8..).take((skip + len).div_ceil(8)) {
        let mixed =
            (word ^ (u64::from(stream) << 40) ^ 1 << 39).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bytes.extend_from_slice(&(mixed ^ mixed >> 32).to_le_bytes());
    }
    bytes.drain(..skip);
    bytes.truncate(len);
    bytes
}
