//! A close is `Ok` only on evidence from the peer, never because time has passed.

use std::io::ErrorKind::ConnectionReset;
use std::time::Duration;

use sansmux::testing::Sim;
use sansmux::yamux::Config;
use sansmux::{Connection, ErrorKind, Origin};
use sansmux_tests::defaults::{LINGER, LONGEST_PAUSE};
use sansmux_tests::handle_wire::{HandleWire, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, Kind, RST, SYN};

use crate::faults::scripted::{Scripted, streams_with};

on_every_wire!(
    a_close_waits_for_the_bytes_that_the_kernel_still_holds,
    a_close_with_no_sign_from_the_peer_is_cut_off_at_its_timeout,
    a_close_with_no_timeout_still_leaves_a_dead_peer,
    a_reset_of_the_transport_is_no_evidence,
);
on_yamux!(
    a_pong_behind_the_last_byte_is_evidence_and_an_earlier_one_is_not,
    a_peer_that_never_finishes_is_left_at_the_deadline_with_no_reset,
    a_set_linger_ends_the_wait_and_the_close_tells,
    a_message_that_crosses_the_peers_go_away_is_reported,
    a_message_that_the_peers_close_cuts_off_is_reported,
    messages_that_are_unaccepted_at_the_deadline_are_reported,
    a_refusal_that_crosses_our_go_away_is_reported,
    an_early_go_away_makes_later_opens_safe_to_retry_and_spares_running_streams,
);

async fn a_close_waits_for_the_bytes_that_the_kernel_still_holds<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    for (len, rate) in [(165_000, 6_000), (1_000_000, 50_000), (200_000, 1_000)] {
        let pair = HandlePair::<W>::over(&sim, socket(&sim, MIB, rate)).await;
        let (server, client) = (pair.server.clone(), pair.client.clone());
        let (mut near, far) = pair.stream().await;
        near.tx.finish().unwrap();
        let closed = sim.spawn(async move {
            send_and_finish(far.tx, 1, len).await;
            server.close(300 * SECOND).await
        });
        // Whatever the reader says would reset a socket that is closed.
        let handle = sim.clone();
        sim.spawn(async move {
            handle.sleep(LINGER + SECOND).await;
            client.ping().await
        });
        expect_whole(&mut near.rx, 1, len).await;
        closed.await.unwrap();
    }
}

/// A server whose last bytes have gone nowhere.
async fn unheard<W: HandleWire>(sim: &Sim) -> HandlePair<W> {
    let pair = HandlePair::<W>::new(sim).await;
    let (mut near, mut far) = pair.stream().await;
    near.tx.finish().unwrap();
    expect_whole(&mut far.rx, 0, 0).await;
    pair.to_client.black_hole();
    pair.to_server.black_hole();
    send_and_finish(far.tx, 1, 1000).await;
    pair
}

async fn a_close_with_no_sign_from_the_peer_is_cut_off_at_its_timeout<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(HOUR);
    let closed = unheard::<W>(&sim).await.server.close(300 * SECOND).await;
    assert_fails(closed, ErrorKind::CutOff, Origin::Local);
    assert_eq!(sim.elapsed(), 300 * SECOND);
}

async fn a_close_with_no_timeout_still_leaves_a_dead_peer<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(LONGEST_PAUSE + 2 * SECOND);
    let closed = unheard::<W>(&sim).await.server.close(Duration::MAX).await;
    assert_fails(closed, ErrorKind::CutOff, Origin::Local);
    assert!(sim.elapsed() >= LONGEST_PAUSE);
}

async fn a_reset_of_the_transport_is_no_evidence<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(5 * SECOND);
    let pair = unheard::<W>(&sim).await;
    let server = pair.server.clone();
    let closed = sim.spawn(async move { server.close(HOUR).await });
    sim.sleep(5 * SECOND).await;
    pair.to_server.cut(Err(ConnectionReset));
    assert_fails(closed.await, ErrorKind::CutOff, Origin::Transport);
}

fn start_close(sim: &Sim, connection: &Connection, timeout: Duration) -> Driver {
    let connection = connection.clone();
    sim.spawn(async move { connection.close(timeout).await })
}

async fn a_pong_behind_the_last_byte_is_evidence_and_an_earlier_one_is_not(sim: Sim) {
    sim.set_time_limit(HOUR);
    for answers_all in [true, false] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        let stream = end.open().await;
        let connection = end.connection.clone();
        sim.spawn(async move { connection.ping().await });
        let early = end.peer.drain().await.unwrap();
        end.send([Frame::signal(1, ACK | FIN)]).await;
        send_and_finish(stream.tx, 1, 1000).await;
        let (start, closed) = (
            sim.elapsed(),
            start_close(&sim, &end.connection, 100 * SECOND),
        );
        let late = end.peer.drain().await.unwrap();

        sim.sleep(20 * SECOND).await;
        let asked = if answers_all { late } else { early };
        let pongs: Vec<_> = asked.iter().filter_map(Frame::answer).collect();
        assert_eq!(pongs.len(), 1);
        end.send(pongs).await;
        let expected = match answers_all {
            true => (Ok(()), 20 * SECOND + LINGER),
            false => (Err(ErrorKind::CutOff), 100 * SECOND),
        };
        let outcome = closed.await.map_err(|error| error.kind());
        assert_eq!((outcome, sim.elapsed() - start), expected);
    }
}

