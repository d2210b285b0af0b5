//! The example in the documentation of `sansmux::http`.

use bytes::Bytes;
use http::{Request, Response};
use sansmux::http::{PendingResponse, Responder};
use sansmux::http2::code;
use sansmux::testing::Sim;
use sansmux::{Error, RecvHalf, SendHalf};

use crate::http::support::{self, Calls, Ends, assert_reset_by_peer, post_with, status};

tests!(
    the_example_gets_its_echo,
    the_example_keeps_an_early_response,
    the_example_fails_if_its_upload_does,
);

include!("../../../../core/src/handles/http/example.rs");

/// A client whose thread is held up after an open, so that the server can answer before the first write.
struct Client(Ends);

impl Client {
    async fn open(&self, request: Request<()>) -> Result<(SendHalf, PendingResponse), Error> {
        let opened = self.0.handles().0.open(request).await;
        self.0.sim.settle().await;
        opened
    }
}

async fn served_by<F: Future + 'static>(
    sim: &Sim,
    handler: fn(Request<RecvHalf>, Responder) -> F,
) -> Client {
    let ends = Ends::new(sim).await;
    let server = ends.handles().1.clone();
    sim.spawn(async move {
        let (request, responder) = server.accept().await.unwrap().unwrap();
        handler(request, responder).await;
    });
    Client(ends)
}

async fn the_example_gets_its_echo(sim: Sim) {
    let client = served_by(&sim, answer).await;
    let echo = post(&client, support::post(), "hello".into()).await;
    assert_eq!(echo.unwrap(), "hello");
}

async fn the_example_keeps_an_early_response(sim: Sim) {
    let client = served_by(&sim, |_, responder| async {
        let mut download = responder.respond(status(413)).unwrap();
        download.send("too large".into()).await.unwrap();
        download.finish().unwrap();
    })
    .await;
    let response = post(&client, support::post(), "hello".into()).await;
    assert_eq!(response.unwrap(), "too large");
}

async fn the_example_fails_if_its_upload_does(sim: Sim) {
    let client = served_by(&sim, |_, responder| async {
        responder.reset_with(code::INTERNAL_ERROR);
    })
    .await;
    let reset = post(&client, support::post(), "hello".into()).await;
    assert_reset_by_peer(&reset.unwrap_err(), code::INTERNAL_ERROR);

    for length in ["4", "6"] {
        let client = served_by(&sim, answer).await;
        let request = post_with(&[("content-length", length)]);
        post(&client, request, "hello".into()).await.unwrap_err();
    }
}
