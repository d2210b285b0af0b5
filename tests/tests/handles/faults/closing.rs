//! A graceful close loses nothing, and says so when it does.

use sansmux::ErrorKind;
use sansmux::testing::Sim;
use sansmux_tests::defaults::{CLOSE_TIMEOUT, LINGER};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;
use sansmux_tests::raw_yamux::{ACK, FIN, Frame, Kind, RST, SYN};

use crate::faults::scripted::{Scripted, payload_len, streams_with};

on_every_wire!(
    a_close_right_after_a_finish_delivers_everything,
    dropping_every_handle_delivers_everything,
    a_close_lets_running_streams_finish_and_starts_no_new_ones,
    a_close_reports_what_its_deadline_cut_off,
    a_close_over_a_blocked_transport_ends_at_its_deadline,
    an_idle_close_is_clean_at_both_ends,
    the_close_deadline_starts_when_the_last_stream_is_dropped,
);
on_yamux!(
    go_away_comes_last_and_the_transport_is_read_until_eof,
    a_peer_that_never_closes_is_left_at_the_linger_deadline,
    streams_outlive_the_peers_go_away_and_unsent_ones_are_safe_to_retry,
);
on_http2!(
    a_request_that_crosses_the_first_go_away_is_served,
    a_request_beyond_the_last_go_away_is_safe_to_retry_and_its_data_is_refunded,
    a_go_away_fails_waiting_requests_as_safe_to_retry_and_spares_running_ones,
    a_closing_client_still_gets_answers_to_requests_not_yet_accepted,
    both_ends_can_close_at_once,
);

async fn a_close_right_after_a_finish_delivers_everything<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(4 * KIB)).await;
    let client = pair.client.clone();
    let closed = sim.spawn(async move {
        let stream = client.open().await.unwrap();
        send_and_finish(stream.tx, 1, 200_000).await;
        drop(stream.rx);
        client.close(HOUR).await
    });
    expect_upload(&pair.server, 200_000).await;
    closed.await.unwrap();
}

async fn dropping_every_handle_delivers_everything<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::over(&sim, faults(&sim).capacity(4 * KIB)).await;
    let tx = pair.client.open().await.unwrap().tx;
    drop(pair.client);
    sim.spawn(send_and_finish(tx, 1, MIB));
    expect_upload(&pair.server, MIB).await;
    pair.client_driver.await.unwrap();
    pair.server_driver.await.unwrap();
}

async fn expect_upload(server: &impl HandleWire, len: usize) {
    let mut stream = accept(server).await;
    expect_whole(&mut stream.rx, 1, len).await;
    // The client may be gone already.
    let _ = stream.tx.finish();
}

async fn a_close_lets_running_streams_finish_and_starts_no_new_ones<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let server = pair.server.clone();
    let closed = sim.spawn(async move { server.close(HOUR).await });
    sim.settle().await;
    let late = async { pair.client.open().await?.rx.recv().await };
    // Which of the two depends on whether the wire announces a close before it drains.
    let kind = late.await.unwrap_err().kind();
    assert!(
        matches!(kind, ErrorKind::Refused | ErrorKind::Closed),
        "{kind:?}"
    );
    assert!(!closed.is_finished());

    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
    pair.client_driver.await.unwrap();
}

async fn a_close_reports_what_its_deadline_cut_off<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(5 * SECOND);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, mut far) = pair.stream().await;
    let accepted = fill(&sim, &mut near.tx, 1).await;
    near.tx.finish().unwrap();
    let error = pair.client.close(5 * SECOND).await.unwrap_err();
    assert_eq!(
        (error.kind(), sim.elapsed()),
        (ErrorKind::CutOff, 5 * SECOND)
    );

    let (received, ending) = receive(&mut far.rx, 1).await;
    assert!(received < accepted && ending.is_err());
    near.rx.recv().await.unwrap_err();
}

async fn a_close_over_a_blocked_transport_ends_at_its_deadline<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(5 * SECOND + LINGER);
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, far) = pair.stream().await;
    send_and_finish(far.tx, 1, 0).await;
    sim.settle().await;
    pair.to_server.hold_flushes(true);
    send_and_finish(near.tx, 1, 10).await;
    let error = pair.client.close(5 * SECOND).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::CutOff, "{error}");
}

async fn an_idle_close_is_clean_at_both_ends<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let server = pair.server.clone();
    let accepted = sim.spawn(async move { server.accept().await });
    pair.client.close(HOUR).await.unwrap();
    assert!(accepted.await.unwrap().is_none());
    pair.server_driver.await.unwrap();
    let error = pair.client.open().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.is_retry_safe()),
        (ErrorKind::Closed, true)
    );
}

async fn go_away_comes_last_and_the_transport_is_read_until_eof(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    let stream = end.open().await;
    let connection = end.connection.clone();
    let closed = sim.spawn(async move { connection.close(HOUR).await });
    sim.settle().await;
    end.send([Frame::signal(2, SYN), Frame::signal(1, ACK | FIN)])
        .await;
    let frames = end.frames().await;
    assert_eq!(streams_with(RST, &frames), [2]);
    assert!(frames.iter().all(|frame| frame.kind != Kind::GoAway));

    send_and_finish(stream.tx, 1, 1000).await;
    let frames = end.peer.drain().await.unwrap();
    assert_eq!(
        (payload_len(&frames), streams_with(FIN, &frames)),
        (1000, vec![1])
    );
    assert_eq!(frames.last(), Some(&Frame::go_away(0)));
    assert_eq!(end.peer.recv().await.unwrap(), None);
    // More than the link holds, so this completes only if it is read.
    end.send((0..20_000).map(Frame::ping)).await;
    assert!(!closed.is_finished());
    drop(end.peer);
    closed.await.unwrap();
}

