//! The frames for the engine's work.

use super::code::{CANCEL, NO_ERROR, REFUSED_STREAM};
use super::endpoint::{Endpoint, Reply};
use super::frame::{
    ACK, CONNECTION, CONTINUATION, DATA, END_HEADERS, END_STREAM, HEADERS, MAX_ID, PING, PREFACE,
    PRIORITY_UPDATE, RST_STREAM, SETTINGS, WINDOW_UPDATE, encode,
};
use super::headers::Headers;
use super::probe::PingAllowance;
use super::role::Role;
use crate::batch::Batch;
use crate::engine::{Allowance, SendEnd, Work};
use crate::error::{ErrorCode, ErrorKind};
use crate::key::{Slot, StreamId};
use crate::trace::event;

/// A turn this long, in as many frames as the peer needs, keeps the other streams' waits short.
const MAX_TURN: usize = 64 * 1024;

impl Endpoint {
    /// Acknowledgements go ahead of all else, so every later frame obeys the settings they answer.
    pub(super) fn write_frames(&mut self, batch: &mut Batch) {
        self.write_settings(batch);
        while batch.has_room()
            && let Some(reply) = self.replies.pop()
        {
            self.write_reply(reply, batch);
            self.engine.hasten_flush();
        }
        while batch.has_room() {
            if self.engine.is_draining() {
                self.write_notice(batch);
            }
            let allowance = Allowance {
                may_open: true,
                may_leave: self.may_leave(),
                max_data: self.credit.available().min(MAX_TURN),
            };
            let Some(work) = self.engine.next_work(allowance) else {
                break;
            };
            self.write_work(work, batch);
        }
    }

    fn write_settings(&mut self, batch: &mut Batch) {
        let is_client = self.role == Role::Client;
        if is_client && !self.own.is_announced() {
            batch.put(PREFACE);
        }
        if let Some(payload) = self.own.take_frame(self.engine.now(), is_client) {
            put_frame(batch, SETTINGS, 0, CONNECTION, &[&payload]);
            self.engine.hasten_flush();
        }
    }

    fn write_reply(&mut self, reply: Reply, batch: &mut Batch) {
        match reply {
            Reply::Pong(value) => put_frame(batch, PING, ACK, CONNECTION, &[&value.to_be_bytes()]),
            Reply::SettingsAck(table_sizes) => {
                put_frame(batch, SETTINGS, ACK, CONNECTION, &[]);
                for size in table_sizes {
                    self.encoder.set_limit(size);
                }
            }
            Reply::Reset(id, code) => put_reset(batch, id, code),
            Reply::HeadersTooLarge { id, is_whole } => {
                self.write_block(id, &Headers::response(431), true, batch);
                if !is_whole {
                    put_reset(batch, id, NO_ERROR);
                }
            }
        }
    }

    #[inline]
    fn write_work(&mut self, work: Work, batch: &mut Batch) {
        match work {
            Work::Probe(number)
                if self.role == Role::Client && self.ping_allowance != PingAllowance::Free =>
            {
                self.own.note_probe(number);
                put_frame(batch, SETTINGS, 0, CONNECTION, &[]);
            }
            Work::Ping(number) | Work::Probe(number) => {
                self.ping_allowance = PingAllowance::Awaiting(number);
                put_frame(batch, PING, 0, CONNECTION, &[&number.to_be_bytes()]);
            }
            Work::Grant(id, amount) => {
                put_frame(batch, WINDOW_UPDATE, 0, id, &[&amount.to_be_bytes()])
            }
            Work::Reset(slot, id) => {
                put_reset(batch, id, self.reset_code(slot));
                self.engine.end_on_wire(slot);
            }
            Work::Open(slot) => self.write_request(slot, batch),
            Work::Head(slot, id) => {
                let last = self.write_heads(slot, id, batch);
                self.engine.end_turn(slot, last);
            }
            Work::Data {
                slot,
                id,
                len,
                last,
            } => self.write_data(slot, id, len, last, batch),
            Work::Farewell => self.write_farewell(batch),
        }
    }

    /// The stream gets its place under the limit, its id and its encoding in this one step.
    fn write_request(&mut self, slot: Slot, batch: &mut Batch) {
        let id = StreamId((self.highest_id.0 + 1) | 1);
        debug_assert!(id <= MAX_ID, "opens stop with the last id");
        if let Some(stream) = self.engine.table.get(slot)
            && let Err(error) = self.check_fits_peer(&stream.wire.head_out)
        {
            return self.engine.fail_stream(slot, error);
        }
        self.put_priority_in_head(slot);
        self.highest_id = id;
        let last = self.write_heads(slot, id, batch);
        self.engine.opened(slot, id);
        self.engine.end_turn(slot, last);
        if id == MAX_ID {
            self.engine.run_out_of_ids();
        }
    }

