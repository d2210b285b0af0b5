//! What each frame from the peer does.

use super::frame::{ACK, FIN, Header, INITIAL_CREDIT, Kind, RST, SYN, Violation};
use super::reader::Body;
use super::session::{Handshake, Reply, Session, StreamState};
use crate::engine::state::Quota;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::key::Slot;
use crate::mux::{Input, Wire};
use crate::trace::{event, note_reset};

impl Session {
    pub(super) fn decode(&mut self, input: &mut Input<'_>) -> Result<(), Error> {
        if let Some(mut body) = self.reader.body.take() {
            // The application may have ended the stream between the two reads.
            body.target = body
                .target
                .and(self.engine.streams.find_open(body.header.id));
            self.read_body(body, input);
        }
        while input.work_left > 0
            && let Some(bytes) =
                input.take_header(&mut self.reader.partial, &mut self.reader.filled)
        {
            let header = Header::parse(bytes)?;
            event!(
                TRACE,
                self.engine.id(),
                kind = ?header.kind,
                flags = header.flags,
                stream = header.id.0,
                length = header.length,
                "frame received"
            );
            self.engine.note_first_frame();
            match header.kind {
                Kind::Data | Kind::WindowUpdate => {
                    let body = Body {
                        header,
                        left: header.payload_len() as usize,
                        target: self.start_stream_frame(header, input)?,
                    };
                    self.read_body(body, input);
                }
                Kind::Ping => self.read_ping(header)?,
                Kind::GoAway => self.read_go_away(header.length)?,
            }
        }
        Ok(())
    }

    /// Checks and charges the frame, and finds the stream that its payload and flags are for.
    #[inline]
    fn start_stream_frame(
        &mut self,
        header: Header,
        input: &mut Input<'_>,
    ) -> Result<Option<Slot>, Error> {
        let (id, length) = (header.id, header.payload_len());
        let slot = if header.has(SYN) {
            self.read_syn(header, input)?
        } else {
            self.engine.streams.find_open(id)
        };
        let Some(slot) = slot else {
            // The stream may just have ended, but none ever had more credit than the largest window.
            check_credit(header, self.engine.streams.max_window())?;
            if !self.engine.makes_frames() && self.backlog.remove(id) && header.has(RST) {
                let error = Error::peer(ErrorKind::Refused, "the peer refused the stream");
                self.engine.note_late_refusal(&error);
            }
            return Ok(None);
        };
        let exceeded = |credit| Violation::CreditExceeded { id, length, credit };
        let is_overdrawn = self.engine.streams.charge(slot, length).map_err(exceeded)?;
        if is_overdrawn {
            let reason = "streams that were idle hold too many unread bytes (receive_budget)";
            let error = Error::local(ErrorKind::LimitExceeded, reason);
            self.engine.streams.reset(slot, error);
            return Ok(None);
        }
        let is_own = self.is_own(id);
        let Some((stream, own)) = self.engine.streams.entry_mut(slot) else {
            return Ok(None);
        };
        let is_parked = stream.state().quota == Quota::Exempt;
        if length > 0 && stream.has_received_fin() {
            let error = Error::from(Violation::DataAfterFin(id)).with_code(None);
            self.engine.streams.reset(slot, error);
            return Ok(None);
        }
        if own.handshake == Handshake::Unanswered && is_own {
            if !header.has(RST) {
                own.handshake = Handshake::Complete;
                self.refusals_in_a_row = 0;
            }
            self.backlog.answer(id, header.has(RST), self.engine.now());
        }
        // On a reset the length is an error code.
        if header.kind == Kind::WindowUpdate && !header.has(RST) {
            let added = self
                .engine
                .streams
                .add_credit(slot, header.length.into(), u32::MAX);
            added.map_err(|_| Violation::CreditOverflow(id))?;
            self.engine.note_peer_reads();
            if is_parked {
                let now = self.engine.now();
                self.lingering_mut().note_parked_progress(slot, now);
            }
        }
        Ok(Some(slot))
    }

    fn read_syn(&mut self, header: Header, input: &mut Input<'_>) -> Result<Option<Slot>, Error> {
        let id = header.id;
        if id.0 == 0 || self.is_own(id) {
            return Err(Violation::ForeignId(id).into());
        }
        if self.engine.streams.find(id).is_some() {
            return Err(Violation::OpenedTwice(id).into());
        }
        check_credit(header, INITIAL_CREDIT)?;
        if header.has(RST) {
            return Ok(None);
        }
        if self.engine.streams.takes_peer_streams()
            && self.make_room_for_peer()
            && let Ok(cost) = self.engine.streams.claim_stream(0)
        {
            input.spend_work(cost);
            return Ok(Some(
                self.engine.streams.add_incoming(id, StreamState::default()),
            ));
        }
        self.engine.streams.count_refusal();
        let reason = match self.engine.streams.takes_peer_streams() {
            true => "there is no room for it (max_peer_streams, or the budget)",
            false => "the connection is closing",
        };
        note_reset(id, &reason);
        self.owe(Reply::Refusal(id))?;
        self.engine.note_refusal();
        Ok(None)
    }

