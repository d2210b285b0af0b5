//! Where streams are kept, and how keys and wire ids find them.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::ids::Ids;
use crate::engine::chain::grow_gently;
use crate::engine::stream::Stream;
use crate::error::Error;
use crate::key::{ConnectionId, Slot, StreamId, StreamKey};

/// How many boxes of freed streams are kept for reuse until the connection is idle.
const MAX_SPARE: usize = 128;

#[derive(Debug)]
pub(super) struct Entry<W> {
    pub(super) stream: Stream,
    pub(super) wire_state: W,
}

#[derive(Debug)]
pub(super) struct Table<W> {
    machine: ConnectionId,
    /// Boxed, so that a burst of streams gives its memory back as they end.
    slots: Vec<Option<Box<Entry<W>>>>,
    vacant: Vec<Slot>,
    spare: Vec<Box<Entry<W>>>,
    next_serial: u32,
    /// The streams that the peer counts as open.
    ids: Ids,
}

impl<W: Default> Table<W> {
    pub(super) fn new(machine: ConnectionId) -> Self {
        Self {
            machine,
            slots: Vec::new(),
            vacant: Vec::new(),
            spare: Vec::new(),
            next_serial: 0,
            ids: Ids::default(),
        }
    }

    pub(super) fn next_serial(&self) -> u32 {
        self.next_serial
    }

    #[cfg(feature = "tracing")]
    pub(super) fn machine(&self) -> ConnectionId {
        self.machine
    }

    #[inline]
    pub(super) fn insert(&mut self, mut stream: Stream, wire_state: W) -> StreamKey {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            let index = self.slots.len();
            grow_gently(&mut self.slots, index + 1, || None);
            Slot(index as u32)
        });
        let serial = self.next_serial;
        self.next_serial = serial.wrapping_add(1);
        stream.serial = serial;
        let entry = Entry { stream, wire_state };
        self.slots[slot.index()] = Some(match self.spare.pop() {
            Some(mut spare) => {
                *spare = entry;
                spare
            }
            None => Box::new(entry),
        });
        StreamKey {
            machine: self.machine,
            serial,
            slot,
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some(mut entry) = self.slots.get_mut(slot.index()).and_then(Option::take) {
            self.vacant.push(slot);
            if self.spare.len() < MAX_SPARE {
                entry.stream.error = None;
                entry.wire_state = W::default();
                self.spare.push(entry);
            }
        }
    }

    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Option<&Entry<W>> {
        self.slots.get(slot.index())?.as_deref()
    }

    #[inline]
    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut Entry<W>> {
        self.slots.get_mut(slot.index())?.as_deref_mut()
    }

    #[inline]
    pub(super) fn key(&self, slot: Slot) -> Option<StreamKey> {
        Some(StreamKey {
            machine: self.machine,
            serial: self.get(slot)?.stream.serial,
            slot,
        })
    }

    #[inline]
    pub(super) fn lookup(&self, key: StreamKey) -> Result<&Entry<W>, Error> {
        self.get(key.slot)
            .filter(|entry| key.machine == self.machine && is_named_by(&entry.stream, key))
            .ok_or_else(stale_key)
    }

    #[inline]
    pub(super) fn lookup_mut(&mut self, key: StreamKey) -> Result<&mut Entry<W>, Error> {
        let machine = self.machine;
        self.get_mut(key.slot)
            .filter(|entry| key.machine == machine && is_named_by(&entry.stream, key))
            .ok_or_else(stale_key)
    }

    #[inline]
    pub(super) fn find(&self, id: StreamId) -> Option<Slot> {
        self.ids.find(id)
    }

    #[inline]
    pub(super) fn bind(&mut self, id: StreamId, slot: Slot) {
        self.ids.bind(id, slot);
    }

    #[inline]
    pub(super) fn unbind(&mut self, id: StreamId) {
        self.ids.unbind(id);
    }

    pub(super) fn all_slots(&self) -> impl Iterator<Item = Slot> + use<W> {
        (0..self.slots.len() as u32).map(Slot)
    }

    /// How many slots there are, and how many entries with the spare ones.
    #[inline]
    pub(super) fn sizes(&self) -> (usize, usize) {
        let slots = self.slots.len();
        (slots, slots - self.vacant.len() + self.spare.len())
    }

    /// Frees the vacant slots at the end. If there were any, says how many slots are left.
    pub(super) fn shrink(&mut self) -> Option<usize> {
        self.ids.release_spare_memory();
        self.spare = Vec::new();
        let used = self.slots.iter().rposition(Option::is_some);
        let len = used.map_or(0, |last| last + 1);
        if len == self.slots.len() {
            return None;
        }
        self.slots.truncate(len);
        self.slots.shrink_to_fit();
        self.vacant.retain(|slot| slot.index() < len);
        self.vacant.shrink_to_fit();
        Some(len)
    }
}

#[inline]
fn is_named_by(stream: &Stream, key: StreamKey) -> bool {
    stream.serial == key.serial && stream.state.has_handle()
}

#[cold]
fn stale_key() -> Error {
    Error::misuse("the stream key is stale, or belongs to another connection")
}
