//! The frames that the engine asks for.

use alloc::vec::Vec;

use super::code::{self, CANCEL, NO_ERROR, REFUSED_STREAM};
use super::exchange::Exchange;
use super::frame::{
    CONNECTION, CONTINUATION, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS, MAX_ID, PING,
    PRIORITY_UPDATE, RST_STREAM, SETTINGS, WINDOW_UPDATE, encode,
};
use super::headers::Headers;
use super::hpack::Encoder;
use super::probe::PingAllowance;
use super::role::Role;
use super::settings::{OwnSettings, PeerSettings};
use super::spare_lists::SpareLists;
use crate::batch::Batch;
use crate::engine::{Credit, FrameWriter, Opening, Ping, Turn};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::StreamId;
use crate::trace::event;

/// Turns header lists into HEADERS and CONTINUATION frames.
#[derive(Debug)]
pub(super) struct BlockWriter {
    encoder: Encoder,
    /// Where a header block is encoded before it is cut into frames.
    encoded: Vec<u8>,
}

impl BlockWriter {
    pub(super) fn new() -> Self {
        Self {
            encoder: Encoder::new(),
            encoded: Vec::new(),
        }
    }

    pub(super) fn set_table_limit(&mut self, size: u32) {
        self.encoder.set_limit(size);
    }

    pub(super) fn footprint(&self) -> usize {
        self.encoder.footprint() + self.encoded.capacity()
    }

    pub(super) fn release_spare_memory(&mut self) {
        self.encoded = Vec::new();
    }

    /// `headers` is not empty.
    pub(super) fn write(
        &mut self,
        id: StreamId,
        headers: &Headers,
        ends_stream: bool,
        peer: &PeerSettings,
        batch: &mut Batch,
    ) {
        self.encoded.clear();
        let fields = headers
            .iter()
            .map(|field| (field.name, field.value, field.sensitive));
        self.encoder.encode(fields, &mut self.encoded);
        let mut kind = HEADERS;
        let mut flags = if ends_stream { END_STREAM } else { 0 };
        let mut fragments = self.encoded.chunks(peer.max_frame_size as usize).peekable();
        while let Some(fragment) = fragments.next() {
            if fragments.peek().is_none() {
                flags |= END_HEADERS;
            }
            put_frame(batch, kind, flags, id, &[fragment]);
            kind = CONTINUATION;
            flags = 0;
        }
    }
}

/// The parts of an [`Endpoint`](super::endpoint::Endpoint) that frames depend on, under the same names.
pub(super) struct Writer<'a> {
    pub(super) role: Role,
    pub(super) blocks: &'a mut BlockWriter,
    pub(super) spare_lists: &'a mut SpareLists,
    pub(super) own: &'a mut OwnSettings,
    pub(super) peer: &'a PeerSettings,
    pub(super) takes_priority_updates: bool,
    pub(super) ping_allowance: &'a mut PingAllowance,
    pub(super) credit: &'a mut Credit,
    pub(super) highest_id: &'a mut StreamId,
    pub(super) last_accepted: StreamId,
    /// A server's graceful close has named its last request already.
    pub(super) has_sent_final_go_away: bool,
    /// The credit of the stream that has just been reset, if one has.
    pub(super) reset_credit: Option<usize>,
}

