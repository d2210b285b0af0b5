//! Serving many connections.

use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::join_all;
use futures::{AsyncWriteExt, StreamExt};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use sansmux::http::{Acceptor, Client, Incoming};
use sansmux::http2::{Config, code};
use sansmux::testing::script::Peer;
use sansmux::testing::script::http2::Frame;
use sansmux::testing::{End, Faults, Sim};
use sansmux::{Budget, ConnectionId, Error, ErrorKind, PoolConfig, RecvHalf};
use tower::ServiceExt;

use super::net::*;

tests!(
    one_deadline_ends_all_connections_and_names_those_cut_off,
    a_shutdown_ends_with_the_last_request,
    a_connection_over_the_cap_is_closed_at_once,
    failed_accepts_and_handshakes_end_nothing,
    a_handshake_does_not_outlast_the_shutdown,
    cancelling_closes_the_connections_gracefully,
    requests_know_their_connection,
    it_counts_requests_by_how_they_end,
    a_failed_connection_is_reported_once,
    a_client_that_made_no_request_is_not_among_those_cut_off,
    large_responses_that_nobody_reads_are_shed,
    large_responses_beyond_the_budget_fail_only_as_safe_to_retry,
);

fn reporting(acceptor: Acceptor) -> (Acceptor, Arc<Mutex<Vec<String>>>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let acceptor = acceptor.on_error(move |error, _| log.lock().unwrap().push(error.to_string()));
    (acceptor, reports)
}

fn client(net: &Net) -> Client {
    let (client, driver) = Client::new(net.dial().unwrap(), net.sim.clock(), Config::default());
    net.sim.spawn(driver);
    client
}

async fn one_deadline_ends_all_connections_and_names_those_cut_off(sim: Sim) {
    let net = Net::new(&sim);
    let server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    let mut calls = Vec::new();
    for paths in [
        &["/500"][..],
        &["/500", "/9000", "/9000"],
        &["/"],
        &["/9000"],
    ] {
        let pool = net.pool(PoolConfig::default());
        calls.extend(paths.iter().map(|path| net.fetch(&pool, get(path))));
        sim.settle().await;
    }
    let stopped = server.stop(2 * SECOND);
    sim.settle().await;
    assert!(net.dial().is_err(), "the listener is closed");
    let cut_off = stopped.await;
    assert!((2 * SECOND..=2250 * MILLI).contains(&sim.elapsed()));
    let mut lost: Vec<_> = cut_off
        .iter()
        .map(|it| (it.peer.0, it.unfinished_requests))
        .collect();
    lost.sort();
    assert_eq!(lost, [(2, 2), (4, 1)]);
    assert!(
        cut_off
            .iter()
            .all(|it| it.error.kind() == ErrorKind::CutOff)
    );
    let whole: Vec<_> = join_all(calls).await.iter().map(Result::is_ok).collect();
    assert_eq!(whole, [true, true, false, false, true, false]);
    sim.settle().await;
    net.assert_nothing_is_left();
}

async fn a_shutdown_ends_with_the_last_request(sim: Sim) {
    let net = Net::new(&sim);
    let server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    let _idle = client(&net);
    let call = net.fetch(&net.pool(PoolConfig::default()), get("/700"));
    sim.settle().await;
    assert!(server.stop(HOUR).await.is_empty());
    assert_eq!(sim.elapsed(), 700 * MILLI);
    call.await.unwrap();
}

async fn a_connection_over_the_cap_is_closed_at_once(sim: Sim) {
    let net = Net::new(&sim);
    let (acceptor, reports) = reporting(net.acceptor(Config::default()).max_connections(2));
    let _server = net.serve(&acceptor, slow_service(&sim));
    let [first, second, third] = [(); 3].map(|()| client(&net));
    third.peer_settings().await.unwrap_err();
    second.peer_settings().await.unwrap();
    first.close(SECOND).await.unwrap();
    sim.settle().await;
    client(&net).peer_settings().await.unwrap();
    assert!(sim.elapsed().is_zero());
    let stats = acceptor.stats();
    assert_eq!(
        (stats.accepted_connections, stats.refused_connections),
        (3, 1)
    );
    assert_says(&reports.lock().unwrap()[0], "max_connections");
}

