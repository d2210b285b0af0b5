//! Whose frame goes next.

use alloc::collections::BTreeMap;

use crate::engine::chain::Chain;
use crate::engine::precedence::Precedence;
use crate::engine::stream::Stream;
use crate::engine::stream::state::{Lifecycle, SendState};
use crate::key::{Slot, StreamId};
use crate::urgency::{LEVELS, Urgency};

/// Each urgency level has a list of streams that take turns, and this much further on one for small messages.
const SMALL: usize = LEVELS;

/// The list of streams whose next frame is not flow-controlled, and so must not wait behind any that are.
const NOT_FLOW_CONTROLLED: usize = 2 * LEVELS;

/// The most that a small turn sends. Those go first, so that a short message does not wait for a whole
/// round of bulk streams.
const SMALL_LEN: usize = 4096;

/// So many small turns send no more than one full turn, which then goes ahead of the next.
const SMALL_TURNS: u8 = 16;

/// Against starvation, one in so many turns goes to a less urgent level. It has half the length, since the
/// urgent turns are often cut short by credit or by the end of a queue.
const ANTI_STARVATION_PERIOD: u8 = 16;

/// While an urgent writer is awaited, the turns of less urgent streams start at this length, and double until
/// the writer has come or they are whole.
const FIRST_STOPGAP: usize = 512;

#[derive(Debug, Default)]
pub(super) struct Scheduler {
    pub(super) precedence: Precedence,
    /// The level of a writer that is about to refill its queue, and the next turn of a less urgent stream.
    awaited: Option<(usize, usize)>,
    lists: Chain<{ NOT_FLOW_CONTROLLED + 1 }>,
    /// A bit for each level that may have data.
    levels: u8,
    /// By level, since its last full turn.
    small_turns: [u8; LEVELS],
    /// Sequential streams with data, by level and id. Those of a level alternate with its list.
    sequences: BTreeMap<(u8, StreamId), Slot>,
    sequence_went_last: bool,
    /// There is data, and the connection as a whole has no credit.
    is_stalled: bool,
    /// Streams that owe a window update or a reset.
    control: Chain<1>,
    turns: u8,
    /// The level that last got a turn against starvation.
    last_lifted: usize,
    credit_stalls: u64,
}

impl Scheduler {
    /// Queues the stream if it has something that can be sent, and says whether it has. A stream that
    /// is queued already keeps its place.
    #[inline(always)]
    pub(super) fn offer(&mut self, slot: Slot, stream: &mut Stream) -> bool {
        if stream.state.lifecycle != Lifecycle::Open {
            return false;
        }
        let send = &mut stream.send;
        let list = if send.owes_leading_frames() {
            NOT_FLOW_CONTROLLED
        } else if send.queued() == 0 {
            if !matches!(
                stream.state.send,
                SendState::FinQueued | SendState::ResetAfterDrain
            ) {
                return false;
            }
            NOT_FLOW_CONTROLLED
        } else if send.credit() > 0 {
            send.set_stalled(false);
            let level = stream.urgency.level();
            self.levels |= 1 << level;
            if stream.is_sequential {
                self.join_sequence((level, stream.id), slot);
                return true;
            }
            let is_small = send.queued() <= SMALL_LEN;
            usize::from(level) + if is_small { SMALL } else { 0 }
        } else {
            let is_new = send.set_stalled(true);
            self.note_stall(stream.urgency, is_new);
            return false;
        };
        self.lists.join(list, slot);
        true
    }

    /// A stream holds only about one batch, so it would be empty at the next one, and lose that to others.
    #[inline]
    pub(super) fn await_writer(&mut self, urgency: Urgency) {
        let level = usize::from(urgency.level());
        if self.awaited.is_none_or(|(other, _)| level <= other) {
            self.awaited = Some((level, FIRST_STOPGAP));
        }
    }

    /// Whether only streams that are less urgent than an awaited writer have data.
    #[inline]
    pub(super) fn awaits_writer(&mut self) -> bool {
        self.awaited.is_some_and(|(awaited, _)| {
            self.levels >> awaited > 1 && self.most_urgent_level() > Some(awaited)
        })
    }

