//! The polled forms, each from a closure that keeps nothing but the handle.

use std::future::poll_fn;

use http::Request;
use sansmux::{Connection, ErrorKind};
use sansmux_tests::handle_wire::Http;
use sansmux_tests::harness::*;

#[test]
fn each_clone_that_polls_for_a_stream_is_woken() {
    run(async |sim| {
        let pair = HandlePair::<Connection>::new(&sim).await;
        let tasks = [pair.server.clone(), pair.server.clone()]
            .map(|mut server| sim.spawn(async move { poll_fn(|cx| server.poll_accept(cx)).await }));
        sim.settle().await;
        let _opened = pair.client.try_open().unwrap();
        let _other = pair.client.try_open().unwrap();
        for task in tasks {
            assert!(task.await.unwrap().is_some());
        }
    });
}

#[test]
fn a_polled_open_keeps_its_turn_and_a_dropped_one_sends_nothing() {
    run(async |sim| {
        let pair = HandlePair::<Connection>::new(&sim).await;
        pair.client.set_max_own_streams(0);
        let [mut dropped, mut first, mut second] = [(); 3].map(|()| pair.client.clone());
        for _ in 0..2 {
            for client in [&mut dropped, &mut first, &mut second] {
                assert!(
                    sim.until_idle(poll_fn(|cx| client.poll_open(cx)))
                        .await
                        .is_none()
                );
            }
        }
        assert_eq!(pair.client.stats().waiting_to_open, 3);
        drop(dropped);
        let [second, first] = [second, first]
            .map(|mut client| sim.spawn(async move { poll_fn(|cx| client.poll_open(cx)).await }));
        sim.settle().await;
        pair.client.set_max_own_streams(1);
        let _stream = first.await.unwrap();
        sim.settle().await;
        assert!(!second.is_finished());
        assert_eq!(pair.server.stats().waiting_for_accept, 1);
    });
}

#[test]
fn a_polled_ping_and_close_end_in_the_task_of_the_driver() {
    run(async |sim| {
        let (near, far) = sim.link(faults(&sim));
        let (_server, driver) = Connection::server(far, sim.clock(), Default::default());
        sim.spawn(driver);
        let (mut client, driver) = Connection::client(near, sim.clock(), Default::default());
        let calls = async {
            for _ in 0..2 {
                let before = client.stats().bytes_received;
                poll_fn(|cx| client.poll_ping(cx)).await.unwrap();
                assert!(client.stats().bytes_received > before);
            }
            let _stream = client.open().await.unwrap();
            // The clock moves only when no task can run, so a close that woke itself would spin.
            sim.set_time_limit(HOUR);
            let error = poll_fn(|cx| client.poll_close(cx, SECOND))
                .await
                .unwrap_err();
            assert_eq!(error.kind(), ErrorKind::CutOff);
            poll_fn(|cx| client.poll_closed(cx)).await.unwrap_err();
        };
        futures::join!(calls, driver).1.unwrap_err();
    });
}

#[test]
fn the_request_that_is_sent_is_that_of_the_last_poll() {
    run(async |sim| {
        let pair = HandlePair::<Http>::new(&sim).await;
        let (mut client, mut server) = (pair.client.client().clone(), pair.server.server().clone());
        let accepted = sim.spawn(async move { poll_fn(|cx| server.poll_accept(cx)).await });
        let [old, new] =
            ["http://a/old", "http://a/new"].map(|uri| Request::get(uri).body(()).unwrap());
        client.set_max_own_streams(0);
        assert!(
            sim.until_idle(poll_fn(|cx| client.poll_open(cx, &old)))
                .await
                .is_none()
        );
        client.set_max_own_streams(1);
        let _opened = poll_fn(|cx| client.poll_open(cx, &new)).await.unwrap();
        assert_eq!(accepted.await.unwrap().unwrap().0.uri(), new.uri());
    });
}
