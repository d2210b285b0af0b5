//! Where streams are kept, and how keys and wire ids find them.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::chain::grow_gently;
use super::ids::Ids;
use super::stream::Stream;
use crate::error::Error;
use crate::key::{MachineId, Slot, StreamId, StreamKey};

/// How many boxes of streams that are gone are kept until the connection is idle.
const MAX_SPARE: usize = 128;

#[derive(Debug)]
pub(crate) struct Table<S> {
    machine: MachineId,
    /// Boxed, so that a burst of streams gives its memory back as they end.
    slots: Vec<Option<Box<Stream<S>>>>,
    vacant: Vec<Slot>,
    spare: Vec<Box<Stream<S>>>,
    next_serial: u32,
    /// The streams that are live on the wire.
    pub(super) ids: Ids,
}

impl<S: Default> Table<S> {
    pub(super) fn new(machine: MachineId) -> Self {
        Self {
            machine,
            slots: Vec::new(),
            vacant: Vec::new(),
            spare: Vec::new(),
            next_serial: 0,
            ids: Ids::default(),
        }
    }

    #[inline]
    pub(super) fn insert(&mut self, mut stream: Stream<S>) -> StreamKey {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            let index = self.slots.len();
            grow_gently(&mut self.slots, index + 1, || None);
            Slot(index as u32)
        });
        let serial = self.next_serial;
        self.next_serial = serial.wrapping_add(1);
        stream.serial = serial;
        self.slots[slot.index()] = Some(match self.spare.pop() {
            Some(mut spare) => {
                *spare = stream;
                spare
            }
            None => Box::new(stream),
        });
        StreamKey {
            machine: self.machine,
            serial,
            slot,
        }
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if let Some(mut stream) = self.slots.get_mut(slot.index()).and_then(Option::take) {
            self.vacant.push(slot);
            if self.spare.len() < MAX_SPARE {
                (stream.failure, stream.recv.progress) = (None, None);
                stream.wire = S::default();
                self.spare.push(stream);
            }
        }
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&Stream<S>> {
        self.slots.get(slot.index())?.as_deref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, slot: Slot) -> Option<&mut Stream<S>> {
        self.slots.get_mut(slot.index())?.as_deref_mut()
    }

    #[inline]
    pub(crate) fn key(&self, slot: Slot) -> Option<StreamKey> {
        Some(StreamKey {
            machine: self.machine,
            serial: self.get(slot)?.serial,
            slot,
        })
    }

    #[inline]
    pub(crate) fn lookup(&self, key: StreamKey) -> Result<&Stream<S>, Error> {
        self.get(key.slot)
            .filter(|stream| key.machine == self.machine && stream.answers_to(key))
            .ok_or_else(stale_key)
    }

    #[inline]
    pub(crate) fn lookup_mut(&mut self, key: StreamKey) -> Result<&mut Stream<S>, Error> {
        let machine = self.machine;
        self.get_mut(key.slot)
            .filter(|stream| key.machine == machine && stream.answers_to(key))
            .ok_or_else(stale_key)
    }

    #[inline]
    pub(crate) fn find(&self, id: StreamId) -> Option<Slot> {
        self.ids.find(id)
    }

    /// Every slot, vacant or not. For what happens to a whole connection, never for a single frame.
    pub(crate) fn all_slots(&self) -> impl Iterator<Item = Slot> + use<S> {
        (0..self.slots.len() as u32).map(Slot)
    }

    /// Frees the vacant slots at the end, and says how many slots are left if there were any.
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

#[cold]
fn stale_key() -> Error {
    Error::misuse("the stream key is stale, or belongs to another connection")
}
