//! Whose frame goes next.

use alloc::collections::BTreeMap;

use super::chain::Chain;
use super::stream::{Phase, SendEnd, Stream};
use crate::key::{Slot, StreamId};

const LEVELS: usize = 8;

/// The list of streams whose next frame needs no credit, and so must not wait behind any that do.
const PROMPT: usize = LEVELS;

/// Every so many turns, one goes to a less urgent level.
const SHARE: u8 = 16;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    lists: Chain<{ LEVELS + 1 }>,
    /// Sequential streams with data, by level and id. Those of a level alternate with its list.
    sequences: BTreeMap<(u8, StreamId), Slot>,
    sequence_went_last: bool,
    /// There is data, and the connection as a whole has no credit.
    starved: bool,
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
            if stream.sequential {
                (self.sequences).insert((stream.urgency.level(), stream.id), slot);
                return true;
            }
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

    pub(super) fn withdraw<S>(&mut self, slot: Slot, stream: &Stream<S>) {
        self.lists.remove(slot);
        if stream.sequential {
            self.sequences.remove(&(stream.urgency.level(), stream.id));
        }
    }

    pub(super) fn next_prompt(&mut self) -> Option<Slot> {
        self.lists.pop_front(PROMPT)
    }

    #[inline]
    pub(super) fn next_with_data(&mut self, has_credit: bool) -> Option<Slot> {
        let mut level = (0..LEVELS).find(|level| self.has_data(*level))?;
        let was_starved = core::mem::replace(&mut self.starved, !has_credit);
        if !has_credit {
            self.credit_stalls += u64::from(!was_starved);
            return None;
        }
        self.turns = (self.turns + 1) % SHARE;
        if self.turns == 0 {
            let mut rotation = (1..=LEVELS).map(|step| (self.last_shared + step) % LEVELS);
            if let Some(lower) = rotation.find(|other| *other > level && self.has_data(*other)) {
                (level, self.last_shared) = (lower, lower);
            }
        }
        let list_goes = self.sequence_went_last && self.lists.front(level).is_some();
        let in_sequence = self.first_in_sequence(level).filter(|_| !list_goes);
        self.sequence_went_last = in_sequence.is_some();
        match in_sequence {
            Some(place) => self.sequences.remove(&place),
            None => self.lists.pop_front(level),
        }
    }

    #[inline]
    fn has_data(&self, level: usize) -> bool {
        self.lists.front(level).is_some() || self.first_in_sequence(level).is_some()
    }

    #[inline]
    fn first_in_sequence(&self, level: usize) -> Option<(u8, StreamId)> {
        if self.sequences.is_empty() {
            return None;
        }
        let (place, _) = self.sequences.range((level as u8, StreamId(0))..).next()?;
        (usize::from(place.0) == level).then_some(*place)
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.lists.shrink_to(slots);
        self.control.shrink_to(slots);
    }
}
