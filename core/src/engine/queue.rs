//! A stream's bytes in one direction.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;

use bytes::{Buf, Bytes, BytesMut};

use crate::batch::Batch;

/// Smaller pieces of a read block are copied: keeping them would save little and pin much.
const WORTH_A_SLICE: usize = 4096;

/// Smaller `Bytes` from the application are copied, so that a queue's entries stay few.
const WORTH_AN_ENTRY: usize = 512;

/// A queue with this many entries copies all but large `Bytes` from the application. Each may be a
/// slice of a whole read block, when a relay passes on what a peer sent.
const MAX_SMALL_ENTRIES: usize = 32;
const LARGE_ENTRY: usize = 64 * 1024;

/// What the receive queues of a connection may pin together: twice what the largest default window needs.
const MAX_PINNED: usize = 64 * 1024 * 1024;

/// Copy buffers start at the first size and double up to the second.
const TAIL_SIZES: (usize, usize) = (256, 64 * 1024);

/// What the pool may hold between bursts.
const POOL_BYTES: usize = 2 * 1024 * 1024;

/// The block that one read filled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Block<'a> {
    pub(crate) bytes: &'a Bytes,
    /// The size of the allocation behind `bytes`.
    pub(crate) backing: usize,
    /// Tells this read from the others.
    pub(crate) number: u64,
}

/// A queue of bytes. An empty one holds no memory: its storage goes back to the [`Pool`].
#[derive(Debug, Default)]
pub(crate) struct Queue(Option<Box<Storage>>);

/// The bytes are `pieces`, then `tail`.
#[derive(Debug, Default)]
struct Storage {
    pieces: VecDeque<Piece>,
    tail: BytesMut,
    tail_backing: usize,
    len: usize,
    /// The sum of the pieces' `pins`.
    pinned: usize,
    /// The pins that were let go since the pool was last told.
    unpinned: usize,
    /// The read block of which the last piece is a slice.
    last_block: Option<u64>,
}

#[derive(Debug)]
struct Piece {
    bytes: Bytes,
    /// The size of the read block that is let go with this piece.
    pins: usize,
}

/// Spare storage, so that steady traffic allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Pool {
    #[expect(clippy::vec_box, reason = "the boxes are what is recycled")]
    spare: Vec<Box<Storage>>,
    bytes: usize,
    /// The sum of every queue's `pinned`. A block counts once for each queue that has a slice of it.
    pinned: usize,
}

impl Pool {
    pub(crate) fn release_spare_memory(&mut self) {
        self.spare = Vec::new();
        self.bytes = 0;
    }

    #[inline]
    fn take(&mut self) -> Box<Storage> {
        let Some(storage) = self.spare.pop() else {
            return Box::default();
        };
        self.bytes -= storage.footprint();
        storage
    }

    #[inline]
    fn put(&mut self, storage: Box<Storage>) {
        let bytes = self.bytes + storage.footprint();
        if bytes <= POOL_BYTES {
            self.bytes = bytes;
            self.spare.push(storage);
        }
    }
}

