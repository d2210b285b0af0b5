//! A stream that does not get through is reported, also when nobody holds it any more.

use futures::AsyncWriteExt;
use sansmux::testing::Sim;
use sansmux::{Connection, ErrorKind, Origin};
use sansmux_tests::defaults::{ACCEPT_TIMEOUT, LONGEST_PAUSE};
use sansmux_tests::handle_wire::{HandleWire, Http};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

on_every_wire!(
    a_dropped_stream_that_stalled_long_ago_fails_the_close,
    a_flush_tells_of_a_refusal_and_the_close_stays_clean,
);
on_yamux!(
    one_way_messages_beyond_the_peers_limit_fail_the_close,
    a_refusal_of_a_stream_that_was_given_up_is_no_loss,
);
on_http2!(a_dropped_upload_that_is_refused_fails_the_close);

async fn one_way_messages_beyond_the_peers_limit_fail_the_close(sim: Sim) {
    sim.set_time_limit(HOUR);
    for (limit, pause) in [(5, 0), (2, 0), (2, 1)] {
        let pair = HandlePair::<Connection>::new(&sim).await;
        pair.server.set_max_peer_streams(limit);
        for _ in 0..5 {
            let mut stream = pair.client.open().await.unwrap();
            stream.send("x".into()).await.unwrap();
            stream.finish().unwrap();
        }
        let closing = sim.spawn({
            let (sim, client) = (sim.clone(), pair.client.clone());
            async move {
                sim.sleep(pause * SECOND).await;
                client.close(60 * SECOND).await
            }
        });
        sim.settle().await;
        let mut delivered = 0;
        while let Some(mut stream) = pair.server.accept().await.unwrap() {
            assert_eq!(stream.recv_to_end(1).await.unwrap(), "x");
            stream.finish().unwrap();
            delivered += 1;
        }
        assert_eq!(delivered, limit);
        let turned_away = pair.client.stats().turned_away_streams;
        assert_eq!(turned_away, u64::from(5 - limit));
        match turned_away {
            0 => closing.await.unwrap(),
            _ => assert_fails(closing.await, ErrorKind::CutOff, Origin::Peer),
        }
        // The loss is the client's alone: it says an ordinary goodbye.
        pair.server_driver.await.unwrap();
    }
}

async fn a_refusal_of_a_stream_that_was_given_up_is_no_loss(sim: Sim) {
    let pair = HandlePair::<Connection>::new(&sim).await;
    pair.server.set_max_peer_streams(0);
    let mut stream = pair.client.open().await.unwrap();
    stream.send(payload(1, 0, MIB)).await.unwrap();
    drop(stream);
    pair.client.close(SECOND).await.unwrap();
    assert_eq!(pair.client.stats().turned_away_streams, 1);
}

async fn a_dropped_upload_that_is_refused_fails_the_close(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<Http>::new(&sim).await;
    let mut request = pair.client.open().await.unwrap();
    request.tx.send(payload(1, 0, 4 * MIB)).await.unwrap();
    request.tx.finish().unwrap();
    drop(request);
    sim.sleep(ACCEPT_TIMEOUT + SECOND).await;
    assert_eq!(pair.client.stats().turned_away_streams, 1);
    let closed = pair.client.close(SECOND).await;
    assert_fails(closed, ErrorKind::CutOff, Origin::Peer);
}

async fn a_flush_tells_of_a_refusal_and_the_close_stays_clean<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let mut stream = pair.client.open().await.unwrap();
    stream.tx.send("x".into()).await.unwrap();
    stream.tx.close().await.unwrap();
    sim.sleep(ACCEPT_TIMEOUT + SECOND).await;
    let error = inner(stream.tx.flush().await.unwrap_err());
    assert_cause(&error, ErrorKind::Refused, Origin::Peer);
    drop(stream);
    assert_eq!(pair.client.stats().turned_away_streams, 1);
    pair.client.close(SECOND).await.unwrap();
}

async fn a_dropped_stream_that_stalled_long_ago_fails_the_close<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, far) = pair.stream().await;
    fill(&sim, &mut near.tx, 1).await;
    near.tx.finish().unwrap();
    drop(near);
    sim.sleep(2 * LONGEST_PAUSE).await;
    drop(far);
    pair.assert_alive().await;
    let closed = pair.client.close(SECOND).await;
    assert_fails(closed, ErrorKind::CutOff, Origin::Local);
    pair.server_driver.await.unwrap();
}
