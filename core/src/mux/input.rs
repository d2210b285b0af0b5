//! The bytes of one read, as a wire takes them apart.

use crate::engine::Block;

/// What is left of one read.
#[derive(Debug)]
pub(crate) struct Input<'a> {
    pub(crate) rest: &'a [u8],
    /// Set if slices of `rest` may be kept.
    pub(crate) block: Option<Block<'a>>,
    /// Decoding stops at the end of a frame when this is spent. Only frames that cost more than their length
    /// spend it: a header block by the size of its fields, and under a budget a new stream by its memory.
    pub(crate) work_left: usize,
}

impl<'a> Input<'a> {
    /// Bytes that are copied, and decoded to their end.
    pub(crate) fn whole(rest: &'a [u8]) -> Self {
        Self {
            rest,
            block: None,
            work_left: usize::MAX,
        }
    }

    /// False if no work is left then. The most that there can be stands for no limit.
    pub(crate) fn spend_work(&mut self, work: usize) -> bool {
        if self.work_left < usize::MAX {
            self.work_left = self.work_left.saturating_sub(work);
        }
        self.work_left > 0
    }

    /// Takes `most` bytes, or all if there are fewer.
    #[inline]
    pub(crate) fn take(&mut self, most: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(most.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes a fixed-size header that may be split over reads, of which `partial` has `filled` bytes.
    #[inline]
    pub(crate) fn take_header<const N: usize>(
        &mut self,
        partial: &mut [u8; N],
        filled: &mut usize,
    ) -> Option<[u8; N]> {
        if *filled == 0
            && let Some((header, rest)) = self.rest.split_first_chunk()
        {
            self.rest = rest;
            return Some(*header);
        }
        let piece = self.take(N - *filled);
        partial[*filled..][..piece.len()].copy_from_slice(piece);
        *filled = (*filled + piece.len()) % N;
        (*filled == 0 && !piece.is_empty()).then_some(*partial)
    }
}
