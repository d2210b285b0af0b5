//! What a drop or a reset tells the other end, and whether a request may be sent again.

use std::io;

use sansmux::http2::code;
use sansmux::testing::Sim;
use sansmux::{ErrorKind, Origin};

use crate::http::support::*;

tests!(
    a_dropped_responder_cancels_the_request,
    a_responders_reset_carries_its_code,
    a_bodiless_response_that_promises_a_body_is_never_sent,
    a_dropped_response_cancels_once_the_upload_has_ended,
    a_cancelled_call_resets_the_request,
    a_call_cancelled_while_it_waits_for_a_slot_sends_nothing,
    a_whole_response_outlives_an_abandoned_upload,
    a_refusal_is_safe_to_retry,
    only_an_unsent_request_is_safe_to_retry_when_the_connection_is_lost,
);

async fn a_dropped_responder_cancels_the_request(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    drop(call.responder);
    assert_reset_by_peer(&call.response.await.unwrap_err(), code::CANCEL);
    assert_reset_by_peer(&call.upload.finish().unwrap_err(), code::CANCEL);
    let read = call.request.body_mut().recv().await;
    assert_fails(read, ErrorKind::Reset, Origin::Local);
    drop((call.upload, call.request));
    ends.assert_nothing_held().await;
}

async fn a_bodiless_response_that_promises_a_body_is_never_sent(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(post()).await;
    let head = http::Response::builder()
        .header("content-length", 5)
        .body(());
    let result = call.responder.respond_without_body(head.unwrap());
    assert_fails(result, ErrorKind::Misuse, Origin::Local);
    assert_reset_by_peer(&call.response.await.unwrap_err(), code::CANCEL);
}

async fn a_responders_reset_carries_its_code(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for code in [code::INTERNAL_ERROR, code::NO_ERROR] {
        let call = ends.call(post()).await;
        call.responder.reset_with(code);
        assert_reset_by_peer(&call.response.await.unwrap_err(), code);
    }
}

async fn a_dropped_response_cancels_once_the_upload_has_ended(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(post()).await;
    let reset = sim.spawn(call.responder.wait_reset());
    drop(call.response);
    sim.settle().await;
    assert!(!reset.is_finished());

    sim.spawn(send_and_finish(call.upload, 1, MIB));
    expect_whole(&mut call.request.into_body().into(), 1, MIB).await;
    assert_reset_by_peer(&reset.await.unwrap(), code::CANCEL);
    let late = call.responder.respond(status(200));
    assert_reset_by_peer(&late.unwrap_err(), code::CANCEL);
    ends.assert_nothing_held().await;
}

async fn a_cancelled_call_resets_the_request(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (client, server) = ends.handles();
    let mut call = Box::pin(client.request_without_body(post()));
    assert!(sim.until_idle(&mut call).await.is_none());
    let (_, responder) = server.accept().await.unwrap().unwrap();
    drop(call);
    assert_reset_by_peer(&responder.wait_reset().await.unwrap(), code::CANCEL);
    drop(responder);
    ends.assert_nothing_held().await;
}

async fn a_call_cancelled_while_it_waits_for_a_slot_sends_nothing(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (client, server) = ends.handles();
    server.set_max_peer_streams(0);
    sim.settle().await;
    assert!(sim.until_idle(client.open(post())).await.is_none());
    let call = client.request_without_body(post());
    assert!(sim.until_idle(call).await.is_none());
    assert_eq!(client.stats().waiting_to_open, 0);
    server.set_max_peer_streams(1);
    let id = ends.call(post()).await.upload.stats().id;
    assert_eq!(id.map(sansmux::StreamId::get), Some(1));
}

async fn a_whole_response_outlives_an_abandoned_upload(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (mut near, far) = ends.stream().await;
    send_and_finish(far.tx, 1, 1000).await;
    sim.settle().await;
    drop(near.tx);
    assert_reset_by_peer(&expect_cut(&mut { far.rx }, 1, 0).await, code::CANCEL);
    expect_whole(&mut near.rx, 1, 1000).await;
}

async fn a_refusal_is_safe_to_retry(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(post()).await;
    call.responder.reset_with(code::REFUSED_STREAM);
    let error = call.response.await.unwrap_err();
    assert_cause(&error, ErrorKind::Refused, Origin::Peer);
    assert!(error.is_retry_safe());
}

async fn only_an_unsent_request_is_safe_to_retry_when_the_connection_is_lost(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let client = ends.handles().0;
    let (_upload, sent) = client.open(post()).await.unwrap();
    sim.settle().await;
    let (_upload, unsent) = client.try_open(post()).unwrap();
    client.set_max_own_streams(1);
    ends.to_client.cut(Err(io::ErrorKind::ConnectionReset));
    assert!(!sent.await.unwrap_err().is_retry_safe());
    assert!(unsent.await.unwrap_err().is_retry_safe());
    assert!(client.open(post()).await.unwrap_err().is_retry_safe());
}
