//! gRPC's statuses and deadlines.

use std::future::pending;
use std::sync::Arc;

use futures::StreamExt;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody};
use sansmux::http::{Client, grpc};
use sansmux::http2::{Config, code};
use sansmux::testing::{Sim, Task};
use sansmux::{Error, ErrorCode, PoolConfig, RecvHalf};
use tower::{ServiceExt, service_fn};
use tower_service::Service;

use super::net::*;

tests!(
    each_reset_has_its_status_before_and_within_the_body,
    a_lost_or_missing_connection_is_unavailable,
    a_client_ends_a_call_at_its_deadline,
    a_server_ends_a_call_at_its_deadline,
    a_deadline_holds_while_the_client_does_not_read,
    a_call_that_ended_in_time_can_be_read_later,
    timeouts_have_the_units_and_the_form_of_the_specification,
    an_error_of_the_requests_body_stays_an_error,
);

fn request(path: &str, timeout: Option<&str>) -> Request<String> {
    let mut request = get(path);
    let fields = request.headers_mut();
    fields.insert("content-type", "application/grpc+proto".parse().unwrap());
    fields.extend(timeout.map(|it| {
        (
            "grpc-timeout".parse::<http::HeaderName>().unwrap(),
            it.parse().unwrap(),
        )
    }));
    request
}

/// The status and its text, from the head or the trailers.
async fn status_of(response: Response<impl Body<Error: std::fmt::Debug>>) -> (u8, String) {
    let (head, body) = response.into_parts();
    let trailers = body.collect().await.unwrap().trailers().cloned();
    let fields = trailers.unwrap_or(head.headers);
    let text = |name| fields[name].to_str().unwrap().replace("%20", " ");
    (text("grpc-status").parse().unwrap(), text("grpc-message"))
}

fn call<S>(sim: &Sim, service: S, request: Request<String>) -> Task<(u8, String)>
where
    S: Service<Request<String>, Response = Response<RecvHalf>, Error = Error> + 'static,
{
    let call = grpc::Client::new(service, sim.clock()).oneshot(request);
    sim.spawn(async { status_of(call.await.unwrap()).await })
}

async fn each_reset_has_its_status_before_and_within_the_body(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default());
    let config = PoolConfig::default().connections(1, 1).unwrap();
    // With so short a wait, a refusal is not retried.
    let pool = net.pool(config.wait_timeout(MILLI).unwrap());
    let server = servers.next().await.unwrap();
    let statuses = [13, 13, 13, 13, 13, 13, 13, 14, 1, 13, 13, 8, 7, 13, 13];
    for (code, status) in (0..).map(ErrorCode::new).zip(statuses) {
        let before = call(&sim, pool.clone(), request("/", None));
        server.accept().await.unwrap().unwrap().1.reset_with(code);
        assert_eq!(before.await.0, status, "code {code}");
        let within = call(&sim, pool.clone(), request("/", None));
        let (_request, responder) = server.accept().await.unwrap().unwrap();
        let mut send = responder.respond(Response::new(())).unwrap();
        send.send("half a message".into()).await.unwrap();
        sim.settle().await;
        send.reset_with(code);
        assert_eq!(within.await.0, status, "code {code}, within the body");
    }
}

async fn a_lost_or_missing_connection_is_unavailable(sim: Sim) {
    let net = Net::new(&sim);
    let pool = net.pool(PoolConfig::default());
    let (status, text) = call(&sim, pool.clone(), request("/", None)).await;
    assert!(
        status == 14 && text.contains("connection refused"),
        "{text}"
    );

    let mut servers = net.servers(Config::default());
    let calls = [(); 2].map(|()| call(&sim, pool.clone(), request("/", None)));
    let server = servers.next().await.unwrap();
    let _unanswered = server.accept().await.unwrap().unwrap();
    let _begun = server
        .accept()
        .await
        .unwrap()
        .unwrap()
        .1
        .respond(Response::new(()));
    sim.settle().await;
    net.cut(0);
    for call in calls {
        assert_eq!(call.await.0, 14);
    }

    let (client, driver) = Client::new(net.dial().unwrap(), sim.clock(), Config::default());
    sim.spawn(driver);
    servers.next().await.unwrap().close(SECOND).await.unwrap();
    let (status, text) = call(&sim, client.into_service(drop), request("/", None)).await;
    assert!(status == 14 && text.contains("GOAWAY"), "{text}");
}

async fn a_client_ends_a_call_at_its_deadline(sim: Sim) {
    let net = Net::new(&sim);
    let pool = net.pool(PoolConfig::default());
    assert_eq!(
        call(&sim, pool.clone(), request("/", Some("1S"))).await.0,
        4
    );
    assert_eq!(sim.elapsed(), SECOND);
    let mut servers = net.servers(Config::default());
    let calls = [(); 2].map(|()| call(&sim, pool.clone(), request("/", Some("5S"))));
    let server = servers.next().await.unwrap();
    let (_, unanswered) = server.accept().await.unwrap().unwrap();
    let (_, responder) = server.accept().await.unwrap().unwrap();
    let begun = responder.respond(Response::new(())).unwrap();
    for (call, reset) in calls
        .into_iter()
        .zip([unanswered.wait_reset(), begun.wait_reset()])
    {
        assert_eq!((call.await.0, sim.elapsed()), (4, 6 * SECOND));
        assert_eq!(reset.await.unwrap().code(), Some(code::CANCEL));
    }
}