async fn failed_accepts_and_handshakes_end_nothing(sim: Sim) {
    let net = Net::new(&sim);
    let (acceptor, reports) = reporting(net.acceptor(Config::default()));
    let (mut arrivals, mut turn) = (net.listen(), 0);
    let accept = async move || {
        turn += 1;
        Ok(match turn {
            1 => Err(io::Error::other("too many open files"))?,
            2..100 => Err(io::ErrorKind::ConnectionAborted)?,
            100 => Incoming::with_handshake(async { Err(io::Error::other("a bad certificate")) }),
            101 => Incoming::with_handshake(pending()),
            102 => Incoming::with_handshake(async { Ok(None) }),
            _ => {
                let (end, address) = arrivals.next().await.unwrap();
                Incoming::new(end, address)
            }
        })
    };
    let (service, spawn) = (slow_service(&sim), net.spawner());
    let serving = acceptor.serve(accept, service, sim.clock(), spawn, async {
        net.fetch(&net.pool(PoolConfig::default()), get("/"))
            .await
            .unwrap();
        assert_eq!(
            sim.elapsed(),
            50 * MILLI,
            "only the first failure is worth a pause"
        );
        sim.sleep(11 * SECOND).await;
        SECOND
    });
    assert!(serving.await.is_empty());
    let (stats, reports) = (acceptor.stats(), reports.lock().unwrap());
    assert_eq!((stats.failed_starts, stats.connections), (101, 0));
    assert_says(&reports[0], "too many open files");
    assert_says(&reports[99], "a bad certificate");
    assert_says(&reports[100], "handshake_timeout");
}

async fn a_handshake_does_not_outlast_the_shutdown(sim: Sim) {
    let net = Net::new(&sim);
    let acceptor = net.acceptor(Config::default());
    let mut arrivals = net.listen();
    let accept = async || {
        let (end, address): (End, Address) = arrivals.next().await.unwrap();
        let shaken = sansmux::sleep(sim.clock(), [900 * MILLI, 9 * SECOND][address.0 - 1]);
        Ok(Incoming::with_handshake(async move {
            shaken.await;
            Ok(Some((end, address)))
        }))
    };
    let (quick, slow) = (client(&net), client(&net));
    let request = get("/").map(drop);
    let call = sim.spawn(async move { quick.request_without_body(request).await });
    let shutdown = async {
        sim.settle().await;
        2 * SECOND
    };
    acceptor
        .serve(
            accept,
            slow_service(&sim),
            sim.clock(),
            net.spawner(),
            shutdown,
        )
        .await;
    assert_eq!(sim.elapsed(), SECOND);
    assert_eq!(call.await.unwrap().status(), 200);
    slow.peer_settings().await.unwrap_err();
}

async fn cancelling_closes_the_connections_gracefully(sim: Sim) {
    let net = Net::new(&sim);
    let mut arrivals = net.listen();
    let accept = async move || {
        let (end, address) = arrivals.next().await.unwrap();
        Ok(Incoming::new(end, address))
    };
    let call = net.fetch(&net.pool(PoolConfig::default()), get("/700"));
    let acceptor = net.acceptor(Config::default());
    let serving = acceptor.serve(
        accept,
        slow_service(&sim),
        sim.clock(),
        net.spawner(),
        pending(),
    );
    assert!(sim.until_idle(serving).await.is_none());
    call.await.unwrap();
    sim.settle().await;
    net.assert_nothing_is_left();
}

