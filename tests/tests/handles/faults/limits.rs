//! A stream limit costs a stream, never the connection, and honest traffic trips no guard.

use futures::{AsyncWriteExt, FutureExt};
use sansmux::testing::Sim;
use sansmux::{Connection, ErrorKind, Origin};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{FIN, Frame, RST, SYN};

use crate::faults::scripted::Scripted;

on_every_wire!(
    an_open_past_the_limit_waits_and_a_try_open_fails_alone,
    waiting_opens_are_admitted_in_order,
    a_cancelled_open_passes_its_turn_on,
    an_open_that_is_admitted_and_then_dropped_sends_nothing,
    two_hundred_requests_at_once_trip_no_guard,
    a_thousand_unread_small_writes_are_merged,
    frames_that_race_many_cancellations_are_ignored,
    a_stream_given_up_before_it_is_framed_sends_nothing,
    a_limit_lowered_over_a_blocked_transport_holds_back_queued_opens,
);
on_yamux!(
    a_peer_stream_past_the_limit_is_refused_alone,
    late_frames_for_a_reset_stream_get_no_answer,
);
on_http2!(
    settings_that_lower_the_limit_hold_back_requests_queued_on_a_blocked_transport,
    a_request_that_crosses_a_lowered_limit_is_not_refused,
    a_thousand_requests_queue_behind_the_servers_small_limit,
);

async fn an_open_past_the_limit_waits_and_a_try_open_fails_alone<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(1);
    let (near, far) = pair.stream().await;
    let error = pair.client.try_open().unwrap_err();
    assert_cause(&error, ErrorKind::LimitExceeded, Origin::Local);
    assert!(error.is_retry_safe());

    let client = pair.client.clone();
    let second = sim.spawn(async move { client.open().await });
    sim.settle().await;
    assert!(!second.is_finished());
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, KIB).await;
    let second = second.await.unwrap();
    sim.spawn(echo(accept(&pair.server).await));
    round_trip(&sim, second, 2, KIB).await;
}

async fn waiting_opens_are_admitted_in_order<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(0);
    let mut opens = Vec::new();
    for _ in 0..6 {
        let client = pair.client.clone();
        opens.push(sim.spawn(async move { client.open().await.unwrap() }));
        sim.settle().await;
    }
    for limit in 1..=6 {
        pair.client.set_max_own_streams(limit);
        assert!(pair.client.try_open().is_err(), "it jumped the queue");
        sim.settle().await;
        for (place, open) in (0..).zip(&opens) {
            assert_eq!(open.is_finished(), place < limit, "{place} of {limit}");
        }
    }
}

async fn a_cancelled_open_passes_its_turn_on<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(0);
    let mut first = Box::pin(pair.client.open());
    assert!(first.as_mut().now_or_never().is_none());
    let client = pair.client.clone();
    let second = sim.spawn(async move { client.open().await });
    sim.settle().await;
    pair.client.set_max_own_streams(1);
    sim.settle().await;

    drop(first);
    let _stream = second.await.unwrap();
    assert_eq!(open_streams(&pair.client), 1);
}

async fn an_open_that_is_admitted_and_then_dropped_sends_nothing<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    pair.client.set_max_own_streams(0);
    let mut open = Box::pin(pair.client.open());
    assert!(open.as_mut().now_or_never().is_none());
    let before = pair.to_server.written();
    pair.client.set_max_own_streams(2);
    sim.settle().await;
    assert_eq!(pair.to_server.written(), before);

    // It holds up no other while nobody polls it.
    let (near, _far) = pair.stream().await;
    assert_eq!(wire_id(&near), Some(1));
    sim.settle().await;
    let before = pair.to_server.written();
    drop(open);
    sim.settle().await;
    assert_eq!(pair.to_server.written(), before);
    assert_eq!(open_streams(&pair.client), 1);
}

async fn two_hundred_requests_at_once_trip_no_guard<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    echo_many(&pair, 200, 100).await;
    pair.assert_nothing_held().await;
}

async fn a_thousand_unread_small_writes_are_merged<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    for index in 0..1000 {
        near.tx
            .write_all(&payload(1, index * 16, 16))
            .await
            .unwrap();
        near.tx.flush().await.unwrap();
    }
    near.tx.finish().unwrap();
    sim.settle().await;

    let mut chunks = Vec::new();
    while let Some(chunk) = far.rx.recv().await.unwrap() {
        chunks.push(chunk);
    }
    assert!(chunks.concat() == payload(1, 0, 16_000));
    assert!(chunks.len() <= 16, "kept as {} chunks", chunks.len());
}

async fn frames_that_race_many_cancellations_are_ignored<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    for _ in 0..500 {
        let (near, mut far) = pair.stream().await;
        pair.to_client.stall(true);
        send(&mut far.tx, 1, 100).await.unwrap();
        far.tx.flush().await.unwrap();
        near.tx.reset();
        pair.to_client.stall(false);
    }
    pair.assert_nothing_held().await;
    pair.assert_alive().await;
}

