//! Which streams go when the budget has no room.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use super::StreamSet;
use crate::engine::policy::Policy;
use crate::engine::progress::MOVING_DIVISOR;
use crate::engine::stream::Stream;
use crate::key::Slot;

/// Under pressure, a connection's streams are watched for this long for each halving of the budget that it takes
/// to reach what it holds. So the largest hoarder goes first, with no list of all connections.
const PATIENCE_STEP: Duration = Duration::from_millis(125);

/// A stream of a connection that moves may only be waiting for its turn.
const MOVING_PATIENCE: Duration = Duration::from_secs(4);

/// A stream, and what shedding it frees.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct Hoard {
    pub(in crate::engine) slot: Slot,
    pub(in crate::engine) at_once: usize,
    /// With what goes when the application releases it.
    pub(in crate::engine) in_all: usize,
    pub(in crate::engine) is_stalled: bool,
}

impl<P: Policy> StreamSet<P> {
    /// All that counts against the budget.
    pub(in crate::engine) fn held(&self) -> usize {
        self.parts
            .memory
            .as_ref()
            .map_or(0, |it| self.parts.held(it))
    }

    /// The streams in the order in which they are shed: stalled ones first, and among those the largest.
    pub(in crate::engine) fn hoards(&mut self) -> Vec<Hoard> {
        let mut hoards = Vec::new();
        for slot in self.all_slots() {
            if let (Some(entry), Some(memory)) = (self.table.get(slot), &mut self.parts.memory) {
                let stream = &entry.stream;
                let (at_once, later) = memory.cost_of(slot, stream);
                let mark = memory
                    .extras(slot)
                    .mark
                    .filter(|_| memory.marked_at.is_some());
                let moved = mark.map(|mark| bytes_gone(stream).wrapping_sub(mark) as u64);
                let queued = stream.unread_len() + stream.unsent_len();
                hoards.push(Hoard {
                    slot,
                    at_once,
                    in_all: at_once + later,
                    is_stalled: moved.is_some_and(|moved| moved <= queued as u64 / MOVING_DIVISOR),
                });
            }
        }
        hoards.sort_unstable_by_key(|it| (Reverse((it.is_stalled, it.in_all)), it.slot));
        hoards
    }

    /// The [`hoards`](Self::hoards), once the connection has been in the way of others for long enough to tell its
    /// stalled streams.
    pub(in crate::engine) fn watched_hoards(&mut self) -> Option<Vec<Hoard>> {
        let (held, now) = (self.held(), self.parts.now);
        let memory = self.parts.memory.as_mut()?;
        if !memory.account.is_in_the_way(held) {
            memory.marked_at = None;
            return None;
        }
        let Some(marked_at) = memory.marked_at else {
            self.start_watch();
            return None;
        };
        let halvings = (memory.account.limit() / held.max(1)).max(1).ilog2();
        let due = marked_at + PATIENCE_STEP * (1 + halvings);
        let more = match memory.account.is_stuck() {
            true => Duration::ZERO,
            false => MOVING_PATIENCE,
        };
        (due + more <= now).then(|| self.hoards())
    }

    pub(in crate::engine) fn start_watch(&mut self) {
        for slot in self.all_slots() {
            if let (Some(entry), Some(memory)) = (self.table.get(slot), &mut self.parts.memory) {
                memory.extras(slot).mark = Some(bytes_gone(&entry.stream));
            }
        }
        if let Some(memory) = &mut self.parts.memory {
            memory.marked_at = Some(self.parts.now);
        }
    }

    /// Frees what only buys speed: spare buffers, the blocks that queued slices keep alive, and the room that is
    /// kept for grown windows.
    pub(in crate::engine) fn compact(&mut self) {
        for slot in self.all_slots() {
            if let Some(entry) = self.table.get_mut(slot) {
                entry.stream.send.compact(&mut self.parts.pool);
                entry.stream.recv.compact(&mut self.parts.pool);
            }
        }
        if let Some(memory) = &mut self.parts.memory {
            memory.overcommitted = self.parts.growth.charged();
        }
        self.release_spare_memory();
        self.count_table();
    }

    pub(in crate::engine) fn forget_offer(&mut self, slot: Slot) {
        if let Some(memory) = &mut self.parts.memory {
            memory.withdraw_offer(slot);
        }
    }
}

/// The bytes that have been framed or read. It wraps.
fn bytes_gone(stream: &Stream) -> u32 {
    (stream.bytes_sent() + stream.recv.total() - stream.unread_len() as u64) as u32
}
