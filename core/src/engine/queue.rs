//! A stream's bytes in one direction.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::batch::Batch;

/// The largest block that the driver reads into.
pub(crate) const MAX_BLOCK_LEN: usize = 256 * 1024;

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

/// What a buffer takes beside its bytes once it is shared.
const BUFFER_OVERHEAD: usize = 64;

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
    /// The sum of their `keeps`.
    kept: usize,
    /// What the pool has on its books for it, of pins and of its footprint.
    booked: (usize, usize),
    /// Whether either has changed since.
    is_unbooked: bool,
    /// The read block of which the last piece is a slice.
    last_block: Option<u64>,
}

#[derive(Debug)]
struct Piece {
    bytes: Bytes,
    /// The size of the read block that is let go with this piece.
    pins: usize,
    /// The same of other buffers: earlier tails, and what a budget reckons for the application's `Bytes`.
    keeps: usize,
}

/// Spare storage, so that steady traffic allocates nothing, and the books of all queues.
#[derive(Debug)]
pub(crate) struct Pool {
    #[expect(clippy::vec_box, reason = "the boxes are what is recycled")]
    spare: Vec<Box<Storage>>,
    spare_bytes: usize,
    max_spare: usize,
    max_tail: usize,
    /// The sum of every queue's `pinned`. A block counts once for each queue that has a slice of it.
    pinned: usize,
    /// The footprint of all storage, in use or spare.
    held: usize,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            spare: Vec::new(),
            spare_bytes: 0,
            max_spare: POOL_BYTES,
            max_tail: TAIL_SIZES.1,
            pinned: 0,
            held: 0,
        }
    }
}

impl Pool {
    #[inline]
    pub(super) fn held(&self) -> usize {
        self.held
    }

    /// Keeps spare storage, and the unused part of any copy buffer, within about `bytes`.
    #[inline]
    pub(super) fn limit_slack(&mut self, bytes: usize) {
        self.max_spare = bytes.min(POOL_BYTES);
        self.max_tail = bytes.clamp(TAIL_SIZES.0, TAIL_SIZES.1);
    }

    pub(crate) fn release_spare_memory(&mut self) {
        self.spare = Vec::new();
        self.held -= core::mem::take(&mut self.spare_bytes);
    }

    #[inline]
    fn take(&mut self) -> Box<Storage> {
        let Some(storage) = self.spare.pop() else {
            return Box::default();
        };
        self.spare_bytes -= storage.booked.1;
        storage
    }

    #[inline]
    fn put(&mut self, storage: Box<Storage>) {
        let footprint = storage.booked.1;
        if self.spare_bytes + footprint <= self.max_spare {
            self.spare_bytes += footprint;
            self.spare.push(storage);
        } else {
            self.held -= footprint;
        }
    }

    /// Follows every change of a storage.
    #[inline]
    fn book(&mut self, storage: &mut Storage) {
        if storage.is_unbooked {
            self.rebook(storage);
        }
    }

