//! An application that accepts slowly or late loses no stream, on this end or on the peer's.

use std::collections::VecDeque;

use sansmux::testing::Sim;
use sansmux::{Connection, ErrorKind, Origin, http2};
use sansmux_tests::defaults::ACCEPT_TIMEOUT;
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, RST, SYN};

use crate::faults::scripted::{Scripted, streams_with};

on_every_wire!(streams_are_refused_only_once_the_application_has_stopped_accepting);
on_yamux!(
    one_way_messages_all_reach_a_receiver_that_accepts_slowly,
    a_stream_that_waits_long_is_acknowledged_before_hashicorp_would_hang_up,
    a_refusal_after_an_early_acknowledgement_is_still_reported,
    a_reset_stream_that_nobody_accepts_is_counted,
    a_go_server_that_accepts_late_or_slowly_refuses_none,
    a_peer_that_has_answered_every_stream_so_far_may_pause_for_longer,
    streams_that_are_never_acknowledged_among_others_that_are_hold_up_opens_only_briefly,
);
on_http2!(a_set_accept_timeout_holds_for_each_stream);

async fn open_many(client: &impl HandleWire, count: usize) -> Vec<Halves> {
    let mut streams = Vec::new();
    for _ in 0..count {
        streams.push(client.open().await.unwrap());
    }
    streams
}

/// Accepts `count` streams, 20 s apart.
async fn accept_slowly(sim: &Sim, server: &impl HandleWire, count: usize) -> Vec<Halves> {
    let mut streams = Vec::new();
    for _ in 0..count {
        sim.sleep(20 * SECOND).await;
        streams.push(accept(server).await);
    }
    streams
}

async fn streams_are_refused_only_once_the_application_has_stopped_accepting<W: HandleWire>(
    sim: Sim,
) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let mut opened = open_many(&pair.client, 6).await;
    let _accepted = accept_slowly(&sim, &pair.server, 5).await;
    assert_fails(opened[5].rx.recv().await, ErrorKind::Refused, Origin::Peer);
    assert_eq!(sim.elapsed(), 100 * SECOND + ACCEPT_TIMEOUT);
    assert_eq!(pair.server.stats().refused_streams, 1);
}

async fn a_set_accept_timeout_holds_for_each_stream(sim: Sim) {
    sim.set_time_limit(HOUR);
    let config = http2::Config::default().accept_timeout(ACCEPT_TIMEOUT);
    let pair = HandlePair::configured(&sim, config.unwrap()).await;
    let mut opened = open_many(&pair.client, 2).await;
    let _accepted = accept_slowly(&sim, &pair.server, 1).await;
    assert_fails(opened[1].rx.recv().await, ErrorKind::Refused, Origin::Peer);
    assert_eq!(sim.elapsed(), ACCEPT_TIMEOUT);
}

async fn one_way_messages_all_reach_a_receiver_that_accepts_slowly(sim: Sim) {
    sim.set_time_limit(6 * HOUR);
    // The higher counts are beyond the receiver's stream limit.
    for (count, pause) in [(100, SECOND), (1500, SECOND), (1100, 15 * SECOND)] {
        let pair = HandlePair::<Connection>::new(&sim).await;
        let client = pair.client.clone();
        let closed = sim.spawn(async move {
            for pattern in 0..count {
                send_and_finish(HandleWire::open(&client).await.unwrap().tx, pattern, 20).await;
            }
            client.close(6 * HOUR).await
        });
        for pattern in 0..count {
            sim.sleep(pause).await;
            expect_whole(&mut accept(&pair.server).await.rx, pattern, 20).await;
        }
        closed.await.unwrap();
    }
}

async fn a_stream_that_waits_long_is_acknowledged_before_hashicorp_would_hang_up(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Server).await;
    let ids: Vec<_> = (1..20).step_by(2).collect();
    end.send(ids.iter().map(|id| Frame::signal(*id, SYN))).await;
    let (handle, server) = (sim.clone(), end.connection.clone());
    let accepted = sim.spawn(async move { accept_slowly(&handle, &server, 10).await });
    let mut acknowledged = streams_with(ACK, &end.frames_within(&sim, 60).await);
    acknowledged.sort();
    assert_eq!(acknowledged, ids);
    assert_eq!(end.frames_within(&sim, 150).await, []);
    assert_eq!(accepted.await.len(), 10);
}

async fn a_refusal_after_an_early_acknowledgement_is_still_reported(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<Connection>::new(&sim).await;
    for stream in open_many(&pair.client, 5).await {
        send_and_finish(stream.tx, 1, 10).await;
    }
    accept_slowly(&sim, &pair.server, 4).await;
    assert_fails(
        pair.client.close(HOUR).await,
        ErrorKind::CutOff,
        Origin::Peer,
    );
    assert_eq!(pair.client.stats().turned_away_streams, 1);
}

async fn a_reset_stream_that_nobody_accepts_is_counted(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Server).await;
    let [open, reset] = [SYN, RST].map(|flag| Frame::signal(1, flag));
    end.send([open, Frame::data(1, b"x"), reset]).await;
    end.frames_within(&sim, 30).await;
    assert_holds_nothing(&end.connection);
    assert_eq!(end.connection.stats().discarded_streams, 1);
}

fn start_opens(sim: &Sim, client: &Connection, count: usize, finishes: bool) {
    for _ in 0..count {
        let client = client.clone();
        sim.spawn(async move {
            let mut stream = client.open().await.unwrap();
            if finishes {
                return stream.finish().unwrap();
            }
            std::future::pending().await
        });
    }
}

async fn a_go_server_that_accepts_late_or_slowly_refuses_none(sim: Sim) {
    sim.set_time_limit(2 * HOUR);
    for (late, per_second, finishes) in [
        (3, 600, false),
        (3, 600, true),
        (20, 600, true),
        (3, 1, false),
    ] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        end.connection.set_max_own_streams(1000);
        start_opens(&sim, &end.connection, 600, finishes);
        let (mut queue, mut accepted) = (VecDeque::new(), 0);
        for second in 1..=620 {
            queue.extend(streams_with(SYN, &end.frames_within(&sim, 1).await));
            assert!(
                queue.len() <= 256,
                "its accept queue overflows after {second} s"
            );
            if second >= late {
                let taken: Vec<_> = queue.drain(..queue.len().min(per_second)).collect();
                accepted += taken.len();
                end.send(taken.into_iter().map(|id| Frame::signal(id, ACK | FIN)))
                    .await;
            }
        }
        assert_eq!(accepted, 600);
    }
}

async fn a_peer_that_has_answered_every_stream_so_far_may_pause_for_longer(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Client).await;
    start_opens(&sim, &end.connection, 600, true);
    end.frames().await;
    end.send([Frame::signal(1, ACK | FIN)]).await;
    assert_eq!(
        streams_with(SYN, &end.frames_within(&sim, 24).await).len(),
        1
    );
}

async fn streams_that_are_never_acknowledged_among_others_that_are_hold_up_opens_only_briefly(
    sim: Sim,
) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Client).await;
    end.connection.set_max_own_streams(1000);
    start_opens(&sim, &end.connection, 400, false);
    let mut opened = Vec::new();
    for _ in 0..30 {
        opened.extend(streams_with(SYN, &end.frames_within(&sim, 1).await));
        end.send([Frame::signal(*opened.last().unwrap(), ACK)])
            .await;
    }
    assert_eq!(opened.len(), 400);
}
