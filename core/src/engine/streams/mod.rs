//! All streams of a connection, and the lists and counters that follow from their states.
//!
//! A stream's state changes in [`reconcile`] alone, and that is also where its slot is freed. Reads, writes and
//! deliveries change no state, and go through a [`Sender`] or a [`Receiver`].

mod admission;
mod events;
mod hoards;
mod ids;
#[cfg(debug_assertions)]
mod invariants;
mod limits;
mod memory;
mod receiver;
pub(super) mod reconcile;
mod scheduler;
mod sender;
pub(super) mod stalls;
mod table;
mod turns;
mod usual;
mod windows;

use alloc::boxed::Box;
use core::task::Poll;

pub(super) use events::{PONG, SETTINGS};
pub(super) use hoards::Hoard;
pub(crate) use limits::Place;
pub(super) use memory::Memory;
pub(crate) use receiver::Receiver;
pub(crate) use sender::Sender;
pub(super) use turns::Task;
pub(crate) use turns::Turn;

use self::events::{Events, HOLD, READABLE, WRITABLE};
use self::limits::Limits;
use self::scheduler::Scheduler;
use self::stalls::Stalls;
use self::table::Table;
use super::activity::Activity;
use super::flow::{Flow, FlowRules};
use super::growth::Growth;
use super::policy::Policy;
use super::queue::Pool;
use super::stream::Stream;
use super::stream::state::{Event, Lifecycle};
use crate::error::Error;
use crate::key::{ConnectionId, Slot, StreamId, StreamKey};
use crate::settings::Settings;
use crate::stats::ConnectionStats;
use crate::time::Time;

#[derive(Debug)]
pub(crate) struct StreamSet<P: Policy> {
    table: Table<P::WireState>,
    parts: Parts,
    policy: P,
}

/// What is borrowed beside one stream of the table.
#[derive(Debug)]
struct Parts {
    now: Time,
    activity: Activity,
    limits: Limits,
    scheduler: Scheduler,
    events: Events,
    stalls: Stalls,
    flow: Flow,
    growth: Growth,
    pool: Pool,
    /// Only a connection with a budget counts its memory.
    memory: Option<Box<Memory>>,
    totals: Totals,
    low_watermark: usize,
    high_watermark: usize,
    waits_for_credit: bool,
    #[cfg(debug_assertions)]
    calls_since_check: usize,
}

/// But for the first, these mean what their namesakes in [`ConnectionStats`] do.
#[derive(Debug, Default)]
struct Totals {
    /// Payload that has been written or read.
    passed: u64,
    queued_to_send: u64,
    queued_to_read: u64,
    refused_streams: u64,
    turned_away_streams: u64,
    stalled_streams: u64,
    discarded_streams: u64,
    opened_streams: u64,
    accepted_streams: u64,
    local_resets: u64,
    peer_resets: u64,
    lost_streams: u64,
    rejected_requests: u64,
}