impl Queue {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |storage| storage.len)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(crate) fn push_copy(&mut self, data: &[u8], pool: &mut Pool) {
        if !data.is_empty() {
            self.storage(pool).push_copy(data);
        }
    }

    pub(crate) fn push_owned(&mut self, bytes: Bytes, pool: &mut Pool) {
        let is_crowded = self
            .0
            .as_ref()
            .is_some_and(|s| s.pieces.len() >= MAX_SMALL_ENTRIES);
        let least = if is_crowded {
            LARGE_ENTRY
        } else {
            WORTH_AN_ENTRY
        };
        if bytes.len() < least {
            self.push_copy(&bytes, pool);
        } else {
            self.storage(pool).push_piece(bytes, 0);
        }
    }

    /// Appends `data`, which lies in `block`. It is kept as a slice only while the memory that the
    /// queue pins stays within twice its bytes plus two blocks, and that of all queues within a limit.
    #[inline]
    pub(crate) fn push_received(&mut self, data: &[u8], block: Option<Block<'_>>, pool: &mut Pool) {
        let Some(block) = block.filter(|_| data.len() >= WORTH_A_SLICE) else {
            return self.push_copy(data, pool);
        };
        let storage = self.storage(pool);
        let same_block = storage.last_block == Some(block.number) && storage.tail.is_empty();
        let allowance = (storage.len + data.len())
            .saturating_mul(2)
            .saturating_add(block.backing);
        if let Some(previous) = storage.pieces.back_mut().filter(|_| same_block) {
            storage.pinned -= core::mem::take(&mut previous.pins);
        } else if storage.pinned > allowance || block.backing > MAX_PINNED - pool.pinned {
            return storage.push_copy(data);
        } else {
            pool.pinned += block.backing;
        }
        storage.push_piece(block.bytes.slice_ref(data), block.backing);
        storage.last_block = Some(block.number);
    }

    /// The first piece; empty only if the queue is.
    #[inline]
    pub(crate) fn front(&self) -> &[u8] {
        self.0.as_ref().map_or(&[], |storage| storage.front())
    }

    /// A shared view of the first piece, which stays in the queue.
    pub(crate) fn lend_front(&mut self) -> Option<Bytes> {
        let storage = self.0.as_mut()?;
        if storage.pieces.is_empty() {
            storage.seal_tail();
        }
        storage.pieces.front().map(|piece| piece.bytes.clone())
    }

    /// A view of the first `count` bytes, or of all if there are fewer. It is a copy if they span pieces.
    pub(crate) fn lend(&mut self, count: usize) -> Bytes {
        let count = count.min(self.len());
        if count <= self.front().len() {
            return self.lend_front().unwrap_or_default().slice(..count);
        }
        let mut joined = Vec::with_capacity(count);
        for piece in self.pieces_from(0) {
            joined.extend_from_slice(&piece[..piece.len().min(count - joined.len())]);
            if joined.len() == count {
                break;
            }
        }
        joined.into()
    }

    /// Removes what [`lend`](Self::lend) would show.
    pub(crate) fn pop(&mut self, count: usize, pool: &mut Pool) -> Bytes {
        if count <= self.front().len() {
            return self.pop_front(count, pool).unwrap_or_default();
        }
        let bytes = self.lend(count);
        self.advance(count, pool);
        bytes
    }

    /// The bytes from `offset` on, in pieces that are not empty.
    pub(crate) fn pieces_from(&self, offset: usize) -> impl Iterator<Item = &[u8]> {
        self.0
            .iter()
            .flat_map(move |storage| storage.pieces_from(offset))
    }

    /// Removes up to `most` bytes of the first piece.
    #[inline]
    pub(crate) fn pop_front(&mut self, most: usize, pool: &mut Pool) -> Option<Bytes> {
        let bytes = self.0.as_mut()?.pop_front(most);
        self.settle_with(pool);
        Some(bytes)
    }

    /// Removes `count` bytes, or all if there are fewer.
    #[inline]
    pub(crate) fn advance(&mut self, count: usize, pool: &mut Pool) {
        if let Some(storage) = &mut self.0 {
            storage.advance(count);
            self.settle_with(pool);
        }
    }

    #[inline]
    pub(crate) fn move_into(&mut self, batch: &mut Batch, mut count: usize, pool: &mut Pool) {
        let Some(storage) = &mut self.0 else { return };
        count = count.min(storage.len);
        while count > 0 {
            let front = storage.front();
            let step = front.len().min(count);
            if batch.would_share(step) {
                batch.put_shared(storage.pop_front(step));
            } else {
                batch.put(&front[..step]);
                storage.advance(step);
            }
            count -= step;
        }
        self.settle_with(pool);
    }

    /// Empties the queue and says how much it held.
    pub(crate) fn clear(&mut self, pool: &mut Pool) -> usize {
        let len = self.len();
        self.advance(len, pool);
        len
    }

    #[inline]
    fn storage(&mut self, pool: &mut Pool) -> &mut Storage {
        self.0.get_or_insert_with(|| pool.take())
    }

    /// Follows every removal: gives the pool back the pins, and the storage if it is empty.
    #[inline]
    fn settle_with(&mut self, pool: &mut Pool) {
        if let Some(storage) = &mut self.0 {
            pool.pinned -= core::mem::take(&mut storage.unpinned);
        }
        if let Some(storage) = self.0.take_if(|storage| storage.len == 0) {
            pool.put(storage);
        }
    }
}

