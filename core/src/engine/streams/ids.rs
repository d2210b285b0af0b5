//! From wire ids to slots.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::key::{Slot, StreamId};

const FEWEST_PLACES: usize = 16;

/// Each id has one place, which the ids that an end hands out in order do not share. One that loses
/// its place goes to a tree, so that a peer which picks its ids to collide (HashDoS) gains nothing.
#[derive(Debug, Default)]
pub(super) struct Ids {
    /// As many as a power of two, or none.
    places: Vec<Option<(StreamId, Slot)>>,
    displaced: BTreeMap<StreamId, Slot>,
    /// No higher id is in the tree, which spares a new id the search.
    highest_displaced: u32,
    len: usize,
}

impl Ids {
    #[inline]
    pub(super) fn find(&self, id: StreamId) -> Option<Slot> {
        match self.places.get(self.place_of(id)) {
            Some(Some((known, slot))) if *known == id => Some(*slot),
            _ if id.0 > self.highest_displaced => None,
            _ => self.find_displaced(id),
        }
    }

    /// `id` is not bound yet.
    #[inline]
    pub(super) fn bind(&mut self, id: StreamId, slot: Slot) {
        if self.len >= self.places.len() {
            self.rebuild();
        }
        self.len += 1;
        self.place(id, slot);
    }

    #[inline]
    pub(super) fn unbind(&mut self, id: StreamId) {
        let index = self.place_of(id);
        let placed = self
            .places
            .get_mut(index)
            .and_then(|place| place.take_if(|p| p.0 == id));
        self.len -= usize::from(placed.is_some() || self.displaced.remove(&id).is_some());
    }

    pub(super) fn release_spare_memory(&mut self) {
        if self.places.len() > FEWEST_PLACES.max(self.len * 4) {
            self.rebuild();
        }
    }

    /// The two ends count from opposite sides.
    #[inline]
    fn place_of(&self, id: StreamId) -> usize {
        let count = (id.0 / 2) ^ (id.0 % 2).wrapping_neg();
        count as usize & self.places.len().wrapping_sub(1)
    }

    #[inline]
    fn place(&mut self, id: StreamId, slot: Slot) {
        let index = self.place_of(id);
        if let Some((id, slot)) = self.places[index].replace((id, slot)) {
            self.highest_displaced = self.highest_displaced.max(id.0);
            self.displaced.insert(id, slot);
        }
    }

    #[inline(never)]
    fn find_displaced(&self, id: StreamId) -> Option<Slot> {
        self.displaced.get(&id).copied()
    }

    /// Makes room for at least one more.
    #[cold]
    fn rebuild(&mut self) {
        let count = (self.len + 1).next_power_of_two().max(FEWEST_PLACES);
        let placed = core::mem::replace(&mut self.places, alloc::vec![None; count]);
        let displaced = core::mem::take(&mut self.displaced);
        self.highest_displaced = 0;
        for (id, slot) in displaced.into_iter().chain(placed.into_iter().flatten()) {
            self.place(id, slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_map_however_the_ids_collide() {
        for stride in [1, 2, 32, 1 << 16] {
            let (mut ids, mut model) = (Ids::default(), BTreeMap::new());
            let mut state = 1_u32;
            for step in 0..20_000 {
                state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
                let id = StreamId((state >> 24) * stride);
                assert_eq!(ids.find(id), model.get(&id).copied());
                let is_emptying = step / 2_000 % 2 == 1;
                if model.remove(&id).is_some() || is_emptying {
                    ids.unbind(id);
                    ids.release_spare_memory();
                } else {
                    model.insert(id, Slot(step));
                    ids.bind(id, Slot(step));
                }
                assert_eq!(ids.len, model.len());
            }
        }
    }
}