async fn requests_know_their_connection(sim: Sim) {
    let net = Net::new(&sim);
    let service = tower::service_fn(async |request: Request<RecvHalf>| {
        let id = request.extensions().get::<ConnectionId>().unwrap();
        Ok::<_, Error>(Response::new(id.get().to_string()))
    });
    let _server = net.serve(&net.acceptor(Config::default()), service);
    let pools = [(); 2].map(|()| net.pool(PoolConfig::default()));
    let ids = join_all([0, 0, 1].map(|index| net.fetch(&pools[index], get("/")))).await;
    let ids: Vec<_> = ids.into_iter().map(Result::unwrap).collect();
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

async fn it_counts_requests_by_how_they_end(sim: Sim) {
    let net = Net::new(&sim);
    let (acceptor, reports) = reporting(net.acceptor(Config::default()));
    let service =
        tower::service_fn(
            async |request: Request<RecvHalf>| match request.uri().path() {
                "/fail" => Err(code::ENHANCE_YOUR_CALM),
                "/hang" => pending().await,
                _ => Ok(Response::new(String::new())),
            },
        );
    let _server = net.serve(&acceptor, service);
    let mut peer = Peer::http2_client(&sim, net.dial().unwrap());
    let paths = [
        "/", "/fail", "/fail", "/hang", "/hang", "/hang", "/hang", "/hang", "no slash",
    ];
    let requests = paths.iter().zip((1..).step_by(2)).map(|(path, id)| {
        Frame::headers(
            id,
            &[(":method", "POST"), (":scheme", "http"), (":path", path)],
        )
    });
    peer.send([Frame::settings(&[])].into_iter().chain(requests))
        .await
        .unwrap();
    peer.drain_answering().await.unwrap();
    peer.send([7, 9, 11].map(|id| Frame::reset(id, 8)))
        .await
        .unwrap();
    peer.drain().await.unwrap();
    let counts = || {
        let it = acceptor.stats();
        [
            it.accepted_streams,
            it.local_resets,
            it.peer_resets,
            it.lost_streams,
            it.rejected_requests,
        ]
    };
    assert_eq!(counts(), [8, 2, 3, 0, 1]);
    assert_eq!(reports.lock().unwrap().len(), 5);
    net.cut(0);
    sim.settle().await;
    assert_eq!(
        (counts(), acceptor.stats().connections),
        ([8, 2, 3, 2, 1], 0)
    );
}

async fn a_failed_connection_is_reported_once(sim: Sim) {
    let net = Net::new(&sim);
    let (acceptor, reports) = reporting(net.acceptor(Config::default()));
    let _server = net.serve(&acceptor, slow_service(&sim));
    let pool = net.pool(PoolConfig::default());
    let _calls = [(); 50].map(|()| net.fetch(&pool, get("/9000")));
    sim.sleep(SECOND).await;
    net.cut(0);
    sim.sleep(SECOND).await;
    assert_eq!(reports.lock().unwrap().len(), 1);
}

async fn a_client_that_made_no_request_is_not_among_those_cut_off(sim: Sim) {
    let net = Net::new(&sim);
    let server = net.serve(&net.acceptor(Config::default()), slow_service(&sim));
    let mut stranger = net.dial().unwrap().into_io();
    stranger.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    stranger.flush().await.unwrap();
    sim.settle().await;
    assert!(server.stop(SECOND).await.is_empty());
}

const LARGE: usize = 300_000;

/// Serves responses of [`LARGE`] bytes, with a budget for 20 of them. Each has a clone of the result until it is queued.
fn serve_large_responses(net: &Net) -> (Running, Arc<()>) {
    let waiting = Arc::new(());
    let token = Arc::downgrade(&waiting);
    let service = tower::service_fn(move |request: Request<RecvHalf>| {
        let token = token.upgrade();
        async move {
            request.into_body().recv_to_end(LARGE).await?;
            let body = Full::new(Bytes::from(vec![1; LARGE])).map_frame(move |frame| {
                let _token = &token;
                frame
            });
            Ok::<_, Error>(Response::new(body))
        }
    });
    let acceptor = Acceptor::new(Config::default(), &Budget::new(20 * LARGE)).unwrap();
    (net.serve(&acceptor, service), waiting)
}

async fn large_responses_that_nobody_reads_are_shed(sim: Sim) {
    let net = Net::over(&sim, Faults::default());
    let (_server, waiting) = serve_large_responses(&net);
    let mut unread = Vec::new();
    for _ in 0..3 {
        let config = Config::default().stream_window(100, 100).unwrap();
        let (client, driver) = Client::new(net.dial().unwrap(), sim.clock(), config);
        sim.spawn(driver);
        for _ in 0..100 {
            unread.push(
                client
                    .clone()
                    .into_service::<String, _>(drop)
                    .oneshot(get("/")),
            );
        }
    }
    let _unread = sim.spawn(join_all(unread));
    sim.sleep(5 * SECOND).await;
    let waiting = Arc::strong_count(&waiting) - 1;
    assert!(waiting <= 20, "{waiting} responses are held");
}

async fn large_responses_beyond_the_budget_fail_only_as_safe_to_retry(sim: Sim) {
    let net = Net::over(&sim, Faults::default().bandwidth(50_000_000));
    let _server = serve_large_responses(&net);
    let pool = net.pool(PoolConfig::default());
    let work = async |_| {
        let mut served = 0;
        while served < 2 {
            match net.fetch(&pool, post("x".repeat(2000))).await {
                Ok(body) => served += body.len() / LARGE,
                Err(error) => assert!(error.is_retry_safe(), "{error}"),
            }
        }
    };
    join_all((0..50).map(work)).await;
}
