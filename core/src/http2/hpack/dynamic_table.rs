//! The dynamic table (RFC 7541, 4), with all its text in one buffer.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;

use super::static_table;

/// The maximum size until an update changes it (RFC 9113, 6.5.2).
pub(super) const INITIAL_MAX_SIZE: usize = 4096;
/// The index of the newest entry.
pub(super) const FIRST_INDEX: usize = static_table::LEN + 1;
/// The size of an entry beyond its name and value (RFC 7541, 4.1).
pub(super) const ENTRY_OVERHEAD: usize = 32;

pub(super) fn entry_size(name: &[u8], value: &[u8]) -> usize {
    name.len()
        .saturating_add(value.len())
        .saturating_add(ENTRY_OVERHEAD)
}

pub(super) struct DynamicTable {
    /// Names and values, oldest first. Evicted text stays at the front until `compact`.
    text: Vec<u8>,
    /// Newest first.
    entries: VecDeque<Entry>,
    size: usize,
    max_size: usize,
}

/// The lengths fit in `u32` because the table's maximum size does.
#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    name_len: u32,
    value_len: u32,
}

impl DynamicTable {
    pub(super) const fn new() -> Self {
        Self {
            text: Vec::new(),
            entries: VecDeque::new(),
            size: 0,
            max_size: INITIAL_MAX_SIZE,
        }
    }

    pub(super) fn max_size(&self) -> usize {
        self.max_size
    }

    pub(super) fn set_max_size(&mut self, max_size: usize) {
        self.max_size = max_size;
        self.evict_down_to(max_size);
    }

    /// The name and value of an entry. The newest has `age` 0.
    #[inline]
    pub(super) fn get(&self, age: usize) -> Option<(&[u8], &[u8])> {
        let entry = self.entries.get(age)?;
        let (name, rest) = self
            .text
            .get(entry.start..)?
            .split_at_checked(entry.name_len as usize)?;
        Some((name, rest.get(..entry.value_len as usize)?))
    }

    /// Adds an entry. One that is bigger than the table only empties it (RFC 7541, 4.4).
    pub(super) fn insert(&mut self, name: &[u8], value: &[u8]) {
        let size = entry_size(name, value);
        let Some(room_for_others) = self.max_size.checked_sub(size) else {
            return self.evict_down_to(0);
        };
        self.evict_down_to(room_for_others);
        let len = size - ENTRY_OVERHEAD;
        // Compact only once a quarter of the text is evicted, so that copying is amortised over the
        // inserts.
        let is_full = self.text.capacity() - self.text.len() < len;
        if is_full && self.evicted_len() >= self.text.len() / 4 {
            self.compact();
        }
        self.entries.push_front(Entry {
            start: self.text.len(),
            name_len: name.len() as u32,
            value_len: value.len() as u32,
        });
        self.text.reserve(len);
        self.text.extend_from_slice(name);
        self.text.extend_from_slice(value);
        self.size += size;
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.compact();
        self.text.shrink_to_fit();
        self.entries.shrink_to_fit();
    }

    fn evict_down_to(&mut self, size: usize) {
        while self.size > size {
            let Some(oldest) = self.entries.pop_back() else {
                break;
            };
            self.size -= oldest.name_len as usize + oldest.value_len as usize + ENTRY_OVERHEAD;
        }
    }

    fn evicted_len(&self) -> usize {
        self.entries
            .back()
            .map_or(self.text.len(), |oldest| oldest.start)
    }

    fn compact(&mut self) {
        let evicted = self.evicted_len();
        self.text.drain(..evicted);
        for entry in &mut self.entries {
            entry.start -= evicted;
        }
    }
}

impl fmt::Debug for DynamicTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynamicTable")
            .field("entries", &self.entries.len())
            .field("size", &self.size)
            .field("max_size", &self.max_size)
            .finish_non_exhaustive()
    }
}
