use std::vec::Vec;

use super::random::mix;

/// An endless payload that depends on the stream and on the whole offset, so that swapped,
/// repeated or misdelivered frames show at any alignment.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    key: u64,
}

impl Pattern {
    /// The payload of the stream that the caller numbers `stream`.
    pub fn new(stream: u64) -> Self {
        Self { key: mix(!stream) }
    }

    /// The `len` bytes from `offset` on.
    pub fn bytes(self, offset: u64, len: usize) -> Vec<u8> {
        let skip = (offset % 8) as usize;
        let mut bytes = Vec::new();
        let mut word = offset / 8;
        while bytes.len() < len.saturating_add(skip) {
            bytes.extend_from_slice(&mix(self.key ^ word).to_le_bytes());
            word += 1;
        }
        bytes.drain(..skip);
        bytes.truncate(len);
        bytes
    }

    /// Whether `bytes` are the ones that belong at `offset`.
    pub fn matches(self, offset: u64, bytes: &[u8]) -> bool {
        self.bytes(offset, bytes.len()) == bytes
    }
}
