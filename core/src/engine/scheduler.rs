//! Whose frame goes next.

use alloc::collections::BTreeMap;

use super::chain::Chain;
use super::stream::{Phase, SendEnd, Stream};
use crate::key::{Slot, StreamId};

const LEVELS: usize = 8;

/// Each level has a second list, this much further on, for streams that have little to send.
const BRIEF: usize = LEVELS;

/// The list of streams whose next frame needs no credit, and so must not wait behind any that do.
const PROMPT: usize = 2 * LEVELS;

/// The most that a brief turn sends. Those go first, so that a short message does not wait for a whole
/// round of bulk streams.
const BRIEF_LEN: usize = 4096;

/// So many brief turns send no more than one full turn, which then goes ahead of the next.
const BRIEF_TURNS: u8 = 16;

/// Every so many turns, one goes to a less urgent level.
const SHARE: u8 = 16;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    lists: Chain<{ PROMPT + 1 }>,
    /// A bit for each level that may have data.
    levels: u8,
    /// By level, since its last full turn.
    brief_turns: [u8; LEVELS],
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
            let level = stream.urgency.level();
            self.levels |= 1 << level;
            if stream.sequential {
                self.join_sequence((level, stream.id), slot);
                return true;
            }
            let is_brief = send.queue.len() <= BRIEF_LEN;
            usize::from(level) + if is_brief { BRIEF } else { 0 }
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

    #[inline]
    pub(super) fn next_prompt(&mut self) -> Option<Slot> {
        self.lists.pop_front(PROMPT)
    }

    /// The stream whose turn it is, and how much of `max_data` it may send.
    #[inline]
    pub(super) fn next_with_data(&mut self, max_data: usize) -> Option<(Slot, usize)> {
        let mut level = self.most_urgent_level()?;
        let was_starved = core::mem::replace(&mut self.starved, max_data == 0);
        if self.starved {
            self.credit_stalls += u64::from(!was_starved);
            return None;
        }
        self.turns = (self.turns + 1) % SHARE;
        if self.turns == 0 && self.levels >> level > 1 {
            level = self.share_turn(level);
        }
        if self.lists.front(BRIEF + level).is_none() || self.brief_turns[level] == BRIEF_TURNS {
            self.brief_turns[level] = 0;
            if let Some(slot) = self.next_full_turn(level) {
                return Some((slot, max_data));
            }
        }
        self.brief_turns[level] += 1;
        Some((
            self.lists.pop_front(BRIEF + level)?,
            max_data.min(BRIEF_LEN),
        ))
    }

    #[inline]
    fn most_urgent_level(&mut self) -> Option<usize> {
        while self.levels != 0 {
            let level = self.levels.trailing_zeros() as usize;
            if self.has_data(level) {
                return Some(level);
            }
            self.levels &= self.levels - 1;
        }
        None
    }

    /// The less urgent level that is next, if any has data.
    fn share_turn(&mut self, level: usize) -> usize {
        let mut rotation = (1..=LEVELS).map(|step| (self.last_shared + step) % LEVELS);
        let lower = rotation.find(|other| *other > level && self.has_data(*other));
        self.last_shared = lower.unwrap_or(self.last_shared);
        lower.unwrap_or(level)
    }

    fn next_full_turn(&mut self, level: usize) -> Option<Slot> {
        let list_goes = self.sequence_went_last && self.lists.front(level).is_some();
        let in_sequence = self.first_in_sequence(level).filter(|_| !list_goes);
        self.sequence_went_last = in_sequence.is_some();
        match in_sequence {
            Some(place) => self.sequences.remove(&place),
            None => self.lists.pop_front(level),
        }
    }

    #[inline(never)]
    fn join_sequence(&mut self, place: (u8, StreamId), slot: Slot) {
        self.sequences.insert(place, slot);
    }

    #[inline]
    fn has_data(&self, level: usize) -> bool {
        self.lists.front(BRIEF + level).is_some()
            || self.lists.front(level).is_some()
            || self.first_in_sequence(level).is_some()
    }

    #[inline]
    fn first_in_sequence(&self, level: usize) -> Option<(u8, StreamId)> {
        if self.sequences.is_empty() {
            return None;
        }
        let (place, _) = self.sequences.range((level as u8, StreamId(0))..).next()?;
        (usize::from(place.0) == level).then_some(*place)
    }

    #[cfg(debug_assertions)]
    pub(super) fn contains<S>(&self, slot: Slot, stream: &Stream<S>) -> bool {
        self.lists.contains(slot)
            || self
                .sequences
                .contains_key(&(stream.urgency.level(), stream.id))
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.lists.shrink_to(slots);
        self.control.shrink_to(slots);
    }
}