async fn a_peer_that_never_finishes_is_left_at_the_deadline_with_no_reset(sim: Sim) {
    sim.set_time_limit(2 * HOUR);
    for (timeout, seconds) in [(5 * SECOND, 6), (HOUR, 400)] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        send_and_finish(end.open().await.tx, 1, 100_000).await;
        let closed = start_close(&sim, &end.connection, timeout);
        let frames = end.frames_within(&sim, 4).await;
        assert!(frames.iter().all(|frame| frame.kind != Kind::GoAway));
        let frames = end.frames_within(&sim, seconds - 4).await;
        assert_eq!(frames, [Frame::go_away(0)]);
        closed.await.unwrap();
    }
}

async fn a_set_linger_ends_the_wait_and_the_close_tells(sim: Sim) {
    sim.set_time_limit(HOUR);
    let config = Config::default().linger(2 * SECOND).unwrap();
    let mut end = Scripted::configured(&sim, Role::Client, faults(&sim), config).await;
    send_and_finish(end.open().await.tx, 1, 1000).await;
    end.wait_for(RST).await;
    assert_eq!(sim.elapsed(), 2 * SECOND);
    assert_fails(
        end.connection.close(HOUR).await,
        ErrorKind::CutOff,
        Origin::Local,
    );
    assert_eq!(sim.elapsed(), 4 * SECOND);
}

async fn a_message_that_crosses_the_peers_go_away_is_reported(sim: Sim) {
    let pair = HandlePair::<Connection>::new(&sim).await;
    pair.to_client.stall(true);
    let closed = start_close(&sim, &pair.server, HOUR);
    sim.settle().await;
    send_and_finish(HandleWire::open(&pair.client).await.unwrap().tx, 1, 10).await;
    sim.settle().await;
    pair.to_client.stall(false);
    assert_fails(pair.client_driver.await, ErrorKind::CutOff, Origin::Peer);
    closed.await.unwrap();
}

async fn a_message_that_the_peers_close_cuts_off_is_reported(sim: Sim) {
    sim.set_time_limit(HOUR);
    let pair = HandlePair::<Connection>::over(&sim, socket(&sim, MIB, 6000)).await;
    let (near, _far) = pair.stream().await;
    send_and_finish(near.tx, 1, 200_000).await;
    drop(near.rx);
    assert_fails(
        pair.server.close(5 * SECOND).await,
        ErrorKind::CutOff,
        Origin::Local,
    );
    assert_fails(pair.client_driver.await, ErrorKind::CutOff, Origin::Peer);
}

async fn messages_that_are_unaccepted_at_the_deadline_are_reported(sim: Sim) {
    sim.set_time_limit(HOUR);
    // The close gives up at its own deadline, or at the stream's.
    for timeout in [5 * SECOND, HOUR] {
        let mut end = Scripted::new(&sim, Role::Client).await;
        for _ in 0..2 {
            send_and_finish(end.open().await.tx, 1, 10).await;
        }
        let closed = start_close(&sim, &end.connection, timeout);
        end.frames().await;
        end.send([Frame::signal(1, ACK | FIN)]).await;
        end.frames_within(&sim, 400).await;
        assert_fails(closed.await, ErrorKind::CutOff, Origin::Peer);
    }
}

async fn a_refusal_that_crosses_our_go_away_is_reported(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Client).await;
    send_and_finish(end.open().await.tx, 1, 10).await;
    let closed = start_close(&sim, &end.connection, 5 * SECOND);
    let frames = end.frames_within(&sim, 5).await;
    assert_eq!(frames.last(), Some(&Frame::go_away(0)));
    end.send([Frame::signal(1, RST)]).await;
    drop(end.peer);
    assert_fails(closed.await, ErrorKind::CutOff, Origin::Peer);
}

async fn an_early_go_away_makes_later_opens_safe_to_retry_and_spares_running_streams(sim: Sim) {
    let config = Config::default().early_go_away(true);
    let pair = HandlePair::start(&sim, faults(&sim), |role, end| match role {
        Role::Client => Connection::client(end, sim.clock(), Config::default()),
        Role::Server => Connection::server(end, sim.clock(), config.clone()),
    })
    .await;
    let (near, far) = pair.stream().await;
    let closed = start_close(&sim, &pair.server, HOUR);
    sim.settle().await;
    for _ in 0..100 {
        assert!(pair.client.open().await.unwrap_err().is_retry_safe());
    }
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
    pair.client_driver.await.unwrap();

    let mut end = Scripted::configured(&sim, Role::Server, faults(&sim), config).await;
    end.send([Frame::signal(1, SYN)]).await;
    let stream = accept(&end.connection).await;
    start_close(&sim, &end.connection, HOUR);
    assert!(end.frames().await.contains(&Frame::go_away(0)));
    drop(stream);
    let last = end.frames().await;
    assert_eq!((last.len(), streams_with(RST, &last)), (1, vec![1]));
}