    /// Whether a batch of `len` should end, so that a more urgent stream finds the next one when it can go on.
    #[inline]
    pub(super) fn ends_batch(&mut self, len: usize) -> bool {
        let contested = self.precedence.contested_level();
        let is_outranked =
            contested.is_some() && len > SMALL_LEN && self.most_urgent_level() > contested;
        is_outranked || self.awaits_writer()
    }

    #[inline(never)]
    fn note_stall(&mut self, urgency: Urgency, is_new: bool) {
        if is_new {
            self.credit_stalls += 1;
            self.precedence.note_stall(urgency.level());
        }
        self.awaited
            .take_if(|(level, _)| *level == usize::from(urgency.level()));
    }

    #[inline]
    pub(super) fn withdraw(&mut self, slot: Slot, stream: &Stream) {
        self.lists.remove(slot);
        if stream.is_sequential {
            self.sequences.remove(&(stream.urgency.level(), stream.id));
        }
    }

    #[inline]
    pub(super) fn offer_control(&mut self, slot: Slot) {
        self.control.join(0, slot);
    }

    #[inline]
    pub(super) fn cancel_control(&mut self, slot: Slot) {
        self.control.remove(slot);
    }

    #[inline]
    pub(super) fn next_control(&mut self) -> Option<Slot> {
        self.control.pop_front(0)
    }

    #[inline]
    pub(super) fn next_not_flow_controlled(&mut self) -> Option<Slot> {
        self.lists.pop_front(NOT_FLOW_CONTROLLED)
    }

    pub(super) fn credit_stalls(&self) -> u64 {
        self.credit_stalls
    }

    #[cfg(debug_assertions)]
    pub(super) fn has_control(&self, slot: Slot) -> bool {
        self.control.contains(slot)
    }

    #[cfg(debug_assertions)]
    pub(super) fn has_turn(&self, slot: Slot, stream: &Stream) -> bool {
        self.lists.contains(slot)
            || self.sequences.get(&(stream.urgency.level(), stream.id)) == Some(&slot)
    }

    /// The stream whose turn it is, and how much of `max_data` it may send.
    #[inline]
    pub(super) fn next_with_data(&mut self, max_data: usize) -> Option<(Slot, usize)> {
        let mut level = self.most_urgent_level()?;
        let was_stalled = core::mem::replace(&mut self.is_stalled, max_data == 0);
        if self.is_stalled {
            self.credit_stalls += u64::from(!was_stalled);
            return None;
        }
        let turns = (self.turns + 1) % ANTI_STARVATION_PERIOD;
        let mut full_len = max_data;
        if turns == 0 && self.levels >> level > 1 {
            if let Some(lifted) = self.lift_less_urgent(level) {
                level = lifted;
                full_len = max_data.div_ceil(2);
            }
        } else {
            full_len = max_data.min(self.precedence.allowance(level));
        }
        let has_small = self.lists.front(SMALL + level).is_some();
        if !has_small && full_len == 0 {
            return None;
        }
        self.turns = turns;
        if full_len > 0 && (!has_small || self.small_turns[level] >= SMALL_TURNS) {
            self.small_turns[level] = 0;
            let full_len = full_len.min(self.shorten_if_awaited(max_data));
            if let Some(slot) = self.next_full_turn(level) {
                return Some((slot, full_len));
            }
        }
        self.small_turns[level] = self.small_turns[level].saturating_add(1);
        Some((
            self.lists.pop_front(SMALL + level)?,
            max_data.min(SMALL_LEN),
        ))
    }

    #[inline]
    fn shorten_if_awaited(&mut self, max_data: usize) -> usize {
        let Some((level, len)) = self.awaited.filter(|_| self.awaits_writer()) else {
            return max_data;
        };
        self.awaited = (len < max_data).then_some((level, 2 * len));
        max_data.min(len)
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
    fn lift_less_urgent(&mut self, level: usize) -> Option<usize> {
        let mut rotation = (1..=LEVELS).map(|step| (self.last_lifted + step) % LEVELS);
        let lower = rotation.find(|other| *other > level && self.has_data(*other));
        self.last_lifted = lower?;
        lower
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
        self.lists.front(SMALL + level).is_some()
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

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.lists.shrink_to(slots);
        self.control.shrink_to(slots);
    }
}
