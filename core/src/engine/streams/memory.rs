//! The heap that a connection with a [`Budget`](crate::Budget) holds, and the checks that come before it holds more.
//!
//! Every figure is an upper bound. The queues count their own buffers in the [`Pool`].

use alloc::boxed::Box;
use alloc::vec::Vec;

use bytes::Bytes;

use super::events::WRITABLE;
use super::{Parts, StreamSet};
use crate::batch::MAX_BATCH_LEN;
use crate::engine::account::{Account, Claim};
use crate::engine::chain::grow_gently;
use crate::engine::policy::Policy;
use crate::engine::queue::{Block, MAX_BLOCK_LEN, Pool};
use crate::engine::stream::Stream;
use crate::error::Error;
use crate::key::Slot;
use crate::settings::Settings;
use crate::time::Time;

/// A slot's part of the table, of every list, and of the driver's wakers. It outlasts its stream.
const SLOT_COST: usize = 256;

/// A stream's error, its window's account, and its place among the ids and the sequential streams.
const STREAM_COST: usize = 384;

/// A stream with nothing queued may write this much, whatever the others have queued.
const LEAST_WRITE: usize = 1024;

const LEAST_BATCH_LEN: usize = 256;

/// What a batch can take for each byte of its limit: a last frame of that length, and room to grow.
const BATCH_GROWTH: usize = 4;

/// A `Bytes` of over this part of the budget may never find room. It is then taken as the application's memory.
const OVERSIZE_DIVISOR: usize = 16;

#[derive(Debug)]
pub(in crate::engine) struct Memory {
    pub(in crate::engine) account: Account,
    /// The most that one `recv` gives, and so that a relay can offer at the peer's will.
    largest_piece: usize,
    table: usize,
    /// Window growth that no longer has a reservation, since there was no room for mere promises.
    pub(super) overcommitted: u64,
    pub(in crate::engine) outside: Outside,
    /// By slot, and the sums of those.
    extras: Vec<Extras>,
    attached: usize,
    offered: usize,
    /// The part of `offered` that is over `largest_piece`. The application chose that size, so it holds back only new
    /// streams, and counts when stalled ones are shed.
    offered_in_bulk: usize,
    /// Writers that are blocked for want of room, and what was held when the latest of them came.
    waiting: Vec<Slot>,
    held_at_wait: usize,
    /// When each stream's `mark` was set, while the connection is in the way of others.
    pub(super) marked_at: Option<Time>,
    /// Since when the next read has had no room.
    pub(in crate::engine) input_deferred_at: Option<Time>,
}

/// The memory that belongs to no stream.
#[derive(Debug, Default)]
pub(in crate::engine) struct Outside {
    pub(in crate::engine) wire: usize,
    pub(in crate::engine) batch: usize,
    pub(in crate::engine) read_buffer: usize,
}

/// What is kept for a stream beside its queues.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extras {
    /// Header lists and negotiations, which count until the stream is freed.
    attached: usize,
    /// What a blocked `send` keeps alive. The application holds it, but a relay does so at the peer's will, and so
    /// it counts against further input.
    offered: usize,
    is_offer_in_bulk: bool,
    /// How many bytes had left the stream at [`Memory::marked_at`]. `None` for a later stream.
    pub(super) mark: Option<u32>,
}

impl Memory {
    pub(super) fn new(settings: &Settings) -> Option<Box<Self>> {
        let account = Account::new(settings.budget.as_ref()?);
        let largest_piece = MAX_BLOCK_LEN.min(settings.max_window as usize);
        Some(Box::new(Self {
            // A `send` of this much waits for room, so there has to be room for it in the end.
            largest_piece: largest_piece.min(account.limit() / 4),
            account,
            overcommitted: 0,
            table: 0,
            outside: Outside::default(),
            extras: Vec::new(),
            attached: 0,
            offered: 0,
            offered_in_bulk: 0,
            waiting: Vec::new(),
            held_at_wait: 0,
            marked_at: None,
            input_deferred_at: None,
        }))
    }

    /// What the connection itself holds.
    #[inline]
    fn own(&self, pool: &Pool) -> usize {
        let outside = &self.outside;
        pool.held()
            + self.table
            + self.attached
            + outside.wire
            + outside.batch
            + outside.read_buffer
    }

    pub(super) fn extras(&mut self, slot: Slot) -> &mut Extras {
        if self.extras.len() <= slot.index() {
            grow_gently(&mut self.extras, slot.index() + 1, Extras::default);
        }
        &mut self.extras[slot.index()]
    }

    /// What shedding the stream frees: at once, and when the application has released it.
    pub(super) fn cost_of(&mut self, slot: Slot, stream: &Stream) -> (usize, usize) {
        let Extras {
            attached, offered, ..
        } = *self.extras(slot);
        let queues = stream.send.queue().footprint() + stream.recv.queue().footprint();
        (
            queues + offered,
            attached + size_of::<Stream>() + STREAM_COST,
        )
    }

