//! Queues of streams with constant-time removal, so that none ever holds a stale entry.

use alloc::vec::Vec;

use crate::key::Slot;

/// `N` first-in, first-out lists, of which a slot is in at most one.
///
/// Each list is a ring through its own head node; node `N + i` belongs to slot `i`.
#[derive(Debug)]
pub(crate) struct Chain<const N: usize> {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Node {
    previous: u32,
    next: u32,
}

const UNLINKED: Node = Node {
    previous: u32::MAX,
    next: u32::MAX,
};

impl<const N: usize> Default for Chain<N> {
    fn default() -> Self {
        let heads = (0..N as u32).map(|head| Node {
            previous: head,
            next: head,
        });
        Self {
            nodes: heads.collect(),
        }
    }
}

impl<const N: usize> Chain<N> {
    #[inline]
    pub(crate) fn front(&self, list: usize) -> Option<Slot> {
        self.nodes[list].next.checked_sub(N as u32).map(Slot)
    }

    #[inline]
    pub(crate) fn contains(&self, slot: Slot) -> bool {
        (self.nodes.get(N + slot.index())).is_some_and(|node| *node != UNLINKED)
    }

    #[inline]
    pub(crate) fn pop_front(&mut self, list: usize) -> Option<Slot> {
        let slot = self.front(list)?;
        self.remove(slot);
        Some(slot)
    }

    /// Appends the slot, unless it is in one of the lists already.
    #[inline]
    pub(crate) fn join(&mut self, list: usize, slot: Slot) {
        if !self.contains(slot) {
            self.insert_after(self.nodes[list].previous, slot);
        }
    }

    /// Appends the slot, taking it from wherever it was.
    pub(crate) fn move_to_back(&mut self, list: usize, slot: Slot) {
        self.remove(slot);
        self.join(list, slot);
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: Slot) {
        if self.contains(slot) {
            let node = core::mem::replace(&mut self.nodes[N + slot.index()], UNLINKED);
            self.nodes[node.previous as usize].next = node.next;
            self.nodes[node.next as usize].previous = node.previous;
        }
    }

    /// Frees the nodes of the slots from `slots` up, which are in no list.
    pub(crate) fn shrink_to(&mut self, slots: usize) {
        self.nodes.truncate(N + slots);
        self.nodes.shrink_to_fit();
    }

    #[inline]
    fn insert_after(&mut self, previous: u32, slot: Slot) {
        let index = N + slot.index();
        if index >= self.nodes.len() {
            grow_gently(&mut self.nodes, index + 1, || UNLINKED);
        }
        let next = core::mem::replace(&mut self.nodes[previous as usize].next, index as u32);
        self.nodes[next as usize].previous = index as u32;
        self.nodes[index] = Node { previous, next };
    }
}

/// Lengthens a per-stream table. Doubling would leave an idle stream paying for two entries.
#[cold]
pub(crate) fn grow_gently<T>(table: &mut Vec<T>, len: usize, filler: impl FnMut() -> T) {
    if len > table.capacity() {
        table.reserve_exact(len - table.len() + len / 8 + 4);
    }
    table.resize_with(len, filler);
}
