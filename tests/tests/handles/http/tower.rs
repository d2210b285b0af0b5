//! Both ends as tower services.

use std::cell::Cell;
use std::future::{pending, ready};
use std::io;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::future::{FutureExt, LocalBoxFuture, poll_fn};
use futures::{StreamExt, stream};
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, Full, StreamBody};
use sansmux::http::{Client, ClientService, Handler, ResponseFuture, Upload};
use sansmux::http2::code;
use sansmux::testing::{Sim, Task};
use sansmux::{Error, ErrorKind, Origin, RecvHalf};
use tower_service::Service;

use crate::http::support::*;

tests!(
    bodies_and_trailers_stream_both_ways_at_once,
    a_failure_in_a_handler_costs_its_stream_only,
    dropping_a_response_or_its_future_cancels_the_handler_and_the_upload,
    a_handler_gives_the_error_of_its_service,
    running_handlers_count_against_the_stream_limit,
    messages_written_for_http1_are_adapted,
    blanks_around_the_values_of_heads_and_trailers_are_trimmed,
    a_failed_upload_gives_its_cause_and_never_looks_whole,
    a_request_that_is_dropped_in_line_sends_nothing,
    a_service_that_fails_closes_the_connection_gracefully,
);

type Piece = io::Result<Frame<Bytes>>;
type Piped = StreamBody<UnboundedReceiver<Piece>>;
type Answer<B> = LocalBoxFuture<'static, io::Result<Response<B>>>;

struct Answers<F>(F, Rc<Cell<Option<bool>>>);

impl<B, F: FnMut(Request<RecvHalf>) -> Answer<B>> Service<Request<RecvHalf>> for Answers<F> {
    type Response = Response<B>;
    type Error = io::Error;
    type Future = Answer<B>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.1.get() {
            None => Poll::Pending,
            Some(is_well) => Poll::Ready(is_well.then_some(()).ok_or(io::Error::other("unwell"))),
        }
    }

    fn call(&mut self, request: Request<RecvHalf>) -> Answer<B> {
        self.0(request)
    }
}

fn serve<B>(
    ends: &Ends,
    answer: impl FnMut(Request<RecvHalf>) -> Answer<B> + 'static,
) -> Task<Result<(), Error>>
where
    B: Body<Error: std::error::Error + Send + Sync> + 'static,
{
    let (sim, server) = (ends.sim.clone(), ends.handles().1.clone());
    let service = Answers(answer, Rc::new(Cell::new(Some(true))));
    (ends.sim).spawn(async move {
        server
            .serve(service, |handler| drop(sim.spawn(handler)))
            .await
    })
}

fn service<B>(ends: &Ends) -> ClientService<impl FnMut(Upload<B>) + use<B>>
where
    B: Body<Error: std::error::Error + Send + Sync> + 'static,
{
    let sim = ends.sim.clone();
    Client::clone(ends.handles().0).into_service(move |upload| drop(sim.spawn(upload)))
}

fn piped() -> (UnboundedSender<Piece>, Request<Piped>) {
    let (sender, receiver) = unbounded();
    (sender, post().map(|()| StreamBody::new(receiver)))
}

fn call(ends: &Ends, method: &str, path: &str) -> ResponseFuture {
    let request = request(method, &format!("http://example.test{path}"));
    service(ends).call(request.map(|()| Full::<Bytes>::default()))
}

fn echo(request: Request<RecvHalf>) -> Answer<RecvHalf> {
    ready(Ok(Response::new(request.into_body()))).boxed_local()
}

async fn bodies_and_trailers_stream_both_ways_at_once(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let served = serve(&ends, echo);
    let (sender, request) = piped();
    let mut body = service(&ends).call(request).await.unwrap().into_body();
    for (offset, len) in [(0, 1), (1, 700 * KIB)] {
        sender
            .unbounded_send(Ok(Frame::data(payload(1, offset, len))))
            .unwrap();
        assert_eq!(body.recv_exact(len).await.unwrap(), payload(1, offset, len));
    }
    sender
        .unbounded_send(Ok(Frame::trailers(fields(&[("sum", "7")]))))
        .unwrap();
    assert_eq!(
        body.collect().await.unwrap().trailers(),
        Some(&fields(&[("sum", "7")]))
    );
    ends.assert_nothing_held().await;
    ends.handles().0.close(SECOND).await.unwrap();
    served.await.unwrap();
    let closed = poll_fn(|cx| service::<Piped>(&ends).poll_ready(cx))
        .await
        .unwrap_err();
    assert!(closed.kind() == ErrorKind::Closed && closed.is_retry_safe());
}