    #[inline]
    pub(super) fn withdraw_offer(&mut self, slot: Slot) {
        if self.offered > 0
            && let Some(extras) = self.extras.get_mut(slot.index())
        {
            let cost = core::mem::take(&mut extras.offered);
            self.offered -= cost;
            if core::mem::take(&mut extras.is_offer_in_bulk) {
                self.offered_in_bulk -= cost;
            }
        }
    }

    /// For a stream that is freed.
    pub(super) fn forget(&mut self, slot: Slot) {
        self.withdraw_offer(slot);
        if let Some(extras) = self.extras.get_mut(slot.index()).map(core::mem::take) {
            self.attached -= extras.attached;
        }
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.extras.truncate(slots);
        self.extras.shrink_to_fit();
        self.waiting.shrink_to_fit();
    }

    #[inline]
    fn is_oversize(&self, len: usize) -> bool {
        len > self
            .largest_piece
            .max(self.account.limit() / OVERSIZE_DIVISOR)
    }

    /// What a `Bytes` of `len` that is not copied may keep alive: it can be a slice of a read block.
    #[inline]
    fn cost_of_keeping(&self, len: usize) -> Option<usize> {
        (self.account.terms().is_roomy || len >= MAX_BLOCK_LEN).then(|| len.max(MAX_BLOCK_LEN))
    }
}

/// How a `send` goes on.
pub(super) enum Verdict {
    /// Queue the `Bytes` itself, at this cost.
    Keep(usize),
    Copy,
    Wait,
}

impl Parts {
    /// All that counts against the budget. Growth is credit that is promised, until bytes take it up.
    #[inline]
    pub(super) fn held(&self, memory: &Memory) -> usize {
        let promised = self
            .growth
            .charged()
            .saturating_sub(self.totals.queued_to_read + memory.overcommitted);
        memory.own(&self.pool) + memory.offered + promised as usize
    }

    /// Whether the connection may hold `more`.
    #[inline]
    pub(super) fn claim(&mut self, more: usize, claim: Claim) -> bool {
        let Some(memory) = &self.memory else {
            return true;
        };
        let held = match claim {
            Claim::Stream => self.held(memory),
            _ => self.held(memory) - memory.offered_in_bulk,
        };
        self.cover(held.saturating_add(more), claim)
    }

    /// A first reservation brings a deadline.
    #[inline]
    fn cover(&mut self, total: usize, claim: Claim) -> bool {
        self.memory.as_mut().is_none_or(|memory| {
            let had_none = !memory.account.has_reservation();
            let is_covered = memory.account.cover(total, claim);
            self.activity
                .request_poll_if(had_none && memory.account.has_reservation());
            is_covered
        })
    }

    /// How much of a write of `len` bytes the stream may queue. With 0 it is blocked until there is room.
    #[inline]
    pub(super) fn room_to_write(&mut self, slot: Slot, stream: &mut Stream, len: usize) -> usize {
        if let Some(memory) = &mut self.memory {
            memory.withdraw_offer(slot);
        }
        let mut len = len.min(self.write_allowance(stream));
        while len > 0 && !self.claim_for_writer(stream.send.queue().cost_of_copy(len, &self.pool)) {
            len = if len > LEAST_WRITE { LEAST_WRITE } else { 0 };
        }
        if len == 0 {
            self.await_room(slot, stream);
        }
        len
    }

    /// For a `send` on a stream that is not blocked.
    #[inline]
    pub(super) fn room_to_send(
        &mut self,
        slot: Slot,
        stream: &mut Stream,
        data: &Bytes,
    ) -> Verdict {
        let Some(memory) = &mut self.memory else {
            return Verdict::Keep(0);
        };
        let keeping = memory.cost_of_keeping(data.len());
        let keeping = keeping.filter(|_| stream.send.queue().would_keep(data.len()));
        let is_oversize = memory.is_oversize(data.len());
        memory.withdraw_offer(slot);
        if self.write_allowance(stream) > 0 {
            let copying = stream.send.queue().cost_of_copy(data.len(), &self.pool);
            if self.claim_for_writer(keeping.unwrap_or(copying)) {
                return keeping.map_or(Verdict::Copy, Verdict::Keep);
            }
            if is_oversize && stream.send.unwritten() == 0 {
                return Verdict::Keep(0);
            }
        }
        self.await_room(slot, stream);
        Verdict::Wait
    }