impl<P: Policy> StreamSet<P> {
    pub(super) fn new(
        machine: ConnectionId,
        settings: &Settings,
        rules: FlowRules,
        policy: P,
    ) -> Self {
        Self {
            table: Table::new(machine),
            parts: Parts {
                now: Time::ZERO,
                activity: Activity::new(),
                limits: Limits::new(settings, P::HOLDS_BACK_ACCEPTS),
                scheduler: Scheduler::default(),
                events: Events::default(),
                stalls: Stalls::default(),
                flow: Flow::new(settings, rules),
                growth: Growth::new(settings, rules),
                pool: Pool::default(),
                memory: Memory::new(settings),
                totals: Totals::default(),
                low_watermark: settings.low_watermark,
                high_watermark: settings.high_watermark,
                waits_for_credit: settings.wait_for_credit,
                #[cfg(debug_assertions)]
                calls_since_check: 0,
            },
            policy,
        }
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&Stream> {
        Some(&self.table.get(slot)?.stream)
    }

    #[cfg(any(feature = "driver", feature = "handles"))]
    pub(super) fn high_watermark(&self) -> usize {
        self.parts.high_watermark
    }

    /// A stream, and what the wire keeps for it.
    #[inline]
    pub(crate) fn entry(&self, slot: Slot) -> Option<(&Stream, &P::WireState)> {
        let entry = self.table.get(slot)?;
        Some((&entry.stream, &entry.wire_state))
    }

    #[inline]
    pub(crate) fn entry_mut(&mut self, slot: Slot) -> Option<(&Stream, &mut P::WireState)> {
        let entry = self.table.get_mut(slot)?;
        Some((&entry.stream, &mut entry.wire_state))
    }

    /// [`entry`](Self::entry) for a key of the application.
    #[inline]
    pub(crate) fn lookup(&self, key: StreamKey) -> Result<(&Stream, &P::WireState), Error> {
        let entry = self.table.lookup(key)?;
        Ok((&entry.stream, &entry.wire_state))
    }

    #[inline]
    pub(crate) fn lookup_mut(
        &mut self,
        key: StreamKey,
    ) -> Result<(&Stream, &mut P::WireState), Error> {
        let entry = self.table.lookup_mut(key)?;
        Ok((&entry.stream, &mut entry.wire_state))
    }

    /// The key of the stream that is in the slot now.
    pub(crate) fn key(&self, slot: Slot) -> Option<StreamKey> {
        self.table.key(slot)
    }

    /// The stream with this id, even if a reset is queued for it.
    #[inline]
    pub(crate) fn find(&self, id: StreamId) -> Option<Slot> {
        self.table.find(id)
    }

    #[inline]
    pub(crate) fn find_open(&self, id: StreamId) -> Option<Slot> {
        let slot = self.table.find(id)?;
        (self.get(slot)?.state.lifecycle == Lifecycle::Open).then_some(slot)
    }

    /// Every slot, vacant or not. For what happens to a whole connection, never for a single frame.
    pub(crate) fn all_slots(&self) -> impl Iterator<Item = Slot> + use<P> {
        self.table.all_slots()
    }

    #[inline]
    pub(crate) fn policy(&self) -> &P {
        &self.policy
    }

    pub(crate) fn policy_mut(&mut self) -> &mut P {
        &mut self.policy
    }

    /// Fails the stream, and tells the peer if it knows of it.
    pub(crate) fn reset(&mut self, slot: Slot, error: Error) {
        self.apply(slot, Event::Reset, Some(error));
    }

    /// Like [`reset`](Self::reset), but what is queued goes first.
    pub(crate) fn reset_after_drain(&mut self, slot: Slot, error: Error) {
        self.apply(slot, Event::ResetAfterDrain, Some(error));
    }

    /// Resets a stream that has sent its FIN and that nobody reads, which is no failure.
    pub(crate) fn reset_unread(&mut self, slot: Slot) {
        self.apply(slot, Event::Reset, None);
    }

    /// Ends the stream with nothing sent. Without an `error`, nothing is lost by that.
    pub(crate) fn close(&mut self, slot: Slot, error: Option<Error>) {
        self.apply(slot, Event::Close, error);
    }

    /// Has a half-closed orphan count against no stream limit.
    pub(crate) fn exempt(&mut self, slot: Slot) {
        self.apply(slot, Event::Exempt, None);
    }

    /// Takes the stream for a layer above the engine, or gives it back.
    pub(crate) fn set_hold(&mut self, slot: Slot, on_hold: bool) {
        self.apply(
            slot,
            if on_hold { Event::Hold } else { Event::Unhold },
            None,
        );
    }

    #[inline(always)]
    pub(crate) fn release_send(&mut self, key: StreamKey) {
        if self.table.lookup(key).is_ok() {
            self.apply_release_send(key.slot);
        }
    }

    #[inline(always)]
    pub(crate) fn release_recv(&mut self, key: StreamKey) {
        if self.table.lookup(key).is_ok() {
            self.apply_release_recv(key.slot);
        }
    }

    pub(crate) fn ended(&self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = &self.table.lookup(key)?.stream;
        match &stream.error {
            Some(error) => Poll::Ready(Err(error.clone())),
            None if stream.state.is_over() => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }

    /// A layer above the engine has something for the stream's reader, such as a response.
    #[inline]
    pub(crate) fn wake_reader(&mut self, slot: Slot) {
        self.raise(slot, READABLE);
    }

    /// Wakes every call that may be waiting for the layer that holds the stream.
    pub(crate) fn wake_held(&mut self, slot: Slot) {
        self.raise(slot, HOLD | READABLE | WRITABLE);
    }

    /// `hold_event` makes the event that tells of [`wake_held`](Self::wake_held).
    #[inline]
    pub(crate) fn poll_event(
        &mut self,
        hold_event: impl FnOnce(StreamKey) -> crate::Event,
    ) -> Option<crate::Event> {
        self.parts.events.pop(&mut self.table, hold_event)
    }

    /// Raises [`PONG`] or [`SETTINGS`].
    pub(super) fn announce(&mut self, kinds: u8) {
        self.parts.events.announce(kinds);
    }

    #[inline]
    pub(super) fn activity(&self) -> &Activity {
        &self.parts.activity
    }

    #[inline]
    pub(super) fn activity_mut(&mut self) -> &mut Activity {
        &mut self.parts.activity
    }

    /// Takes the time, and starts the timers that were asked for without it.
    #[inline]
    pub(super) fn arm(&mut self, now: Time) {
        self.parts.now = now;
        self.parts.activity.arm(now);
        self.parts.limits.arm(now);
        self.parts.stalls.arm(&mut self.table, now);
        self.policy.arm(now);
    }

    pub(super) fn queued_to_send(&self) -> u64 {
        self.parts.totals.queued_to_send
    }

    pub(super) fn count_turned_away(&mut self) {
        self.parts.totals.turned_away_streams += 1;
    }

    pub(super) fn count_stalled(&mut self) {
        self.parts.totals.stalled_streams += 1;
    }

    pub(super) fn count_opened(&mut self) {
        self.parts.totals.opened_streams += 1;
    }

    pub(super) fn count_local_reset(&mut self) {
        self.parts.totals.local_resets += 1;
    }

    pub(crate) fn count_peer_reset(&mut self) {
        self.parts.totals.peer_resets += 1;
    }

    pub(crate) fn count_rejection(&mut self) {
        self.parts.totals.rejected_requests += 1;
    }

    /// For a stream that is about to fail with its connection.
    pub(super) fn count_lost(&mut self, slot: Slot) {
        let is_running = |it: &Stream| it.state.lifecycle == Lifecycle::Open && it.error.is_none();
        self.parts.totals.lost_streams += u64::from(self.get(slot).is_some_and(is_running));
    }

    /// All but what the transport and the pings tell.
    pub(super) fn stats(&self) -> ConnectionStats {
        let Parts { limits, totals, .. } = &self.parts;
        ConnectionStats {
            own_streams: limits.count(Place::OwnOpen) + limits.count(Place::Admitted),
            peer_streams: limits.peer_streams(),
            waiting_to_open: limits.count(Place::Queued),
            waiting_for_accept: limits.unaccepted(),
            credit_stalls: self.parts.scheduler.credit_stalls(),
            window_growth: self.parts.growth.charged(),
            queued_to_send: totals.queued_to_send,
            queued_to_read: totals.queued_to_read,
            refused_streams: totals.refused_streams,
            turned_away_streams: totals.turned_away_streams,
            stalled_streams: totals.stalled_streams,
            discarded_streams: totals.discarded_streams,
            opened_streams: totals.opened_streams,
            accepted_streams: totals.accepted_streams,
            local_resets: totals.local_resets,
            peer_resets: totals.peer_resets,
            lost_streams: totals.lost_streams,
            rejected_requests: totals.rejected_requests,
            ..ConnectionStats::default()
        }
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.parts.pool.release_spare_memory();
        self.parts.growth.release_spare_memory();
        if let Some(slots) = self.table.shrink() {
            self.parts.limits.shrink_to(slots);
            self.parts.scheduler.shrink_to(slots);
            self.parts.events.shrink_to(slots);
            self.parts.stalls.shrink_to(slots);
            self.policy.shrink_to(slots);
            if let Some(memory) = &mut self.parts.memory {
                memory.shrink_to(slots);
            }
        }
    }

    #[inline]
    fn raise(&mut self, slot: Slot, kinds: u8) {
        if let Some(entry) = self.table.get_mut(slot) {
            self.parts.events.raise(slot, &mut entry.stream, kinds);
        }
    }
}
