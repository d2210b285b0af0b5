//! Actions: how a batch goes out to the driver, and what its writing and flushing mean for the streams.

use core::task::Poll;

use super::Engine;
use super::outbox::Start;
use super::policy::Policy;
use super::stream::Stream;
use crate::batch::Batch;
use crate::error::Error;
use crate::key::StreamKey;
use crate::machine::Action;

impl<P: Policy> Engine<P> {
    pub(crate) fn set_vectored(&mut self, vectored: bool) {
        self.outbox.set_vectored(vectored);
    }

    /// A wire's own reply is in the batch, and the peer may be waiting for it.
    pub(crate) fn hasten_flush(&mut self) {
        self.outbox.hasten_flush();
    }

    #[inline]
    pub(crate) fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        self.streams
            .flush(key, &mut self.outbox, self.connection.output_error())
    }

    /// Whether all that the stream was given is flushed.
    pub(crate) fn is_flushed(&self, stream: &Stream) -> bool {
        !stream.owes_frames() && self.outbox.has_flushed(stream.send.last_batch())
    }

    /// Whether an action is out.
    pub(crate) fn waits_for_transport(&self) -> bool {
        self.outbox.blocked_since().is_some()
    }

    #[inline]
    pub(crate) fn start_action(&mut self) -> Start {
        self.streams.activity_mut().note_poll();
        let streams = &mut self.streams;
        self.outbox
            .start_action(self.id, self.now, |len| streams.claim_batch(len))
    }

    /// Whether the wire need not be asked for frames, as after the write and the flush of a lone message.
    #[inline]
    pub(crate) fn is_out_of_frames(&self) -> bool {
        self.streams.activity().is_out_of_frames(self.now) && self.connection.is_open()
    }

    /// Takes the batch of [`Start::Fill`] back.
    #[inline]
    pub(crate) fn finish_action(&mut self, batch: Batch) -> Option<Action> {
        self.streams.activity_mut().note_poll();
        if batch.has_room() {
            self.streams.activity_mut().note_out_of_frames(self.now);
        }
        let action = self
            .outbox
            .finish_action(batch, !self.makes_frames(), self.now);
        if let Some(Action::NeedWrite(batch)) = &action {
            self.streams.activity_mut().note_bytes(batch.len());
        }
        action
    }

    /// Whether payload has waited for the transport for so long that only the peer can be the cause.
    #[inline]
    pub(crate) fn is_write_held_up(&self) -> bool {
        self.outbox.is_held_up(self.now)
    }

    /// The driver has come for a timer, and retries its write while it is here.
    pub(crate) fn note_driver_visit(&mut self) {
        self.outbox.note_visit(self.now);
    }

    #[inline]
    pub(crate) fn write_done(&mut self, batch: Batch) {
        if batch.machine() != self.id {
            return;
        }
        let Some(len) = self.outbox.write_done(batch) else {
            return;
        };
        if len > 0 {
            self.liveness.note_sent(len);
            self.note_transport_progress(len);
            self.retire_frames();
        }
        self.streams.activity_mut().request_next_action();
    }

    #[inline]
    pub(crate) fn flush_done(&mut self) {
        if self.outbox.is_flushing() {
            self.note_transport_progress(0);
            self.outbox.flush_done();
            self.streams.note_flushed();
            self.streams.activity_mut().request_next_action();
        }
    }

    pub(crate) fn shutdown_done(&mut self) {
        if self.outbox.is_shutting_down() {
            self.close_outbox();
            self.await_end_of_input();
        }
    }

    /// Nothing more will be written.
    pub(super) fn close_outbox(&mut self) {
        self.outbox.close();
        self.retire_frames();
        self.outbox.release_spare_memory();
    }

    #[inline]
    fn retire_frames(&mut self) {
        while let Some(frame) = self.outbox.pop_written() {
            self.streams.note_written(&frame);
        }
    }

    #[inline]
    fn note_transport_progress(&mut self, len: usize) {
        if let Some(at) = self.outbox.note_progress(len, self.now) {
            self.liveness.note_alive_at(at);
        }
    }
}
