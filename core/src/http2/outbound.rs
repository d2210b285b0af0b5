//! What an endpoint sends of its own accord, and when it lets the engine send.

use super::code::NO_ERROR;
use super::endpoint::{Endpoint, Reply};
use super::frame::{ACK, CONNECTION, PING, PREFACE, SETTINGS};
use super::headers::Headers;
use super::role::Role;
use super::writer::{Writer, put_frame, put_reset};
use crate::batch::Batch;
use crate::engine::Allowance;

/// A turn this long, in as many frames as the peer needs, keeps the other streams' waits short.
const MAX_TURN: usize = 64 * 1024;

impl Endpoint {
    /// Acknowledgements go ahead of all else, so every later frame obeys the settings they answer.
    pub(super) fn fill(&mut self, batch: &mut Batch) {
        self.write_settings(batch);
        while batch.has_room()
            && let Some(reply) = self.replies.pop()
        {
            self.write_reply(reply, batch);
            self.engine.hasten_flush();
        }
        while batch.has_room() {
            if self.engine.is_draining() && self.role == Role::Server {
                self.write_graceful_go_away(batch);
            }
            let has_sent_final_go_away = self.has_sent_final_go_away();
            let mut allowance = Allowance {
                may_open: true,
                may_close: self.role == Role::Client || has_sent_final_go_away,
                max_data: 0,
            };
            let mut writer = Writer {
                role: self.role,
                blocks: &mut self.blocks,
                spare_lists: &mut self.spare_lists,
                own: &mut self.own,
                peer: &self.peer,
                takes_priority_updates: self.takes_priority_updates,
                ping_allowance: &mut self.ping_allowance,
                credit: &mut self.credit,
                highest_id: &mut self.highest_id,
                last_accepted: self.last_accepted,
                has_sent_final_go_away,
                reset_credit: None,
            };
            // One writer serves until a frame may have changed what it was made from.
            loop {
                allowance.max_data = writer.credit.available().min(MAX_TURN);
                if !self.engine.write_next(&mut writer, allowance, batch) {
                    return;
                }
                if !batch.has_room() || writer.reset_credit.is_some() || self.engine.is_draining() {
                    break;
                }
            }
            if let Some(credit) = writer.reset_credit {
                self.expect_late_frames(credit);
            }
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
                    self.blocks.set_table_limit(size);
                }
            }
            Reply::Reset(id, code) => put_reset(batch, id, code),
            Reply::HeadersTooLarge { id, is_whole } => {
                self.blocks
                    .write(id, &Headers::response(431), true, &self.peer, batch);
                if !is_whole {
                    put_reset(batch, id, NO_ERROR);
                }
            }
        }
    }
}
