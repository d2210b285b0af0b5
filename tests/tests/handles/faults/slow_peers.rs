//! A peer that is heard may be slow, or pause for 5 minutes, and loses nothing by that.

use std::time::Duration;

use sansmux::testing::Sim;
use sansmux::yamux::Config;
use sansmux::{Connection, ErrorKind, Origin, http2};
use sansmux_tests::defaults::{KEEP_ALIVE_INTERVAL, KEEP_ALIVE_TIMEOUT, LINGER, LONGEST_PAUSE};
use sansmux_tests::handle_wire::{HandleWire, Incoming, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, RST, SYN};

use crate::faults::scripted::{Scripted, streams_with};

on_every_wire!(
    a_dropped_stream_reaches_a_slow_or_pausing_reader,
    dropped_streams_that_are_read_one_after_another_all_arrive,
    a_slow_link_behind_a_deep_socket_buffer_lives,
    a_silent_peer_behind_a_deep_socket_buffer_is_found_by_keep_alive,
);
on_yamux!(
    a_peer_that_never_finishes_gets_no_reset_for_five_minutes_and_holds_up_no_more_opens,
    streams_that_a_client_never_finishes_do_not_fill_the_servers_limit,
    unfinished_streams_beyond_a_limit_are_reset_and_reported,
    dropped_streams_that_wait_for_the_limit_have_no_deadline,
);
on_http2!(
    a_set_stall_timeout_holds_though_the_peer_is_heard,
    without_keep_alive_a_pausing_peer_is_asked_before_its_stream_is_given_up,
);

const FIVE_MINUTES: Duration = Duration::from_secs(300);

/// The client's end of a stream that the server has answered with `len` bytes and dropped.
async fn dropped_answer<W: HandleWire>(pair: &HandlePair<W>, pattern: u64, len: usize) -> Halves {
    let (near, mut far) = pair.stream().await;
    far.tx.send(payload(pattern, 0, len)).await.unwrap();
    far.tx.finish().unwrap();
    near
}

async fn a_dropped_stream_reaches_a_slow_or_pausing_reader<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(24 * HOUR);
    for (len, pace) in [
        (400_000, (2000, SECOND)),
        (400_000, (1000, 10 * SECOND)),
        (MIB, (MIB, 70 * SECOND)),
        (400_000, (30_000, FIVE_MINUTES - SECOND)),
    ] {
        let pair = HandlePair::<W>::new(&sim).await;
        let mut near = dropped_answer(&pair, 1, len).await;
        expect_slowly(&sim, &mut near.rx, (1, len), pace).await;
        assert_eq!(pair.server.stats().stalled_streams, 0);
        drop(near);
        pair.server.close(SECOND).await.unwrap();
    }
}

async fn dropped_streams_that_are_read_one_after_another_all_arrive<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let mut answers = Vec::new();
    for pattern in 0..8 {
        answers.push((pattern, dropped_answer(&pair, pattern, 300_000).await));
    }
    for (pattern, mut near) in answers {
        expect_slowly(&sim, &mut near.rx, (pattern, 300_000), (MIB, 200 * SECOND)).await;
    }
    pair.server.close(SECOND).await.unwrap();
}

/// Fills the client's send buffer from enough streams to have the credit for it.
async fn upload_past_the_buffer<W: HandleWire>(
    sim: &Sim,
    pair: &HandlePair<W>,
) -> Vec<(u64, Incoming, Halves)> {
    let mut streams = Vec::new();
    for (pattern, (mut near, far)) in (0..).zip(pair.streams(20).await) {
        near.tx.send(payload(pattern, 0, 250 * KIB)).await.unwrap();
        near.tx.finish().unwrap();
        streams.push((pattern, near.rx, far));
    }
    sim.settle().await;
    assert!(
        pair.client.stats().queued_to_send > 0,
        "the write is not blocked"
    );
    streams
}

async fn a_slow_link_behind_a_deep_socket_buffer_lives<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    // At the lower rate one write is blocked for longer than any peer may pause.
    let rate = [16_000, 2_000][sim.seed() as usize % 2];
    let pair = HandlePair::<W>::over(&sim, socket(&sim, 4 * MIB, rate).short_io(false)).await;
    for (pattern, _near, far) in &mut upload_past_the_buffer(&sim, &pair).await {
        expect_whole(&mut far.rx, *pattern, 250 * KIB).await;
    }
    pair.client.ping().await.unwrap();
}

