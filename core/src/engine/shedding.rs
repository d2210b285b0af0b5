//! How a connection stays within its [`Budget`](crate::Budget): it sheds its own streams, when bytes arrive that
//! have no room, and when it finds that it is in the way of other connections.

use core::time::Duration;

use super::Engine;
use super::account::Claim;
use super::policy::Policy;
use super::queue::Block;
use super::stream::state::{Event, Handles};
use super::streams::{Hoard, Memory};
use crate::budget::Loss;
use crate::error::Error;
use crate::key::Slot;

/// Making room frees this part of what is held beyond the need, so that the streams are seldom looked over.
const MARGIN_DIVISOR: usize = 8;

/// A transport that has taken nothing for this long is not expected to take the resets of what is shed.
const BLOCKED_TIME: Duration = Duration::from_secs(2);

/// Pongs and credit wait behind input that is deferred, so that ends well within any peer's keep-alive.
#[cfg(any(feature = "driver", feature = "handles"))]
const LONGEST_DEFERRAL: Duration = Duration::from_secs(3);

#[cfg(any(feature = "driver", feature = "handles"))]
const LEAST_WORK: usize = 4 * 1024;

/// What becomes of payload that has arrived.
pub(crate) enum Arrival<'a> {
    /// It is queued, as a slice if this has the block.
    Queued(Option<Block<'a>>),
    /// Its stream has been shed.
    Dropped,
}