async fn a_limit_lowered_over_a_blocked_transport_holds_back_queued_opens<W: HandleWire>(sim: Sim) {
    for lowered in [0, 1] {
        let pair = HandlePair::<W>::new(&sim).await;
        let mut running = pair.streams(2).await;
        let queued = queue_behind_a_held_flush(&pair, &mut running[0].0).await;
        pair.client.set_max_own_streams(lowered);
        pair.to_server.hold_flushes(false);
        expect_starts_as_the_limit_rises(&sim, &queued, |limit| {
            pair.client.set_max_own_streams(limit)
        })
        .await;
    }
}

async fn a_peer_stream_past_the_limit_is_refused_alone(sim: Sim) {
    let pair = HandlePair::<Connection>::new(&sim).await;
    for (opener, acceptor) in [(&pair.client, &pair.server), (&pair.server, &pair.client)] {
        acceptor.set_max_peer_streams(1);
        let first = opener.open().await.unwrap();
        sim.spawn(echo(accept(acceptor).await));
        let error = opener.open().await.unwrap().recv().await.unwrap_err();
        assert_cause(&error, ErrorKind::Refused, Origin::Peer);
        round_trip(&sim, first.into(), 1, KIB).await;
    }
    pair.assert_alive().await;
}

async fn a_stream_given_up_before_it_is_framed_sends_nothing<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let before = pair.to_server.written();
    pair.client.set_max_own_streams(1);
    drop(pair.client.try_open().unwrap());
    let mut reset = pair.client.try_open().unwrap();
    send(&mut reset.tx, 1, 10).now_or_never().unwrap().unwrap();
    reset.tx.reset();
    drop(reset);
    sim.settle().await;
    assert_eq!(pair.to_server.written(), before);

    let (third, _far) = pair.stream().await;
    assert_eq!(wire_id(&third), Some(1));
}

async fn late_frames_for_a_reset_stream_get_no_answer(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    let stream = end.open().await;
    end.wait_for(SYN).await;
    stream.tx.reset();
    drop(stream);
    end.wait_for(RST).await;

    let late = [
        Frame::data(1, b"late"),
        Frame::window_update(1, 9),
        Frame::signal(1, FIN),
    ];
    end.send(late.into_iter().cycle().take(3000)).await;
    end.send([Frame::signal(1, RST), Frame::ping(7)]).await;
    assert_eq!(end.frames().await, [Frame::ping(7).answer().unwrap()]);
}

fn wire_id(stream: &Halves) -> Option<u32> {
    stream.tx.stats().id.map(sansmux::StreamId::get)
}

/// Blocks the client's transport, and opens three streams that cannot be framed.
async fn queue_behind_a_held_flush<W: HandleWire>(
    pair: &HandlePair<W>,
    running: &mut Halves,
) -> Vec<Halves> {
    pair.sim.settle().await;
    pair.to_server.hold_flushes(true);
    send(&mut running.tx, 0, 1).await.unwrap();
    pair.sim.settle().await;
    let mut queued = Vec::new();
    for _ in 0..3 {
        let mut stream = pair.client.open().await.unwrap();
        send(&mut stream.tx, 1, 10).await.unwrap();
        queued.push(stream);
    }
    queued
}

/// With streams 1 and 3 running, checks that the queued ones start only as they fit, ids rising.
async fn expect_starts_as_the_limit_rises(sim: &Sim, queued: &[Halves], set_limit: impl Fn(u32)) {
    let ids = async || {
        sim.settle().await;
        queued.iter().map(wire_id).collect::<Vec<_>>()
    };
    assert_eq!(ids().await, [None; 3]);
    set_limit(4);
    assert_eq!(ids().await, [Some(5), Some(7), None]);
    set_limit(5);
    assert_eq!(ids().await, [Some(5), Some(7), Some(9)]);
}

async fn settings_that_lower_the_limit_hold_back_requests_queued_on_a_blocked_transport(sim: Sim) {
    for lowered in [0, 1] {
        let pair = HandlePair::<Http>::new(&sim).await;
        let mut running = pair.streams(2).await;
        let queued = queue_behind_a_held_flush(&pair, &mut running[0].0).await;
        pair.server.set_max_peer_streams(lowered);
        sim.settle().await;
        pair.to_server.hold_flushes(false);
        expect_starts_as_the_limit_rises(&sim, &queued, |limit| {
            pair.server.set_max_peer_streams(limit)
        })
        .await;
        let stats = pair.server.stats();
        assert_eq!((stats.refused_streams, stats.peer_streams), (0, 5));
    }
}

async fn a_request_that_crosses_a_lowered_limit_is_not_refused(sim: Sim) {
    let pair = HandlePair::<Http>::new(&sim).await;
    pair.to_client.stall(true);
    pair.server.set_max_peer_streams(0);
    sim.settle().await;
    let (near, far) = pair.stream().await;
    pair.to_client.stall(false);
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, KIB).await;
    assert_fails(
        pair.client.try_open(),
        ErrorKind::LimitExceeded,
        Origin::Local,
    );
}

async fn a_thousand_requests_queue_behind_the_servers_small_limit(sim: Sim) {
    let config = sansmux::http2::Config::default().max_peer_streams(3);
    let pair = HandlePair::configured(&sim, config).await;
    echo_many(&pair, 1000, 10).await;
    assert_eq!(pair.server.stats().refused_streams, 0);
    pair.assert_nothing_held().await;
}