async fn a_silent_peer_behind_a_deep_socket_buffer_is_found_by_keep_alive<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::over(&sim, socket(&sim, 4 * MIB, 16_000).short_io(false)).await;
    let _streams = upload_past_the_buffer(&sim, &pair).await;
    sim.sleep(SECOND).await;
    pair.to_client.black_hole();
    assert_fails(pair.client_driver.await, ErrorKind::TimedOut, Origin::Peer);
    assert_eq!(
        sim.elapsed().as_secs(),
        (KEEP_ALIVE_INTERVAL + KEEP_ALIVE_TIMEOUT).as_secs()
    );
}

fn send_messages(sim: &Sim, connection: &Connection, count: usize) {
    let connection = connection.clone();
    sim.spawn(async move {
        for _ in 0..count {
            send_and_finish(HandleWire::open(&connection).await.unwrap().tx, 1, 10).await;
        }
    });
}

async fn a_peer_that_never_finishes_gets_no_reset_for_five_minutes_and_holds_up_no_more_opens(
    sim: Sim,
) {
    sim.set_time_limit(HOUR);
    for acknowledges in [true, false] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        send_messages(&sim, &end.connection, 4 * 256);
        for _ in 0..4 {
            let opened = streams_with(SYN, &end.frames().await);
            assert_eq!(opened.len(), 256);
            let acknowledged = opened.into_iter().filter(|_| acknowledges);
            end.send(acknowledged.map(|id| Frame::signal(id, ACK)))
                .await;
            sim.sleep(LINGER).await;
        }
        assert_eq!(end.frames_within(&sim, 300).await, []);
        assert_eq!(
            streams_with(RST, &end.frames_within(&sim, 120).await).len(),
            4 * 256
        );
    }
}

async fn streams_that_a_client_never_finishes_do_not_fill_the_servers_limit(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Server).await;
    end.connection.set_max_peer_streams(1);
    for id in [1, 3, 5] {
        end.send([Frame::signal(id, SYN)]).await;
        send_and_finish(accept(&end.connection).await.tx, 1, 10).await;
        let frames = end.frames_within(&sim, 10).await;
        assert_eq!(
            [FIN, RST].map(|flag| streams_with(flag, &frames)),
            [vec![id], vec![]]
        );
    }
}

async fn unfinished_streams_beyond_a_limit_are_reset_and_reported(sim: Sim) {
    sim.set_time_limit(HOUR);
    let config = Config::default().max_own_streams(1).max_peer_streams(0);
    let mut end = Scripted::configured(&sim, Role::Client, faults(&sim), config).await;
    send_messages(&sim, &end.connection, 24);
    let (mut opened, mut reset) = (Vec::new(), Vec::new());
    for _ in 0..41 {
        let frames = end.frames_within(&sim, 10).await;
        opened.extend(streams_with(SYN, &frames));
        reset.extend(streams_with(RST, &frames));
        // Each update restarts its stream's deadline.
        end.send(opened.iter().map(|id| Frame::window_update(*id, 1)))
            .await;
    }
    assert_eq!((opened.len(), reset.len()), (24, 4));
    assert_eq!(end.connection.stats().stalled_streams, 4);
}

async fn dropped_streams_that_wait_for_the_limit_have_no_deadline(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<Connection>::new(&sim).await;
    let mut stream = pair.client.try_open().unwrap();
    pair.client.set_max_own_streams(0);
    stream.send(payload(1, 0, 10)).await.unwrap();
    stream.finish().unwrap();
    drop(stream);
    sim.sleep(2 * LONGEST_PAUSE).await;
    assert_eq!(
        pair.server.stats().bytes_received % 12,
        0,
        "only pings have come"
    );
    pair.client.set_max_own_streams(1);
    expect_whole(&mut accept(&pair.server).await.rx, 1, 10).await;
}

async fn a_set_stall_timeout_holds_though_the_peer_is_heard(sim: Sim) {
    sim.set_time_limit(HOUR);
    let config = http2::Config::default().stall_timeout(60 * SECOND).unwrap();
    let pair = HandlePair::configured(&sim, config).await;
    let near = dropped_answer(&pair, 1, MIB).await;
    near.tx.wait_reset().await.unwrap();
    assert_eq!(sim.elapsed(), 60 * SECOND);
    assert_fails(
        pair.server.close(SECOND).await,
        ErrorKind::CutOff,
        Origin::Local,
    );
}

async fn without_keep_alive_a_pausing_peer_is_asked_before_its_stream_is_given_up(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::configured(&sim, http2::Config::default().no_keep_alive()).await;
    let mut near = dropped_answer(&pair, 1, MIB).await;
    expect_slowly(&sim, &mut near.rx, (1, MIB), (MIB, FIVE_MINUTES)).await;
}
