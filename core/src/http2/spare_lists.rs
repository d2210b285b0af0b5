//! Emptied header lists, so that steady requests allocate none.

use alloc::vec::Vec;

use super::headers::Headers;

/// Enough for a request and a response on each of a hundred streams.
const MAX_HELD: usize = 256 * 1024;

/// A larger list is rare, and its room would mostly be wasted.
const MAX_ROOM: usize = 2048;

#[derive(Debug, Default)]
pub(super) struct SpareLists {
    lists: Vec<Headers>,
    held: usize,
}

impl SpareLists {
    #[inline]
    pub(super) fn take(&mut self) -> Headers {
        let list = self.lists.pop().unwrap_or_default();
        self.held -= list.room();
        list
    }

    #[inline]
    pub(super) fn put(&mut self, mut list: Headers) {
        if list.room() <= MAX_ROOM && self.held < MAX_HELD {
            list.clear();
            self.held += list.room();
            self.lists.push(list);
        }
    }

    #[inline]
    pub(super) fn footprint(&self) -> usize {
        self.held + self.lists.capacity() * size_of::<Headers>()
    }
}
