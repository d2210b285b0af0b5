//! What lies between the public traits and a wire: the steps of `poll_action`, `receive` and `tick`, and the
//! layers above the engine, which are negotiation and buffered reads.
//!
//! A new wire implements [`Wire`], a [`Policy`] and a [`FrameWriter`](crate::engine::FrameWriter). Then
//! [`implement_machine!`] gives it [`Machine`](crate::Machine) and [`Streams`](crate::Streams).

mod buffered;
#[cfg(feature = "testing")]
pub(crate) mod describe;
mod input;
pub(crate) mod machine;
mod negotiation;
mod public;
mod reading;
mod search;
mod writing;

use core::time::Duration;

pub(crate) use input::Input;
pub(crate) use public::implement_machine;

use self::buffered::Searches;
use self::negotiation::Negotiations;
use crate::batch::Batch;
use crate::engine::{Engine, Policy, Sender};
use crate::error::Error;
use crate::key::StreamKey;
use crate::time::Time;
use crate::urgency::Urgency;

/// A protocol that multiplexes streams.
pub(crate) trait Wire {
    type Policy: Policy<WireState: SendRules>;

    fn engine(&self) -> &Engine<Self::Policy>;

    fn layers(&self) -> &Layers;

    fn mux(&mut self) -> Mux<'_, Self::Policy>;

    /// The protocol and the role, for the report of a hang.
    #[cfg(feature = "testing")]
    fn name(&self) -> &'static str;

    /// Consumes all of `input`, or else its work. An error ends the connection.
    fn read_frames(&mut self, input: &mut Input<'_>) -> Result<(), Error>;

    /// Whether the input so far stops within a frame.
    fn is_within_frame(&self) -> bool;

    /// Makes frames until the batch is full or there are none.
    fn write_frames(&mut self, batch: &mut Batch);

    fn begin_close(&mut self, timeout: Duration);

    fn limit_peer_streams(&mut self, limit: u32);

    fn change_urgency(&mut self, key: StreamKey, urgency: Urgency) {
        self.mux().engine.streams.set_urgency(key, urgency);
    }

    /// The next deadline that the engine does not know of.
    #[inline]
    fn next_timeout(&self) -> Option<Time> {
        None
    }

    /// Comes at each tick, before the engine acts on its own deadlines.
    fn expire(&mut self) {}

    /// Comes before the engine learns that the peer's input has ended.
    fn note_end_of_input(&mut self) {}

    /// At least the heap that the wire holds for no stream, beyond what every connection does.
    fn footprint(&self) -> usize;

    /// Drops what a connection that reads and writes no more frames has no use for.
    fn release_frame_memory(&mut self);

    /// The connection has gone idle.
    fn release_spare_memory(&mut self) {}
}

/// What a wire's state for a stream allows its send half. By default that is any number of bytes.
pub(crate) trait SendRules: Sized {
    #[inline]
    fn check_write(sender: &Sender<'_, Self>, _len: usize) -> Result<(), Error> {
        sender.check_open()
    }

    #[inline]
    fn note_write(&mut self, _len: usize) {}

    #[inline]
    fn check_finish(sender: &Sender<'_, Self>) -> Result<(), Error> {
        sender.check_open()
    }

    fn takes_any_length(&self) -> bool {
        true
    }
}

/// The state of the layers above the engine. It is kept apart from the streams, so that a stream which uses
/// neither layer pays nothing.
#[derive(Debug, Default)]
pub(crate) struct Layers {
    negotiations: Negotiations,
    searches: Searches,
}

/// An engine with its layers, borrowed for one call.
pub(crate) struct Mux<'a, P: Policy> {
    pub(crate) engine: &'a mut Engine<P>,
    pub(crate) layers: &'a mut Layers,
}
