//! Credit always comes back, or the writer is told that it never will.

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::http2::Setting;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin};
use sansmux_tests::defaults::{LINGER, LONGEST_PAUSE};
use sansmux_tests::handle_wire::{HandleWire, Http, Incoming, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, RST};

use crate::faults::scripted::{Scripted, streams_with};

on_every_wire!(
    a_dropped_receive_half_discards_and_refunds_while_the_send_half_lives,
    a_large_reply_follows_a_half_close,
    a_call_dropped_during_a_large_reply_resets_the_writer,
);
on_yamux!(
    a_finished_and_dropped_stream_is_reset_only_after_64_kib_more,
    a_finished_and_dropped_stream_is_reset_at_the_linger_deadline,
    a_finished_and_dropped_stream_that_the_peer_finishes_is_never_reset,
);
on_http2!(
    a_dropped_receive_half_refunds_the_connection_window_at_once,
    a_reset_stream_refunds_the_connection_window_as_it_is_read,
    a_spent_connection_window_holds_back_no_head_reset_or_ping,
    data_that_crosses_a_reset_is_refunded,
    requests_that_are_reset_unaccepted_refund_the_connection_window,
    a_window_lowered_below_what_is_in_flight_opens_again,
);

async fn a_dropped_receive_half_discards_and_refunds_while_the_send_half_lives<W: HandleWire>(
    sim: Sim,
) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, far) = pair.stream().await;
    fill(&sim, &mut near.tx, 1).await;
    assert!(pair.server.stats().queued_to_read > 0);

    drop(far.rx);
    send_and_finish(near.tx, 1, 2 * MIB).await;
    sim.settle().await;
    assert_eq!(pair.server.stats().queued_to_read, 0);
    send_and_finish(far.tx, 2, 1000).await;
    expect_whole(&mut near.rx, 2, 1000).await;
}

/// A stream whose request has been sent, finished and read.
async fn half_closed<W: HandleWire>(pair: &HandlePair<W>) -> (Incoming, sansmux::SendHalf) {
    let (near, mut far) = pair.stream().await;
    send_and_finish(near.tx, 1, 100).await;
    expect_whole(&mut far.rx, 1, 100).await;
    (near.rx, far.tx)
}

async fn a_large_reply_follows_a_half_close<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut rx, tx) = half_closed(&pair).await;
    sim.spawn(send_and_finish(tx, 2, 8_000_000));
    expect_whole(&mut rx, 2, 8_000_000).await;
}

async fn a_call_dropped_during_a_large_reply_resets_the_writer<W: HandleWire>(sim: Sim) {
    for writer_is_out_of_credit in [false, true] {
        let pair = HandlePair::<W>::new(&sim).await;
        let (rx, mut tx) = half_closed(&pair).await;
        if writer_is_out_of_credit {
            fill(&sim, &mut tx, 2).await;
        }
        drop(rx);
        assert_fails(
            send(&mut tx, 2, 8_000_000).await,
            ErrorKind::Reset,
            Origin::Peer,
        );
        drop(tx);
        pair.assert_nothing_held().await;
    }
}

/// A connection whose stream 1 has been finished, acknowledged and dropped.
async fn lingering(sim: &Sim) -> Scripted {
    let mut end = Scripted::new(sim, Role::Client).await;
    send_and_finish(end.open().await.tx, 1, 10).await;
    end.wait_for(FIN).await;
    end.send([Frame::signal(1, ACK)]).await;
    end
}

async fn a_finished_and_dropped_stream_is_reset_only_after_64_kib_more(sim: Sim) {
    let mut end = lingering(&sim).await;
    end.send([Frame::data(1, &vec![0; 64 * KIB - 1])]).await;
    assert_eq!(streams_with(RST, &end.frames().await), []);
    end.send([Frame::data(1, &[0; 2])]).await;
    assert_eq!(streams_with(RST, &end.frames().await), [1]);
    assert_holds_nothing(&end.connection);
}

async fn a_finished_and_dropped_stream_is_reset_at_the_linger_deadline(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = lingering(&sim).await;
    sim.sleep(LINGER / 2).await;
    end.send([Frame::data(1, b"this does not extend it")]).await;
    end.wait_for(RST).await;
    assert_eq!(sim.elapsed(), LINGER + LONGEST_PAUSE);
    assert_holds_nothing(&end.connection);
    // A Go peer that had not read it has lost it now.
    assert_eq!(end.connection.stats().stalled_streams, 1);
    drop(end.peer);
    assert_fails(end.driver.await, ErrorKind::CutOff, Origin::Local);
}

