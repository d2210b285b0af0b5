//! What a served service can do beyond answering: dates, reset codes, 1xx and tunnels.

use std::io;

use futures::channel::oneshot;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use sansmux::http::{Client, Informational, Protocol, Tunnel};
use sansmux::http2::{Config, code};
use sansmux::testing::Sim;
use sansmux::{Error, ErrorCode, PoolConfig, RecvHalf, Stream};
use tower::service_fn;

use super::net::*;

tests!(
    a_date_is_added_unless_there_is_one_or_that_is_off,
    a_service_chooses_its_reset_code,
    a_response_that_has_begun_is_never_refused,
    a_proxy_passes_on_informational_responses_and_reset_codes,
    a_tunnel_has_every_byte_whatever_became_of_the_body,
    a_tunnel_that_fails_or_is_misplaced_resets_its_stream,
    a_reset_drops_a_tunnel_and_a_finish_does_not,
    inline_handlers_that_wait_fail_or_panic_become_tasks,
    each_request_has_its_own_fields_while_the_table_turns_over,
);

async fn client(net: &Net) -> Client {
    let (client, driver) = Client::new(net.dial().unwrap(), net.sim.clock(), Config::default());
    net.sim.spawn(driver);
    client.peer_settings().await.unwrap();
    client
}

async fn a_date_is_added_unless_there_is_one_or_that_is_off(sim: Sim) {
    let net = Net::new(&sim);
    let service = service_fn(async |request: Request<RecvHalf>| {
        let mut response = Response::builder();
        if request.uri().path() == "/own" {
            response = response.header("date", "its own");
        }
        response.body(String::new())
    });
    let dates = async |path| {
        let response = net
            .pool(PoolConfig::default())
            .request(get(path))
            .await
            .unwrap();
        Vec::from_iter(response.headers().get_all("date").iter().cloned())
    };
    let _server = net.serve(&net.acceptor(Config::default()), service);
    assert_eq!(dates("/").await, ["Thu, 01 Jan 1970 00:00:00 GMT"]);
    sim.sleep(61 * SECOND).await;
    assert_eq!(dates("/").await, ["Thu, 01 Jan 1970 00:01:01 GMT"]);
    assert_eq!(dates("/own").await, ["its own"]);
    let _server = net.serve(&net.acceptor(Config::default().send_date(false)), service);
    assert!(dates("/").await.is_empty());
}

async fn a_service_chooses_its_reset_code(sim: Sim) {
    let net = Net::new(&sim);
    let service = service_fn(async |request: Request<RecvHalf>| {
        let code = ErrorCode::new(request.uri().path()[1..].parse().unwrap());
        Err::<Response<String>, _>(io::Error::other(io::Error::other(code)))
    });
    let _server = net.serve(&net.acceptor(Config::default()), service);
    let client = client(&net).await;
    for (chosen, sent) in [(7, 7), (11, 11), (999, 999), (0, 2)] {
        let request = get(&format!("/{chosen}")).map(drop);
        let error = client.request_without_body(request).await.unwrap_err();
        assert_eq!(error.code(), Some(ErrorCode::new(sent)));
        assert_eq!(error.is_retry_safe(), sent == 7);
    }
}

async fn a_response_that_has_begun_is_never_refused(sim: Sim) {
    let net = Net::new(&sim);
    let service = service_fn(async |_| {
        let (frames, body) = piped();
        frames
            .unbounded_send(Err(code::REFUSED_STREAM.into()))
            .unwrap();
        Ok::<_, Error>(Response::new(body))
    });
    let _server = net.serve(&net.acceptor(Config::default()), service);
    let error = net
        .fetch(&net.pool(PoolConfig::default()), get("/"))
        .await
        .unwrap_err();
    assert_eq!(error.code(), Some(code::INTERNAL_ERROR));
}

