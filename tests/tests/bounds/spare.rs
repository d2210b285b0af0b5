//! What a connection keeps for reuse, and when it gives that back.

use std::time::Duration;

use allocation_counter::measure;
use sansmux::negotiate::Plan;
use sansmux_tests::by_hand::ready;
use sansmux_tests::on_every_pure_wire;

use crate::formula::{Bounded, KIB, Limits, MIB};
use crate::scripted_client::ScriptedClient;

on_every_pure_wire!(
    a_burst_leaves_a_little_spare_memory_and_none_once_idle,
    steady_traffic_allocates_nothing,
);

fn a_burst_leaves_a_little_spare_memory_and_none_once_idle<W: Bounded>() {
    const STREAMS: u32 = 1000;
    let plan = Plan::listen(["/a"]).unwrap();
    let mut peer = ScriptedClient::<W>::new(Limits::streams(STREAMS));
    let burst = measure(|| {
        let streams: Vec<_> = (0..STREAMS).map(|_| peer.stream()).collect();
        for (key, id) in &streams {
            peer.server.negotiate(*key, &plan).unwrap();
            peer.feed(&W::data_frame(*id, b"\x13/multistream/1.0.0\n\x03/a\n"));
            peer.feed_data(*id, 8 * KIB);
        }
        peer.drain();
        for (key, id) in streams {
            peer.feed(&W::reset_frame(id));
            peer.release(key);
        }
    });
    assert!(burst.bytes_current < 3 * MIB as i64, "{burst:?}");
    let idle = measure(|| peer.wait(Duration::from_secs(1)));
    let left = burst.bytes_current + idle.bytes_current;
    assert!(left < 4 * KIB as i64, "{left}");
}

fn steady_traffic_allocates_nothing<W: Bounded>() {
    let mut peer = ScriptedClient::<W>::new(Limits::streams(1));
    let (key, id) = peer.stream();
    peer.feed(&W::huge_credit(id));
    let mut buffer = [0; 10 * KIB];
    let frame = W::data_frame(id, &buffer[..KIB]);
    let mut echo = || {
        for _ in 0..50 {
            (0..10).for_each(|_| peer.feed(&frame));
            assert_eq!(
                ready(peer.server.read(key, &mut &mut buffer[..])).unwrap(),
                10 * KIB
            );
            ready(peer.server.write(key, &buffer)).unwrap();
            peer.drain();
        }
    };
    echo();
    assert_eq!(measure(echo).count_total, 0);
}