impl FrameWriter<Exchange> for Writer<'_> {
    fn ping(&mut self, Ping { number, is_probe }: Ping, batch: &mut Batch) {
        let is_counted = self.role == Role::Client && *self.ping_allowance != PingAllowance::Free;
        if is_probe && is_counted && self.own.has_room_for_probe() {
            self.own.note_probe(number);
            put_frame(batch, SETTINGS, 0, CONNECTION, &[]);
        } else {
            *self.ping_allowance = PingAllowance::Awaiting(number);
            put_frame(batch, PING, 0, CONNECTION, &[&number.to_be_bytes()]);
        }
    }

    #[inline]
    fn window_update(&mut self, id: StreamId, increment: u32, batch: &mut Batch) {
        put_frame(batch, WINDOW_UPDATE, 0, id, &[&increment.to_be_bytes()]);
    }

    /// A request gets its id and its encoding in this one step, so ids and header blocks go out in order.
    fn opening(&mut self, turn: Turn<'_, Exchange>, batch: &mut Batch) -> Result<Opening, Error> {
        let id = StreamId((self.highest_id.0 + 1) | 1);
        debug_assert!(id <= MAX_ID, "opens stop with the last id");
        let exchange = &mut *turn.wire_state;
        self.peer.check_fits(&exchange.head_out)?;
        // A `priority` field costs the server less than a PRIORITY_UPDATE, of which nghttp2 takes only so many.
        // It is only a hint, so it is left out of a request that it would make too large.
        if let Some(priority) = exchange.take_new_priority() {
            let head = priority.written_into(&exchange.head_out);
            if self.peer.check_fits(&head).is_ok() {
                exchange.head_out = head;
            }
        }
        *self.highest_id = id;
        Ok(Opening {
            id,
            has_fin: self.write_heads(id, turn, batch),
            is_last_id: id == MAX_ID,
        })
    }

    #[inline]
    fn leading(&mut self, turn: Turn<'_, Exchange>, batch: &mut Batch) -> bool {
        self.write_heads(turn.stream().id(), turn, batch)
    }

    #[inline]
    fn data(&mut self, mut turn: Turn<'_, Exchange>, len: usize, has_fin: bool, batch: &mut Batch) {
        let id = turn.stream().id();
        let trailers = has_fin
            .then(|| turn.wire_state.take_trailers_out())
            .flatten();
        self.credit.spend(len);
        let mut left = len;
        while left > 0 {
            let step = left.min(self.peer.max_frame_size as usize);
            left -= step;
            let ends = has_fin && left == 0 && trailers.is_none();
            put_header(batch, DATA, if ends { END_STREAM } else { 0 }, id, step);
            turn.put_payload(step, batch);
        }
        match trailers {
            Some(trailers) => self.blocks.write(id, &trailers, true, self.peer, batch),
            None if len == 0 => put_header(batch, DATA, END_STREAM, id, 0),
            None => {}
        }
    }

    fn reset(&mut self, turn: Turn<'_, Exchange>, batch: &mut Batch) {
        let code = match turn.stream().error() {
            Some(error) if error.kind() == ErrorKind::Refused => REFUSED_STREAM,
            Some(error) => error.code().unwrap_or(CANCEL),
            // The response is whole, and the rest of the request is not needed (RFC 9113, 8.1).
            None if self.role == Role::Server => NO_ERROR,
            None => CANCEL,
        };
        put_reset(batch, turn.stream().id(), code);
        self.reset_credit = Some(turn.stream().peer_credit());
    }

    /// Requests that the application has not seen are dropped by now, so the client may retry them.
    fn go_away(&mut self, error: Option<&Error>, cuts_streams: bool, batch: &mut Batch) {
        let is_peers_fault = |error: &&Error| match error.kind() {
            ErrorKind::Protocol | ErrorKind::LimitExceeded => true,
            ErrorKind::TimedOut => error.code().is_some(),
            _ => false,
        };
        if let Some(error) = error.filter(is_peers_fault) {
            let code = error.code().unwrap_or(code::INTERNAL_ERROR);
            put_go_away(batch, self.last_accepted, code, &alloc::format!("{error}"));
        } else if cuts_streams {
            put_go_away(batch, self.last_accepted, code::CANCEL, "");
        } else if !self.has_sent_final_go_away {
            put_go_away(batch, self.last_accepted, NO_ERROR, "");
        }
    }
}

impl Writer<'_> {
    /// Writes what waits ahead of the stream's data, and says whether that carries END_STREAM.
    fn write_heads(&mut self, id: StreamId, turn: Turn<'_, Exchange>, batch: &mut Batch) -> bool {
        let has_no_body = turn.is_only_fin_left() && !turn.wire_state.has_trailers_out();
        let exchange = turn.wire_state;
        while self.role == Role::Server
            && let Some(interim) = exchange.pop_interim()
        {
            self.blocks.write(id, &interim, false, self.peer, batch);
        }
        let head = core::mem::take(&mut exchange.head_out);
        let has_head = !head.is_empty();
        if has_head {
            self.blocks.write(id, &head, has_no_body, self.peer, batch);
            self.spare_lists.put(head);
        }
        if let Some(priority) = exchange
            .take_new_priority()
            .filter(|_| self.takes_priority_updates)
        {
            let parts: [&[u8]; 2] = [&id.0.to_be_bytes(), &priority.encode()];
            put_frame(batch, PRIORITY_UPDATE, 0, CONNECTION, &parts);
        }
        has_no_body && has_head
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

pub(super) fn put_reset(batch: &mut Batch, id: StreamId, code: ErrorCode) {
    put_frame(batch, RST_STREAM, 0, id, &[&code.get().to_be_bytes()]);
}

pub(super) fn put_go_away(batch: &mut Batch, last: StreamId, code: ErrorCode, debug: &str) {
    let parts: [&[u8]; 3] = [
        &last.0.to_be_bytes(),
        &code.get().to_be_bytes(),
        debug.as_bytes(),
    ];
    put_frame(batch, GOAWAY, 0, CONNECTION, &parts);
}
