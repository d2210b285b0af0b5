//! No stream blocks another, and two ends that both write do not block each other.

use futures::future::join_all;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin};
use sansmux_tests::defaults::{HIGH_WATERMARK, KEEP_ALIVE_INTERVAL};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{Frame, SYN};

use crate::faults::scripted::{Scripted, payload_len, streams_with};

on_every_wire!(
    idle_and_waiting_streams_hold_nothing_that_others_need,
    four_unread_streams_do_not_stop_a_fifth,
    a_hundred_streams_out_of_credit_do_not_stop_another,
    a_reset_does_not_wait_for_credit,
    open_streams_run_while_nobody_accepts,
    a_hundred_readers_each_get_a_message_larger_than_the_window,
    two_hundred_streams_echo_over_a_small_pipe,
    a_link_saturated_both_ways_runs_across_keep_alive_intervals,
);
on_yamux!(
    opens_go_on_when_the_peer_never_acknowledges,
    reading_goes_on_while_writing_is_blocked,
);

async fn idle_and_waiting_streams_hold_nothing_that_others_need<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let _idle = pair.streams(20).await;
    let mut waiting: Vec<_> = (0..20).map(|_| pair.client.try_open().unwrap()).collect();
    pair.client.set_max_own_streams(21);
    for stream in &mut waiting {
        stream
            .tx
            .send(vec![0; HIGH_WATERMARK].into())
            .await
            .unwrap();
    }
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
}

async fn four_unread_streams_do_not_stop_a_fifth<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let mut unread = Vec::new();
    for pattern in 0..4 {
        let (near, far) = pair.stream().await;
        send_and_finish(near.tx, pattern, 128 * KIB).await;
        unread.push((pattern, far, near.rx));
    }
    pair.assert_alive().await;
    for (pattern, far, _) in &mut unread {
        expect_whole(&mut far.rx, *pattern, 128 * KIB).await;
    }
}

async fn a_hundred_streams_out_of_credit_do_not_stop_another<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let message = payload(1, 0, MIB);
    let mut stalled = Vec::new();
    for _ in 0..100 {
        let (mut near, far) = pair.stream().await;
        near.tx.send(message.clone()).await.unwrap();
        assert!(sim.until_idle(send(&mut near.tx, 1, 1)).await.is_none());
        stalled.push((near, far));
    }
    pair.assert_alive().await;
}

async fn a_reset_does_not_wait_for_credit<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    let accepted = fill(&sim, &mut near.tx, 1).await;
    let queued = pair.client.stats().queued_to_send as usize;
    assert!(queued > 0);
    near.tx.reset();
    assert_cause(
        &far.tx.wait_reset().await.unwrap(),
        ErrorKind::Reset,
        Origin::Peer,
    );
    assert_eq!(pair.client.stats().queued_to_send, 0);
    expect_cut(&mut far.rx, 1, accepted - queued).await;
}

async fn open_streams_run_while_nobody_accepts<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let mut unaccepted = Vec::new();
    for pattern in 0..50 {
        let stream = pair.client.open().await.unwrap();
        send_and_finish(stream.tx, pattern, 10 * KIB).await;
        unaccepted.push(stream.rx);
    }
    sim.spawn(echo(far));
    round_trip(&sim, near, 99, MIB).await;
    for pattern in 0..50 {
        expect_whole(&mut accept(&pair.server).await.rx, pattern, 10 * KIB).await;
    }
}

async fn a_hundred_readers_each_get_a_message_larger_than_the_window<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let source = payload(1, 0, MIB + 100);
    let mut readers = Vec::new();
    for index in 0..100 {
        let (mut near, mut far) = pair.stream().await;
        let message = source.slice(index..index + MIB);
        near.tx.send(message.clone()).await.unwrap();
        readers.push(async move {
            assert!(far.rx.half().recv_exact(MIB).await.unwrap() == message);
            drop((near, far));
        });
    }
    join_all(readers.into_iter().map(|reader| sim.spawn(reader))).await;
}

async fn two_hundred_streams_echo_over_a_small_pipe<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(KIB)).await;
    echo_many(&pair, 200, 10 * KIB).await;
}

async fn a_link_saturated_both_ways_runs_across_keep_alive_intervals<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let link = faults(&sim).capacity(4 * KIB).bandwidth(10_000);
    let pair = HandlePair::<W>::over(&sim, link).await;
    for connection in [pair.client.clone(), pair.server.clone()] {
        let handle = sim.clone();
        sim.spawn(async move {
            loop {
                handle.sleep(KEEP_ALIVE_INTERVAL / 3).await;
                connection.ping().await.unwrap();
            }
        });
    }
    echo_many(&pair, 4, 400 * KIB).await;
    assert!(sim.elapsed() > 5 * KEEP_ALIVE_INTERVAL);
}

async fn opens_go_on_when_the_peer_never_acknowledges(sim: Sim) {
    sim.set_time_limit(30 * SECOND);
    let mut end = Scripted::new(&sim, Role::Client).await;
    end.connection.set_max_own_streams(400);
    let open = |_| {
        let connection = end.connection.clone();
        sim.spawn(async move {
            let mut stream = connection.open().await.unwrap();
            stream.send(payload(1, 0, 10)).await.unwrap();
            stream
        })
    };
    let _streams: Vec<_> = (0..400).map(open).collect();
    let mut frames = end.peer.drain().await.unwrap();
    assert_eq!(streams_with(SYN, &frames).len(), 256);

    frames.extend(end.frames_within(&sim, 30).await);
    assert_eq!(streams_with(SYN, &frames).len(), 400);
    assert_eq!(payload_len(&frames), 4000);
}

async fn reading_goes_on_while_writing_is_blocked(sim: Sim) {
    let mut end = Scripted::over(&sim, Role::Client, faults(&sim).capacity(KIB)).await;
    let mut stream = end.open().await;
    fill(&sim, &mut stream.tx, 1).await;
    end.send((0..1000).map(Frame::ping)).await;
    end.send([Frame::data(1, b"!")]).await;
    assert_eq!(stream.rx.recv().await.unwrap().unwrap(), &b"!"[..]);

    let mut pongs = end.frames().await;
    pongs.retain(|frame| frame.stream == 0);
    assert!(
        pongs
            .into_iter()
            .eq((0..1000).filter_map(|value| Frame::ping(value).answer()))
    );
}
