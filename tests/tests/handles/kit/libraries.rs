//! The kit as the tests of an ordinary library use it.

use futures::{AsyncReadExt, AsyncWriteExt};
use sansmux::http::{Client, Server};
use sansmux::testing::script::Peer;
use sansmux::testing::script::http2::{Frame, kind};
use sansmux::testing::{Faults, Sim, explore, explore_mut};
use sansmux::{Connection, FuturesIo, Misbehaviour};
use sansmux_tests::handle_wire::{HandleWire, post};
use sansmux_tests::harness::*;
use sansmux_tests::on_every_wire;

#[test]
fn links_and_clocks_go_to_other_threads() {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default().short_io(true).capacity(1000));
    let (client, driver) = Connection::client(
        FuturesIo::new(near.into_io()),
        sim.clock(),
        Default::default(),
    );
    let near = std::thread::spawn(|| smol::block_on(driver));
    let (server, driver) = Connection::server(far, sim.clock(), Default::default());
    let far = std::thread::spawn(|| smol::block_on(driver));
    smol::block_on(async {
        let (opened, mut accepted) = (
            HandleWire::open(&client).await.unwrap(),
            accept(&server).await,
        );
        accepted.tx.finish().unwrap();
        futures::join!(
            send_and_finish(opened.tx, 1, 200 * KIB),
            expect_whole(&mut accepted.rx, 1, 200 * KIB)
        );
        client.close(HOUR).await.unwrap();
    });
    near.join().unwrap().and(far.join().unwrap()).unwrap();
}

#[test]
fn closing_a_link_with_the_io_traits_loses_nothing() {
    run(async |sim| {
        let (near, far) = sim.link(faults(&sim));
        let (mut near, mut read) = (near.into_io(), Vec::new());
        near.write_all(b"unflushed").await.unwrap();
        near.close().await.unwrap();
        far.into_io().read_to_end(&mut read).await.unwrap();
        assert_eq!(read, b"unflushed");
    });
}

#[test]
fn a_scenario_may_borrow_own_and_change_what_it_captures() {
    let (runs, mut seeds) = (std::cell::Cell::new(0), Vec::new());
    explore(0..3, async |sim| {
        sim.yield_now().await;
        runs.set(runs.get() + 1);
    });
    let (owned, seen) = (String::from("seed"), &mut seeds);
    explore_mut(0..3, async move |sim| {
        seen.push(format!("{owned} {}", sim.seed()))
    });
    assert_eq!(seeds.len(), runs.get());
    assert!(seeds[0].starts_with("seed "));
}

async fn through_a_tokio_channel(sim: Sim) -> usize {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
    sim.spawn(async move {
        for item in 0..1000 {
            sender.send(item).await.unwrap();
        }
    });
    let mut count = 0;
    while receiver.recv().await.is_some() {
        count += 1;
    }
    count
}

#[tokio::test]
async fn a_hang_under_tokio_names_its_cure() {
    let run = || {
        let sim = Sim::new(0);
        sim.run(through_a_tokio_channel(sim.clone()))
    };
    let report = run().unwrap_err().to_string();
    assert!(report.contains("tokio::task::unconstrained"), "{report}");
    assert_eq!(tokio::task::unconstrained(async { run() }).await, Ok(1000));
}

#[test]
fn a_hang_report_names_a_driver_that_was_never_polled() {
    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default());
    let (client, driver) = Connection::client(near, sim.clock(), Default::default());
    let (server, _forgotten) = Connection::server(far, sim.clock(), Default::default());
    sim.spawn(driver);
    sim.set_time_limit(SECOND);
    let report = sim.run(async { (client.open().await, server.accept().await) });
    let report = report.unwrap_err().to_string();
    let (of_client, of_server) = report.split_once("the yamux server").unwrap();
    assert!(
        !of_client.contains("never polled") && of_server.contains("its driver was never polled"),
        "{report}"
    );
}

async fn the_transcript_says_why_a_stream_was_reset<W: HandleWire>(sim: Sim) {
    let pair = HandlePair::<W>::new(&sim).await;
    let (near, _far) = pair.stream().await;
    drop(near);
    sim.settle().await;
    let transcript = sim.transcript();
    let reset = transcript
        .lines()
        .find(|line| line.contains("RST"))
        .unwrap();
    assert!(reset.ends_with("finished)"), "{transcript}");
}

on_every_wire!(the_transcript_says_why_a_stream_was_reset);

#[test]
fn a_scripted_http2_server_sees_the_request_and_answers() {
    run(async |sim| {
        let (near, far) = sim.link(faults(&sim));
        let (client, driver) = Client::new(near, sim.clock(), Default::default());
        sim.spawn(driver);
        let mut peer = Peer::http2_server(&sim, far);
        peer.send([Frame::settings(&[])]).await.unwrap();
        let (_body, response) = client.open(post()).await.unwrap();
        let frames = peer.drain_answering().await.unwrap();
        let head = frames.iter().find(|it| it.kind == kind::HEADERS).unwrap();
        assert_eq!(head.field(":method"), Some("POST"));
        let long = "x".repeat(1000);
        peer.send([Frame::headers(1, &[(":status", "418"), ("a", &long)]).end_stream()])
            .await
            .unwrap();
        let response = response.await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.headers()["a"].len()),
            (418, 1000)
        );
    });
}

#[test]
fn a_scripted_http2_client_can_misbehave_in_each_way() {
    let request = |id| {
        Frame::headers(
            id,
            &[(":method", "POST"), (":scheme", "http"), (":path", "/")],
        )
    };
    let cases = [
        (
            vec![Frame::new(kind::PING, 0, 0, [0])],
            Misbehaviour::MalformedFrame,
        ),
        (vec![Frame::data(1, "x")], Misbehaviour::UnexpectedFrame),
        (vec![request(2)], Misbehaviour::InvalidStreamId),
        (
            vec![Frame::window_update(0, i32::MAX as u32)],
            Misbehaviour::FlowControl,
        ),
        (
            vec![Frame::settings(&[(5, 1)])],
            Misbehaviour::InvalidSetting,
        ),
        (
            vec![Frame::new(kind::HEADERS, 4, 1, [0xff, 0x7f])],
            Misbehaviour::Compression,
        ),
        (
            vec![Frame::new(0xf0, 0, 0, []); 4],
            Misbehaviour::EmptyFrameFlood,
        ),
        (
            [1, 3, 5, 7]
                .map(|id| Frame::headers(id, &[("a", "b")]))
                .into(),
            Misbehaviour::ProvokedResets,
        ),
        (
            [1, 3, 5, 7]
                .map(|id| [request(id), Frame::reset(id, 8)])
                .concat(),
            Misbehaviour::RapidReset,
        ),
    ];
    run(async |sim| {
        for (frames, expected) in cases.clone() {
            let config = sansmux::http2::Config::default()
                .max_empty_frames(3)
                .max_peer_resets(3)
                .max_provoked_resets(3);
            let (near, far) = sim.link(faults(&sim));
            let (_server, driver) = Server::new(near, sim.clock(), config);
            let outcome = sim.spawn(driver);
            let mut peer = Peer::http2_client(&sim, far);
            peer.send([Frame::settings(&[])].into_iter().chain(frames))
                .await
                .unwrap();
            assert_eq!(
                peer.drain().await.unwrap().last().unwrap().kind,
                kind::GOAWAY
            );
            drop(peer);
            assert_eq!(outcome.await.unwrap_err().misbehaviour(), Some(expected));
        }
    });
}