    #[inline(never)]
    fn rebook(&mut self, storage: &mut Storage) {
        storage.is_unbooked = false;
        let now = (storage.pinned, storage.footprint());
        let (pinned, footprint) = core::mem::replace(&mut storage.booked, now);
        self.pinned = self.pinned - pinned + now.0;
        self.held = self.held - footprint + now.1;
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

    /// At least the heap that it holds.
    pub(super) fn footprint(&self) -> usize {
        self.0.as_ref().map_or(0, |storage| storage.booked.1)
    }

    /// The most by which [`push_copy`](Self::push_copy) raises what the pool holds.
    #[inline]
    pub(super) fn cost_of_copy(&self, len: usize, pool: &Pool) -> usize {
        match self.0.as_ref().or(pool.spare.last()) {
            Some(storage) if storage.room() >= len => 0,
            Some(storage) => {
                let entries = storage.pieces.capacity().max(4) * size_of::<Piece>();
                tail_size(storage.len + len, len, pool.max_tail) + BUFFER_OVERHEAD + entries
            }
            None => tail_size(len, len, pool.max_tail) + Storage::default().footprint(),
        }
    }

    #[inline]
    pub(crate) fn push_copy(&mut self, data: &[u8], pool: &mut Pool) {
        if !data.is_empty() {
            let storage = self.storage(pool);
            storage.push_copy(data, pool.max_tail);
            pool.book(storage);
        }
    }

    /// Whether [`push_owned`](Self::push_owned) takes `len` bytes without a copy.
    #[inline]
    pub(super) fn would_keep(&self, len: usize) -> bool {
        let is_crowded = self
            .0
            .as_ref()
            .is_some_and(|s| s.pieces.len() >= MAX_SMALL_ENTRIES);
        len >= if is_crowded {
            LARGE_ENTRY
        } else {
            WORTH_AN_ENTRY
        }
    }

    /// If `bytes` is not copied, it counts as `cost`.
    pub(crate) fn push_owned(&mut self, bytes: Bytes, cost: usize, pool: &mut Pool) {
        if self.would_keep(bytes.len()) {
            let storage = self.storage(pool);
            storage.push_piece(bytes, 0, cost);
            pool.book(storage);
        } else {
            self.push_copy(&bytes, pool);
        }
    }

    /// Copies the bytes if they keep far more than themselves alive.
    pub(super) fn compact(&mut self, pool: &mut Pool) {
        if self.footprint() <= 3 * self.len() + TAIL_SIZES.1 / 2 {
            return;
        }
        let mut sparse = core::mem::take(self);
        let mut storage = Box::<Storage>::default();
        while !sparse.is_empty() {
            let piece = sparse.front();
            let len = piece.len().min(TAIL_SIZES.1);
            storage.push_copy(&piece[..len], pool.max_tail);
            sparse.advance(len, pool);
        }
        pool.book(&mut storage);
        self.0 = Some(storage);
    }

    /// Appends `data`, which lies in `block`. It is kept as a slice only while the memory that the
    /// queue pins stays within twice its bytes plus two blocks, and that of all queues within a limit.
    #[inline]
    pub(crate) fn push_received(&mut self, data: &[u8], block: Option<Block<'_>>, pool: &mut Pool) {
        match block.filter(|_| data.len() >= WORTH_A_SLICE) {
            Some(block) => self.push_slice(data, block, pool),
            None => self.push_copy(data, pool),
        }
    }

    #[inline(never)]
    fn push_slice(&mut self, data: &[u8], block: Block<'_>, pool: &mut Pool) {
        let storage = self.storage(pool);
        let same_block = storage.last_block == Some(block.number) && storage.tail.is_empty();
        let allowance = (storage.len + data.len())
            .saturating_mul(2)
            .saturating_add(block.backing);
        let is_affordable =
            storage.pinned <= allowance && block.backing <= MAX_PINNED - pool.pinned;
        if let Some(previous) = storage.pieces.back_mut().filter(|_| same_block) {
            storage.pinned -= core::mem::take(&mut previous.pins);
        } else if !is_affordable {
            storage.push_copy(data, pool.max_tail);
            return pool.book(storage);
        }
        storage.push_piece(block.bytes.slice_ref(data), block.backing, 0);
        storage.last_block = Some(block.number);
        pool.book(storage);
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

    /// Moves as much into `into` as that takes, and says how much.
    #[inline]
    pub(crate) fn copy_into(
        &mut self,
        into: &mut (impl BufMut + ?Sized),
        pool: &mut Pool,
    ) -> usize {
        let Some(storage) = &mut self.0 else { return 0 };
        let count = storage.len.min(into.remaining_mut());
        let mut left = count;
        while left > 0 {
            let front = storage.front();
            let step = front.len().min(left);
            into.put_slice(&front[..step]);
            storage.advance(step);
            left -= step;
        }
        self.settle_with(pool);
        count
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

    /// Follows every removal: has the pool book it, and take the storage if it is empty.
    #[inline(always)]
    fn settle_with(&mut self, pool: &mut Pool) {
        if let Some(storage) = &mut self.0 {
            pool.book(storage);
        }
        if let Some(storage) = self.0.take_if(|storage| storage.len == 0) {
            pool.put(storage);
        }
    }
}

/// The size of a new copy buffer for `needed` bytes, in a queue that then has `len`.
fn tail_size(len: usize, needed: usize, most: usize) -> usize {
    let doubled = len.clamp(TAIL_SIZES.0, TAIL_SIZES.1).next_power_of_two();
    doubled.min(most).max(needed)
}

impl Storage {
    fn footprint(&self) -> usize {
        let entries = self.pieces.capacity() * size_of::<Piece>();
        size_of::<Self>() + BUFFER_OVERHEAD + entries + self.tail_backing + self.pinned + self.kept
    }

    #[inline]
    fn room(&self) -> usize {
        self.tail.capacity() - self.tail.len()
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
    fn push_copy(&mut self, mut data: &[u8], max_tail: usize) {
        self.len += data.len();
        if self.room() < data.len() {
            data = self.make_room(data, max_tail);
        }
        self.tail.extend_from_slice(data);
    }

    /// Gives the part of `data` that is still to be appended.
    #[inline(never)]
    fn make_room<'a>(&mut self, mut data: &'a [u8], max_tail: usize) -> &'a [u8] {
        let room = self.room();
        if !self.tail.try_reclaim(data.len()) {
            // Filling the old buffer first keeps every sealed one full, so none pins more than it holds.
            if self.len > data.len() {
                self.tail.extend_from_slice(&data[..room]);
                data = &data[room..];
            }
            self.replace_tail(tail_size(self.len, data.len(), max_tail));
        }
        data
    }

    #[cold]
    fn replace_tail(&mut self, size: usize) {
        self.seal_tail();
        // The old buffer lives no longer than the last piece that there is now.
        if let Some(last) = self.pieces.back_mut() {
            last.keeps += self.tail_backing + BUFFER_OVERHEAD;
            self.kept += self.tail_backing + BUFFER_OVERHEAD;
        }
        self.tail_backing = size;
        self.tail = BytesMut::new();
        self.tail.reserve(size);
        self.is_unbooked = true;
    }

    fn push_piece(&mut self, bytes: Bytes, pins: usize, keeps: usize) {
        self.seal_tail();
        self.len += bytes.len();
        self.pinned += pins;
        self.kept += keeps;
        self.pieces.push_back(Piece { bytes, pins, keeps });
        self.is_unbooked = true;
    }

    fn seal_tail(&mut self) {
        if !self.tail.is_empty() {
            self.pieces.push_back(Piece {
                bytes: self.tail.split().freeze(),
                pins: 0,
                keeps: 0,
            });
            self.last_block = None;
            self.is_unbooked = true;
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
            self.kept -= piece.keeps;
            self.is_unbooked = true;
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
