//! What a connection waits for, in words, for the report of a hang.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::Wire;
use crate::engine::Stream;
use crate::engine::state::{Handles, Lifecycle, SendState};

const STREAMS_SHOWN: usize = 20;

/// `waiters` names the tasks that wait on the stream with an index.
pub(crate) fn describe(wire: &impl Wire, waiters: &dyn Fn(usize) -> Vec<String>) -> String {
    let engine = wire.engine();
    let state = match engine.outcome() {
        Some(Ok(())) => "is closed".into(),
        Some(Err(error)) => format!("has failed: {error}"),
        None if engine.waits_for_transport() => "waits for the transport to write or flush".into(),
        None if !engine.makes_frames() => "waits for the peer to close".into(),
        None if engine.is_draining() => "is closing, and waits for its streams".into(),
        None => String::from("has nothing that it can send"),
    };
    let mut text = format!("{} {state}", wire.name());
    let slots = engine.streams.all_slots();
    let mut streams = slots.filter_map(|slot| Some((slot, engine.streams.get(slot)?)));
    for (slot, stream) in streams.by_ref().take(STREAMS_SHOWN) {
        let is_negotiating = stream.state().on_hold && !wire.layers().negotiations.has_agreed(slot);
        let facts = [waiters(slot.index()), facts(stream, is_negotiating)].concat();
        text += &format!("\n    stream {}: {}", stream.id(), facts.join("; "));
    }
    match streams.count() {
        0 => text,
        more => format!("{text}\n    and {more} more streams"),
    }
}

fn facts(stream: &Stream, is_negotiating: bool) -> Vec<String> {
    let (state, unsent, unread) = (stream.state(), stream.unsent_len(), stream.unread_len());
    let is_open = state.lifecycle == Lifecycle::Open;
    let mut facts = Vec::new();
    let mut note = |holds: bool, fact: &str| facts.extend(holds.then(|| String::from(fact)));
    note(state.is_unopened(), "it waits to open");
    note(
        state.handles == Handles::Unaccepted,
        "it waits to be accepted",
    );
    note(is_negotiating, "it is negotiating");
    let obstacle = if stream.has_credit() {
        "the connection"
    } else {
        "the peer to read"
    };
    note(unsent > 0, &format!("{unsent} bytes wait for {obstacle}"));
    note(unread > 0, &format!("{unread} bytes are unread"));
    note(
        is_open && state.send == SendState::Open,
        "this end has not finished",
    );
    note(
        is_open && !stream.has_received_fin(),
        "the peer has not finished",
    );
    match stream.error() {
        Some(error) => note(state.is_over(), &format!("it has failed: {error}")),
        None => note(state.is_over(), "it is over"),
    }
    facts
}
