//! The dynamic table (RFC 7541, 4), with its short text in one buffer.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;

use super::static_table;
use crate::http2::text::{EntryId, Source, Text};

/// The maximum size until an update changes it (RFC 9113, 6.5.2).
pub(super) const INITIAL_MAX_SIZE: usize = 4096;
/// The index of the newest entry.
pub(super) const FIRST_INDEX: usize = static_table::LEN + 1;
/// The size of an entry beyond its name and value (RFC 7541, 4.1).
pub(super) const ENTRY_OVERHEAD: usize = 32;
/// A name or a value this long is kept apart, so that header lists can share it.
const SHARED_LEN: usize = 64;

pub(super) fn entry_size(name: &[u8], value: &[u8]) -> usize {
    name.len()
        .saturating_add(value.len())
        .saturating_add(ENTRY_OVERHEAD)
}

pub(super) struct DynamicTable {
    /// Short names and values, oldest first. Evicted text stays at the front until `compact`.
    text: Vec<u8>,
    /// The long ones, oldest first, and the number of the oldest. Numbers wrap.
    shared: VecDeque<Bytes>,
    first_shared: u32,
    /// Newest first.
    entries: VecDeque<Entry>,
    inserted: u64,
    size: usize,
    max_size: usize,
}

/// The offset and the lengths fit in `u32` because the table's maximum size does, several times over.
#[derive(Clone, Copy)]
struct Entry {
    start: u32,
    /// The number of its first long string, if it has one.
    first_shared: u32,
    name_len: u32,
    value_len: u32,
    is_checked: bool,
}

impl DynamicTable {
    pub(super) const fn new() -> Self {
        Self {
            text: Vec::new(),
            shared: VecDeque::new(),
            first_shared: 0,
            entries: VecDeque::new(),
            inserted: 0,
            size: 0,
            max_size: INITIAL_MAX_SIZE,
        }
    }

    /// At least the heap that it holds.
    pub(super) fn footprint(&self) -> usize {
        let shared = if self.shared.is_empty() { 0 } else { self.size };
        self.text.capacity()
            + self.entries.capacity() * size_of::<Entry>()
            + self.shared.capacity() * size_of::<Bytes>()
            + shared
    }

    pub(super) fn max_size(&self) -> usize {
        self.max_size
    }

    pub(super) fn set_max_size(&mut self, max_size: usize) {
        self.max_size = max_size;
        self.evict_down_to(max_size);
    }

    /// The name and value of an entry. The newest has `age` 0.
    #[inline(always)]
    pub(super) fn get(&self, age: usize) -> Option<(Text<'_>, Text<'_>)> {
        let entry = self.entries.get(age)?;
        let mut rest = self.text.get(entry.start as usize..)?;
        let mut index = entry.first_shared.wrapping_sub(self.first_shared) as usize;
        let mut next = |len: u32| {
            if len as usize >= SHARED_LEN {
                index += 1;
                return self.shared.get(index - 1).map(Text::Shared);
            }
            rest.split_off(..len as usize).map(Text::Borrowed)
        };
        Some((next(entry.name_len)?, next(entry.value_len)?))
    }

    /// How a reference to that entry is to be taken.
    #[inline]
    pub(super) fn source(&self, age: usize) -> Source {
        match self.entries.get(age) {
            Some(entry) if entry.is_checked => {
                Source::Checked(EntryId(self.inserted - 1 - age as u64))
            }
            _ => Source::Other,
        }
    }

    /// Adds an entry, and says whether it fits. One that is bigger than the table only empties it (RFC 7541, 4.4).
    pub(super) fn insert(&mut self, name: Text<'_>, value: &[u8], is_checked: bool) -> bool {
        let size = entry_size(&name, value);
        let Some(room_for_others) = self.max_size.checked_sub(size) else {
            self.evict_down_to(0);
            return false;
        };
        self.evict_down_to(room_for_others);
        let texts = [name, Text::Borrowed(value)];
        let lens = texts.iter().map(|text| text.len());
        let short_len = lens.filter(|len| *len < SHARED_LEN).sum();
        // Compact only once a quarter of the text is evicted, so that copying is amortised over the
        // inserts.
        let is_full = self.text.capacity() - self.text.len() < short_len;
        if is_full && self.evicted_len() >= self.text.len() / 4 {
            self.compact();
        }
        self.entries.push_front(Entry {
            start: self.text.len() as u32,
            first_shared: self.first_shared.wrapping_add(self.shared.len() as u32),
            name_len: name.len() as u32,
            value_len: value.len() as u32,
            is_checked,
        });
        self.inserted += 1;
        self.text.reserve(short_len);
        for text in texts {
            match text {
                _ if text.len() < SHARED_LEN => self.text.extend_from_slice(&text),
                Text::Borrowed(bytes) => self.shared.push_back(Bytes::copy_from_slice(bytes)),
                Text::Shared(bytes) => self.shared.push_back(bytes.clone()),
            }
        }
        self.size += size;
        true
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.compact();
        self.text.shrink_to_fit();
        self.shared.shrink_to_fit();
        self.entries.shrink_to_fit();
    }

    fn evict_down_to(&mut self, size: usize) {
        while self.size > size {
            let Some(oldest) = self.entries.pop_back() else {
                break;
            };
            self.size -= ENTRY_OVERHEAD;
            for len in [oldest.name_len as usize, oldest.value_len as usize] {
                self.size -= len;
                if len >= SHARED_LEN {
                    self.shared.pop_front();
                    self.first_shared = self.first_shared.wrapping_add(1);
                }
            }
        }
    }

    fn evicted_len(&self) -> usize {
        self.entries
            .back()
            .map_or(self.text.len(), |oldest| oldest.start as usize)
    }

    fn compact(&mut self) {
        let evicted = self.evicted_len();
        self.text.drain(..evicted);
        for entry in &mut self.entries {
            entry.start -= evicted as u32;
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