    /// Whether the peer's limit has room for one more stream, if need be by dropping one that was reset before
    /// anyone accepted it. The limit is what stops a flood of SYNs.
    fn make_room_for_peer(&mut self) -> bool {
        let streams = &mut self.engine.streams;
        if streams.peer_streams() == streams.max_peer_streams()
            && let Some(slot) = streams.policy().oldest_evictable()
        {
            streams.discard_unaccepted(slot);
        }
        streams.peer_streams() < streams.max_peer_streams()
    }

    /// Flags take effect after the payload, so that a FIN never overtakes its own frame's bytes.
    #[inline]
    fn read_body(&mut self, mut body: Body, input: &mut Input<'_>) {
        let piece = input.take(body.left);
        body.left -= piece.len();
        if let Some(slot) = body.target.filter(|_| !piece.is_empty()) {
            let is_over_limit = self.count_unwanted(slot, piece.len());
            self.mux().deliver(slot, piece, input.block);
            if is_over_limit {
                self.engine.streams.reset_unread(slot);
            }
        }
        if body.left > 0 {
            self.reader.body = Some(body);
        } else if let Some(slot) = body.target
            && (body.header.has(RST) || body.header.has(FIN))
            // The payload may have had the stream reset. Its flags are then ignored, as they are after a split.
            && (self.engine.streams.get(slot)).is_some_and(|it| !it.state().is_over())
        {
            if body.header.has(RST) {
                self.read_reset(slot, body.header);
            } else {
                self.mux().deliver_fin(slot);
            }
        }
    }

    fn read_reset(&mut self, slot: Slot, header: Header) {
        let unanswered = self.engine.streams.entry(slot).is_some_and(|(_, own)| {
            let is_unaccepted = own.handshake == Handshake::Unanswered || header.has(ACK);
            is_unaccepted && self.is_own(header.id)
        });
        // Not safe to retry: some peers give the application a stream before they acknowledge it.
        let (kind, verb) = if unanswered {
            (ErrorKind::Refused, "refused")
        } else {
            (ErrorKind::Reset, "reset")
        };
        let code = Some(header.length).filter(|code| header.kind != Kind::Data && *code != 0);
        let reason = match code {
            Some(code) => alloc::format!("the peer {verb} the stream with code {code}"),
            None => alloc::format!("the peer {verb} the stream"),
        };
        let error = Error::peer(kind, reason).with_code(code.map(ErrorCode::new));
        self.engine.streams.count_peer_reset();
        if unanswered {
            self.refusals_in_a_row = self.refusals_in_a_row.saturating_add(1);
            self.engine.fail_turned_away(slot, error);
        } else {
            self.engine.streams.close(slot, Some(error));
        }
    }

    fn read_ping(&mut self, header: Header) -> Result<(), Error> {
        if header.has(SYN) {
            self.engine.note_ping();
            return self.owe(Reply::Pong(header.length));
        }
        if header.has(ACK) {
            self.engine
                .receive_pong(|number| number as u32 == header.length);
        }
        let engine = &self.engine;
        self.backlog
            .end_probe(engine.now(), |ping| engine.is_answered(ping));
        Ok(())
    }

    fn read_go_away(&mut self, code: u32) -> Result<(), Error> {
        if code == 0 {
            let error = Error::peer(ErrorKind::Closed, "the peer is closing the connection");
            self.engine.receive_go_away(error);
            return Ok(());
        }
        let meaning = match code {
            1 => " (protocol error)",
            2 => " (internal error)",
            _ => "",
        };
        let reason = alloc::format!("the peer ended the connection with GoAway {code}{meaning}");
        Err(Error::peer(ErrorKind::Aborted, reason).with_code(Some(ErrorCode::new(code))))
    }

    fn owe(&mut self, reply: Reply) -> Result<(), Error> {
        if self.engine.makes_frames() {
            if let cost @ 1.. = self.replies.cost_of_push() {
                let room = self.engine.make_room_for_wire(self.footprint(), cost);
                room.inspect_err(|_| self.replies.clear())?;
            }
            self.replies.push(reply)?;
        }
        Ok(())
    }
}

fn check_credit(header: Header, credit: u32) -> Result<(), Violation> {
    let (id, length) = (header.id, header.payload_len());
    if length <= credit {
        return Ok(());
    }
    let credit = credit as usize;
    Err(Violation::CreditExceeded { id, length, credit })
}