async fn a_failure_in_a_handler_costs_its_stream_only(sim: Sim) {
    let ends = Ends::new(&sim).await;
    serve(&ends, |request| {
        let path = request.uri().path().to_owned();
        assert_ne!(path, "/call-panics");
        async move {
            assert_ne!(path, "/future-panics");
            if path == "/future-fails" {
                return Err(io::Error::other("no"));
            }
            let status = if path == "/malformed" { 100 } else { 200 };
            let piece = stream::once(async move {
                assert_ne!(path, "/body-panics");
                (path != "/body-fails")
                    .then(|| Frame::data(Bytes::from("ok")))
                    .ok_or(io::Error::other("no"))
            });
            Ok(crate::http::support::status(status).map(|()| StreamBody::new(piece.boxed_local())))
        }
        .boxed_local()
    });
    for path in [
        "/call-panics",
        "/future-panics",
        "/future-fails",
        "/malformed",
        "/body-panics",
        "/body-fails",
    ] {
        let whole = async {
            call(&ends, "GET", path)
                .await?
                .into_body()
                .recv_to_end(9)
                .await
        };
        assert_reset_by_peer(&whole.await.unwrap_err(), code::INTERNAL_ERROR);
        let mut body = call(&ends, "GET", "/").await.unwrap().into_body();
        assert_eq!(body.recv_to_end(9).await.unwrap(), "ok");
    }
    ends.assert_nothing_held().await;
}

async fn dropping_a_response_or_its_future_cancels_the_handler_and_the_upload(sim: Sim) {
    for has_head in [false, true] {
        let ends = Ends::new(&sim).await;
        let running = Rc::new(());
        let witness = Rc::downgrade(&running);
        serve(&ends, move |request| {
            let held = (running.clone(), request);
            async move {
                if !has_head {
                    pending::<()>().await;
                }
                let silent = stream::pending::<Piece>().inspect(move |_| drop(held.0.clone()));
                Ok(Response::new(StreamBody::new(silent)))
            }
            .boxed_local()
        });
        let (sender, request) = piped();
        let mut future = service(&ends).call(request);
        let response = sim.until_idle(&mut future).await;
        assert_eq!((response.is_some(), witness.strong_count()), (has_head, 2));
        drop((response, future));
        ends.assert_nothing_held().await;
        assert_eq!((witness.strong_count(), sender.is_closed()), (1, true));
    }
}

async fn a_handler_gives_the_error_of_its_service(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let server = ends.handles().1.clone();
    let (spawned, mut handlers) = unbounded::<Handler<_, RecvHalf>>();
    let fails = |_| ready(Err(io::Error::other("the database is down"))).boxed_local();
    let service = Answers(fails, Rc::new(Cell::new(Some(true))));
    let spawn = move |handler| spawned.unbounded_send(handler).unwrap();
    sim.spawn(async move { server.serve(service, spawn).await });
    let response = call(&ends, "GET", "/");
    let error = handlers.next().await.unwrap().await.unwrap_err();
    let source = std::error::Error::source(&error).unwrap();
    let source = source.downcast_ref::<io::Error>().unwrap();
    assert_eq!(source.to_string(), "the database is down");
    assert_reset_by_peer(&response.await.unwrap_err(), code::INTERNAL_ERROR);
}

async fn running_handlers_count_against_the_stream_limit(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let server = ends.handles().1.clone();
    server.set_max_peer_streams(2);
    let (spawned, mut handlers) = unbounded::<Handler<_, _>>();
    let service = Answers(echo, Rc::new(Cell::new(Some(true))));
    sim.spawn(async move {
        server
            .serve(service, |handler| spawned.unbounded_send(handler).unwrap())
            .await
    });
    for _ in 0..10 {
        let _reset_at_drop = call(&ends, "GET", "/");
        sim.settle().await;
    }
    let last = call(&ends, "GET", "/");
    let stuck = [
        handlers.next().await.unwrap(),
        handlers.next().await.unwrap(),
    ];
    assert!(sim.until_idle(handlers.next()).await.is_none());
    for result in futures::future::join_all(stuck).await {
        assert_reset_by_peer(&result.unwrap_err(), code::CANCEL);
    }
    handlers.next().await.unwrap().await.unwrap();
    assert_eq!(last.await.unwrap().status(), 200);
}

