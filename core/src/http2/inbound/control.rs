//! The frames that carry no part of a message.

use crate::error::{Error, ErrorCode, ErrorKind};
use crate::http2::code::{FLOW_CONTROL_ERROR, NO_ERROR, Named, REFUSED_STREAM};
use crate::http2::endpoint::{Endpoint, Reply};
use crate::http2::frame::{CONNECTION, Header, SETTING_LEN};
use crate::http2::history::Fate;
use crate::http2::priority::Priority;
use crate::http2::role::Role;
use crate::http2::settings::{HEADER_TABLE_SIZE, NO_RFC7540_PRIORITIES, Sent};
use crate::http2::violation::{protocol_error, violation};
use crate::key::{Slot, StreamId};
use crate::misbehaviour::Misbehaviour;
use crate::settings::MAX_WINDOW;

/// Priorities for more idle streams than this are ignored, however high the stream limit is.
const MAX_EARLY_PRIORITIES: usize = 256;

impl Endpoint {
    pub(super) fn read_settings(&mut self, entries: &[[u8; SETTING_LEN]]) -> Result<(), Error> {
        self.takes_priority_updates &= self.has_peer_settings;
        let window_before = self.peer.initial_window_size;
        let mut lowest_table = u32::MAX;
        for entry in entries {
            match self.peer.apply(*entry, self.role == Role::Client)? {
                (HEADER_TABLE_SIZE, size) => lowest_table = lowest_table.min(size),
                (NO_RFC7540_PRIORITIES, value) if !self.has_peer_settings => {
                    self.takes_priority_updates = value == 1;
                }
                _ => {}
            }
        }
        if self.has_peer_settings && self.peer.initial_window_size != window_before {
            self.count_pass_over_streams()?;
        } else if self.has_peer_settings {
            self.count_empty_frame()?;
        }
        let moved = self
            .engine
            .streams
            .set_initial_credit(self.peer.initial_window_size, MAX_WINDOW);
        moved.map_err(|_| overflow("SETTINGS_INITIAL_WINDOW_SIZE", "a stream"))?;
        self.has_peer_settings = true;
        self.engine.note_first_frame();
        self.engine
            .streams
            .set_limit_from_peer(self.peer.max_concurrent_streams);
        self.engine.announce_settings();
        let table = self.peer.header_table_size;
        self.owe(Reply::SettingsAck([lowest_table.min(table), table]))
    }

    pub(super) fn read_settings_ack(&mut self) -> Result<(), Error> {
        match self.own.acknowledge() {
            Some(Sent::Change(_, sent_at)) => {
                self.engine.sample_rtt(sent_at);
                self.enforce_own_settings();
            }
            Some(Sent::Probe(probe)) => self.engine.receive_pong(|number| number == probe),
            None => self.count_empty_frame()?,
        }
        Ok(())
    }

    pub(super) fn read_window_update(
        &mut self,
        header: Header,
        increment: u32,
    ) -> Result<(), Error> {
        self.count_answer()?;
        self.engine.note_peer_reads();
        if header.id == CONNECTION {
            let added = self.credit.add(increment.into(), MAX_WINDOW);
            return added.map_err(|_| overflow("WINDOW_UPDATE", "the connection"));
        }
        if let Some(slot) = self.find_stream(header)?
            && self
                .engine
                .streams
                .add_credit(slot, increment.into(), MAX_WINDOW)
                .is_err()
        {
            return self.stream_error(slot, overflow("WINDOW_UPDATE", "a stream"));
        }
        Ok(())
    }

    pub(super) fn read_reset(&mut self, header: Header, code: ErrorCode) -> Result<(), Error> {
        let id = header.id;
        let live = self.find_stream(header)?;
        let entry = live.and_then(|slot| self.engine.streams.entry(slot));
        let (Some(slot), Some((stream, exchange))) = (live, entry) else {
            // A reset of ours that is still owed is no longer needed.
            if let Some(slot) = self.engine.streams.find(id) {
                self.engine.streams.close(slot, None);
                return Ok(());
            }
            return self.count_answer();
        };
        let (is_client, answered) = (self.role == Role::Client, exchange.answered);
        let is_refusal = is_client && code == REFUSED_STREAM && !answered;
        let is_upload_stop = is_client && code == NO_ERROR && stream.has_received_fin();
        let error = if is_refusal {
            Error::peer(
                ErrorKind::Refused,
                "the server refused the request with REFUSED_STREAM",
            )
            .retry_safe()
        } else if is_upload_stop {
            Error::peer(
                ErrorKind::Reset,
                "the server has answered, and needs no more of the request",
            )
        } else {
            Error::peer(
                ErrorKind::Reset,
                alloc::format!("the peer reset the stream with {}", Named(code)),
            )
        };
        self.history.take(id);
        self.history.record(id, id, Fate::Reset);
        let error = error.with_code(Some(code));
        if !is_upload_stop {
            self.engine.streams.count_peer_reset();
        }
        if is_refusal {
            self.engine.fail_turned_away(slot, error);
        } else {
            self.engine.streams.close(slot, Some(error));
        }
        if !is_client && !answered {
            self.peer_resets.spend(self.engine.now())?;
        }
        Ok(())
    }

    pub(super) fn read_priority_update(&mut self, id: StreamId, value: &[u8]) -> Result<(), Error> {
        if self.role == Role::Client || id.0.is_multiple_of(2) {
            return Err(protocol_error(
                Misbehaviour::UnexpectedFrame,
                "PRIORITY_UPDATE is for a client's request alone (RFC 9218, 7.1)",
            ));
        }
        let priority = Priority::default().updated_by(value);
        if let Some(slot) = self.engine.streams.find_open(id) {
            self.prioritize(slot, priority);
        } else if self.is_idle(id) && self.early_priorities.len() < MAX_EARLY_PRIORITIES {
            self.early_priorities.insert(id, priority);
            let open = self.engine.streams.open_streams();
            let named = open.saturating_add(self.early_priorities.len() as u32);
            if named > self.in_force.max_concurrent_streams.unwrap_or(u32::MAX) {
                return Err(protocol_error(
                    Misbehaviour::UnexpectedFrame,
                    "PRIORITY_UPDATE names more streams than SETTINGS_MAX_CONCURRENT_STREAMS (RFC 9218, 7.1)",
                ));
            }
        }
        self.count_empty_frame()
    }

    /// Tunnels always take turns, since one would starve the others for as long as it lives.
    pub(super) fn prioritize(&mut self, slot: Slot, priority: Priority) {
        let streams = &mut self.engine.streams;
        let is_tunnel = streams
            .entry(slot)
            .is_some_and(|(_, exchange)| exchange.is_tunnel);
        streams.set_priority(slot, priority.urgency, !priority.incremental && !is_tunnel);
    }

    /// Also forgets those of lower ids, which can no longer be opened.
    #[inline]
    pub(super) fn take_early_priority(&mut self, id: StreamId) -> Option<Priority> {
        while let Some(entry) = self
            .early_priorities
            .first_entry()
            .filter(|entry| *entry.key() <= id)
        {
            let (named, priority) = entry.remove_entry();
            if named == id {
                return Some(priority);
            }
        }
        None
    }
}

fn overflow(frame: &str, whose: &str) -> Error {
    let rule = alloc::format!("{frame} takes the window of {whose} past 2^31-1 (RFC 9113, 6.9.1)");
    violation(Misbehaviour::FlowControl, FLOW_CONTROL_ERROR, rule)
}
