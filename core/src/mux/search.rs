//! A search for a delimiter that looks at each byte once, however the bytes arrive.

use alloc::boxed::Box;
use alloc::vec;

/// Knuth-Morris-Pratt, with `memchr` to pass over the bytes where no match starts.
#[derive(Debug)]
pub(super) struct Search {
    delimiter: Box<[u8]>,
    /// For each count of matched bytes, how many of them still match after a mismatch.
    fallback: Box<[usize]>,
    /// How many bytes of the queue have been looked at.
    scanned: usize,
    /// How many of those, at the end, are the start of the delimiter.
    matched: usize,
}

impl Search {
    /// `delimiter` is not empty.
    pub(super) fn new(delimiter: &[u8]) -> Self {
        let mut search = Self {
            delimiter: delimiter.into(),
            fallback: vec![0; delimiter.len() + 1].into(),
            scanned: 0,
            matched: 0,
        };
        for (count, byte) in (1..).zip(delimiter).skip(1) {
            search.fallback[count] = search.extended(search.fallback[count - 1], *byte);
        }
        search
    }

    pub(super) fn is_for(&self, delimiter: &[u8]) -> bool {
        *self.delimiter == *delimiter
    }

    pub(super) fn scanned(&self) -> usize {
        self.scanned
    }

    /// How many bytes are sure to come before the delimiter.
    pub(super) fn before(&self) -> usize {
        self.scanned - self.matched
    }

    pub(super) fn has_found(&self) -> bool {
        self.matched == self.delimiter.len()
    }

    /// Takes the bytes that follow those scanned, and stops behind the first match.
    pub(super) fn scan(&mut self, piece: &[u8]) {
        let mut at = 0;
        while !self.has_found() {
            if self.matched == 0 {
                at =
                    memchr::memchr(self.delimiter[0], &piece[at..]).map_or(piece.len(), |i| at + i);
            }
            let Some(byte) = piece.get(at) else { break };
            self.matched = self.extended(self.matched, *byte);
            at += 1;
        }
        self.scanned += at;
    }

    /// The search of a queue that has lost its first `count` bytes, unless it has to start again.
    pub(super) fn without(mut self, count: usize) -> Option<Self> {
        self.scanned = self.scanned.checked_sub(count)?;
        (self.scanned >= self.matched.max(1)).then_some(self)
    }

    fn extended(&self, mut matched: usize, byte: u8) -> usize {
        while matched > 0 && self.delimiter[matched] != byte {
            matched = self.fallback[matched];
        }
        matched + usize::from(self.delimiter[matched] == byte)
    }
}
