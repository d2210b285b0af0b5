//! Bodies, their lengths and their trailers.

use std::future::poll_fn;
use std::pin::Pin;

use bytes::Bytes;
use http_body::{Body, Frame};
use sansmux::http2::code;
use sansmux::testing::Sim;
use sansmux::{Error, RecvHalf};

use crate::http::support::*;

tests!(
    a_request_without_a_body_has_ended_when_it_is_accepted,
    trailers_follow_a_body_of_any_size_both_ways,
    a_body_gives_its_data_then_its_trailers_then_the_end,
    a_body_that_is_cut_off_ends_in_an_error,
    a_body_knows_how_much_of_its_length_is_left,
    a_body_must_agree_with_its_content_length,
    invalid_trailers_leave_the_stream_unfinished,
    an_early_response_arrives_whole_and_stops_the_upload,
    an_upload_that_is_still_read_outlives_the_response,
);

async fn frame(body: &mut RecvHalf) -> Option<Result<Frame<Bytes>, Error>> {
    poll_fn(|cx| Pin::new(&mut *body).poll_frame(cx)).await
}

async fn data(body: &mut RecvHalf) -> Bytes {
    frame(body).await.unwrap().unwrap().into_data().unwrap()
}

async fn a_request_without_a_body_has_ended_when_it_is_accepted(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let client = ends.handles().0.clone();
    let response = sim.spawn(async move { client.request_without_body(post()).await });
    let (request, responder) = ends.handles().1.accept().await.unwrap().unwrap();
    responder.respond_without_body(status(200)).unwrap();
    for mut body in [request.into_body(), response.await.unwrap().into_body()] {
        assert!(body.is_end_stream());
        assert_eq!(body.size_hint().exact(), Some(0));
        assert!(frame(&mut body).await.is_none());
        assert_eq!(body.trailers().unwrap(), None);
    }
    ends.assert_nothing_held().await;
}

async fn trailers_follow_a_body_of_any_size_both_ways(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for len in [0, 1, MIB] {
        let (near, far) = ends.stream().await;
        for (mut tx, mut rx, sum) in [(near.tx, far.rx, "up"), (far.tx, near.rx, "down")] {
            let trailers = fields(&[("x-sum", sum), ("x-sum", "again")]);
            tx.send(payload(1, 0, len)).await.unwrap();
            tx.finish_with_trailers(trailers.clone()).unwrap();
            drop(tx);
            expect_whole(&mut rx, 1, len).await;
            assert_eq!(rx.half().trailers().unwrap(), Some(trailers));
        }
    }
    ends.assert_nothing_held().await;
}

async fn a_body_gives_its_data_then_its_trailers_then_the_end(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post()).await;
    let body = call.request.body_mut();
    assert_misuse(body.trailers());
    let trailers = fields(&[("grpc-status", "0")]);
    send(&mut call.upload, 1, 10).await.unwrap();
    call.upload.finish_with_trailers(trailers.clone()).unwrap();
    sim.settle().await;

    assert!(!body.is_end_stream());
    assert_eq!(data(body).await, payload(1, 0, 10));
    assert!(!body.is_end_stream(), "the trailers would be missed");
    let last = frame(body).await.unwrap().unwrap();
    assert_eq!(last.into_trailers().unwrap(), trailers);
    assert!(body.is_end_stream());
    assert!(frame(body).await.is_none());
}

async fn a_body_that_is_cut_off_ends_in_an_error(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(post()).await;
    let mut tx = call.responder.respond(status(200)).unwrap();
    send(&mut tx, 1, 10).await.unwrap();
    drop(tx);
    sim.settle().await;

    let mut body = call.response.await.unwrap().into_body();
    assert_eq!(data(&mut body).await, payload(1, 0, 10));
    assert!(!body.is_end_stream());
    assert_reset_by_peer(&frame(&mut body).await.unwrap().unwrap_err(), code::CANCEL);
    assert_reset_by_peer(&body.trailers().unwrap_err(), code::CANCEL);
}

async fn a_body_knows_how_much_of_its_length_is_left(sim: Sim) {
    let ends = Ends::new(&sim).await;
    assert_eq!(ends.call(post()).await.request.size_hint().upper(), None);
    let mut call = ends.call(post_with(&[("content-length", "30")])).await;
    for left in [30, 20, 10] {
        send(&mut call.upload, 1, 10).await.unwrap();
        sim.settle().await;
        assert_eq!(call.request.size_hint().exact(), Some(left));
        data(call.request.body_mut()).await;
    }
    assert_eq!(call.request.size_hint().exact(), Some(0));

    let answer = status_with(200, &[("content-length", &MIB.to_string())]);
    sim.spawn(send_and_finish(
        call.responder.respond(answer).unwrap(),
        1,
        MIB,
    ));
    let mut body = call.response.await.unwrap().into_body();
    let mut left = MIB;
    while left > 0 {
        left -= data(&mut body).await.len();
        assert_eq!(body.size_hint().exact(), Some(left as u64));
    }
}

async fn a_body_must_agree_with_its_content_length(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post_with(&[("content-length", "10")])).await;
    assert_misuse(send(&mut call.upload, 1, 11).await);
    send(&mut call.upload, 1, 9).await.unwrap();
    assert_misuse(call.upload.finish());
    assert_misuse(call.upload.finish_with_trailers(fields(&[("x-sum", "1")])));
    call.upload.send(payload(1, 9, 1)).await.unwrap();
    call.upload.finish().unwrap();
    expect_whole(&mut call.request.into_body().into(), 1, 10).await;

    let promising = status_with(200, &[("content-length", "1")]);
    assert_misuse(call.responder.respond_without_body(promising));
    let outcome = async { call.response.await?.into_body().recv().await };
    assert_reset_by_peer(&outcome.await.unwrap_err(), code::CANCEL);
}

async fn invalid_trailers_leave_the_stream_unfinished(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (mut near, mut far) = ends.stream().await;
    let invalid = fields(&[("connection", "close")]);
    assert_misuse(near.tx.finish_with_trailers(invalid));
    send(&mut near.tx, 1, 10).await.unwrap();
    near.tx.finish().unwrap();
    assert_misuse(near.tx.finish_with_trailers(fields(&[("x-late", "1")])));
    expect_whole(&mut far.rx, 1, 10).await;
    assert_eq!(far.rx.half().trailers().unwrap(), None);
}

async fn an_early_response_arrives_whole_and_stops_the_upload(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for len in [0, 100, MIB] {
        let mut call = ends.call(post()).await;
        let upload = sim.spawn(async move {
            loop {
                if let Err(error) = call.upload.send(vec![0; 4 * KIB].into()).await {
                    return error;
                }
            }
        });
        sim.settle().await;
        let mut tx = call.responder.respond(status(413)).unwrap();
        tx.send(payload(2, 0, len)).await.unwrap();
        tx.finish().unwrap();
        let response = call.response.await.unwrap();
        assert_eq!(response.status(), 413);
        let body =
            sim.spawn(async move { expect_whole(&mut response.into_body().into(), 2, len).await });
        drop((tx, call.request));
        assert_reset_by_peer(&upload.await, code::NO_ERROR);
        body.await;
    }
    ends.assert_nothing_held().await;
}

async fn an_upload_that_is_still_read_outlives_the_response(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(post()).await;
    call.responder.respond_without_body(status(202)).unwrap();
    assert_eq!(call.response.await.unwrap().status(), 202);
    sim.spawn(send_and_finish(call.upload, 1, MIB));
    expect_whole(&mut call.request.into_body().into(), 1, MIB).await;
    ends.assert_nothing_held().await;
}
