//! Pending events, kept as bits so that they cannot pile up.

use super::table::Table;
use crate::engine::chain::Chain;
use crate::engine::stream::Stream;
use crate::key::{Slot, StreamKey};
use crate::streams::Event;

// A stream's events, in the order in which they are given.
pub(super) const ADMITTED: u8 = 1;
pub(super) const FLUSHED: u8 = 1 << 1;
/// For calls that wait while the stream is on hold. It is ahead of the [`WRITABLE`] that comes with it, which a
/// driver may be slower to pass on.
pub(super) const HOLD: u8 = 1 << 2;
pub(super) const WRITABLE: u8 = 1 << 3;
pub(super) const READABLE: u8 = 1 << 4;
pub(super) const ENDED: u8 = 1 << 5;

// The connection's events.
pub(super) const INCOMING: u8 = 1;
pub(in crate::engine) const PONG: u8 = 1 << 1;
pub(in crate::engine) const SETTINGS: u8 = 1 << 2;
pub(super) const DRAINING: u8 = 1 << 3;

#[derive(Debug, Default)]
pub(super) struct Events {
    connection: u8,
    /// The streams that have events.
    streams: Chain<1>,
    /// The streams that have everything framed, and get [`FLUSHED`] at the next flush.
    flush_waiters: Chain<1>,
}

impl Events {
    #[inline]
    pub(super) fn announce(&mut self, kinds: u8) {
        self.connection |= kinds;
    }

    #[inline]
    pub(super) fn raise(&mut self, slot: Slot, stream: &mut Stream, kinds: u8) {
        if kinds != 0 && stream.state.has_handle() {
            stream.events |= kinds;
            // The layer that holds the stream may be waiting for a flush, and cannot outlive the stream.
            if stream.state.on_hold && kinds & (FLUSHED | ENDED) != 0 {
                stream.events |= HOLD | WRITABLE;
            }
            self.streams.join(0, slot);
        }
    }

    #[inline]
    pub(super) fn await_flush(&mut self, slot: Slot) {
        self.flush_waiters.join(0, slot);
    }

    #[inline]
    pub(super) fn pop_flush_waiter(&mut self) -> Option<Slot> {
        self.flush_waiters.pop_front(0)
    }

    #[inline]
    pub(super) fn pop<W: Default>(
        &mut self,
        table: &mut Table<W>,
        hold_event: impl FnOnce(StreamKey) -> Event,
    ) -> Option<Event> {
        if self.connection != 0 {
            return Some(match take_lowest(&mut self.connection) {
                INCOMING => Event::Incoming,
                PONG => Event::Pong,
                SETTINGS => Event::Settings,
                _ => Event::Draining,
            });
        }
        let key = table.key(self.streams.front(0)?)?;
        let pending = &mut table.get_mut(key.slot)?.stream.events;
        let kind = take_lowest(pending);
        if *pending == 0 {
            self.streams.pop_front(0);
        }
        Some(match kind {
            ADMITTED => Event::Admitted(key),
            FLUSHED => Event::Flushed(key),
            HOLD => hold_event(key),
            WRITABLE => Event::Writable(key),
            READABLE => Event::Readable(key),
            _ => Event::Ended(key),
        })
    }

    #[inline]
    pub(super) fn forget(&mut self, slot: Slot) {
        self.streams.remove(slot);
        self.flush_waiters.remove(slot);
    }

    #[cfg(debug_assertions)]
    pub(super) fn has_events(&self, slot: Slot) -> bool {
        self.streams.contains(slot)
    }

    #[cfg(debug_assertions)]
    pub(super) fn is_flush_waiter(&self, slot: Slot) -> bool {
        self.flush_waiters.contains(slot)
    }

    pub(super) fn shrink_to(&mut self, slots: usize) {
        self.streams.shrink_to(slots);
        self.flush_waiters.shrink_to(slots);
    }
}

impl Stream {
    /// The events for a writer that waits to write or to flush. It waits no more after this.
    pub(super) fn take_writer_events(&mut self) -> u8 {
        let flushed = if self.send.set_flush_wanted(false) {
            FLUSHED
        } else {
            0
        };
        flushed | if self.send.unblock() { WRITABLE } else { 0 }
    }
}

#[inline]
fn take_lowest(bits: &mut u8) -> u8 {
    let lowest = *bits & bits.wrapping_neg();
    *bits ^= lowest;
    lowest
}