async fn a_proxy_passes_on_informational_responses_and_reset_codes(sim: Sim) {
    let (front, back) = (Net::new(&sim), Net::new(&sim));
    let origin = service_fn(async |request: Request<RecvHalf>| {
        let hints = request.extensions().get::<Informational>().unwrap();
        assert!(hints.send(Response::new(())).is_err());
        let hint = Response::builder().status(103).header("link", "</a.css>");
        hints.send(hint.body(()).unwrap()).unwrap();
        match request.uri().path()[1..].parse() {
            Ok(code) => Err(ErrorCode::new(code)),
            Err(_) => Ok(Response::new(String::from("a page"))),
        }
    });
    let _origin = back.serve(&back.acceptor(Config::default()), origin);
    let _proxy = front.serve(
        &front.acceptor(Config::default()),
        back.pool(PoolConfig::default()),
    );
    let client = client(&front).await;
    let (mut upload, mut response) = client.open(get("/").map(drop)).await.unwrap();
    upload.finish().unwrap();
    let hint = response.informational().await.unwrap().unwrap();
    assert!(hint.status() == 103 && hint.headers()["link"] == "</a.css>");
    let page = response.await.unwrap().into_body().collect().await.unwrap();
    assert_eq!(page.to_bytes(), "a page");
    for code in [code::REFUSED_STREAM, code::ENHANCE_YOUR_CALM] {
        let request = get(&format!("/{code}")).map(drop);
        let error = client.request_without_body(request).await.unwrap_err();
        assert_eq!(
            (error.code(), error.is_retry_safe()),
            (Some(code), code == code::REFUSED_STREAM)
        );
    }
}

fn websocket(path: &str) -> Request<()> {
    let mut request = get(path).map(drop);
    *request.method_mut() = Method::CONNECT;
    request.extensions_mut().insert(Protocol::new("websocket"));
    request
}

fn with_tunnel(tunnel: Tunnel) -> http::Result<Response<String>> {
    Response::builder()
        .extension(tunnel)
        .body("not sent".into())
}

async fn a_tunnel_has_every_byte_whatever_became_of_the_body(sim: Sim) {
    let net = Net::new(&sim);
    let clock = sim.clock();
    let service = service_fn(move |request: Request<RecvHalf>| {
        let (is_held, slept) = (
            request.uri().path() == "/held",
            sansmux::sleep(clock.clone(), MILLI),
        );
        let held = is_held.then_some(request);
        async {
            slept.await;
            with_tunnel(Tunnel::new(async |stream: Stream| {
                let (send, recv) = stream.into_split();
                drop(held);
                sansmux_tests::echo::echo(send, recv).await
            }))
        }
    });
    let server = net.serve(
        &net.acceptor(Config::default().extended_connect(true)),
        service,
    );
    let client = client(&net).await;
    for path in ["/dropped", "/held"] {
        let (send, response) = client.open(websocket(path)).await.unwrap();
        sim.spawn(send_and_finish(send, 1, MIB));
        let (head, mut recv) = response.await.unwrap().into_parts();
        assert!(!head.headers.contains_key("content-length"));
        assert!(recv.recv_to_end(MIB).await.unwrap() == payload(1, 0, MIB));
    }
    assert!(server.stop(SECOND).await.is_empty());
    sim.settle().await;
    drop(client);
    net.assert_nothing_is_left();
}

async fn a_tunnel_that_fails_or_is_misplaced_resets_its_stream(sim: Sim) {
    let net = Net::new(&sim);
    let (report, reported) = oneshot::channel();
    let report = std::sync::Mutex::new(Some(report));
    let acceptor = net.acceptor(Config::default().extended_connect(true));
    let acceptor = acceptor.on_error(move |error, _| {
        report
            .lock()
            .unwrap()
            .take()
            .map(|it| it.send(error.clone()));
    });
    let service = service_fn(async |_| with_tunnel(Tunnel::new(async |_| Err("a bad frame"))));
    let _server = net.serve(&acceptor, service);
    let client = client(&net).await;
    let (send, _response) = client.open(websocket("/")).await.unwrap();
    assert!(send.wait_reset().await.is_some());
    let error = reported.await.unwrap();
    assert_says(&std::error::Error::source(&error).unwrap(), "a bad frame");
    let error = client
        .request_without_body(get("/").map(drop))
        .await
        .unwrap_err();
    assert_eq!(error.code(), Some(code::INTERNAL_ERROR));
}