async fn messages_written_for_http1_are_adapted(sim: Sim) {
    const HTTP1: &[(&str, &str)] = &[
        ("connection", "close, x-hop"),
        ("x-hop", "1"),
        ("te", "gzip"),
        ("transfer-encoding", "chunked"),
    ];
    let ends = Ends::new(&sim).await;
    serve(&ends, |request| {
        let has_body = request.method() == "POST";
        let expected = if has_body {
            fields(&[("content-length", "2")])
        } else {
            fields(&[])
        };
        assert_eq!(*request.headers(), expected);
        let status = request.uri().path()[1..].parse().unwrap_or(200);
        ready(Ok(
            status_with(status, HTTP1).map(|()| Full::new(Bytes::from("hello")))
        ))
        .boxed_local()
    });
    let posted = service(&ends).call(post_with(HTTP1).map(|()| Full::new(Bytes::from("hi"))));
    let stated: &[_] = &[("content-length", "5")];
    for (response, head, body) in [
        (posted, stated, "hello"),
        (call(&ends, "HEAD", "/"), stated, ""),
        (call(&ends, "GET", "/204"), &[], ""),
    ] {
        let mut response = response.await.unwrap();
        assert!(response.headers_mut().remove("date").is_some());
        assert_eq!(*response.headers(), fields(head));
        assert_eq!(response.body_mut().recv_to_end(9).await.unwrap(), body);
    }
}

async fn blanks_around_the_values_of_heads_and_trailers_are_trimmed(sim: Sim) {
    fn padded() -> HeaderMap {
        let mut padded = fields(&[
            ("x-policy", "a; b; "),
            ("x-policy", "\t c"),
            ("x-blank", " \t "),
            ("te", "trailers "),
        ]);
        padded.get_mut("x-policy").unwrap().set_sensitive(true);
        padded
    }
    fn only_trailers() -> Piped {
        let (sender, receiver) = unbounded();
        let trailers = Frame::trailers(padded());
        sender.unbounded_send(Ok(trailers)).unwrap();
        StreamBody::new(receiver)
    }
    async fn assert_trimmed(mut head: HeaderMap, body: RecvHalf) {
        head.remove("date");
        let trimmed = fields(&[
            ("x-policy", "a; b;"),
            ("x-policy", "c"),
            ("x-blank", ""),
            ("te", "trailers"),
        ]);
        let body = body.collect().await.unwrap();
        for seen in [&head, body.trailers().unwrap()] {
            assert_eq!(seen, &trimmed);
            assert!(seen["x-policy"].is_sensitive());
        }
    }

    let ends = Ends::new(&sim).await;
    serve(&ends, |request| {
        async move {
            let (head, body) = request.into_parts();
            assert_trimmed(head.headers, body).await;
            let mut response = Response::new(only_trailers());
            *response.headers_mut() = padded();
            Ok(response)
        }
        .boxed_local()
    });
    let mut request = post().map(|()| only_trailers());
    *request.headers_mut() = padded();
    let (head, body) = service(&ends).call(request).await.unwrap().into_parts();
    assert_trimmed(head.headers, body).await;
}

async fn a_failed_upload_gives_its_cause_and_never_looks_whole(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (sender, request) = piped();
    let response = service(&ends).call(request);
    let (mut request, _responder) = ends.handles().1.accept().await.unwrap().unwrap();
    sender
        .unbounded_send(Err(io::Error::other("the disk is gone")))
        .unwrap();
    let error = response.await.unwrap_err();
    assert_cause(&error, ErrorKind::Reset, Origin::Local);
    assert_eq!(
        std::error::Error::source(&error).unwrap().to_string(),
        "the disk is gone"
    );
    assert_reset_by_peer(
        &request.body_mut().recv().await.unwrap_err(),
        code::INTERNAL_ERROR,
    );
}

async fn a_request_that_is_dropped_in_line_sends_nothing(sim: Sim) {
    let ends = Ends::new(&sim).await;
    ends.handles().0.set_max_own_streams(0);
    let before = ends.to_server.written();
    let waiting = service(&ends).call(post().map(|()| Full::new(Bytes::from("hi"))));
    sim.settle().await;
    drop(waiting);
    ends.handles().0.set_max_own_streams(1);
    ends.assert_nothing_held().await;
    assert_eq!(ends.to_server.written(), before);
}

async fn a_service_that_fails_closes_the_connection_gracefully(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (server, health) = (ends.handles().1.clone(), Rc::new(Cell::new(Some(true))));
    let (answers, spawner) = (Answers(echo, health.clone()), sim.clone());
    let served = sim.spawn(async move {
        server
            .serve(answers, |handler| drop(spawner.spawn(handler)))
            .await
    });
    let (sender, request) = piped();
    let mut running = service(&ends).call(request).await.unwrap();
    health.set(None);
    assert!(sim.until_idle(call(&ends, "GET", "/")).await.is_none());
    sim.settle().await;
    health.set(Some(false));
    assert!(call(&ends, "GET", "/").await.unwrap_err().is_retry_safe());
    assert_fails(served.await, ErrorKind::Aborted, Origin::Local);
    drop(sender);
    assert_eq!(running.body_mut().recv().await.unwrap(), None);
    ends.handles().0.closed().await.unwrap();
}
