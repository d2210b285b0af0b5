//! Queues of streams with constant-time removal, so that none ever holds a stale entry.

use alloc::vec::Vec;

use crate::key::Slot;

/// `N` first-in, first-out lists, of which a slot is in at most one.
#[derive(Debug)]
pub(crate) struct Chain<const N: usize> {
    /// Each list is a ring through its own head, whose `next` is the front.
    heads: [Node; N],
    /// By slot.
    nodes: Vec<Node>,
}

/// A link is a slot, or from [`FIRST_HEAD`] up the head of a list.
#[derive(Clone, Copy, Debug)]
struct Node {
    previous: u32,
    next: u32,
}

const FIRST_HEAD: u32 = u32::MAX - 32;

const UNLINKED: Node = Node {
    previous: u32::MAX,
    next: u32::MAX,
};

impl<const N: usize> Default for Chain<N> {
    fn default() -> Self {
        let heads = core::array::from_fn(|list| Node {
            previous: FIRST_HEAD + list as u32,
            next: FIRST_HEAD + list as u32,
        });
        let nodes = Vec::new();
        Self { heads, nodes }
    }
}

impl<const N: usize> Chain<N> {
    #[inline]
    pub(crate) fn front(&self, list: usize) -> Option<Slot> {
        let link = self.heads[list].next;
        (link < FIRST_HEAD).then_some(Slot(link))
    }

    #[inline]
    pub(crate) fn contains(&self, slot: Slot) -> bool {
        self.nodes
            .get(slot.index())
            .is_some_and(|node| node.next != UNLINKED.next)
    }

    #[inline]
    pub(crate) fn pop_front(&mut self, list: usize) -> Option<Slot> {
        let slot = self.front(list)?;
        let Node { previous, next } = core::mem::replace(&mut self.nodes[slot.index()], UNLINKED);
        self.heads[list].next = next;
        self.node(next, list).previous = previous;
        Some(slot)
    }

    /// Appends the slot, unless it is in one of the lists already.
    #[inline]
    pub(crate) fn join(&mut self, list: usize, slot: Slot) {
        if slot.index() >= self.nodes.len() {
            grow_gently(&mut self.nodes, slot.index() + 1, || UNLINKED);
        }
        if let Some(node) = self.nodes.get_mut(slot.index())
            && node.next == UNLINKED.next
        {
            let previous = core::mem::replace(&mut self.heads[list].previous, slot.0);
            let next = FIRST_HEAD + list as u32;
            *node = Node { previous, next };
            self.node(previous, list).next = slot.0;
        }
    }

    /// Appends the slot, taking it from wherever it was.
    #[inline]
    pub(crate) fn move_to_back(&mut self, list: usize, slot: Slot) {
        self.remove(slot);
        self.join(list, slot);
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: Slot) {
        if self.contains(slot) {
            self.unlink(slot);
        }
    }

    /// Frees the nodes of the slots from `slots` up, which are in no list.
    pub(crate) fn shrink_to(&mut self, slots: usize) {
        self.nodes.truncate(slots);
        self.nodes.shrink_to_fit();
    }

    #[inline]
    fn unlink(&mut self, slot: Slot) {
        let Node { previous, next } = core::mem::replace(&mut self.nodes[slot.index()], UNLINKED);
        let list = previous.max(next).saturating_sub(FIRST_HEAD) as usize;
        self.node(previous, list).next = next;
        self.node(next, list).previous = previous;
    }

    /// Follows a link of `list`.
    #[inline]
    fn node(&mut self, link: u32, list: usize) -> &mut Node {
        (self.nodes.get_mut(link as usize)).unwrap_or_else(|| &mut self.heads[list])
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