impl Storage {
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.tail_backing + self.pieces.capacity() * size_of::<Piece>()
    }

    #[inline]
    fn front(&self) -> &[u8] {
        self.pieces.front().map_or(&self.tail, |piece| &piece.bytes)
    }

    /// The place is found from the nearer end: a waiting search goes on at the back, and a line ends at the front.
    fn pieces_from(&self, offset: usize) -> impl Iterator<Item = &[u8]> {
        let (mut index, mut start) = (self.pieces.len(), self.len - self.tail.len());
        if offset < start / 2 {
            index = 0;
            start = 0;
            while start + self.pieces[index].bytes.len() <= offset {
                start += self.pieces[index].bytes.len();
                index += 1;
            }
        }
        while start > offset {
            index -= 1;
            start -= self.pieces[index].bytes.len();
        }
        let mut skip = offset - start;
        let pieces = self.pieces.range(index..).map(|piece| &piece.bytes[..]);
        (pieces.chain([&self.tail[..]]))
            .filter_map(move |piece| piece.get(core::mem::take(&mut skip)..))
            .filter(|piece| !piece.is_empty())
    }

    #[inline]
    fn push_copy(&mut self, mut data: &[u8]) {
        self.len += data.len();
        let room = self.tail.capacity() - self.tail.len();
        if room < data.len() && !self.tail.try_reclaim(data.len()) {
            // Filling the old buffer first keeps every sealed one full, so none pins more than it holds.
            if self.len > data.len() {
                self.tail.extend_from_slice(&data[..room]);
                data = &data[room..];
            }
            self.replace_tail(data.len());
        }
        self.tail.extend_from_slice(data);
    }

    #[cold]
    fn replace_tail(&mut self, needed: usize) {
        self.seal_tail();
        let (least, most) = TAIL_SIZES;
        self.tail_backing = self.len.clamp(least, most).next_power_of_two().max(needed);
        self.tail = BytesMut::with_capacity(self.tail_backing);
    }

    fn push_piece(&mut self, bytes: Bytes, pins: usize) {
        self.seal_tail();
        self.len += bytes.len();
        self.pinned += pins;
        self.pieces.push_back(Piece { bytes, pins });
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            let bytes = self.tail.split().freeze();
            self.pieces.push_back(Piece { bytes, pins: 0 });
            self.last_block = None;
        }
    }

    #[inline]
    fn pop_front(&mut self, most: usize) -> Bytes {
        let bytes = match self.pieces.front_mut() {
            None => self.tail.split_to(most.min(self.tail.len())).freeze(),
            Some(piece) if most < piece.bytes.len() => piece.bytes.split_to(most),
            Some(_) => self.pop_piece(),
        };
        self.len -= bytes.len();
        bytes
    }

    fn pop_piece(&mut self) -> Bytes {
        self.pieces.pop_front().map_or_else(Bytes::new, |piece| {
            self.pinned -= piece.pins;
            self.unpinned += piece.pins;
            piece.bytes
        })
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        if self.pieces.is_empty() && count >= self.len {
            self.len = 0;
            return self.tail.clear();
        }
        self.advance_piecewise(count);
    }

    fn advance_piecewise(&mut self, count: usize) {
        let mut left = count.min(self.len);
        self.len -= left;
        while let Some(piece) = self.pieces.front_mut() {
            if left < piece.bytes.len() {
                return piece.bytes.advance(left);
            }
            left -= self.pop_piece().len();
        }
        if left == self.tail.len() {
            self.tail.clear();
        } else {
            self.tail.advance(left);
        }
    }
}
