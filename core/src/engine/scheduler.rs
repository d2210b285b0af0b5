//! Whose frame goes next.

use super::chain::Chain;
use super::stream::{Phase, SendEnd, Stream};
use crate::key::Slot;

const LEVELS: usize = 8;

/// The list of streams whose next frame needs no credit, and so must not wait behind any that do.
const PROMPT: usize = LEVELS;

/// Every so many turns, one goes to a less urgent level.
const SHARE: u8 = 16;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    lists: Chain<{ LEVELS + 1 }>,
    /// Streams that owe a window update or a reset.
    pub(super) control: Chain<1>,
    turns: u8,
    last_shared: usize,
    pub(super) credit_stalls: u64,
}

impl Scheduler {
    /// Queues the stream if it has something that can be sent, and says whether it has. A stream that
    /// is queued already keeps its place.
    #[inline]
    pub(super) fn offer<S>(&mut self, slot: Slot, stream: &mut Stream<S>) -> bool {
        if stream.phase != Phase::Live {
            return false;
        }
        let send = &mut stream.send;
        let list = if send.head_owed {
            PROMPT
        } else if send.queue.is_empty() {
            if matches!(send.end, SendEnd::Open | SendEnd::Finished) {
                return false;
            }
            PROMPT
        } else if send.credit.available() > 0 {
            send.starved = false;
            stream.urgency.level().into()
        } else {
            if !core::mem::replace(&mut send.starved, true) {
                send.stalls = send.stalls.saturating_add(1);
                self.credit_stalls += 1;
            }
            return false;
        };
        self.lists.join(list, slot);
        true
    }

    pub(super) fn withdraw(&mut self, slot: Slot) {
        self.lists.remove(slot);
    }

    pub(super) fn next_prompt(&mut self) -> Option<Slot> {
        self.lists.pop_front(PROMPT)
    }

    #[inline]
    pub(super) fn next_with_data(&mut self) -> Option<Slot> {
        let has_data = |level: &usize| self.lists.front(*level).is_some();
        let mut level = (0..LEVELS).find(has_data)?;
        self.turns = (self.turns + 1) % SHARE;
        if self.turns == 0 {
            let rotation = (1..=LEVELS).map(|step| (self.last_shared + step) % LEVELS);
            if let Some(lower) = rotation.filter(has_data).find(|other| *other > level) {
                (level, self.last_shared) = (lower, lower);
            }
        }
        self.lists.pop_front(level)
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.lists.shrink_to(slots);
        self.control.shrink_to(slots);
    }
}
