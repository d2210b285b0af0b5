//! The bytes that streams carry. Making them costs nothing and checking them costs one `memcmp`
//! against a table small enough to stay in cache.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use bytes::Bytes;

/// The most that can be taken at once.
pub const MAX_BLOCK: usize = 64 * 1024;

/// A prime above `MAX_BLOCK`, so that lost, repeated or swapped frames do not line up again.
const PERIOD: usize = 65_537;

/// How far apart neighbouring streams start, so that crossed streams are noticed.
const STREAM_STRIDE: usize = 7_919;

/// One period of noise, continued so that a block at any position is contiguous.
static TABLE: LazyLock<Bytes> = LazyLock::new(|| {
    let mut state = 1_u32;
    let noise = std::iter::repeat_with(|| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.to_be_bytes()[0]
    });
    let mut table: Vec<u8> = noise.take(PERIOD).collect();
    table.extend_from_within(..MAX_BLOCK);
    table.into()
});

/// A position in one stream's bytes.
pub struct Pattern {
    table: &'static Bytes,
    position: usize,
}

impl Pattern {
    pub fn of_stream(index: u8) -> Self {
        Self {
            table: &TABLE,
            position: usize::from(index) * STREAM_STRIDE % PERIOD,
        }
    }

    pub fn next_slice(&mut self, len: usize) -> &'static [u8] {
        let start = self.position;
        self.position = (start + len) % PERIOD;
        &self.table[start..start + len]
    }

    pub fn next_bytes(&mut self, len: usize) -> Bytes {
        self.table.slice_ref(self.next_slice(len))
    }

    /// Checks that `received`, of at most [`MAX_BLOCK`] bytes, is what comes next, and returns that.
    pub fn expect(&mut self, received: &[u8]) -> Result<&'static [u8]> {
        let expected = self.next_slice(received.len());
        ensure!(received == expected, "wrong bytes arrived");
        Ok(expected)
    }

    /// Checks that `received`, of any length, is what comes next.
    pub fn verify(&mut self, received: &[u8]) -> Result<()> {
        for block in received.chunks(MAX_BLOCK) {
            self.expect(block)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks() -> Vec<Bytes> {
        let mut pattern = Pattern::of_stream(0);
        (0..4).map(|_| pattern.next_bytes(MAX_BLOCK)).collect()
    }

    #[test]
    fn right_bytes_pass_however_they_are_split() {
        let sent = blocks().concat();
        for size in [1, 1000, MAX_BLOCK, PERIOD, sent.len()] {
            let mut pattern = Pattern::of_stream(0);
            sent.chunks(size)
                .for_each(|piece| pattern.verify(piece).unwrap());
        }
    }

    #[test]
    fn a_changed_bit_fails() {
        let mut sent = blocks().concat();
        sent[3 * MAX_BLOCK + 17] ^= 1;
        assert!(Pattern::of_stream(0).verify(&sent).is_err());
    }

    #[test]
    fn swapped_blocks_fail() {
        let mut sent = blocks();
        sent.swap(1, 2);
        assert!(Pattern::of_stream(0).verify(&sent.concat()).is_err());
    }

    #[test]
    fn another_streams_bytes_fail() {
        assert!(Pattern::of_stream(1).verify(&blocks()[0][..64]).is_err());
    }
}