async fn a_peer_that_never_closes_is_left_at_the_linger_deadline(sim: Sim) {
    sim.set_time_limit(HOUR);
    let mut end = Scripted::new(&sim, Role::Client).await;
    let handle = sim.clone();
    sim.spawn(async move {
        while end.peer.send([Frame::ping(1)]).await.is_ok() {
            handle.sleep(SECOND).await;
        }
    });
    end.connection.close(HOUR).await.unwrap();
    assert_eq!(sim.elapsed(), LINGER);
}

async fn streams_outlive_the_peers_go_away_and_unsent_ones_are_safe_to_retry(sim: Sim) {
    let mut end = Scripted::new(&sim, Role::Client).await;
    let mut running = end.open().await;
    end.wait_for(SYN).await;
    let mut unsent = end.connection.try_open().unwrap();
    end.connection.set_max_own_streams(1);
    let connection = end.connection.clone();
    let waiting = sim.spawn(async move { connection.open().await });
    sim.settle().await;

    end.send([Frame::signal(1, ACK), Frame::go_away(0)]).await;
    assert!(waiting.await.unwrap_err().is_retry_safe());
    assert!(unsent.recv().await.unwrap_err().is_retry_safe());
    assert!(end.connection.open().await.unwrap_err().is_retry_safe());

    send_and_finish(running.tx, 1, 1000).await;
    let frames = end.frames().await;
    assert_eq!(
        (payload_len(&frames), streams_with(SYN, &frames)),
        (1000, vec![])
    );
    end.send([Frame::data(1, &payload(2, 0, 500)), Frame::signal(1, FIN)])
        .await;
    expect_whole(&mut running.rx, 2, 500).await;
}

async fn the_close_deadline_starts_when_the_last_stream_is_dropped<W: HandleWire>(sim: Sim) {
    sim.set_time_limit(2 * HOUR);
    let pair = HandlePair::<W>::new(&sim).await;
    let (mut near, _unread) = pair.stream().await;
    fill(&sim, &mut near.tx, 1).await;
    drop(pair.client);
    sim.sleep(HOUR).await;
    near.tx.finish().unwrap();
    drop(near);
    let error = pair.client_driver.await.unwrap_err();
    assert_eq!(
        (error.kind(), sim.elapsed()),
        (ErrorKind::CutOff, HOUR + CLOSE_TIMEOUT)
    );
}

async fn a_request_that_crosses_the_first_go_away_is_served(sim: Sim) {
    let pair = HandlePair::<Http>::new(&sim).await;
    pair.to_client.stall(true);
    let closed = start_closing(&pair, &pair.server).await;
    let (near, far) = pair.stream().await;
    pair.to_client.stall(false);
    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
    pair.client_driver.await.unwrap();
}

async fn start_closing(pair: &HandlePair<Http>, end: &Http) -> Driver {
    let end = end.clone();
    let closed = pair.sim.spawn(async move { end.close(HOUR).await });
    pair.sim.settle().await;
    closed
}

async fn a_request_beyond_the_last_go_away_is_safe_to_retry_and_its_data_is_refunded(sim: Sim) {
    sim.set_time_limit(2 * SECOND);
    let window = 256 * KIB;
    let pair = HandlePair::configured(&sim, one_window(window)).await;
    let (near, far) = pair.stream().await;
    pair.to_client.stall(true);
    let closed = start_closing(&pair, &pair.server).await;
    // The server stops waiting for the pong that would prove that the client has heard.
    sim.sleep(2 * SECOND).await;
    let mut late = pair.client.open().await.unwrap();
    send(&mut late.tx, 2, window).await.unwrap();
    sim.settle().await;
    assert_eq!(late.tx.stats().bytes_sent as usize, window);
    pair.to_client.stall(false);
    let error = late.rx.recv().await.unwrap_err();
    assert!(error.is_retry_safe(), "{error:?}");

    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
}

async fn a_go_away_fails_waiting_requests_as_safe_to_retry_and_spares_running_ones(sim: Sim) {
    let pair = HandlePair::<Http>::new(&sim).await;
    let (near, far) = pair.stream().await;
    let mut unsent = pair.client.try_open().unwrap();
    pair.client.set_max_own_streams(1);
    let client = pair.client.clone();
    let waiting = sim.spawn(async move { client.open().await });
    let closed = start_closing(&pair, &pair.server).await;
    assert!(waiting.await.unwrap_err().is_retry_safe());
    assert!(unsent.rx.recv().await.unwrap_err().is_retry_safe());
    assert!(pair.client.open().await.unwrap_err().is_retry_safe());

    sim.spawn(echo(far));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
    pair.client_driver.await.unwrap();
}

async fn a_closing_client_still_gets_answers_to_requests_not_yet_accepted(sim: Sim) {
    let pair = HandlePair::<Http>::new(&sim).await;
    let near = pair.client.open().await.unwrap();
    let closed = start_closing(&pair, &pair.client).await;
    sim.spawn(echo(accept(&pair.server).await));
    round_trip(&sim, near, 1, MIB).await;
    closed.await.unwrap();
    pair.server_driver.await.unwrap();
}

async fn both_ends_can_close_at_once(sim: Sim) {
    let pair = HandlePair::<Http>::new(&sim).await;
    let (near, far) = pair.stream().await;
    sim.spawn(echo(far));
    let (client, server, ()) = futures::join!(
        pair.client.close(HOUR),
        pair.server.close(HOUR),
        round_trip(&sim, near, 1, MIB)
    );
    client.and(server).unwrap();
}
