//! Written is not flushed.

use futures::AsyncWriteExt;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin};
use sansmux_tests::defaults::LINGER;
use sansmux_tests::handle_wire::HandleWire;
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

on_every_wire!(
    a_pending_flush_is_driven_while_the_writer_only_reads,
    bytes_written_into_a_full_transport_arrive_with_no_further_event,
    a_write_of_zero_bytes_fails_the_connection_without_spinning,
    a_stream_flush_waits_for_the_transport_flush,
    a_stream_flush_does_not_wait_for_other_streams,
    bulk_traffic_starves_no_flush_or_pong,
);

async fn a_pending_flush_is_driven_while_the_writer_only_reads<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, mut far) = pair.stream().await;
    pair.to_client.hold_flushes(true);
    sim.spawn(echo(near));
    far.tx.send(payload(1, 0, 1)).await.unwrap();
    let reply = sim.spawn(async move { far.rx.recv().await });
    sim.settle().await;
    assert!(pair.to_client.unflushed() > 0 && !reply.is_finished());

    pair.to_client.hold_flushes(false);
    assert_eq!(reply.await.unwrap(), Some(payload(1, 0, 1)));
}

async fn bytes_written_into_a_full_transport_arrive_with_no_further_event<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(KIB)).await;
    let (near, mut far) = pair.stream().await;
    pair.to_server.stall(true);
    send_and_finish(near.tx, 1, 1500).await;
    sim.settle().await;
    assert!(pair.to_server.unflushed() > 0);

    pair.to_server.stall(false);
    expect_whole(&mut far.rx, 1, 1500).await;
    sim.settle().await;
    assert_eq!(pair.to_server.unflushed() + pair.to_client.unflushed(), 0);
}

async fn a_write_of_zero_bytes_fails_the_connection_without_spinning<W: HandleWire>(sim: Sim) {
    sim.set_step_limit(1000);
    sim.set_time_limit(LINGER);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, _far) = pair.stream().await;
    pair.to_server.write_zero();
    send(&mut near.tx, 1, 10).await.unwrap();
    let error = inner(near.tx.flush().await.unwrap_err());
    assert_cause(&error, ErrorKind::Transport, Origin::Transport);
    assert_fails(
        pair.client_driver.await,
        ErrorKind::Transport,
        Origin::Transport,
    );
}

async fn a_stream_flush_waits_for_the_transport_flush<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, _far) = pair.stream().await;
    pair.to_server.hold_flushes(true);
    send(&mut near.tx, 1, 100).await.unwrap();
    let flush = sim.spawn(async move { (near.tx.flush().await, near.tx) });
    sim.settle().await;
    assert!(!flush.is_finished());

    pair.to_server.hold_flushes(false);
    flush.await.0.unwrap();
    assert_eq!(pair.to_server.unflushed(), 0);
}

async fn a_stream_flush_does_not_wait_for_other_streams<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut stuck, _unread) = pair.stream().await;
    let (mut near, mut far) = pair.stream().await;
    fill(&sim, &mut stuck.tx, 1).await;
    assert!(sim.until_idle(stuck.tx.flush()).await.is_none());

    send(&mut near.tx, 2, 100).await.unwrap();
    near.tx.flush().await.unwrap();
    pair.to_server.cut(Ok(()));
    expect_cut(&mut far.rx, 2, 100).await;
}

async fn bulk_traffic_starves_no_flush_or_pong<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(4 * KIB)).await;
    let (mut small, _far) = pair.stream().await;
    let mut streams = pair.streams(16).await;
    for (near, _) in &mut streams {
        near.tx.send(vec![0; MIB].into()).await.unwrap();
    }
    send(&mut small.tx, 1, 10).await.unwrap();
    small.tx.flush().await.unwrap();
    pair.server.ping().await.unwrap();

    let by_then = pair.to_server.written();
    sim.settle().await;
    assert!(
        by_then < pair.to_server.written() / 2,
        "{by_then} went first"
    );
}
