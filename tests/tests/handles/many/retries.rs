//! Which requests a pool sends again.

use bytes::Bytes;
use futures::StreamExt;
use futures::future::join_all;
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full};
use sansmux::http::Server;
use sansmux::http2::{Config, code};
use sansmux::testing::Sim;
use sansmux::testing::script::Peer;
use sansmux::testing::script::http2::{Frame as Wire, kind};
use sansmux::{ErrorKind, PoolConfig};

use super::net::*;

tests!(
    a_refused_request_is_sent_again_with_its_body_and_trailers,
    a_retry_goes_on_with_the_rest_of_a_streamed_body,
    a_body_over_the_limit_is_not_sent_again,
    refusals_are_retried_five_times_with_pauses,
    a_request_that_may_have_run_is_not_sent_again,
    a_body_that_fails_is_not_sent_again,
    a_server_that_takes_one_request_on_each_connection_serves_all_in_order,
    an_upload_outlasts_the_head_of_its_response,
    a_go_away_behind_a_failed_write_is_still_a_retry,
    small_frames_do_not_keep_their_blocks_alive,
);

async fn refuse(server: &Server, after: usize) {
    let (mut request, responder) = server.accept().await.unwrap().unwrap();
    request.body_mut().recv_exact(after).await.unwrap();
    responder.reset_with(code::REFUSED_STREAM);
}

/// Answers with an empty body, and gives the request's body and trailers.
async fn take(server: &Server) -> (Bytes, Option<HeaderMap>) {
    let (request, responder) = server.accept().await.unwrap().unwrap();
    let body = request.into_body().collect().await.unwrap();
    responder.respond_without_body(Response::new(())).unwrap();
    let trailers = body.trailers().cloned();
    (body.to_bytes(), trailers)
}

async fn a_refused_request_is_sent_again_with_its_body_and_trailers(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let (frames, body) = piped();
    let trailers = HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())]);
    feed(&frames, payload(1, 0, 200 * KIB));
    frames
        .unbounded_send(Ok(Frame::trailers(trailers.clone())))
        .unwrap();
    let call = net.fetch(&net.pool(PoolConfig::default()), post(body));
    let server = servers.next().await.unwrap();
    refuse(&server, 200 * KIB).await;
    refuse(&server, 0).await;
    assert!(take(&server).await == (payload(1, 0, 200 * KIB), Some(trailers)));
    call.await.unwrap();
}

async fn a_retry_goes_on_with_the_rest_of_a_streamed_body(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let (frames, body) = piped();
    feed(&frames, payload(1, 0, 10));
    let call = net.fetch(&net.pool(PoolConfig::default()), post(body));
    let server = servers.next().await.unwrap();
    refuse(&server, 10).await;
    sim.settle().await;
    feed(&frames, payload(1, 10, MIB));
    drop(frames);
    assert!(take(&server).await.0 == payload(1, 0, 10 + MIB));
    call.await.unwrap();
}

async fn a_body_over_the_limit_is_not_sent_again(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let pool = net.pool(PoolConfig::default().max_replay(1064));
    let fits = net.fetch(&pool, post(Full::new(payload(1, 0, 1000))));
    let server = servers.next().await.unwrap();
    refuse(&server, 1000).await;
    take(&server).await;
    fits.await.unwrap();
    let too_large = net.fetch(&pool, post(Full::new(payload(1, 0, 1001))));
    refuse(&server, 1001).await;
    assert!(too_large.await.unwrap_err().is_retry_safe());
    assert_eq!(server.stats().accepted_streams, 3);
}

async fn refusals_are_retried_five_times_with_pauses(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let call = net.fetch(&net.pool(PoolConfig::default()), get("/"));
    let server = servers.next().await.unwrap();
    for _ in 0..6 {
        refuse(&server, 0).await;
    }
    assert_eq!(call.await.unwrap_err().code(), Some(code::REFUSED_STREAM));
    assert!((775 * MILLI..=1550 * MILLI).contains(&sim.elapsed()));
}

async fn a_request_that_may_have_run_is_not_sent_again(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let pool = net.pool(PoolConfig::default());
    let reset = net.fetch(&pool, get("/"));
    let server = servers.next().await.unwrap();
    server
        .accept()
        .await
        .unwrap()
        .unwrap()
        .1
        .reset_with(code::INTERNAL_ERROR);
    assert_eq!(reset.await.unwrap_err().code(), Some(code::INTERNAL_ERROR));
    let lost = net.fetch(&pool, get("/"));
    let _held = server.accept().await.unwrap().unwrap();
    net.cut(0);
    assert!(!lost.await.unwrap_err().is_retry_safe());
    sim.sleep(60 * SECOND).await;
    assert_eq!((net.link_count(), server.stats().accepted_streams), (1, 2));
}

