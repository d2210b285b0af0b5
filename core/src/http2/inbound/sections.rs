//! What a header list does: it is a request, a response or trailers.

use super::body::after_end;
use crate::engine::Claim;
use crate::error::{Error, ErrorKind};
use crate::http2::code::{PROTOCOL_ERROR, REFUSED_STREAM, STREAM_CLOSED};
use crate::http2::endpoint::{Endpoint, Reply};
use crate::http2::exchange::Exchange;
use crate::http2::frame::Header;
use crate::http2::headers::Headers;
use crate::http2::history::Fate;
use crate::http2::message::{Malformed, check_request, check_response, check_trailers, require};
use crate::http2::priority::Priority;
use crate::http2::role::Role;
use crate::http2::violation::{over_limit, protocol_error};
use crate::key::{Slot, StreamId};
use crate::misbehaviour::Misbehaviour;
use crate::trace::{event, note_reset};

/// A decoded header block (RFC 9113, 4.3).
pub(super) struct FieldSection {
    /// An `Err` is an error of the stream.
    pub(super) list: Result<Headers, Error>,
    /// False if fields were left out of the list, for want of memory or of a stream.
    pub(super) has_room: bool,
    /// As SETTINGS_MAX_HEADER_LIST_SIZE counts it.
    pub(super) size: usize,
    pub(super) ends_stream: bool,
    /// What the list counts for in the budget, if there is one.
    pub(super) cost: usize,
}

impl FieldSection {
    fn cost(&self) -> usize {
        if self.list.is_ok() { self.cost } else { 0 }
    }
}

impl Endpoint {
    pub(super) fn read_section(
        &mut self,
        header: Header,
        section: FieldSection,
    ) -> Result<(), Error> {
        let id = header.id;
        if self.role == Role::Server && self.is_idle(id) {
            return self.read_request(id, section);
        }
        self.ping_allowance.note_message_frame();
        let Some(slot) = self.find_stream(header)? else {
            self.count_late_frame(id, section.size, section.size)?;
            if section.ends_stream {
                self.end_unwanted_message(id);
            }
            return match self.history.take(id) {
                Some(Fate::Finished) => Err(after_end("HEADERS")),
                Some(Fate::Reset) => self.reset_closed_stream(id, STREAM_CLOSED),
                Some(Fate::Skipped) => Err(protocol_error(
                    Misbehaviour::InvalidStreamId,
                    format_args!(
                        "the peer opened stream {id} after a higher one (RFC 9113, 5.1.1)"
                    ),
                )),
                None => Ok(()),
            };
        };
        let (ends_stream, size) = (section.ends_stream, section.size);
        let cost = section.cost();
        if !section.has_room || (cost > 0 && !self.engine.streams.claim(cost, Claim::Input)) {
            self.engine.shed(slot);
            return Ok(());
        }
        self.engine.streams.attach(slot, cost);
        match self.store_section(slot, section) {
            Ok(Stored::Interim) => self.useless.count(size, self.engine.now()),
            Ok(Stored::Final) if ends_stream => self.end_message(slot),
            Ok(Stored::Final) => Ok(()),
            Err(error) => {
                self.history.take(id);
                self.stream_error(slot, error)
            }
        }
    }

    fn read_request(&mut self, id: StreamId, section: FieldSection) -> Result<(), Error> {
        if id.0.is_multiple_of(2) {
            return Err(protocol_error(
                Misbehaviour::InvalidStreamId,
                format_args!(
                    "the client opened stream {id}, and its ids are odd (RFC 9113, 5.1.1)"
                ),
            ));
        }
        let expected = StreamId((self.highest_id.0 + 1) | 1);
        if id > expected {
            self.history
                .record(expected, StreamId(id.0 - 2), Fate::Skipped);
        }
        self.highest_id = id;
        let early_priority = self.take_early_priority(id);
        // Our GOAWAY has told the client that this request is not processed (RFC 9113, 6.8).
        if !self.engine.streams.takes_peer_streams() {
            self.engine.streams.count_refusal();
            self.expect_late_frames(self.in_force.initial_window_size as usize);
            return self.useless.count(section.size, self.engine.now());
        }
        let (ends_stream, cost) = (section.ends_stream, section.cost());
        let (exchange, priority) = match self.admit_request(section, cost) {
            Ok(admitted) => admitted,
            Err(error) => return self.reject_request(id, ends_stream, error),
        };
        self.useless.note_request();
        let slot = self.engine.streams.add_incoming(id, exchange);
        self.engine.streams.attach(slot, cost);
        if let Some(priority) = early_priority.or(priority) {
            self.prioritize(slot, priority);
        }
        if ends_stream {
            self.end_message(slot)
        } else {
            Ok(())
        }
    }

