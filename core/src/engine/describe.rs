//! What a connection waits for, in words, for the report of a hang.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Engine;
use super::stream::{Gate, Owner, Phase, SendEnd, Stream};

const STREAMS_SHOWN: usize = 20;

impl<S: Default> Engine<S> {
    /// `waiters` names the tasks that wait on the stream with an index.
    pub(crate) fn describe(&self, name: &str, waiters: &dyn Fn(usize) -> Vec<String>) -> String {
        let state = match self.outcome() {
            Some(Ok(())) => "is closed".into(),
            Some(Err(error)) => format!("has failed: {error}"),
            None if self.outbox.waiting_since().is_some() => {
                "waits for the transport to write or flush".into()
            }
            None if !self.is_framing() => "waits for the peer to close".into(),
            None if self.is_draining() => "is closing, and waits for its streams".into(),
            None => String::from("has nothing that it can send"),
        };
        let mut text = format!("{name} {state}");
        let mut streams =
            (self.table.all_slots()).filter_map(|slot| Some((slot, self.table.get(slot)?)));
        for (slot, stream) in streams.by_ref().take(STREAMS_SHOWN) {
            let facts = [waiters(slot.index()), stream.facts()].concat().join("; ");
            text += &format!("\n    stream {}: {facts}", stream.id);
        }
        match streams.count() {
            0 => text,
            more => format!("{text}\n    and {more} more streams"),
        }
    }
}

impl<S> Stream<S> {
    fn facts(&self) -> Vec<String> {
        let (unsent, unread) = (self.send.queue.len(), self.recv.queue.len());
        let has_credit = self.send.credit.available() > 0;
        let failure = self
            .failure
            .as_ref()
            .map(|error| format!("it has failed: {error}"));
        let is_live = self.phase == Phase::Live;
        let facts = [
            (self.is_unframed(), "it waits to open".into()),
            (
                self.owner == Owner::Unaccepted,
                "it waits to be accepted".into(),
            ),
            (self.gate == Gate::Negotiating, "it is negotiating".into()),
            (
                unsent > 0 && has_credit,
                format!("{unsent} bytes wait for the connection"),
            ),
            (
                unsent > 0 && !has_credit,
                format!("{unsent} bytes wait for the peer to read"),
            ),
            (unread > 0, format!("{unread} bytes are unread")),
            (
                is_live && self.send.end == SendEnd::Open,
                "this end has not finished".into(),
            ),
            (
                is_live && !self.recv.finished,
                "the peer has not finished".into(),
            ),
            (
                self.is_over(),
                failure.unwrap_or_else(|| "it is over".into()),
            ),
        ];
        (facts.into_iter())
            .filter_map(|(holds, fact)| holds.then_some(fact))
            .collect()
    }
}