    /// A field costs the server less than a PRIORITY_UPDATE, of which nghttp2 takes only so many.
    #[inline]
    fn put_priority_in_head(&mut self, slot: Slot) {
        let Some(stream) = self.engine.table.get_mut(slot) else {
            return;
        };
        let Some(priority) = stream.wire.take_new_priority() else {
            return;
        };
        let head = priority.written_into(&stream.wire.head_out);
        // A hint is not worth the request.
        if self.check_fits_peer(&head).is_ok()
            && let Some(stream) = self.engine.table.get_mut(slot)
        {
            stream.wire.head_out = head;
        }
    }

    /// Writes what waits ahead of the stream's data, and says whether that ended the stream.
    fn write_heads(&mut self, slot: Slot, id: StreamId, batch: &mut Batch) -> bool {
        while self.role == Role::Server
            && let Some(interim) =
                (self.engine.table.get_mut(slot)).and_then(|stream| stream.wire.pop_interim())
        {
            self.write_block(id, &interim, false, batch);
        }
        let Some(stream) = self.engine.table.get_mut(slot) else {
            return false;
        };
        let (exchange, send) = (&mut stream.wire, &stream.send);
        let head = core::mem::take(&mut exchange.head_out);
        let priority = exchange
            .take_new_priority()
            .filter(|_| self.takes_priority_updates);
        let is_all =
            send.end == SendEnd::Finishing && send.queue.is_empty() && !exchange.has_trailers_out();
        if !head.is_empty() {
            self.write_block(id, &head, is_all, batch);
        }
        if let Some(priority) = priority {
            let parts: [&[u8]; 2] = [&id.0.to_be_bytes(), &priority.encode()];
            put_frame(batch, PRIORITY_UPDATE, 0, CONNECTION, &parts);
        }
        is_all && !head.is_empty()
    }

    #[inline]
    fn write_data(&mut self, slot: Slot, id: StreamId, len: usize, last: bool, batch: &mut Batch) {
        let ending = last.then(|| self.engine.table.get_mut(slot)).flatten();
        let trailers = ending.and_then(|stream| stream.wire.take_trailers_out());
        self.credit.spend(len);
        let mut left = len;
        while left > 0 {
            let step = left.min(self.peer.max_frame_size as usize);
            left -= step;
            let ends = last && left == 0 && trailers.is_none();
            put_header(batch, DATA, if ends { END_STREAM } else { 0 }, id, step);
            self.engine.frame_data(slot, step, batch);
        }
        match trailers {
            Some(trailers) => self.write_block(id, &trailers, true, batch),
            None if len == 0 => put_header(batch, DATA, END_STREAM, id, 0),
            None => {}
        }
        self.engine.end_turn(slot, last);
    }

    /// `headers` is not empty.
    fn write_block(
        &mut self,
        id: StreamId,
        headers: &Headers,
        ends_stream: bool,
        batch: &mut Batch,
    ) {
        self.encoded.clear();
        let fields = (headers.iter()).map(|field| (field.name, field.value, field.sensitive));
        self.encoder.encode(fields, &mut self.encoded);
        let (mut kind, mut flags) = (HEADERS, if ends_stream { END_STREAM } else { 0 });
        let mut fragments = self
            .encoded
            .chunks(self.peer.max_frame_size as usize)
            .peekable();
        while let Some(fragment) = fragments.next() {
            if fragments.peek().is_none() {
                flags |= END_HEADERS;
            }
            put_frame(batch, kind, flags, id, &[fragment]);
            (kind, flags) = (CONTINUATION, 0);
        }
    }

    fn reset_code(&self, slot: Slot) -> ErrorCode {
        match (self.engine.table.get(slot)).and_then(|stream| stream.failure.as_ref()) {
            Some(failure) if failure.kind() == ErrorKind::Refused => REFUSED_STREAM,
            Some(failure) => failure.code().unwrap_or(CANCEL),
            // The response is whole, and the rest of the request is not needed (RFC 9113, 8.1).
            None if self.role == Role::Server => NO_ERROR,
            None => CANCEL,
        }
    }
}

#[inline]
pub(super) fn put_frame(batch: &mut Batch, kind: u8, flags: u8, id: StreamId, parts: &[&[u8]]) {
    let len = parts.iter().map(|part| part.len()).sum();
    put_header(batch, kind, flags, id, len);
    for part in parts {
        batch.put(part);
    }
}

#[inline]
fn put_header(batch: &mut Batch, kind: u8, flags: u8, id: StreamId, len: usize) {
    let bytes = encode(kind, flags, id, len);
    event!(
        TRACE,
        batch.machine(),
        kind = super::frame::Header::parse(bytes).name(),
        flags,
        stream = id.0,
        length = len,
        "frame sent"
    );
    batch.put(&bytes);
}

fn put_reset(batch: &mut Batch, id: StreamId, code: ErrorCode) {
    put_frame(batch, RST_STREAM, 0, id, &[&code.get().to_be_bytes()]);
}