impl<P: Policy> Engine<P> {
    /// Makes room for `len` bytes of the stream. The connection has a budget.
    #[inline]
    pub(crate) fn make_room_for_payload<'a>(
        &mut self,
        slot: Slot,
        len: usize,
        block: Option<Block<'a>>,
    ) -> Arrival<'a> {
        let cost = self.streams.cost_of_delivery(slot, len);
        let block = block.filter(|block| self.streams.claim_block(*block, cost));
        if block.is_some() || cost == 0 || self.streams.claim(cost, Claim::Input) {
            return Arrival::Queued(block);
        }
        let has_room = self.shed_for(cost, Claim::Input);
        let is_live = self.streams.get(slot).is_some_and(|it| !it.state.is_over());
        if is_live && has_room {
            return Arrival::Queued(None);
        }
        self.shed(slot);
        Arrival::Dropped
    }

    /// Makes room for the wire to hold `held` bytes and `more`. An error ends the connection.
    pub(crate) fn make_room_for_wire(&mut self, held: usize, more: usize) -> Result<(), Error> {
        self.note_wire_held(held);
        if self.streams.claim(more, Claim::Input) || self.shed_for(more, Claim::Input) {
            self.note_wire_held(held + more);
            return Ok(());
        }
        self.lose(Loss::Connection).map_or(Ok(()), Err)
    }

    pub(crate) fn note_wire_held(&mut self, held: usize) {
        if let Some(memory) = self.streams.memory_mut() {
            memory.outside.wire = held;
            memory.outside.batch = self.outbox.footprint();
        }
    }

    /// Whether the driver may have a read buffer of `len` bytes beyond its smallest.
    #[cfg(any(feature = "driver", feature = "handles"))]
    pub(crate) fn claim_read_buffer(&mut self, len: usize) -> bool {
        let Some(memory) = self.streams.memory_mut() else {
            return true;
        };
        let terms = memory.account.terms();
        memory.outside.read_buffer = 0;
        let most = match (terms.is_roomy, terms.is_under_pressure) {
            (true, _) => usize::MAX,
            (false, false) => terms.portion(8),
            (false, true) => terms.portion(8).min(terms.share / 2),
        };
        let is_granted = len == 0 || (len <= most && self.streams.claim(len, Claim::Output));
        if let Some(memory) = self.streams.memory_mut().filter(|_| is_granted) {
            memory.outside.read_buffer = len;
        }
        is_granted
    }

    /// Reserves for `len` bytes that the driver has read, and says how much work they may do. With 0 they wait, and
    /// the transport holds the peer back, since something would be shed for them. That gives what is queued time to
    /// drain, and hoarders time to be found.
    #[cfg(any(feature = "driver", feature = "handles"))]
    #[inline]
    pub(crate) fn room_to_decode(&mut self, len: usize) -> usize {
        let Some(memory) = self.streams.memory_mut() else {
            return usize::MAX;
        };
        let (terms, deferred_at) = (memory.account.terms(), memory.input_deferred_at.take());
        if terms.is_roomy || terms.is_alone || memory.account.is_hoarder() {
            return usize::MAX;
        }
        // Copy buffers have room to spare, and the frame that spends the last work may have as much again.
        let work = terms.portion(16).min(16 * len).max(LEAST_WORK);
        if self.streams.claim(2 * (len + work), Claim::Input) {
            return work;
        }
        let since = deferred_at.unwrap_or(self.now);
        if let Some(memory) = self.streams.memory_mut() {
            memory.input_deferred_at = Some(since);
        }
        self.liveness.note_alive_at(self.now);
        if self.now < since + LONGEST_DEFERRAL {
            0
        } else {
            usize::MAX
        }
    }

    /// Brings the reservation in line with what is held, of which the wire has `wire_held`.
    pub(crate) fn settle(&mut self, wire_held: usize) {
        self.note_wire_held(wire_held);
        let is_look_due = self.streams.advance_account();
        if is_look_due && let Some(hoards) = self.streams.watched_hoards() {
            self.shed_stalled_streams(&hoards);
        }
        if !self.streams.settle(is_look_due) && !self.shed_for(0, Claim::Upkeep) {
            self.end_if_overhead_is_hoarded();
        }
    }

    /// A closed connection has no deadline, so it gives memory back as its last streams are released.
    #[inline]
    pub(crate) fn settle_if_closed(&mut self) {
        if self.streams.has_budget() && self.is_closed() {
            self.shed_unread_above_share();
            self.streams.release_spare_memory();
            self.streams.settle(true);
        }
    }

    /// Nothing watches a closed connection, so a peer could leave its hoard behind and come again.
    fn shed_unread_above_share(&mut self) {
        let is_too_much = |engine: &mut Self| {
            let unread = engine.streams.stats().queued_to_read as usize;
            let memory = engine.streams.memory_mut();
            memory.is_some_and(|it| it.account.is_in_the_way(unread))
        };
        if is_too_much(self) {
            for hoard in self.streams.hoards() {
                if is_too_much(self) {
                    self.shed(hoard.slot);
                }
            }
        }
    }

    /// Fails the stream and drops its bytes, with an error that names the budget.
    #[cold]
    pub(crate) fn shed(&mut self, slot: Slot) {
        self.streams.forget_offer(slot);
        let Some(stream) = self.streams.get(slot) else {
            return;
        };
        let (state, is_needed) = (stream.state, stream.is_needed());
        let is_unaccepted = state.handles == Handles::Unaccepted;
        if state.is_over() && stream.unread_len() == 0 && !is_unaccepted {
            return;
        }
        let (loss, event) = match (is_unaccepted, stream.unread_len()) {
            (true, _) => (Loss::Refusal, Event::Discard),
            (false, 0) => (Loss::Reset, Event::Reset),
            (false, _) => (Loss::Reset, Event::Shed),
        };
        let Some(error) = self.lose(loss) else {
            return;
        };
        if state.handles == Handles::None && (is_needed || state.is_half_closed_orphan()) {
            self.connection.note_unreported_loss(&error);
        }
        self.streams.apply(slot, event, Some(error));
    }

    /// Sheds streams until the connection holds less than before with `more`, and says whether it may hold that.
    #[cold]
    fn shed_for(&mut self, more: usize, claim: Claim) -> bool {
        self.compact();
        if self.streams.claim(more, claim) {
            return true;
        }
        let held = self.streams.held();
        self.note_hoarding();
        let target = held.saturating_sub(more + held / MARGIN_DIVISOR);
        for hoard in self.streams.hoards() {
            if hoard.at_once > 0 {
                self.shed(hoard.slot);
            }
            if self.streams.held() <= target && self.streams.claim(more, claim) {
                return true;
            }
        }
        self.streams.claim(more, claim)
    }

    fn shed_stalled_streams(&mut self, hoards: &[Hoard]) {
        // Streams that only pin much are spared if copying them is enough.
        self.compact();
        let Some(Memory { account, .. }) = self.streams.memory_mut() else {
            return;
        };
        let (is_stuck, share) = (account.is_stuck(), account.terms().share);
        let stalled = hoards.iter().take_while(|it| it.is_stalled);
        let mut stalled_bytes: usize = stalled.clone().map(|it| it.in_all).sum();
        // What the application has yet to release counts as gone.
        let mut going = 0;
        for hoard in stalled {
            // A few quiet streams are not to blame for what the busy ones hold.
            if stalled_bytes <= share / 2 || !self.is_in_the_way(going) {
                break;
            }
            stalled_bytes -= hoard.in_all;
            self.shed(hoard.slot);
            going += hoard.in_all - hoard.at_once;
            if is_stuck {
                self.note_hoarding();
            }
        }
        self.compact();
        // A stream is not freed before its reset is sent.
        let is_blocked = self
            .outbox
            .blocked_since()
            .is_some_and(|at| at + BLOCKED_TIME <= self.now);
        if is_stuck && is_blocked && self.is_in_the_way(0) {
            self.end_for_room();
        } else if is_stuck && self.is_in_the_way(going) {
            self.end_if_overhead_is_hoarded();
        }
        self.streams.start_watch();
    }

    /// Gives back what is not held, and says whether the connection is still in the way without `going` bytes.
    fn is_in_the_way(&mut self, going: usize) -> bool {
        let held = self.streams.held();
        self.streams.memory_mut().is_some_and(|memory| {
            memory.account.release_surplus(held);
            memory.account.is_in_the_way(held.saturating_sub(going))
        })
    }

    fn note_hoarding(&mut self) {
        if let Some(memory) = self.streams.memory_mut() {
            memory.account.note_hoarding();
        }
    }

    /// Only the connection's end frees a batch that is out, replies, or an unfinished header block.
    fn end_if_overhead_is_hoarded(&mut self) {
        let is_hoarded = self.streams.memory_mut().is_some_and(|memory| {
            let overhead = memory.outside.wire + memory.outside.batch;
            memory.account.is_above_share(overhead)
        });
        if is_hoarded {
            self.end_for_room();
        }
    }

    fn end_for_room(&mut self) {
        if !self.is_closed()
            && let Some(error) = self.lose(Loss::Connection)
        {
            self.terminate(error);
        }
    }

    fn compact(&mut self) {
        self.outbox.release_spare_memory();
        self.streams.compact();
        if let Some(memory) = self.streams.memory_mut() {
            memory.outside.batch = self.outbox.footprint();
        }
    }

    fn lose(&mut self, loss: Loss) -> Option<Error> {
        let error = self.streams.memory_mut()?.account.lose(loss);
        Some(error.with_code(P::OVERLOAD_CODE))
    }
}
