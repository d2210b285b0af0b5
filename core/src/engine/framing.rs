//! The one order in which frames are made, and what making one does to its stream.

use super::Engine;
use super::pings::Ping;
use super::policy::Policy;
use super::stream::state::SendState;
use super::streams::{Task, Turn};
use super::tuning::Link;
use crate::batch::Batch;
use crate::error::Error;
use crate::key::{Slot, StreamId};
use crate::trace::note_reset;

/// What the wire can take at this moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    pub(crate) may_open: bool,
    /// Whether a graceful close that has no streams left may go on to its end.
    pub(crate) may_close: bool,
    /// The most payload for the next turn; 0 if the connection has no credit.
    pub(crate) max_data: usize,
}

/// What a wire has sent to open a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opening {
    pub(crate) id: StreamId,
    pub(crate) has_fin: bool,
    /// The connection can open no more streams.
    pub(crate) is_last_id: bool,
}

/// Encodes frames for the engine, which itself records that they are made. `W` is [`Policy::WireState`].
pub(crate) trait FrameWriter<W> {
    fn ping(&mut self, ping: Ping, batch: &mut Batch);

    /// For a stream, or with id 0 for the connection.
    fn window_update(&mut self, id: StreamId, increment: u32, batch: &mut Batch);

    /// Gives the stream its id. An error fails the stream, of which nothing may be in the batch then.
    fn opening(&mut self, turn: Turn<'_, W>, batch: &mut Batch) -> Result<Opening, Error>;

    /// What the wire has asked to send ahead of the stream's data. True if that carries the FIN.
    fn leading(&mut self, turn: Turn<'_, W>, batch: &mut Batch) -> bool;

    /// `len` bytes, which may be none: for each frame its header, and then [`Turn::put_payload`].
    fn data(&mut self, turn: Turn<'_, W>, len: usize, has_fin: bool, batch: &mut Batch);

    fn reset(&mut self, turn: Turn<'_, W>, batch: &mut Batch);

    /// The connection's last frame. `error` is why it is not ending gracefully. With `cuts_streams` it needs an error
    /// code in any case, since no end of input will follow.
    fn go_away(&mut self, error: Option<&Error>, cuts_streams: bool, batch: &mut Batch);
}

impl<P: Policy> Engine<P> {
    /// Has `writer` make what is due next. False if nothing is.
    #[inline]
    pub(crate) fn write_next(
        &mut self,
        writer: &mut impl FrameWriter<P::WireState>,
        allowance: Allowance,
        batch: &mut Batch,
    ) -> bool {
        if !self.makes_frames() {
            return false;
        }
        self.streams
            .precedence_mut()
            .advance(self.now, &mut self.pings);
        if self.write_ping(writer, batch) {
            return true;
        }
        if let Some(increment) = self.streams.take_connection_update() {
            writer.window_update(StreamId(0), increment, batch);
            self.outbox.hasten_flush();
        } else if let Some((slot, task)) = self
            .streams
            .next_task(allowance.may_open, allowance.max_data.min(batch.limit()))
        {
            self.write_task(slot, task, writer, batch);
        } else {
            return self.write_last_frames(writer, allowance.may_close, batch);
        }
        true
    }

    #[inline]
    fn write_task(
        &mut self,
        slot: Slot,
        task: Task,
        writer: &mut impl FrameWriter<P::WireState>,
        batch: &mut Batch,
    ) {
        let Some(turn) = self.streams.turn(slot, &mut self.outbox) else {
            return;
        };
        match task {
            Task::Data { len, has_fin } => {
                writer.data(turn, len, has_fin, batch);
                if len > 0 {
                    self.pings.note_payload();
                }
                self.end_turn(slot, has_fin);
                if self.streams.ends_batch(batch.len()) {
                    batch.seal();
                }
            }
            Task::Leading => {
                let has_fin = writer.leading(turn, batch);
                self.end_turn(slot, has_fin);
            }
            Task::Opening => match writer.opening(turn, batch) {
                Ok(opening) => {
                    self.streams.note_opened(slot, opening.id);
                    self.streams.count_opened();
                    self.end_turn(slot, opening.has_fin);
                    if opening.is_last_id {
                        self.run_out_of_ids();
                    }
                }
                Err(error) => self.streams.close(slot, Some(error)),
            },
            Task::WindowUpdate => self.write_window_update(slot, writer, batch),
            Task::Reset => {
                match turn.stream().error() {
                    Some(error) => note_reset(turn.stream().id(), error),
                    None => note_reset(turn.stream().id(), &"nobody reads the stream"),
                }
                let stream = turn.stream();
                let is_failure =
                    stream.error().is_some() || stream.state.send != SendState::FinSent;
                writer.reset(turn, batch);
                if is_failure {
                    self.streams.count_local_reset();
                }
                self.streams.close(slot, None);
                self.outbox.hasten_flush();
            }
        }
    }

    fn write_window_update(
        &mut self,
        slot: Slot,
        writer: &mut impl FrameWriter<P::WireState>,
        batch: &mut Batch,
    ) {
        let link = Link {
            now: self.now,
            idle: self.arrivals.idle(self.now),
            hold: self.outbox.hold(),
            pings: &mut self.pings,
        };
        let increment = self.streams.take_due_update(slot, link);
        // A ping that the tuning has asked for goes first, or its answer would wait behind the new credit's data.
        self.write_ping(writer, batch);
        if let Some(stream) = self.streams.get(slot).filter(|_| increment > 0) {
            writer.window_update(stream.id(), increment, batch);
        }
        self.outbox.hasten_flush();
    }

    #[inline]
    fn write_ping(
        &mut self,
        writer: &mut impl FrameWriter<P::WireState>,
        batch: &mut Batch,
    ) -> bool {
        let is_answerable = self.connection.reads_frames();
        let Some(ping) = is_answerable.then(|| self.pings.take(self.now)).flatten() else {
            return false;
        };
        writer.ping(ping, batch);
        self.outbox.hasten_flush();
        true
    }

    #[inline(always)]
    fn end_turn(&mut self, slot: Slot, has_fin: bool) {
        if has_fin {
            self.outbox.note_payload();
            if self.streams.get(slot).is_some_and(P::needs_fin_confirmed) {
                self.pings.note_payload();
            }
            self.streams.note_fin_sent(slot);
        }
        self.streams.end_turn(slot, &mut self.outbox);
    }
}
