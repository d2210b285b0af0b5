//! DATA frames, and the end of the peer's message.

use crate::engine::Input;
use crate::error::{Error, ErrorCode};
use crate::http2::code::{FLOW_CONTROL_ERROR, STREAM_CLOSED};
use crate::http2::endpoint::{Endpoint, Reply};
use crate::http2::frame::{END_STREAM, Header};
use crate::http2::history::Fate;
use crate::http2::message::{Malformed, require};
use crate::http2::reader::{Body, Unfinished};
use crate::http2::role::Role;
use crate::http2::violation::violation;
use crate::key::{Slot, StreamId};

impl Endpoint {
    /// Checks and charges a frame that has `len` bytes besides its padding.
    #[inline]
    pub(super) fn start_body(&mut self, header: Header, len: usize) -> Result<Body, Error> {
        let mut target = self.find_stream(header)?;
        self.ping_allowance.note_message_frame();
        (self.engine.charge_connection(header.len))
            .map_err(|credit| exceeded(header, "connection", credit))?;
        if len > 0 {
            self.empty_frames.earn();
        } else if !header.has(END_STREAM) {
            self.count_empty_frame()?;
        }
        if let Some(slot) = target {
            if let Err(error) = self.admit_data(slot, header, len) {
                self.history.take(header.id);
                self.stream_error(slot, error)?;
                target = None;
            }
        } else if self.history.take(header.id).is_some() {
            self.reset_closed_stream(header.id, STREAM_CLOSED)?;
        }
        match (header.len as usize - len, target) {
            (0, _) => {}
            (padding, Some(slot)) => self.engine.refund(slot, padding),
            (padding, None) => self.engine.refund_connection(padding),
        }
        Ok(Body {
            header,
            left: len,
            target,
        })
    }

    pub(super) fn resume_body(
        &mut self,
        mut body: Body,
        input: &mut Input<'_>,
    ) -> Result<(), Error> {
        // The application may have ended the stream between the two reads.
        body.target = body.target.and(self.engine.find_live(body.header.id));
        self.read_body(body, input)
    }

    #[inline]
    pub(super) fn read_body(&mut self, mut body: Body, input: &mut Input<'_>) -> Result<(), Error> {
        let piece = input.take(body.left);
        body.left -= piece.len();
        match body.target {
            Some(slot) if !piece.is_empty() => self.engine.deliver(slot, piece, input.block),
            _ => self.engine.refund_connection(piece.len()),
        }
        if body.left > 0 {
            self.reader.unfinished = Some(Unfinished::Streamed(body));
        } else if body.header.has(END_STREAM) {
            match body.target {
                Some(slot) => self.end_message(slot)?,
                None => self.end_unwanted_message(body.header.id),
            }
        }
        Ok(())
    }

    /// If this end had finished too, the peer counts the stream as closed and may use its place.
    pub(super) fn end_unwanted_message(&mut self, id: StreamId) {
        if let Some(slot) = self.engine.table.find(id)
            && (self.engine.table.get(slot)).is_some_and(|stream| stream.failure.is_none())
        {
            self.engine.end_on_wire(slot);
        }
    }

    /// END_STREAM has come, on whichever frame.
    pub(super) fn end_message(&mut self, slot: Slot) -> Result<(), Error> {
        let Some(stream) = self.engine.table.get(slot) else {
            return Ok(());
        };
        if let Err(malformed) = stream.wire.check_body_is_whole() {
            return self.stream_error(slot, malformed.by_peer());
        }
        self.history.record(stream.id, stream.id, Fate::Finished);
        self.engine.deliver_end(slot);
        Ok(())
    }

    /// The peer has broken a rule on a stream that it closed itself.
    pub(super) fn reset_closed_stream(
        &mut self,
        id: StreamId,
        code: ErrorCode,
    ) -> Result<(), Error> {
        self.provoked_resets.spend(self.engine.now())?;
        self.owe(Reply::Reset(id, code))
    }

    #[inline]
    fn admit_data(&mut self, slot: Slot, header: Header, len: usize) -> Result<(), Error> {
        let Some(stream) = self.engine.table.get_mut(slot) else {
            return Ok(());
        };
        if stream.recv.finished {
            return Err(after_end("DATA"));
        }
        (stream.recv.window.charge(header.len))
            .map_err(|credit| exceeded(header, "stream", credit))?;
        let has_head = self.role == Role::Server || stream.wire.answered;
        require(
            has_head,
            "DATA came before the final response (RFC 9113, 8.1)",
        )
        .and_then(|()| stream.wire.count_body(len))
        .map_err(Malformed::by_peer)
    }
}

pub(super) fn after_end(frame: &str) -> Error {
    violation(
        STREAM_CLOSED,
        format_args!("{frame} came after END_STREAM (RFC 9113, 5.1)"),
    )
}

fn exceeded(header: Header, level: &str, credit: usize) -> Error {
    let rule = format_args!(
        "DATA of {} bytes exceeds the {level} window of {credit} (RFC 9113, 6.9.1)",
        header.len
    );
    violation(FLOW_CONTROL_ERROR, rule)
}