    fn admit_request(
        &mut self,
        section: FieldSection,
        cost: usize,
    ) -> Result<(Exchange, Option<Priority>), Error> {
        let headers = section.list?;
        let cost = if section.has_room { cost } else { usize::MAX };
        self.work += self.engine.streams.claim_stream(cost).map_err(|refusal| {
            self.engine.streams.count_refusal();
            refusal.with_code(Some(REFUSED_STREAM))
        })?;
        let request = check_request(&headers).map_err(Malformed::by_peer)?;
        let rule = ":protocol came, and extended CONNECT is off (RFC 8441, 3)";
        require(!request.extended || self.in_force.extended_connect, rule)
            .map_err(Malformed::by_peer)?;
        let limit = self.in_force.max_concurrent_streams.unwrap_or(u32::MAX);
        if self.engine.streams.open_streams() >= limit {
            self.engine.streams.count_refusal();
            let reason =
                alloc::format!("a request came with {limit} streams open (max_peer_streams)");
            return Err(Error::peer(ErrorKind::Refused, reason).with_code(Some(REFUSED_STREAM)));
        }
        let mut exchange = Exchange::new(request.method);
        exchange.head_in = headers;
        exchange.length_in = request.content_length;
        Ok((exchange, request.priority))
    }

    #[cold]
    fn reject_request(&mut self, id: StreamId, is_whole: bool, error: Error) -> Result<(), Error> {
        let reply = match error.kind() {
            ErrorKind::LimitExceeded => Reply::HeadersTooLarge { id, is_whole },
            _ => Reply::Reset(id, error.code().unwrap_or(PROTOCOL_ERROR)),
        };
        event!(
            DEBUG,
            self.engine.id(),
            stream = id.0,
            failure = crate::trace::failure(Some(&error)),
            "request rejected"
        );
        note_reset(id, &error);
        self.last_rejection = Some(error);
        self.engine.streams.count_rejection();
        if !is_whole {
            self.expect_late_frames(self.in_force.initial_window_size as usize);
        }
        self.provoked_resets.spend(self.engine.now())?;
        self.owe(reply)
    }

    /// Takes a response or trailers. An `Err` is an error of the stream.
    fn store_section(&mut self, slot: Slot, section: FieldSection) -> Result<Stored, Error> {
        let limit = self.max_header_list_size();
        let Some((stream, exchange)) = self.engine.streams.entry_mut(slot) else {
            return Ok(Stored::Final);
        };
        if stream.has_received_fin() {
            return Err(after_end("HEADERS"));
        }
        let headers = section.list?;
        if self.role == Role::Server || exchange.answered {
            require(
                section.ends_stream,
                "trailers have no END_STREAM (RFC 9113, 8.1)",
            )
            .and(require(
                !exchange.is_tunnel,
                "HEADERS came on a CONNECT tunnel (RFC 9113, 8.5)",
            ))
            .and_then(|()| check_trailers(&headers))
            .map_err(Malformed::by_peer)?;
            exchange.extras().trailers_in = Some(headers);
            return Ok(Stored::Final);
        }
        let response = check_response(&headers).map_err(Malformed::by_peer)?;
        let stored = if response.is_interim() {
            require(
                !section.ends_stream,
                "a 1xx response has END_STREAM (RFC 9113, 8.1)",
            )
            .map_err(Malformed::by_peer)?;
            if stream.state().has_reader() && !exchange.push_interim(headers, limit) {
                let what =
                    alloc::format!("sent over {limit} bytes of 1xx responses that were not taken");
                return Err(over_limit(
                    Misbehaviour::HeadersTooLarge,
                    what,
                    "max_header_list_size",
                ));
            }
            Stored::Interim
        } else {
            exchange.length_in = response.body_length(exchange.method);
            exchange.is_tunnel = response.opens_tunnel(exchange.method);
            exchange.head_in = headers;
            exchange.answered = true;
            self.provoked_resets.earn();
            self.useless.earn();
            Stored::Final
        };
        self.engine.streams.wake_reader(slot);
        Ok(stored)
    }
}

enum Stored {
    Interim,
    Final,
}