async fn a_reset_drops_a_tunnel_and_a_finish_does_not(sim: Sim) {
    let net = Net::new(&sim);
    let token = std::sync::Arc::new(());
    let weak = std::sync::Arc::downgrade(&token);
    let service = service_fn(move |_| {
        let token = weak.upgrade();
        std::future::ready(with_tunnel(Tunnel::new(async |mut stream: Stream| {
            let _held = (token, stream.finish());
            std::future::pending::<Result<(), Error>>().await
        })))
    });
    let _server = net.serve(
        &net.acceptor(Config::default().extended_connect(true)),
        service,
    );
    let client = client(&net).await;
    let (reset, _response) = client.open(websocket("/")).await.unwrap();
    let (mut finished, _response) = client.open(websocket("/")).await.unwrap();
    sim.settle().await;
    assert_eq!(std::sync::Arc::strong_count(&token), 3);
    reset.reset();
    finished.finish().unwrap();
    sim.settle().await;
    assert_eq!(std::sync::Arc::strong_count(&token), 2);
}

async fn inline_handlers_that_wait_fail_or_panic_become_tasks(sim: Sim) {
    let net = Net::new(&sim);
    let mut servers = net.servers(Config::default().inline_handlers(true));
    let pool = net.pool(PoolConfig::default().connections(1, 1).unwrap());
    let server = futures::StreamExt::next(&mut servers).await.unwrap();
    let clock = sim.clock();
    let service = service_fn(move |request: Request<RecvHalf>| {
        let slept = sansmux::sleep(clock.clone(), SECOND);
        async move {
            match request.uri().path() {
                "/wait" => slept.await,
                "/fail" => return Err("a failure"),
                "/panic" => std::panic::resume_unwind(Box::new(())),
                _ => {}
            }
            Ok(Response::new(String::from("done")))
        }
    });
    let mut tasks = Vec::new();
    let serving = server.serve(service, |handler| tasks.push(sim.spawn(handler)));
    let asking = async {
        let waiting = net.fetch(&pool, get("/wait"));
        sim.settle().await;
        for (path, succeeds) in [
            ("/", true),
            ("/fail", false),
            ("/panic", false),
            ("/", true),
        ] {
            assert_eq!(
                net.fetch(&pool, get(path)).await.is_ok(),
                succeeds,
                "{path}"
            );
        }
        assert!(sim.elapsed().is_zero());
        assert_eq!(waiting.await.unwrap(), "done");
        pool.close(SECOND).await
    };
    futures::try_join!(serving, asking).unwrap();
    let outcomes = futures::future::join_all(tasks).await;
    assert_eq!(
        Vec::from_iter(outcomes.iter().map(Result::is_ok)),
        [true, false, false]
    );
    assert_says(
        &std::error::Error::source(outcomes[1].as_ref().unwrap_err()).unwrap(),
        "a failure",
    );
}

async fn each_request_has_its_own_fields_while_the_table_turns_over(sim: Sim) {
    let net = Net::new(&sim);
    let mirror = service_fn(async |request: Request<RecvHalf>| {
        let mut response = Response::new(request.uri().to_string());
        *response.headers_mut() = request.into_parts().0.headers;
        Ok::<_, Error>(response)
    });
    let _server = net.serve(&net.acceptor(Config::default().send_date(false)), mirror);
    let pool = net.pool(PoolConfig::default());
    let ask = async |_| {
        let uri = format!("http://host{}.test/{}", sim.random(9), sim.random(30));
        let mut request = Request::get(&uri).body(String::new()).unwrap();
        for _ in 0..sim.random(6) {
            let name = ["a", "accept", "x-request-id"][sim.random(3)];
            let value = sim.random(40).to_string().repeat([1, 50][sim.random(2)]);
            let mut value = http::HeaderValue::try_from(value).unwrap();
            value.set_sensitive(sim.random(10) == 0);
            request.headers_mut().append(name, value);
        }
        let sent = request.headers().clone();
        let (mut head, body) = pool.request(request).await.unwrap().into_parts();
        head.headers.remove("content-length");
        assert_eq!(head.headers, sent);
        for name in sent.keys() {
            let secrets = |it: &http::HeaderMap| {
                Vec::from_iter(it.get_all(name).iter().map(|it| it.is_sensitive()))
            };
            assert_eq!(secrets(&head.headers), secrets(&sent));
        }
        assert_eq!(body.collect().await.unwrap().to_bytes(), uri);
    };
    for _ in 0..10 {
        futures::future::join_all((0..50).map(ask)).await;
    }
}
