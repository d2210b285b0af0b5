//! CONNECT and extended CONNECT as byte streams.

use futures::{AsyncReadExt, AsyncWriteExt};
use http::{Method, Request};
use sansmux::Stream;
use sansmux::http::{Client, Protocol, Server};
use sansmux::http2::{Config, Setting};
use sansmux::testing::Sim;

use crate::http::support::*;

tests!(
    a_connect_becomes_a_byte_stream_with_half_close,
    a_refused_connect_is_an_ordinary_response,
    an_extended_connect_waits_for_the_servers_settings,
    an_extended_connect_fails_until_the_server_allows_it,
    a_protocol_needs_the_connect_method,
);

fn websocket() -> Request<()> {
    let mut request = request("CONNECT", "https://example.test/chat");
    request.extensions_mut().insert(Protocol::new("websocket"));
    request
}

/// Answers 200, and checks that the far end can echo all that it read after the near end's close.
async fn expect_tunnel(call: Call) {
    let tx = call.responder.respond(status(200)).unwrap();
    let mut far = Stream::from_halves(tx, call.request.into_body());
    let mut near = Stream::from_halves(call.upload, call.response.await.unwrap().into_body());
    let (sent, mut there, mut back) = (payload(1, 0, MIB), Vec::new(), Vec::new());
    let dial = async {
        near.write_all(&sent).await?;
        near.close().await?;
        near.read_to_end(&mut back).await
    };
    let echo = async {
        far.read_to_end(&mut there).await?;
        far.write_all(&there).await?;
        far.close().await
    };
    futures::try_join!(dial, echo).unwrap();
    assert!(back == sent);
}

async fn a_connect_becomes_a_byte_stream_with_half_close(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(request("CONNECT", "example.test:443")).await;
    assert_eq!(call.request.method(), Method::CONNECT);
    assert_eq!(call.request.uri().to_string(), "example.test:443");
    assert!(call.request.extensions().get::<Protocol>().is_none());
    expect_tunnel(call).await;
    ends.assert_nothing_held().await;
}

async fn a_refused_connect_is_an_ordinary_response(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let call = ends.call(request("CONNECT", "example.test:443")).await;
    let refusal = status_with(403, &[("content-length", "10")]);
    send_and_finish(call.responder.respond(refusal).unwrap(), 1, 10).await;
    let response = call.response.await.unwrap();
    assert_eq!(response.status(), 403);
    expect_whole(&mut response.into_body().into(), 1, 10).await;
}

async fn an_extended_connect_waits_for_the_servers_settings(sim: Sim) {
    let (near, far) = sim.link(faults(&sim));
    let (client, driver) = Client::new(near, sim.clock(), Config::default());
    sim.spawn(driver);
    let opened = sim.spawn(async move { client.open(websocket()).await });
    sim.settle().await;
    let (server, driver) = Server::new(far, sim.clock(), Config::default().extended_connect(true));
    sim.spawn(driver);

    let (upload, response) = opened.await.unwrap();
    let (request, responder) = server.accept().await.unwrap().unwrap();
    assert_eq!(request.uri(), "https://example.test/chat");
    let protocol = request.extensions().get::<Protocol>();
    assert_eq!(protocol.map(Protocol::as_str), Some("websocket"));
    expect_tunnel(Call {
        upload,
        response,
        request,
        responder,
    })
    .await;
}

async fn an_extended_connect_fails_until_the_server_allows_it(sim: Sim) {
    let ends = Ends::new(&sim).await;
    let (client, server) = ends.handles();
    let error = client.open(websocket()).await.unwrap_err();
    assert!(error.to_string().contains("CONNECT"), "{error}");
    ends.assert_nothing_held().await;

    server.change_setting(Setting::ExtendedConnect).unwrap();
    sim.settle().await;
    expect_tunnel(ends.call(websocket()).await).await;
}

async fn a_protocol_needs_the_connect_method(sim: Sim) {
    let ends = Ends::configured(&sim, Config::default().extended_connect(true)).await;
    let mut get = websocket();
    *get.method_mut() = Method::GET;
    assert_misuse(ends.handles().0.open(get).await);
}
