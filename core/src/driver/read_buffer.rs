//! The blocks that the transport is read into.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Bytes, BytesMut};

use crate::engine::MAX_BLOCK_LEN;

const SMALLEST: usize = 4 * 1024;

/// A smaller read is copied, which is cheaper than sharing its block.
const WORTH_SHARING: usize = 16 * 1024;

/// How many shared blocks are kept, to be reused once their slices are dropped.
const MAX_LENT: usize = 4;

/// The block size is halved after this many reads that are large enough to share but fill under a
/// quarter of it, with no shared read between them.
const SPARSE_READS: u8 = 16;

/// Starts small, grows while reads fill it, and reuses blocks so that none is zeroed twice.
#[derive(Default)]
pub(crate) struct ReadBuffer {
    size: usize,
    block: BytesMut,
    /// Blocks that the machine may still hold slices of, the most recently used last.
    lent: VecDeque<Bytes>,
    sparse_reads: u8,
    /// What a budget has granted it.
    claimed: usize,
}

/// The bytes of one read.
pub(crate) enum Filled<'a> {
    Borrowed(&'a [u8]),
    /// The bytes, and the size of the block that they keep alive.
    Shared(Bytes, usize),
}

impl ReadBuffer {
    /// The buffer for the next read.
    #[inline]
    pub(crate) fn space(&mut self) -> &mut [u8] {
        if self.block.is_empty() || self.block.len() != self.size || !self.lent.is_empty() {
            self.choose_block();
        }
        &mut self.block
    }

    fn choose_block(&mut self) {
        self.size = self.size.max(SMALLEST);
        // Prefer the most recently used free block, which is likeliest to be in the CPU cache.
        let free = if self.block.is_empty() {
            self.lent.iter().rposition(Bytes::is_unique)
        } else {
            self.lent
                .len()
                .checked_sub(1)
                .filter(|last| self.lent[*last].is_unique())
        };
        if let Some(Ok(block)) = free
            .and_then(|i| self.lent.remove(i))
            .map(Bytes::try_into_mut)
        {
            let colder = std::mem::replace(&mut self.block, block);
            if !colder.is_empty() {
                self.lent.push_front(colder.freeze());
            }
        }
        if self.block.len() != self.size {
            self.lent.retain(|block| block.len() == self.size);
            self.block = BytesMut::new();
            self.block = BytesMut::zeroed(self.size);
        }
    }

    /// Shrinks until `claim` grants what it may take at the next read, beyond the smallest block. It asks only when
    /// that has changed, or to `renew` the claim.
    pub(crate) fn fit(&mut self, renew: bool, mut claim: impl FnMut(usize) -> bool) {
        self.size = self.size.max(SMALLEST);
        let lent: usize = self.lent.iter().map(Bytes::len).sum();
        let mut wanted = lent + self.size.max(self.block.len()) - SMALLEST;
        if (renew || wanted != self.claimed) && !claim(wanted) {
            self.lent.clear();
            while !claim(self.size - SMALLEST) && self.size > SMALLEST {
                self.size = SMALLEST.max(self.size / 2);
            }
            wanted = self.size - SMALLEST;
            if self.block.len() > self.size {
                self.block = BytesMut::new();
            }
        }
        self.claimed = wanted;
    }

    #[inline]
    pub(crate) fn has_grown(&self) -> bool {
        self.claimed > 0 || self.size > SMALLEST
    }

    /// A part of what was last [`filled`](Self::filled), to be kept without a copy.
    pub(crate) fn keep(&mut self, part: Range<usize>) -> Bytes {
        if self.block.is_empty() {
            return self
                .lent
                .back()
                .map(|block| block.slice(part))
                .unwrap_or_default();
        }
        std::mem::take(&mut self.block).freeze().slice(part)
    }

    /// The first `count` bytes of the latest [`space`](Self::space). A block is shared only when a
    /// quarter of it is filled, so that whoever keeps its bytes does not pin far more.
    pub(crate) fn filled(&mut self, count: usize) -> Filled<'_> {
        let backing = self.block.len();
        let count = count.min(backing);
        if count == backing {
            self.size = (backing * 4).min(MAX_BLOCK_LEN);
        }
        if count < WORTH_SHARING {
            return Filled::Borrowed(&self.block[..count]);
        }
        if count < backing / 4 {
            self.sparse_reads += 1;
            if self.sparse_reads == SPARSE_READS {
                self.size = backing / 2;
                self.sparse_reads = 0;
            }
            return Filled::Borrowed(&self.block[..count]);
        }
        self.sparse_reads = 0;
        let block = std::mem::take(&mut self.block).freeze();
        let bytes = block.slice(..count);
        if self.lent.len() >= MAX_LENT {
            self.lent.pop_front();
        }
        self.lent.push_back(block);
        Filled::Shared(bytes, backing)
    }
}
