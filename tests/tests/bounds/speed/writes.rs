//! Small messages share their writes to the transport, though each of them is flushed.

use super::echo::{Calls, round_trips};
use super::handles::Wire;
use super::rig::Rig;

on_every_handle!(
    a_hundred_flushed_messages_take_few_writes,
    a_thousand_flushed_messages_go_twenty_or_more_to_a_write,
);

/// More than one is allowed, since the peer can start on a part while the rest is made.
fn a_hundred_flushed_messages_take_few_writes<W: Wire>() {
    assert_writes_a_round(Rig::<W>::new(), 100, 5.0);
}

fn a_thousand_flushed_messages_go_twenty_or_more_to_a_write<W: Wire>() {
    let mut rig = Rig::<W>::new();
    rig.raise_stream_limits(1000);
    assert_writes_a_round(rig, 1000, 50.0);
}

fn assert_writes_a_round<W: Wire>(rig: Rig<W>, streams: usize, most: f64) {
    let steady = round_trips(rig, streams, Calls::ReadAndWrite);
    let [client, server] = (steady.mean(|counts| counts.writes)).map(|mean| mean * streams as f64);
    assert!(
        client.max(server) <= most,
        "{client} writes a round by the client and {server} by the server, against {most}"
    );
}
