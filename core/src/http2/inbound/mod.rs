//! From the peer's bytes to whole frames.

mod blocks;
mod body;
mod control;
mod sections;

use alloc::vec::Vec;

use super::code::PROTOCOL_ERROR;
use super::endpoint::{Endpoint, Reply};
use super::frame::{ACK, CONTINUATION, DATA, Frame, Header, PADDED, PRIORITY, SETTINGS};
use super::reader::Unfinished;
use super::violation::protocol_error;
use crate::error::Error;
use crate::key::Slot;
use crate::misbehaviour::Misbehaviour;
use crate::mux::Input;
use crate::trace::event;

/// A visit to a stream takes about as long as so many bytes of a header list.
const WORK_PER_STREAM: usize = 8;

impl Endpoint {
    pub(super) fn decode(&mut self, input: &mut Input<'_>) -> Result<(), Error> {
        self.reader.preface.read(input)?;
        match self.reader.unfinished.take() {
            Some(Unfinished::Streamed(body)) => self.resume_body(body, input)?,
            Some(Unfinished::Gathered(header, payload)) => self.gather(header, payload, input)?,
            None => {}
        }
        while self.has_work_left(input)
            && let Some(bytes) =
                input.take_header(&mut self.reader.partial, &mut self.reader.filled)
        {
            let header = Header::parse(bytes);
            event!(
                TRACE,
                self.engine.id(),
                kind = header.name(),
                flags = header.flags,
                stream = header.id.0,
                length = header.len,
                "frame received"
            );
            self.check_order(header)?;
            header.check(self.in_force.max_frame_size)?;
            let len = header.len as usize;
            if header.kind == DATA && !header.has(PADDED) {
                let body = self.start_body(header, len)?;
                self.read_body(body, input)?;
            } else if input.rest.len() >= len {
                self.read_frame(header, input.take(len))?;
            } else {
                self.gather(header, Vec::new(), input)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn has_work_left(&mut self, input: &mut Input<'_>) -> bool {
        if self.work == 0 {
            return true;
        }
        input.spend_work(core::mem::take(&mut self.work))
    }

    #[inline]
    fn check_order(&self, header: Header) -> Result<(), Error> {
        if !self.has_peer_settings && (header.kind != SETTINGS || header.has(ACK)) {
            return Err(protocol_error(
                Misbehaviour::WrongProtocol,
                "the peer's preface has no SETTINGS frame (RFC 9113, 3.4)",
            ));
        }
        let continued = (header.kind == CONTINUATION).then_some(header.id);
        match &self.reader.block {
            Some(block) if continued != Some(block.first.id) => Err(protocol_error(
                Misbehaviour::UnexpectedFrame,
                format_args!(
                    "{} on stream {} came within a header block, not its CONTINUATION (RFC 9113, 6.10)",
                    header.name(),
                    header.id
                ),
            )),
            None if continued.is_some() => Err(protocol_error(
                Misbehaviour::UnexpectedFrame,
                "CONTINUATION came with no header block open (RFC 9113, 6.10)",
            )),
            _ => Ok(()),
        }
    }

    fn gather(
        &mut self,
        header: Header,
        mut payload: Vec<u8>,
        input: &mut Input<'_>,
    ) -> Result<(), Error> {
        let len = header.len as usize;
        let piece = input.take(len - payload.len());
        self.extend_within_budget(&mut payload, piece, len)?;
        if payload.len() == len {
            self.reader.in_hand = payload.capacity();
            let read = self.read_frame(header, &payload);
            self.reader.in_hand = 0;
            return read;
        }
        self.reader.unfinished = Some(Unfinished::Gathered(header, payload));
        Ok(())
    }

    /// Appends to a buffer that is out of the reader meanwhile, and that never has more than `most` bytes.
    fn extend_within_budget(
        &mut self,
        buffer: &mut Vec<u8>,
        piece: &[u8],
        most: usize,
    ) -> Result<(), Error> {
        let needed = buffer.len() + piece.len();
        if needed > buffer.capacity() {
            let capacity = (needed + needed / 2).min(most).max(needed);
            // The old buffer and the new one are both there for a moment.
            self.make_room(buffer.capacity() + capacity)?;
            buffer.reserve_exact(capacity - buffer.len());
        }
        buffer.extend_from_slice(piece);
        Ok(())
    }

    fn read_frame(&mut self, header: Header, payload: &[u8]) -> Result<(), Error> {
        match Frame::parse(header, payload)? {
            Frame::Data(rest) => {
                let body = self.start_body(header, rest.len())?;
                self.read_body(body, &mut Input::whole(rest))
            }
            Frame::Headers { fragment, fault } => self.start_block(header, fragment, fault),
            Frame::Continuation(fragment) => self.continue_block(header, fragment),
            Frame::Reset(code) => self.read_reset(header, code),
            Frame::Settings(entries) => self.read_settings(entries),
            Frame::SettingsAck => self.read_settings_ack(),
            Frame::PushPromise => Err(protocol_error(
                Misbehaviour::UnexpectedFrame,
                "PUSH_PROMISE came, and push is off (RFC 9113, 8.4)",
            )),
            Frame::Ping(value) => {
                self.engine.note_ping();
                self.owe(Reply::Pong(value))
            }
            Frame::Pong(value) => {
                self.ping_allowance.note_pong(value);
                self.engine.receive_pong(|number| number == value);
                self.count_answer()
            }
            Frame::GoAway { last, code, debug } => {
                self.count_pass_over_streams()?;
                self.read_go_away(last, code, debug)
            }
            Frame::WindowUpdate(increment) => self.read_window_update(header, increment),
            Frame::PriorityUpdate(id, value) => self.read_priority_update(id, value),
            Frame::Ignored => self.count_empty_frame(),
            // An idle stream cannot be reset (6.4).
            Frame::Invalid(error) if self.is_idle(header.id) => Err(error),
            Frame::Invalid(error) => match self.engine.streams.find_open(header.id) {
                Some(slot) => self.stream_error(slot, error),
                // Only a WINDOW_UPDATE has to be ignored once its stream is closed (5.1).
                None if header.kind == PRIORITY && self.history.take(header.id).is_some() => {
                    self.reset_closed_stream(header.id, error.code().unwrap_or(PROTOCOL_ERROR))
                }
                None => self.count_empty_frame(),
            },
        }
    }

    /// The frame's stream, unless that is closed.
    #[inline]
    fn find_stream(&self, header: Header) -> Result<Option<Slot>, Error> {
        if self.is_idle(header.id) {
            let (name, id) = (header.name(), header.id);
            return Err(protocol_error(
                Misbehaviour::UnexpectedFrame,
                format_args!("{name} came on stream {id}, which is idle (RFC 9113, 5.1)"),
            ));
        }
        Ok(self.engine.streams.find_open(header.id))
    }

    /// Resets the stream for a fault of the peer.
    #[cold]
    fn stream_error(&mut self, slot: Slot, error: Error) -> Result<(), Error> {
        if self
            .engine
            .streams
            .get(slot)
            .is_some_and(|stream| stream.id() > self.last_accepted)
        {
            self.last_rejection = Some(error.clone());
        }
        self.engine.streams.reset(slot, error);
        self.provoked_resets.spend(self.engine.now())
    }

    fn count_empty_frame(&mut self) -> Result<(), Error> {
        self.useless.count(0, self.engine.now())
    }

    /// For a frame that moves no message on, and that is applied to every stream.
    fn count_pass_over_streams(&mut self) -> Result<(), Error> {
        let work = self.engine.streams.all_slots().size_hint().0 * WORK_PER_STREAM;
        self.work += work;
        self.useless.count(work, self.engine.now())
    }

    #[inline]
    fn count_answer(&mut self) -> Result<(), Error> {
        self.useless
            .count_answer(self.engine.bytes_sent(), self.engine.now())
    }
}
