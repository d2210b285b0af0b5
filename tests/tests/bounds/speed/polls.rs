//! How often tasks are polled for a lone message.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use sansmux_tests::handle_wire::HandleWire;

use super::echo::{Calls, MESSAGE, round_trips};
use super::rig::Rig;

sansmux_tests::on_every_handle!(
    a_flushed_round_trip_takes_four_polls_at_each_end,
    sparse_messages_do_not_keep_the_timer_busy,
);

/// The driver reads, the task answers, the driver writes, and the task learns of the flush.
fn a_flushed_round_trip_takes_four_polls_at_each_end<W: HandleWire>() {
    let steady = round_trips(Rig::<W>::new(), 1, Calls::ReadAndWrite);
    let polls = steady.mean(|counts| counts.polls);
    assert!(polls.iter().all(|polls| *polls <= 4.01), "{polls:?}");
}

/// Only the drivers are tasks here.
fn sparse_messages_do_not_keep_the_timer_busy<W: HandleWire>() {
    const MESSAGES: u64 = 100;
    let mut rig = Rig::<W>::new();
    let (mut near, mut far) = rig.streams(1).remove(0);
    let before = rig.counts();
    for _ in 0..MESSAGES {
        let message = Bytes::from_static(&MESSAGE);
        near.send(message.clone()).now_or_never().unwrap().unwrap();
        (0..10).for_each(|_| rig.wait(Duration::from_millis(10)));
        assert_eq!(far.recv().now_or_never().unwrap().unwrap(), Some(message));
    }
    for (before, after) in before.iter().zip(rig.counts()) {
        let polls = after.polls - before.polls;
        assert!(polls <= MESSAGES * 3 / 2, "{polls} polls");
    }
}
