//! What `poll_ready` reserves on a server, and what it tells on a client.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use http::{Request, Response};
use sansmux::http::{PendingResponse, Upload};
use sansmux::testing::Sim;
use sansmux::{RecvHalf, SendHalf};
use tower::limit::ConcurrencyLimit;
use tower::{ServiceExt, service_fn};

use crate::http::support::*;

tests!(
    a_cancelled_request_passes_its_permit_to_another_connection,
    the_next_request_inherits_the_place_of_a_cancelled_one,
    a_connection_that_drains_gives_up_the_place_of_a_cancelled_request,
    a_client_is_not_ready_after_goaway_or_its_own_close,
);

/// Two connections to a service that runs one handler at a time. A handler ends with its request's body.
struct Limited {
    first: Ends,
    second: Ends,
    /// The paths of the handlers that have run.
    started: Rc<RefCell<Vec<String>>>,
}

impl Limited {
    async fn new(sim: &Sim) -> Self {
        let started = Rc::new(RefCell::new(Vec::new()));
        let log = started.clone();
        let service = service_fn(move |mut request: Request<RecvHalf>| {
            let log = log.clone();
            async move {
                log.borrow_mut().push(request.uri().path().to_owned());
                let _ = request.body_mut().recv_to_end(0).await;
                Ok::<_, Infallible>(Response::new(String::new()))
            }
        });
        let service = ConcurrencyLimit::new(service, 1);
        let (first, second) = (Ends::new(sim).await, Ends::new(sim).await);
        for ends in [&first, &second] {
            let (server, service) = (ends.handles().1.clone(), service.clone());
            let spawner = sim.clone();
            let spawn = move |handler| drop(spawner.spawn(handler));
            sim.spawn(async move { server.serve(service, spawn).await });
        }
        Self {
            first,
            second,
            started,
        }
    }
}

async fn start(ends: &Ends, path: &str) -> (SendHalf, PendingResponse) {
    let request = request("POST", &format!("http://example.test{path}"));
    let opened = ends.handles().0.open(request).await.unwrap();
    ends.sim.settle().await;
    opened
}

async fn start_and_cancel(ends: &Ends) {
    drop(start(ends, "/cancelled").await);
    ends.sim.settle().await;
}

async fn complete((mut upload, response): (SendHalf, PendingResponse)) {
    upload.finish().unwrap();
    assert_eq!(response.await.unwrap().status(), 200);
}

async fn a_cancelled_request_passes_its_permit_to_another_connection(sim: Sim) {
    for cancellations in [1, 3] {
        let limited = Limited::new(&sim).await;
        let running = start(&limited.first, "/a").await;
        for _ in 0..cancellations {
            start_and_cancel(&limited.second).await;
        }
        let waiting = start(&limited.first, "/b").await;
        complete(running).await;
        complete(waiting).await;
        limited.second.assert_nothing_held().await;
        complete(start(&limited.second, "/c").await).await;
        assert_eq!(*limited.started.borrow(), ["/a", "/b", "/c"]);
    }
}

async fn the_next_request_inherits_the_place_of_a_cancelled_one(sim: Sim) {
    let limited = Limited::new(&sim).await;
    let running = start(&limited.first, "/a").await;
    start_and_cancel(&limited.second).await;
    let last = start(&limited.first, "/c").await;
    let heir = start(&limited.second, "/b").await;
    for request in [running, heir, last] {
        complete(request).await;
    }
    assert_eq!(*limited.started.borrow(), ["/a", "/b", "/c"]);
}

async fn a_connection_that_drains_gives_up_the_place_of_a_cancelled_request(sim: Sim) {
    let limited = Limited::new(&sim).await;
    let running = start(&limited.second, "/a").await;
    start_and_cancel(&limited.second).await;
    let server = limited.second.handles().1;
    assert!(sim.until_idle(server.close(HOUR)).await.is_none());
    let waiting = start(&limited.first, "/b").await;
    // The last frames never leave, so the connection outlasts its last handler.
    limited.second.to_client.hold_flushes(true);
    let (mut upload, _response) = running;
    upload.finish().unwrap();
    complete(waiting).await;
    assert!(sim.until_idle(server.closed()).await.is_none());
}

async fn a_client_is_not_ready_after_goaway_or_its_own_close(sim: Sim) {
    for server_closes in [true, false] {
        let ends = Ends::new(&sim).await;
        let (client, server) = ends.handles();
        let mut service = client.clone().into_service(drop::<Upload<String>>);
        let running = ends.call(post()).await;
        service.ready().await.unwrap();
        let closed = if server_closes {
            sim.until_idle(server.close(HOUR)).await
        } else {
            sim.until_idle(client.close(HOUR)).await
        };
        assert!(closed.is_none());

        let error = service.ready().await.unwrap_err();
        assert!(error.is_retry_safe(), "{error}");
        assert_eq!(error.kind(), client.try_open(post()).unwrap_err().kind());
        running.responder.respond_without_body(status(200)).unwrap();
        assert_eq!(running.response.await.unwrap().status(), 200);
    }
}