    /// A `send` of `data` has to wait. A slice is copied if the block behind it would cost too much.
    #[inline(never)]
    pub(super) fn note_blocked_send(&mut self, slot: Slot, data: &mut Bytes) {
        let Some(memory) = &mut self.memory else {
            return;
        };
        let is_in_bulk = data.len() > memory.largest_piece;
        // A `Bytes` that others share, such as a cached file, would be in memory without this stream.
        let is_uncounted = is_in_bulk && (memory.is_oversize(data.len()) || !data.is_unique());
        if memory.extras(slot).offered > 0 || is_uncounted {
            return;
        }
        let cost = match memory.cost_of_keeping(data.len()) {
            _ if is_in_bulk => data.len(),
            Some(cost) => cost,
            None => {
                *data = Bytes::copy_from_slice(data);
                data.len()
            }
        };
        let extras = memory.extras(slot);
        (extras.offered, extras.is_offer_in_bulk) = (cost, is_in_bulk);
        memory.offered += cost;
        memory.offered_in_bulk += if is_in_bulk { cost } else { 0 };
        let held = self.memory.as_ref().map_or(0, |memory| self.held(memory));
        self.cover(held, Claim::Output);
    }

    /// The watermark of the whole connection, which falls with the room that the budget has.
    #[inline]
    fn write_allowance(&self, stream: &Stream) -> usize {
        let Some(memory) = &self.memory else {
            return usize::MAX;
        };
        let terms = memory.account.terms();
        let most = terms.portion(if terms.is_roomy { 1 } else { 4 });
        let least = if stream.send.unwritten() == 0 {
            LEAST_WRITE
        } else {
            0
        };
        most.saturating_sub(self.totals.queued_to_send as usize)
            .max(least)
    }

    /// What other writers have offered does not count, or they would keep each other out.
    #[inline]
    fn claim_for_writer(&mut self, cost: usize) -> bool {
        let Some(memory) = self.memory.as_ref().filter(|_| cost > 0) else {
            return true;
        };
        // Input may take more than output, and its readers may want to write first. One write at a time lets them.
        let claim = match self.totals.queued_to_send == 0 && memory.account.terms().is_alone {
            true => Claim::Upkeep,
            false => Claim::Output,
        };
        self.cover(
            (self.held(memory) - memory.offered).saturating_add(cost),
            claim,
        )
    }

    #[cold]
    fn await_room(&mut self, slot: Slot, stream: &mut Stream) {
        if let Some(memory) = &mut self.memory {
            stream.send.block();
            // One that has bytes queued goes on when those are written.
            if stream.send.unwritten() == 0 {
                self.activity.request_poll_if(memory.waiting.is_empty());
                memory.waiting.push(slot);
                memory.account.note_starved_writer();
                memory.held_at_wait = memory.own(&self.pool);
            }
        }
    }
}

impl<P: Policy> StreamSet<P> {
    #[inline]
    pub(crate) fn has_budget(&self) -> bool {
        self.parts.memory.is_some()
    }

    /// Whether memory may be spent on speed.
    #[inline]
    pub(crate) fn is_roomy(&self) -> bool {
        let memory = self.parts.memory.as_deref();
        memory.is_none_or(|it| it.account.terms().is_roomy)
    }

    #[inline]
    pub(in crate::engine) fn memory_mut(&mut self) -> Option<&mut Memory> {
        self.parts.memory.as_deref_mut()
    }

    /// Whether the connection may hold `more`, with nothing shed for it.
    #[inline]
    pub(crate) fn claim(&mut self, more: usize, claim: Claim) -> bool {
        self.parts.claim(more, claim)
    }

    /// Makes sure of room for one more stream with `attached` bytes. Gives what it counts for, or the error of its
    /// refusal.
    #[inline]
    pub(crate) fn claim_stream(&mut self, attached: usize) -> Result<usize, Error> {
        if !self.has_budget() {
            return Ok(0);
        }
        self.count_table();
        let cost = attached.saturating_add(SLOT_COST + Self::COST_OF_ENTRY);
        match (self.claim(cost, Claim::Stream), &mut self.parts.memory) {
            (false, Some(memory)) => Err(memory.account.refuse()),
            _ => Ok(cost),
        }
    }

    /// Counts `bytes` until the stream is freed, or until they are detached.
    pub(crate) fn attach(&mut self, slot: Slot, bytes: usize) {
        if let Some(memory) = &mut self.parts.memory {
            memory.extras(slot).attached += bytes;
            memory.attached += bytes;
        }
    }

    pub(crate) fn detach(&mut self, slot: Slot, bytes: usize) {
        if let Some(memory) = &mut self.parts.memory {
            let bytes = bytes.min(memory.extras(slot).attached);
            memory.extras(slot).attached -= bytes;
            memory.attached -= bytes;
        }
    }

