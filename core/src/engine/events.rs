//! Pending events, kept as bits so that they cannot pile up.

use super::Engine;
use super::chain::Chain;
use super::stream::{Gate, Owner, Stream};
use crate::error::Error;
use crate::key::Slot;
use crate::streams::Event;

pub(super) const ADMITTED: u8 = 1;
pub(super) const FLUSHED: u8 = 1 << 1;
/// Ahead of the [`WRITABLE`] that comes with it, which a driver may be slower to pass on.
pub(super) const NEGOTIATED: u8 = 1 << 2;
pub(super) const WRITABLE: u8 = 1 << 3;
pub(super) const READABLE: u8 = 1 << 4;
pub(super) const ENDED: u8 = 1 << 5;

#[derive(Debug, Default)]
pub(super) struct Events {
    pub(super) streams: Chain<1>,
    pub(super) incoming: bool,
    pub(super) pong: bool,
    pub(super) settings: bool,
    pub(super) settings_awaited: bool,
}

impl Events {
    #[inline]
    pub(super) fn raise<S>(&mut self, slot: Slot, stream: &mut Stream<S>, kinds: u8) {
        if kinds != 0 && stream.owner != Owner::Unaccepted && stream.is_held() {
            stream.events |= kinds;
            if stream.gate != Gate::Open && kinds & (FLUSHED | ENDED) != 0 {
                stream.events |= NEGOTIATED | WRITABLE;
            }
            self.streams.join(0, slot);
        }
    }

    /// Raises whatever a writer of the stream may be waiting for.
    pub(super) fn raise_for_writer<S>(&mut self, slot: Slot, stream: &mut Stream<S>) {
        let kinds = [
            (stream.is_unframed(), ADMITTED),
            (core::mem::take(&mut stream.send.flush_wanted), FLUSHED),
            (core::mem::take(&mut stream.send.blocked), WRITABLE),
        ];
        for (waiting, kind) in kinds {
            self.raise(slot, stream, if waiting { kind } else { 0 });
        }
    }
}

impl<S: Default> Engine<S> {
    /// The protocol has something of its own for the stream's reader.
    pub(crate) fn announce_head(&mut self, slot: Slot) {
        if let Some(stream) = self.table.get_mut(slot) {
            self.events.raise(slot, stream, READABLE);
        }
    }

    pub(crate) fn announce_settings(&mut self) {
        (self.events.settings, self.events.settings_awaited) = (true, false);
    }

    /// Promises an [`Event::Settings`], unless the connection has ended already.
    pub(crate) fn await_settings(&mut self) -> Result<(), Error> {
        self.events.settings_awaited = true;
        self.life.no_writes.clone().map_or(Ok(()), Err)
    }

    #[inline]
    pub(crate) fn poll_event(&mut self) -> Option<Event> {
        let events = &self.events;
        if events.incoming | events.pong | events.settings {
            return self.take_connection_event();
        }
        self.take_stream_event(events.streams.front(0)?)
    }

    #[cold]
    fn take_connection_event(&mut self) -> Option<Event> {
        if core::mem::take(&mut self.events.incoming) {
            return Some(Event::Incoming);
        }
        if core::mem::take(&mut self.events.pong) {
            return Some(Event::Pong);
        }
        core::mem::take(&mut self.events.settings).then_some(Event::Settings)
    }

    #[inline]
    fn take_stream_event(&mut self, slot: Slot) -> Option<Event> {
        let key = self.table.key(slot)?;
        let pending = &mut self.table.get_mut(slot)?.events;
        let lowest = *pending & pending.wrapping_neg();
        *pending ^= lowest;
        if *pending == 0 {
            self.events.streams.pop_front(0);
        }
        Some(match lowest {
            ADMITTED => Event::Admitted(key),
            FLUSHED => Event::Flushed(key),
            WRITABLE => Event::Writable(key),
            READABLE => Event::Readable(key),
            NEGOTIATED => Event::Negotiated(key),
            _ => Event::Ended(key),
        })
    }
}
