//! A stream limit costs a stream, never the connection, and honest traffic trips no guard.

use futures::{AsyncWriteExt, FutureExt};
use sansmux::{Connection, ErrorKind, Origin};
use sansmux_tests::raw_yamux::{FIN, Frame, RST, SYN};
use sansmux_tests::sim::Sim;

use crate::harness::*;
use crate::scripted::{Scripted, streams_with};
use crate::wire::{Role, Wire};

on_every_wire!(
    an_open_past_the_limit_waits_and_a_try_open_fails_alone,
    waiting_opens_are_admitted_in_order,
    a_cancelled_open_passes_its_turn_on,
    two_hundred_requests_at_once_trip_no_guard,
    a_thousand_unread_small_writes_are_merged,
    frames_that_race_many_cancellations_are_ignored,
);
on_yamux!(
    a_limit_lowered_over_a_blocked_transport_holds_back_queued_opens,
    a_peer_stream_past_the_limit_is_refused_alone,
    a_stream_given_up_before_it_is_framed_sends_nothing,
    late_frames_for_a_reset_stream_get_no_answer,
);

async fn an_open_past_the_limit_waits_and_a_try_open_fails_alone<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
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
    round_trip(&sim, second.into(), 2, KIB).await;
}

async fn waiting_opens_are_admitted_in_order<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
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

async fn a_cancelled_open_passes_its_turn_on<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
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

async fn two_hundred_requests_at_once_trip_no_guard<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
    echo_many(&pair, 200, 100).await;
    pair.assert_nothing_held().await;
}

async fn a_thousand_unread_small_writes_are_merged<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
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

async fn frames_that_race_many_cancellations_are_ignored<W: Wire>(sim: Sim) {
    let pair = Pair::<W>::new(&sim).await;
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

async fn a_limit_lowered_over_a_blocked_transport_holds_back_queued_opens(sim: Sim) {
    for lowered in [0, 1] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        let mut streams = vec![end.open().await, end.open().await];
        assert_eq!(streams_with(SYN, &end.frames().await), [1, 3]);
        end.to_peer.hold_flushes(true);
        send(&mut streams[0].tx, 0, 1).await.unwrap();
        sim.settle().await;
        for _ in 0..3 {
            let mut queued = end.open().await;
            send(&mut queued.tx, 1, 10).await.unwrap();
            streams.push(queued);
        }

        end.connection.set_max_own_streams(lowered);
        end.to_peer.hold_flushes(false);
        assert!(end.frames().await.iter().all(|frame| frame.stream == 1));
        end.connection.set_max_own_streams(4);
        assert_eq!(streams_with(SYN, &end.frames().await), [5, 7]);
        end.connection.set_max_own_streams(5);
        assert_eq!(streams_with(SYN, &end.frames().await), [9]);
    }
}

async fn a_peer_stream_past_the_limit_is_refused_alone(sim: Sim) {
    let pair = Pair::<Connection>::new(&sim).await;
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

async fn a_stream_given_up_before_it_is_framed_sends_nothing(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    end.connection.set_max_own_streams(1);
    drop(end.connection.try_open().unwrap());
    let mut reset = end.connection.try_open().unwrap();
    reset
        .send(payload(1, 0, 10))
        .now_or_never()
        .unwrap()
        .unwrap();
    reset.reset();
    drop(reset);
    assert_eq!(end.frames().await, []);

    let _third = end.open().await;
    assert_eq!(streams_with(SYN, &end.frames().await), [1]);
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
        Frame::credit(1, 9),
        Frame::signal(1, FIN),
    ];
    end.send(late.into_iter().cycle().take(3000)).await;
    end.send([Frame::signal(1, RST), Frame::ping(7)]).await;
    assert_eq!(end.frames().await, [Frame::ping(7).pong().unwrap()]);
}