/// Starts a server whose calls never end. Each holds a clone of the token.
fn serve_endlessly(net: &Net) -> (Running, Arc<()>) {
    let token = Arc::new(());
    let weak = Arc::downgrade(&token);
    let service = service_fn(move |request: Request<RecvHalf>| {
        let token = weak.upgrade();
        async move {
            let count = match request.uri().path() {
                "/quiet" => 1,
                "/burst" => 2,
                "/flood" => usize::MAX,
                _ => pending().await,
            };
            let frames =
                futures::stream::repeat(payload(1, 0, if count == 2 { 260 * KIB } else { 1000 }))
                    .take(count);
            let frames = frames.chain(futures::stream::pending()).map(move |data| {
                let _held = &token;
                Ok::<_, Error>(Frame::data(data))
            });
            Ok::<_, Error>(Response::new(StreamBody::new(frames)))
        }
    });
    let service = grpc::Server::new(service, net.sim.clock());
    (net.serve(&net.acceptor(Config::default()), service), token)
}

async fn a_server_ends_a_call_at_its_deadline(sim: Sim) {
    let net = Net::new(&sim);
    let (_server, token) = serve_endlessly(&net);
    let pool = net.pool(PoolConfig::default());
    for (path, end) in [("/hang", 200), ("/quiet", 400)] {
        let response = pool.request(request(path, Some("200m"))).await.unwrap();
        assert_eq!(
            (status_of(response).await.0, sim.elapsed()),
            (4, end * MILLI)
        );
        assert_eq!(Arc::strong_count(&token), 1, "the work goes on");
    }
    let mut other = request("/hang", Some("200m"));
    other.headers_mut().remove("content-type");
    assert!(
        sansmux::timeout(sim.clock(), 5 * SECOND, pool.request(other))
            .await
            .is_err()
    );
}

async fn a_deadline_holds_while_the_client_does_not_read(sim: Sim) {
    let net = Net::new(&sim);
    let (_server, token) = serve_endlessly(&net);
    let pool = net.pool(PoolConfig::default());
    // The second body waits with the stream blocked and no data in hand.
    for path in ["/flood", "/burst"] {
        let response = pool.request(request(path, Some("1S"))).await.unwrap();
        sim.sleep(999 * MILLI).await;
        assert_eq!(Arc::strong_count(&token), 2);
        sim.sleep(2 * MILLI).await;
        assert_eq!(Arc::strong_count(&token), 1, "{path}");
        let error = response.into_body().collect().await.unwrap_err();
        assert_eq!(error.code(), Some(code::CANCEL));
    }
}

async fn a_call_that_ended_in_time_can_be_read_later(sim: Sim) {
    let net = Net::new(&sim);
    let service = service_fn(async |_| Ok::<_, Error>(Response::new(String::from("an answer"))));
    let _server = net.serve(&net.acceptor(Config::default()), service);
    let client = grpc::Client::new(net.pool(PoolConfig::default()), sim.clock());
    let response = client.oneshot(request("/", Some("1S"))).await.unwrap();
    sim.sleep(2 * SECOND).await;
    let body = response.into_body().collect().await.unwrap();
    assert!(body.trailers().is_none() && body.to_bytes() == "an answer");
}

async fn timeouts_have_the_units_and_the_form_of_the_specification(sim: Sim) {
    let net = Net::new(&sim);
    sim.set_time_limit(2 * HOUR);
    let _server = serve_endlessly(&net);
    let pool = net.pool(PoolConfig::default());
    let valid = [
        ("0n", 0),
        ("99000000n", 99),
        ("5000u", 5),
        ("07m", 7),
        ("2S", 2000),
        ("2M", 120_000),
    ];
    for (timeout, millis) in valid {
        let start = sim.elapsed();
        let response = pool.request(request("/", Some(timeout))).await.unwrap();
        assert_eq!(
            (status_of(response).await.0, sim.elapsed() - start),
            (4, millis * MILLI)
        );
    }
    for timeout in ["", "S", "5", "5s", "+5S", "-5S", "1.5S", "123456789n"] {
        let served = status_of(pool.request(request("/", Some(timeout))).await.unwrap()).await;
        assert_eq!(
            served,
            call(&sim, pool.clone(), request("/", Some(timeout))).await
        );
        assert!(
            served.0 == 13 && served.1.contains("grpc-timeout"),
            "{served:?}"
        );
    }
    let longest = call(&sim, pool.clone(), request("/", Some("99999999H")));
    assert!(
        sansmux::timeout(sim.clock(), 60 * SECOND, longest)
            .await
            .is_err()
    );
}

async fn an_error_of_the_requests_body_stays_an_error(sim: Sim) {
    let net = Net::new(&sim);
    let _server = serve_endlessly(&net);
    let (frames, body) = piped();
    frames
        .unbounded_send(Err("a status of the library".into()))
        .unwrap();
    let client = grpc::Client::new(net.pool(PoolConfig::default()), sim.clock());
    let error = client.oneshot(post(body)).await.unwrap_err();
    assert_says(&error.source().unwrap(), "a status of the library");
}