    /// Whether a slice of `block` may be kept, or else a copy at `cost`.
    #[inline]
    pub(in crate::engine) fn claim_block(&mut self, block: Block<'_>, cost: usize) -> bool {
        self.has_budget()
            && self.is_roomy()
            && self.claim(block.backing.saturating_add(cost), Claim::Spare)
    }

    /// What queueing a copy of `len` bytes for the stream's reader allocates.
    #[inline]
    pub(in crate::engine) fn cost_of_delivery(&self, slot: Slot, len: usize) -> usize {
        let stream = self
            .get(slot)
            .filter(|it| it.state.on_hold || it.state.has_reader());
        stream.map_or(0, |it| it.recv.queue().cost_of_copy(len, &self.parts.pool))
    }

    /// How long the next batch may be, and whether it may pin payload.
    #[inline]
    pub(in crate::engine) fn claim_batch(&mut self, wanted: usize) -> (usize, bool) {
        let Some(memory) = &self.parts.memory else {
            return (wanted, true);
        };
        let (terms, present) = (memory.account.terms(), memory.outside.batch);
        let queued = self.parts.totals.queued_to_send.min(MAX_BATCH_LEN as u64) as usize;
        let mut len = wanted.min(terms.portion(4 * BATCH_GROWTH));
        // Frames that are no payload come out of memory that they free.
        let cost = |len: usize| (BATCH_GROWTH * len.min(queued)).saturating_sub(present);
        while len > LEAST_BATCH_LEN && !self.claim(cost(len), Claim::Output) {
            len /= 4;
        }
        (len.max(LEAST_BATCH_LEN), terms.is_roomy)
    }

    /// Tells the account of the time and of progress, and says whether a look at the budget is due.
    #[inline]
    pub(in crate::engine) fn advance_account(&mut self) -> bool {
        let held = self.held();
        let Parts {
            memory,
            totals,
            scheduler,
            now,
            ..
        } = &mut self.parts;
        memory.as_mut().is_some_and(|memory| {
            let account = &mut memory.account;
            let above_share = account.is_above_share(held).then_some(held);
            account
                .progress
                .note(totals.passed, above_share, scheduler.credit_stalls(), *now);
            account.advance(*now)
        })
    }

    /// Counts what is held, and gives back what is not needed. False if the budget cannot cover it.
    #[inline]
    pub(in crate::engine) fn settle(&mut self, is_look_due: bool) -> bool {
        self.count_table();
        let held = self.held();
        let (pool, totals) = (&mut self.parts.pool, &self.parts.totals);
        let Some(memory) = &mut self.parts.memory else {
            return true;
        };
        memory.overcommitted = memory.overcommitted.min(self.parts.growth.charged());
        match is_look_due {
            true => memory.account.release_surplus(held),
            false => memory.account.trim(held),
        }
        let (own, terms) = (memory.own(pool), memory.account.terms());
        let is_covered = memory.account.cover(own, Claim::Upkeep);
        pool.limit_slack(match (terms.is_roomy, terms.is_under_pressure) {
            (true, _) => usize::MAX,
            (false, false) => terms.share / 8,
            (false, true) => LEAST_WRITE.min(terms.share / 8),
        });
        let is_unread_in_the_way =
            memory.account.is_in_the_way(held) && totals.queued_to_read > terms.share as u64 / 2;
        if !memory.waiting.is_empty() && (is_look_due || own < memory.held_at_wait) {
            self.wake_waiting_writers();
        }
        let credit = match is_unread_in_the_way {
            true => 0,
            false => terms
                .portion(1)
                .saturating_add(self.parts.growth.charged() as usize),
        };
        let is_update_due = self.parts.flow.cap_connection_credit(credit);
        self.parts.activity.request_poll_if(is_update_due);
        is_covered
    }

    #[inline]
    pub(in crate::engine) fn next_look(&self) -> Option<Time> {
        let memory = self.parts.memory.as_ref()?;
        memory
            .account
            .next_look(!memory.waiting.is_empty() || memory.input_deferred_at.is_some())
    }

    const COST_OF_ENTRY: usize = size_of::<Stream>() + size_of::<P::WireState>() + STREAM_COST;

    #[inline]
    pub(super) fn count_table(&mut self) {
        if let Some(memory) = &mut self.parts.memory {
            let (slots, entries) = self.table.sizes();
            memory.table = slots * SLOT_COST + entries * Self::COST_OF_ENTRY;
        }
    }

    fn wake_waiting_writers(&mut self) {
        let waiting = self.memory_mut().map(|it| core::mem::take(&mut it.waiting));
        for slot in waiting.unwrap_or_default() {
            if let Some(entry) = self.table.get_mut(slot)
                && entry.stream.send.unwritten() == 0
                && entry.stream.send.unblock()
            {
                self.parts.events.raise(slot, &mut entry.stream, WRITABLE);
            }
        }
    }
}
