//! Entries of the peer's compression table in the types of the `http` crate, so that each is parsed once.

use alloc::vec::Vec;

use http::uri::{Authority, PathAndQuery};
use http::{HeaderName, HeaderValue};

use super::headers::Packed;
use super::text::EntryId;

/// A table of the default size seldom has more entries.
const MAX_SLOTS: usize = 64;

/// Evicted entries stay until their slot is reused, or until the text of all passes this.
const MAX_HELD: usize = 16 * 1024;

/// What the allocations of a name and a value take beside their bytes.
const OVERHEAD: usize = 128;

#[derive(Clone, Debug)]
pub(crate) enum Parsed {
    Field(HeaderName, HeaderValue),
    Authority(Authority),
    Path(PathAndQuery),
}

#[derive(Debug, Default)]
pub(crate) struct ParsedEntries {
    slots: Vec<Option<Slot>>,
    held: usize,
}

#[derive(Debug)]
struct Slot {
    entry: EntryId,
    cost: usize,
    parsed: Parsed,
}

impl ParsedEntries {
    #[inline(always)]
    pub(crate) fn get(&self, packed: &Packed<'_>) -> Option<&Parsed> {
        let entry = packed.entry?;
        let slot = self.slots.get(entry.0 as usize % MAX_SLOTS)?.as_ref()?;
        (slot.entry == entry).then_some(&slot.parsed)
    }

    /// Keeps what `make` gives, if the field refers to an entry.
    #[inline]
    pub(crate) fn keep(&mut self, packed: &Packed<'_>, make: impl FnOnce() -> Parsed) {
        let cost = packed.field.name.len() + packed.field.value.len() + OVERHEAD;
        let Some(entry) = packed.entry.filter(|_| cost <= MAX_HELD) else {
            return;
        };
        if self.held + cost > MAX_HELD {
            *self = Self::default();
        }
        let index = entry.0 as usize % MAX_SLOTS;
        if self.slots.len() <= index {
            self.slots.resize_with(index + 1, || None);
        }
        let parsed = make();
        let replaced = self.slots[index].replace(Slot {
            entry,
            cost,
            parsed,
        });
        self.held = self.held + cost - replaced.map_or(0, |it| it.cost);
    }

    #[inline]
    pub(super) fn footprint(&self) -> usize {
        self.held + self.slots.capacity() * size_of::<Option<Slot>>()
    }
}
