//! Small messages share their writes to the transport, though each of them is flushed.

use std::ops::RangeInclusive;

use sansmux_tests::handle_wire::HandleWire;

use super::echo::{Calls, round_trips};
use super::rig::Rig;

sansmux_tests::on_every_handle!(
    a_hundred_flushed_messages_take_few_writes,
    a_thousand_flushed_messages_go_twenty_or_more_to_a_write,
    they_do_so_too_where_the_latest_woken_task_runs_next,
);

/// It takes more than one, so that the peer can start on a part while the rest is made.
fn a_hundred_flushed_messages_take_few_writes<W: HandleWire>() {
    assert_writes_a_round(Rig::<W>::new(), 100, 1.5..=5.0);
}

fn a_thousand_flushed_messages_go_twenty_or_more_to_a_write<W: HandleWire>() {
    let mut rig = Rig::<W>::new();
    rig.raise_stream_limits(1000);
    assert_writes_a_round(rig, 1000, 10.0..=50.0);
}

fn they_do_so_too_where_the_latest_woken_task_runs_next<W: HandleWire>() {
    let mut rig = Rig::<W>::new();
    (rig.client.tasks.latest_first, rig.server.tasks.latest_first) = (true, true);
    assert_writes_a_round(rig, 100, 1.0..=5.0);
}

fn assert_writes_a_round<W: HandleWire>(rig: Rig<W>, streams: usize, range: RangeInclusive<f64>) {
    let steady = round_trips(rig, streams, Calls::ReadAndWrite);
    let [client, server] = (steady.mean(|counts| counts.writes)).map(|mean| mean * streams as f64);
    assert!(
        range.contains(&client) && range.contains(&server),
        "{client} writes a round by the client and {server} by the server, against {range:?}"
    );
}