async fn a_body_that_fails_is_not_sent_again(sim: Sim) {
    let net = Net::new(&sim);
    let acceptor = net.acceptor(Config::default());
    let _server = net.serve(&acceptor, slow_service(&sim));
    let (frames, body) = piped();
    feed(&frames, "a start");
    frames
        .unbounded_send(Err("the disk is gone".into()))
        .unwrap();
    drop(frames);
    let pool = net.pool(PoolConfig::default().connections(1, 1).unwrap());
    sim.settle().await;
    // It fails before its head has left, which would be safe to retry.
    let error = pool.request(post(body)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Reset && error.is_retry_safe());
    assert_says(
        &std::error::Error::source(&error).unwrap(),
        "the disk is gone",
    );
    sim.sleep(SECOND).await;
    assert_eq!(acceptor.stats().accepted_streams, 0);
}

async fn a_server_that_takes_one_request_on_each_connection_serves_all_in_order(sim: Sim) {
    let net = Net::new(&sim);
    let mut arrivals = net.listen();
    let pool = net.pool(PoolConfig::default().connections(0, 1).unwrap());
    let mut calls = Vec::new();
    for number in 0..40 {
        calls.push(net.fetch(&pool, get(&format!("/{number}"))));
        sim.settle().await;
    }
    for number in 0..40 {
        let mut peer = Peer::http2_server(&sim, arrivals.next().await.unwrap().0);
        peer.send([Wire::settings(&[])]).await.unwrap();
        let frames = peer.drain_answering().await.unwrap();
        let first = frames.iter().find(|it| it.kind == kind::HEADERS).unwrap();
        assert_eq!(first.field(":path").unwrap(), format!("/{number}"));
        let answer = Wire::headers(1, &[(":status", "200")]).end_stream();
        peer.send([Wire::go_away(1, 0), answer]).await.unwrap();
        sim.settle().await;
    }
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert!(sim.elapsed().is_zero());
}

async fn an_upload_outlasts_the_head_of_its_response(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let (frames, body) = piped();
    let pool = net.pool(PoolConfig::default());
    let call = sim.spawn(async move { pool.request(post(body)).await });
    let server = servers.next().await.unwrap();
    let (mut request, responder) = server.accept().await.unwrap().unwrap();
    let download = responder.respond(Response::new(())).unwrap();
    let response = call.await.unwrap();
    feed(&frames, payload(1, 0, MIB));
    assert!(request.body_mut().recv_exact(MIB).await.unwrap() == payload(1, 0, MIB));
    drop(response);
    assert_eq!(
        download.wait_reset().await.unwrap().code(),
        Some(code::CANCEL)
    );
    sim.settle().await;
    assert!(frames.is_closed());
}

async fn a_go_away_behind_a_failed_write_is_still_a_retry(sim: Sim) {
    let net = Net::new(&sim);
    let mut arrivals = net.listen();
    let (frames, body) = piped();
    let call = net.fetch(&net.pool(PoolConfig::default()), post(body));
    let mut peer = Peer::http2_server(&sim, arrivals.next().await.unwrap().0);
    peer.send([Wire::settings(&[])]).await.unwrap();
    peer.drain_answering().await.unwrap();
    let mut servers = net.servers(Config::default());
    net.links.borrow()[0][0].fail_writes(std::io::ErrorKind::BrokenPipe);
    for piece in ["one, ", "two"] {
        feed(&frames, piece);
        sim.settle().await;
    }
    drop(frames);
    peer.send([Wire::go_away(0, 0)]).await.unwrap();
    let server = servers.next().await.unwrap();
    assert_eq!(take(&server).await.0, "one, two");
    call.await.unwrap();
}

async fn small_frames_do_not_keep_their_blocks_alive(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let (block, (frames, body)) = (payload(1, 0, 256 * KIB), piped());
    feed(&frames, block.slice(..4 * KIB));
    net.fetch(&net.pool(PoolConfig::default()), post(body));
    let _server = servers.next().await.unwrap();
    sim.settle().await;
    assert!(block.is_unique());
}
