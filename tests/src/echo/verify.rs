//! Bytes that depend on their stream and whole offset, so that a swap or a gap shows.

use sansmux::{RecvHalf, SendHalf};

use super::Failure;

const PIECE: u64 = 64 * 1024;

pub(super) async fn send_pattern(mut send: SendHalf, stream: u32, len: u64) -> Result<(), Failure> {
    for offset in (0..len).step_by(PIECE as usize) {
        let piece = pattern(stream, offset, PIECE.min(len - offset) as usize);
        send.send(piece.into()).await?;
    }
    Ok(send.finish()?)
}

pub(super) async fn expect_pattern(
    mut recv: RecvHalf,
    stream: u32,
    len: u64,
) -> Result<(), Failure> {
    let mut offset = 0;
    while let Some(piece) = (recv.recv().await).map_err(|e| format!("after {offset} bytes: {e}"))? {
        if piece != pattern(stream, offset, piece.len()) {
            return Err(format!(
                "the echo differs within {} bytes of offset {offset}",
                piece.len()
            )
            .into());
        }
        offset += piece.len() as u64;
        if offset > len {
            return Err(format!("the echo is longer than the {len} bytes that were sent").into());
        }
    }
    if offset < len {
        return Err(format!("the echo ended after {offset} of {len} bytes").into());
    }
    Ok(())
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
