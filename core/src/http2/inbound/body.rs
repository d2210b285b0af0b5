//! DATA frames, and the end of the peer's message.

use crate::engine::state::SendState;
use crate::error::{Error, ErrorCode, Origin};
use crate::http2::code::{FLOW_CONTROL_ERROR, STREAM_CLOSED};
use crate::http2::endpoint::{Endpoint, Reply};
use crate::http2::frame::{END_STREAM, Header};
use crate::http2::history::Fate;
use crate::http2::message::{Malformed, require};
use crate::http2::reader::{Body, Unfinished};
use crate::http2::role::Role;
use crate::http2::violation::violation;
use crate::key::{Slot, StreamId};
use crate::misbehaviour::Misbehaviour;
use crate::mux::{Input, Wire};

impl Endpoint {
    /// Checks and charges a frame that has `len` bytes besides its padding.
    #[inline]
    pub(super) fn start_body(&mut self, header: Header, len: usize) -> Result<Body, Error> {
        let mut target = self.find_stream(header)?;
        self.ping_allowance.note_message_frame();
        let charged = self.engine.streams.charge_connection(header.len);
        charged.map_err(|credit| exceeded(header, "connection", credit))?;
        if target.is_none() {
            self.count_late_frame(header.id, header.len as usize, 0)?;
        } else if len > 0 {
            self.useless.earn();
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
        let padding = header.len as usize - len;
        if padding > 0 {
            self.engine.streams.release_capacity(target, padding);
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
        body.target = body
            .target
            .and(self.engine.streams.find_open(body.header.id));
        self.read_body(body, input)
    }

    #[inline]
    pub(super) fn read_body(&mut self, mut body: Body, input: &mut Input<'_>) -> Result<(), Error> {
        let piece = input.take(body.left);
        body.left -= piece.len();
        match body.target {
            Some(slot) if !piece.is_empty() => self.mux().deliver(slot, piece, input.block),
            _ => self.engine.streams.release_capacity(None, piece.len()),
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

    /// For DATA or a header list of `len` bytes on a stream that is closed at this end.
    #[cold]
    pub(super) fn count_late_frame(
        &mut self,
        id: StreamId,
        len: usize,
        work: usize,
    ) -> Result<(), Error> {
        // Its reset is still to be sent, so its credit bounds it.
        if let Some(slot) = self.engine.streams.find(id)
            && len > 0
            && work == 0
            && self.engine.streams.charge(slot, len as u32).is_ok()
        {
            return Ok(());
        }
        self.useless.count_late(len, work, self.engine.now())
    }

    /// If this end had finished too, the peer counts the stream as closed and may use its place.
    pub(super) fn end_unwanted_message(&mut self, id: StreamId) {
        if let Some(slot) = self.engine.streams.find(id)
            && self.engine.streams.get(slot).is_some_and(|stream| {
                // A reset for the peer's own fault is still worth sending.
                let is_local = |error: &Error| error.origin() == Origin::Local;
                stream.state().send == SendState::FinSent && stream.error().is_none_or(is_local)
            })
        {
            self.engine.streams.close(slot, None);
        }
    }

    /// END_STREAM has come, on whichever frame.
    pub(super) fn end_message(&mut self, slot: Slot) -> Result<(), Error> {
        let Some((stream, exchange)) = self.engine.streams.entry(slot) else {
            return Ok(());
        };
        if let Err(malformed) = exchange.check_body_is_whole() {
            return self.stream_error(slot, malformed.by_peer());
        }
        self.history
            .record(stream.id(), stream.id(), Fate::Finished);
        self.mux().deliver_fin(slot);
        Ok(())
    }

    /// The peer has broken a rule on a stream that it closed itself.
    pub(super) fn reset_closed_stream(
        &mut self,
        id: StreamId,
        code: ErrorCode,
    ) -> Result<(), Error> {
        self.provoked_resets.spend(self.engine.now())?;
        crate::trace::note_reset(id, &"a frame came on the closed stream");
        self.owe(Reply::Reset(id, code))
    }

    #[inline]
    fn admit_data(&mut self, slot: Slot, header: Header, len: usize) -> Result<(), Error> {
        let streams = &mut self.engine.streams;
        if streams
            .get(slot)
            .is_some_and(|stream| stream.has_received_fin())
        {
            return Err(after_end("DATA"));
        }
        streams
            .charge(slot, header.len)
            .map_err(|credit| exceeded(header, "stream", credit))?;
        let Some((_, exchange)) = streams.entry_mut(slot) else {
            return Ok(());
        };
        let has_head = self.role == Role::Server || exchange.answered;
        require(
            has_head,
            "DATA came before the final response (RFC 9113, 8.1)",
        )
        .and_then(|()| exchange.count_body(len))
        .map_err(Malformed::by_peer)
    }
}

pub(super) fn after_end(frame: &str) -> Error {
    violation(
        Misbehaviour::DataAfterFinish,
        STREAM_CLOSED,
        format_args!("{frame} came after END_STREAM (RFC 9113, 5.1)"),
    )
}

fn exceeded(header: Header, level: &str, credit: usize) -> Error {
    let rule = alloc::format!(
        "DATA of {} bytes exceeds the {level} window of {credit} (RFC 9113, 6.9.1)",
        header.len
    );
    violation(Misbehaviour::FlowControl, FLOW_CONTROL_ERROR, rule)
}
