//! Requests with `expect: 100-continue` (RFC 9110, 10.1.1).

use futures::{AsyncBufReadExt, AsyncReadExt, FutureExt};
use http_body::Body;
use http_body_util::BodyExt;
use sansmux::RecvHalf;
use sansmux::http::PendingResponse;
use sansmux::testing::Sim;

use crate::http::support::*;

tests!(
    the_first_read_of_any_kind_sends_one_100,
    a_body_that_is_not_read_sends_no_100,
    a_request_that_expects_nothing_gets_no_100,
    only_a_100_or_a_final_head_of_the_application_stands_in_for_it,
);

const EXPECT: &[(&str, &str)] = &[("expect", "100-continue")];
const NONE: [u16; 0] = [];

/// Each polls one way to read, once.
const READS: [fn(&mut RecvHalf); 11] = [
    |body| drop(body.recv().now_or_never()),
    |body| drop(body.frame().now_or_never()),
    |body| drop(body.read(&mut [0]).now_or_never()),
    |body| drop(body.fill_buf().now_or_never()),
    |body| drop(body.recv_up_to(1).now_or_never()),
    |body| drop(body.recv_exact(1).now_or_never()),
    |body| drop(body.recv_until(b",", 1).now_or_never()),
    |body| drop(body.recv_line(1).now_or_never()),
    |body| drop(body.recv_to_end(1).now_or_never()),
    |body| drop(body.peek(1).now_or_never()),
    |body| drop(body.skip_through(b",", 1).now_or_never()),
];

/// The 1xx statuses that have come since the last call.
async fn interim(sim: &Sim, response: &mut PendingResponse) -> Vec<u16> {
    let mut statuses = Vec::new();
    while let Some(Some(head)) = sim
        .until_idle(response.informational())
        .await
        .map(Result::unwrap)
    {
        statuses.push(head.status().as_u16());
    }
    statuses
}

async fn the_first_read_of_any_kind_sends_one_100(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for value in ["100-continue", "100-Continue", "x-other, 100-CONTINUE"] {
        for read in READS {
            let mut call = ends.call(post_with(&[("expect", value)])).await;
            for expected in [&[100][..], &[]] {
                read(call.request.body_mut());
                assert_eq!(interim(&sim, &mut call.response).await, expected);
            }
        }
    }
}

async fn a_body_that_is_not_read_sends_no_100(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let mut call = ends.call(post_with(EXPECT)).await;
    assert!(!call.request.is_end_stream());
    assert_eq!(call.request.size_hint().exact(), None);
    assert_eq!(interim(&sim, &mut call.response).await, NONE);
    drop(call.request);
    call.responder.respond_without_body(status(417)).unwrap();
    assert_eq!(interim(&sim, &mut call.response).await, NONE);
    assert_eq!(call.response.await.unwrap().status(), 417);
}

async fn a_request_that_expects_nothing_gets_no_100(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for request in [post(), post_with(&[("expect", "100-continued")])] {
        let mut call = ends.call(request).await;
        assert!(call.request.body_mut().recv().now_or_never().is_none());
        assert_eq!(interim(&sim, &mut call.response).await, NONE);
    }
}

async fn only_a_100_or_a_final_head_of_the_application_stands_in_for_it(sim: Sim) {
    let ends = Ends::new(&sim).await;
    for (own, expected) in [(100, &[100][..]), (103, &[103, 100])] {
        let mut call = ends.call(post_with(EXPECT)).await;
        call.responder.respond_informational(status(own)).unwrap();
        assert!(call.request.body_mut().recv().now_or_never().is_none());
        assert_eq!(interim(&sim, &mut call.response).await, expected);
    }

    let mut call = ends.call(post_with(EXPECT)).await;
    let _download = call.responder.respond(status(200)).unwrap();
    assert!(call.request.body_mut().recv().now_or_never().is_none());
    assert_eq!(interim(&sim, &mut call.response).await, NONE);
    sim.spawn(send_and_finish(call.upload, 1, KIB));
    expect_whole(&mut call.request.into_body().into(), 1, KIB).await;
}
