//! Bytes on their way to the transport.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;

use bytes::{Buf, Bytes};

use crate::key::ConnectionId;

/// The size at which a batch stops taking frames on a fast link: large enough that a system call costs
/// little beside the copy, small enough to stay in a core's cache and to let urgent frames in soon.
pub(crate) const MAX_BATCH_LEN: usize = 256 * 1024;

/// Each shared payload adds up to two slices, so a batch has at most 63, which every platform
/// accepts in one vectored write.
const MAX_SHARED: usize = 31;

/// Bytes that a machine lends out to be written, with [`Action::NeedWrite`](crate::Action::NeedWrite).
///
/// Write from [`Buf::chunk`] or [`slices`](Self::slices), call [`Buf::advance`] with the count that
/// the transport took, and give the batch back through
/// [`Machine::write_done`](crate::Machine::write_done). Its bytes are on the heap and stay in place
/// when it is moved. A batch that is dropped instead stalls its machine.
pub struct Batch(Box<Parts>);

struct Parts {
    machine: ConnectionId,
    vectored: bool,
    /// It takes no more frames once it is this long.
    limit: usize,
    /// Frame headers and small payloads.
    packed: Vec<u8>,
    /// Large payloads, each with the offset in `packed` at which it belongs.
    shared: Vec<(usize, Bytes)>,
    packed_written: usize,
    shared_written: usize,
    len: usize,
    remaining: usize,
}

impl Batch {
    /// The unwritten bytes in order, for a vectored write. No slice is empty.
    pub fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let parts = &*self.0;
        let mut from = parts.packed_written;
        let shared = parts.shared.iter().skip(parts.shared_written);
        shared
            .map(|(offset, payload)| (*offset, &payload[..]))
            .chain([(parts.packed.len(), &[][..])])
            .flat_map(move |(offset, payload)| {
                let before = parts.packed.get(from..offset).unwrap_or_default();
                from = offset;
                [before, payload]
            })
            .filter(|slice| !slice.is_empty())
    }

    pub(crate) fn new(machine: ConnectionId) -> Self {
        Self(Box::new(Parts {
            machine,
            vectored: true,
            limit: MAX_BATCH_LEN,
            packed: Vec::new(),
            shared: Vec::new(),
            packed_written: 0,
            shared_written: 0,
            len: 0,
            remaining: 0,
        }))
    }

    pub(crate) fn machine(&self) -> ConnectionId {
        self.0.machine
    }

    pub(crate) fn reset(&mut self, vectored: bool, limit: usize) {
        let parts = &mut *self.0;
        parts.vectored = vectored;
        parts.limit = limit;
        parts.packed.clear();
        parts.shared.clear();
        parts.packed_written = 0;
        parts.shared_written = 0;
        parts.len = 0;
        parts.remaining = 0;
    }

    /// The total length, including bytes already written.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.len
    }

    #[inline]
    pub(crate) fn limit(&self) -> usize {
        self.0.limit
    }

    /// At least the heap that it holds, if each unwritten payload may keep `pinned` bytes alive.
    #[inline]
    pub(crate) fn footprint(&self, pinned: usize) -> usize {
        let parts = &*self.0;
        parts.packed.capacity()
            + parts.shared.capacity() * size_of::<(usize, Bytes)>()
            + (parts.shared.len() - parts.shared_written) * pinned
    }

    /// Has it take no more frames.
    pub(crate) fn seal(&mut self) {
        self.0.limit = 0;
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        self.0.len < self.0.limit && self.0.shared.len() < MAX_SHARED
    }

    #[inline]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.0.packed.extend_from_slice(bytes);
        self.0.len += bytes.len();
        self.0.remaining += bytes.len();
    }

    /// Whether a payload of this length should get its own slice instead of being copied.
    #[inline]
    pub(crate) fn would_share(&self, len: usize) -> bool {
        const WORTH_A_SLICE: usize = 2048;
        self.0.vectored && len >= WORTH_A_SLICE
    }

    pub(crate) fn put_shared(&mut self, payload: Bytes) {
        self.0.len += payload.len();
        self.0.remaining += payload.len();
        self.0.shared.push((self.0.packed.len(), payload));
    }
}

/// Advancing past the end stops at the end.
impl Buf for Batch {
    fn remaining(&self) -> usize {
        self.0.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.slices().next().unwrap_or_default()
    }

    fn advance(&mut self, count: usize) {
        let parts = &mut *self.0;
        let mut left = count.min(parts.remaining);
        parts.remaining -= left;
        while let Some((offset, payload)) = parts.shared.get_mut(parts.shared_written) {
            let before = left.min(*offset - parts.packed_written);
            parts.packed_written += before;
            left -= before;
            if left < payload.len() {
                payload.advance(left);
                return;
            }
            left -= payload.len();
            *payload = Bytes::new();
            parts.shared_written += 1;
        }
        parts.packed_written += left;
    }

    #[cfg(feature = "std")]
    fn chunks_vectored<'a>(&'a self, into: &mut [std::io::IoSlice<'a>]) -> usize {
        let mut count = 0;
        for (place, slice) in into.iter_mut().zip(self.slices()) {
            *place = std::io::IoSlice::new(slice);
            count += 1;
        }
        count
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("remaining", &self.0.remaining)
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_step_size_yields_the_bytes_in_order() {
        for step in 1..16 {
            let mut batch = Batch::new(ConnectionId::unique());
            batch.put_shared(Bytes::from_static(b"ab"));
            batch.put(b"cde");
            batch.put_shared(Bytes::from_static(b"fgh"));
            batch.put_shared(Bytes::from_static(b"ij"));
            batch.put(b"kl");
            let mut expected = &b"abcdefghijkl"[..];
            while batch.has_remaining() {
                assert_eq!(batch.slices().collect::<Vec<_>>().concat(), expected);
                assert_eq!(batch.remaining(), expected.len());
                batch.advance(step);
                expected = &expected[step.min(expected.len())..];
            }
            assert!(expected.is_empty() && batch.chunk().is_empty());
        }
    }
}