async fn a_finished_and_dropped_stream_that_the_peer_finishes_is_never_reset(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = lingering(&sim).await;
    end.send([Frame::data(1, b"ok"), Frame::signal(1, FIN)])
        .await;
    sim.sleep(2 * LINGER).await;
    assert_eq!(streams_with(RST, &end.frames().await), []);
    assert_holds_nothing(&end.connection);
}

const TIGHT: usize = 256 * KIB;

/// A stream whose unread upload has spent the whole connection window, and one that waits for it.
async fn starved(pair: &HandlePair<Http>) -> [(Halves, Halves); 2] {
    let (mut hog, mut waiting) = (pair.stream().await, pair.stream().await);
    send(&mut hog.0.tx, 1, TIGHT).await.unwrap();
    pair.sim.settle().await;
    send(&mut waiting.0.tx, 2, 1000).await.unwrap();
    waiting.0.tx.finish().unwrap();
    assert!(pair.sim.until_idle(waiting.1.rx.recv()).await.is_none());
    [hog, waiting]
}

async fn a_dropped_receive_half_refunds_the_connection_window_at_once(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(TIGHT)).await;
    let [(_near, far), mut waiting] = starved(&pair).await;
    drop(far.rx);
    expect_whole(&mut waiting.1.rx, 2, 1000).await;
}

async fn a_reset_stream_refunds_the_connection_window_as_it_is_read(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(TIGHT)).await;
    let [(near, mut far), mut waiting] = starved(&pair).await;
    near.tx.reset();
    sim.settle().await;
    expect_cut(&mut far.rx, 1, TIGHT).await;
    expect_whole(&mut waiting.1.rx, 2, 1000).await;
}

async fn a_spent_connection_window_holds_back_no_head_reset_or_ping(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(TIGHT)).await;
    let [_hog, (near, far)] = starved(&pair).await;
    near.tx.reset();
    assert_cause(
        &far.tx.wait_reset().await.unwrap(),
        ErrorKind::Reset,
        Origin::Peer,
    );
    let (near, mut far) = pair.stream().await;
    send_and_finish(near.tx, 1, 0).await;
    expect_whole(&mut far.rx, 1, 0).await;
    pair.client.ping().await.unwrap();
}

async fn data_that_crosses_a_reset_is_refunded(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(TIGHT)).await;
    for _ in 0..5 {
        let (mut near, far) = pair.stream().await;
        pair.to_client.stall(true);
        far.tx.reset();
        send(&mut near.tx, 1, TIGHT / 2).await.unwrap();
        near.tx.flush().await.unwrap();
        pair.to_client.stall(false);
        sim.settle().await;
    }
    pair.assert_alive().await;
}

async fn requests_that_are_reset_unaccepted_refund_the_connection_window(sim: Sim) {
    let pair = HandlePair::configured(&sim, one_window(TIGHT)).await;
    for _ in 0..5 {
        let mut stream = pair.client.open().await.unwrap();
        send(&mut stream.tx, 1, TIGHT).await.unwrap();
        stream.tx.flush().await.unwrap();
    }
    pair.assert_nothing_held().await;
    pair.assert_alive().await;
}

async fn a_window_lowered_below_what_is_in_flight_opens_again(sim: Sim) {
    for lowered in [1000, 16 * KIB as u32] {
        let pair = HandlePair::<Http>::new(&sim).await;
        let (mut near, mut far) = pair.stream().await;
        // Too little to earn an update under the old window, and more than the new one.
        near.tx.send(payload(1, 0, 20 * KIB)).await.unwrap();
        far.rx.half().read_exact(&mut [0; 20 * KIB]).await.unwrap();
        let setting = Setting::InitialWindowSize(lowered);
        pair.server.server().change_setting(setting).unwrap();
        sim.settle().await;
        sim.spawn(send_and_finish(near.tx, 2, 100 * KIB));
        expect_whole(&mut far.rx, 2, 100 * KIB).await;
    }
}
