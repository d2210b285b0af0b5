//! A dead peer is found and a slow one is not killed.

use sansmux::testing::{Faults, Sim};
use sansmux::{Connection, ErrorKind, Origin};
use sansmux_tests::defaults::{
    ACCEPT_TIMEOUT, HANDSHAKE_TIMEOUT, KEEP_ALIVE_INTERVAL, KEEP_ALIVE_TIMEOUT, LONGEST_PAUSE,
};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{Frame, Kind};

use crate::faults::scripted::Scripted;

on_every_wire!(
    a_slow_link_full_of_data_outlives_a_late_pong,
    a_slow_link_with_deep_buffers_lives_while_it_delivers,
    a_peer_that_stops_reading_is_found_though_no_ping_can_be_written,
    a_black_hole_is_found_at_the_keep_alive_deadline,
    a_client_that_sends_nothing_is_closed_at_the_handshake_deadline,
    a_pong_that_waited_through_a_pause_counts,
    a_pause_before_the_ping_does_not_use_up_its_timeout,
    held_streams_have_no_deadline,
    a_ping_measures_the_round_trip,
    a_stream_that_nobody_accepts_is_refused_at_the_accept_deadline,
);
on_yamux!(
    a_trickle_does_not_extend_the_handshake_deadline,
    inbound_bytes_extend_the_stall_deadline_only_to_the_longest_pause,
);

#[track_caller]
fn assert_timed_out(outcome: Result<(), sansmux::Error>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut, "{error}");
    assert_eq!(
        std::io::Error::from(error).kind(),
        std::io::ErrorKind::TimedOut
    );
}

async fn a_slow_link_full_of_data_outlives_a_late_pong<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    // A ping waits over 30 s behind the bytes that the transport has already taken.
    let link = faults(&sim).capacity(16 * KIB).bandwidth(1000);
    let pair = HandlePair::<W>::over(&sim, link).await;
    let (near, mut far) = pair.stream().await;
    sim.spawn(send_and_finish(near.tx, 1, 400 * KIB));
    let reader = sim.spawn(async move { (expect_whole(&mut far.rx, 1, 400 * KIB).await, far) });
    sim.sleep(SECOND).await;
    let asked = sim.elapsed();
    pair.client.ping().await.unwrap();
    assert!(sim.elapsed() - asked > KEEP_ALIVE_TIMEOUT);
    let _far = reader.await;
    pair.client.ping().await.unwrap();
}

async fn a_peer_that_stops_reading_is_found_though_no_ping_can_be_written<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(KEEP_ALIVE_INTERVAL + KEEP_ALIVE_TIMEOUT);
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(KIB)).await;
    let (mut near, _far) = pair.stream().await;
    pair.to_server.stall(true);
    pair.to_client.black_hole();
    assert_timed_out(send(&mut near.tx, 1, MIB).await);
    assert_timed_out(pair.client_driver.await);
}

async fn a_black_hole_is_found_at_the_keep_alive_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, _far) = pair.stream().await;
    pair.to_server.black_hole();
    pair.to_client.black_hole();
    // Writes that the transport takes at once say nothing about the peer.
    while send(&mut near.tx, 1, 10).await.is_ok() && sim.elapsed() < 45 * SECOND {
        sim.sleep(SECOND).await;
    }
    assert_timed_out(near.rx.recv().await.map(drop));
    assert_eq!(sim.elapsed(), KEEP_ALIVE_INTERVAL + KEEP_ALIVE_TIMEOUT);
}

async fn a_client_that_sends_nothing_is_closed_at_the_handshake_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (_silent, far) = sim.link(faults(&sim));
    let (server, driver) = W::start(Role::Server, far, sim.clock());
    let driver = sim.spawn(driver);
    assert_timed_out(server.accept().await.map(drop));
    assert_timed_out(driver.await);
    assert_eq!(sim.elapsed(), HANDSHAKE_TIMEOUT);
}

async fn a_pong_that_waited_through_a_pause_counts<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    // A read that is pending for no reason would hide the pong from any driver.
    let pair = HandlePair::<W>::over(&sim, faults(&sim).pending(false)).await;
    pair.to_client.stall(true);
    let before = pair.to_server.written();
    sim.sleep(KEEP_ALIVE_INTERVAL + SECOND).await;
    assert!(pair.to_server.written() > before, "no ping went out");
    pair.to_client.stall(false);
    sim.suspend(40 * SECOND);
    pair.assert_alive().await;
}

async fn a_pause_before_the_ping_does_not_use_up_its_timeout<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    sim.suspend(HOUR);
    pair.assert_alive().await;
}

async fn held_streams_have_no_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (idle, idle_far) = pair.stream().await;
    let (mut stalled, mut unread) = pair.stream().await;
    let accepted = fill(&sim, &mut stalled.tx, 1).await;
    sim.sleep(HOUR).await;

    sim.spawn(echo(idle_far));
    round_trip(&sim, idle, 2, 10).await;
    stalled.tx.finish().unwrap();
    expect_whole(&mut unread.rx, 1, accepted).await;
}

async fn a_ping_measures_the_round_trip<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::over(&sim, faults(&sim).delay(SECOND)).await;
    sim.sleep(5 * SECOND).await;
    assert_eq!(pair.client.ping().await.unwrap(), 2 * SECOND);
}

async fn a_trickle_does_not_extend_the_handshake_deadline(sim: Sim) {
    sim.set_time_limit(HOUR);
    let (near, far) = sim.link(faults(&sim).capacity(1).bandwidth(1));
    let (_server, driver) = Connection::start(Role::Server, far, sim.clock());
    let mut peer = sansmux_tests::raw_yamux::RawPeer::yamux(&sim, near);
    sim.spawn(async move { (peer.send([Frame::ping(1)]).await, peer) });
    assert_timed_out(driver.await);
    assert_eq!(sim.elapsed(), HANDSHAKE_TIMEOUT);
}

async fn inbound_bytes_extend_the_stall_deadline_only_to_the_longest_pause(sim: Sim) {
    sim.set_time_limit(LONGEST_PAUSE);
    let mut end = Scripted::over(&sim, Role::Client, faults(&sim).capacity(KIB)).await;
    let mut stream = end.open().await;
    fill(&sim, &mut stream.tx, 1).await;
    while sim.elapsed() < LONGEST_PAUSE {
        end.send([Frame::header(Kind::Data, 0, 1, 0)]).await;
        assert!(!end.driver.is_finished());
        sim.sleep(5 * SECOND).await;
    }
    assert_timed_out(end.driver.await);
}

async fn a_stream_that_nobody_accepts_is_refused_at_the_accept_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let mut stream = pair.client.open().await.unwrap();
    send(&mut stream.tx, 1, 5).await.unwrap();
    assert_fails(stream.rx.recv().await, ErrorKind::Refused, Origin::Peer);
    assert_eq!(sim.elapsed(), ACCEPT_TIMEOUT);
    assert_holds_nothing(&pair.server);
}

#[tokio::test(start_paused = true)]
async fn a_dead_peer_is_found_on_tokios_paused_clock() {
    find_dead_peer_on_tokio::<Connection>().await;
    find_dead_peer_on_tokio::<Http>().await;
}

async fn find_dead_peer_on_tokio<W: HandleWire>() {
    // With no delay, a link needs neither the simulation's executor nor its clock.
    let (near, far) = Sim::new(0).link(Faults::default());
    let to_client = far.outgoing();
    let (client, driver) = W::start(Role::Client, near, sansmux_tokio::Clock::new());
    let (_server, server_driver) = W::start(Role::Server, far, sansmux_tokio::Clock::new());
    let start = tokio::time::Instant::now();
    let die = async {
        client.ping().await.unwrap();
        to_client.black_hole();
    };
    let all = async { tokio::join!(driver, server_driver, die).0 };
    let deadline = KEEP_ALIVE_INTERVAL + KEEP_ALIVE_TIMEOUT;
    assert_timed_out(tokio::time::timeout(deadline + SECOND, all).await.unwrap());
    assert!(start.elapsed() >= deadline);
}

async fn a_slow_link_with_deep_buffers_lives_while_it_delivers<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    // Every write returns at once, and the sender's ping arrives after 100 s.
    let link = faults(&sim).capacity(MIB).bandwidth(1000);
    let pair = HandlePair::<W>::over(&sim, link).await;
    let (mut near, mut far) = pair.stream().await;
    send_and_finish(near.tx, 1, 100_000).await;
    expect_whole(&mut far.rx, 1, 100_000).await;
    send_and_finish(far.tx, 2, 10).await;
    expect_whole(&mut near.rx, 2, 10).await;
}
