//! The examples `proxy` and `one-port`, on loopback and on several threads.

#[path = "../examples/one-port.rs"]
#[expect(dead_code, reason = "the example has a `main`")]
mod one_port;
#[path = "../examples/proxy.rs"]
#[expect(dead_code, reason = "the example has a `main`")]
mod proxy;

use std::net::SocketAddr;

use futures::{SinkExt, StreamExt};
use http::{HeaderMap, Request, Response};
use sansmux::http::{Client, Protocol, Server};
use sansmux::http2::{Config, code};
use sansmux::{Stream, bytes::Bytes};
use sansmux_tokio::{Clock, Compat, tcp};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;

async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A client, and its own address.
async fn dial(address: SocketAddr) -> (Client, SocketAddr) {
    let socket = TcpStream::connect(address).await.unwrap();
    let own = socket.local_addr().unwrap();
    let (client, driver) = Client::new(tcp(socket).unwrap(), Clock::new(), Config::default());
    tokio::spawn(driver);
    (client, own)
}

fn request(method: &str, path: &str) -> Request<()> {
    let request = Request::builder().method(method);
    request
        .uri(format!("http://example.test{path}"))
        .body(())
        .unwrap()
}

#[test]
fn the_proxy_is_short() {
    assert!(include_str!("../examples/proxy.rs").lines().count() <= 60);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_passes_everything_on() {
    let ((listener, address), (upstream, upstream_address)) = (listen().await, listen().await);
    tokio::spawn(proxy::proxy(listener, upstream_address.to_string()));
    let (client, _) = dial(address).await;
    let (mut upload, mut response) = client.open(request("POST", "/")).await.unwrap();
    let transport = tcp(upstream.accept().await.unwrap().0).unwrap();
    let (origin, driver) = Server::new(transport, Clock::new(), Config::default());
    tokio::spawn(driver);

    let (mut asked, mut responder) = origin.accept().await.unwrap().unwrap();
    responder
        .respond_informational(Response::builder().status(103).body(()).unwrap())
        .unwrap();
    assert_eq!(
        response.informational().await.unwrap().unwrap().status(),
        103
    );
    let mut download = responder.respond(Response::new(())).unwrap();
    let (head, mut answer) = response.await.unwrap().into_parts();
    assert!(head.headers["date"].to_str().unwrap().ends_with(" GMT"));
    let trailers = HeaderMap::from_iter([("x-sum".parse().unwrap(), 7.into())]);
    let mut directions = [
        (&mut upload, asked.body_mut()),
        (&mut download, &mut answer),
    ];
    for round in 0..3 {
        for (send, recv) in &mut directions {
            let piece = Bytes::from(vec![round; 1 << 20]);
            send.send(piece.clone()).await.unwrap();
            assert!(recv.recv_exact(piece.len()).await.unwrap() == piece);
        }
    }
    for (send, recv) in directions {
        send.finish_with_trailers(trailers.clone()).unwrap();
        assert_eq!(recv.recv().await.unwrap(), None);
        assert_eq!(recv.trailers().unwrap(), Some(trailers.clone()));
    }

    for has_answered in [false, true] {
        let start = async || {
            let (upload, response) = client.open(request("POST", "/")).await.unwrap();
            let (asked, responder) = origin.accept().await.unwrap().unwrap();
            let (reset, mut held) = (responder.wait_reset(), None);
            if has_answered {
                held = Some((
                    responder.respond(Response::new(())).unwrap(),
                    response.await.unwrap(),
                ));
                return (upload, asked, reset, held, None);
            }
            (
                upload,
                asked,
                reset,
                held.take(),
                Some((responder, response)),
            )
        };
        let (upload, _asked, reset, _answered, _unanswered) = start().await;
        upload.reset_with(code::CANCEL);
        assert_eq!(reset.await.unwrap().code(), Some(code::CANCEL));
        let (upload, asked, _, _answered, _unanswered) = start().await;
        asked.body().reset_with(code::ENHANCE_YOUR_CALM);
        assert_eq!(
            upload.wait_reset().await.unwrap().code(),
            Some(code::ENHANCE_YOUR_CALM)
        );
    }

    let (response, ()) = tokio::join!(client.request_without_body(request("GET", "/")), async {
        let _held = origin.accept().await.unwrap().unwrap();
        origin.abort();
    });
    assert_eq!(response.unwrap().status(), 502);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_port_serves_http1_http2_and_a_websocket() {
    let (listener, address) = listen().await;
    tokio::spawn(one_port::serve(listener));

    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    let mut answer = String::new();
    socket.read_to_string(&mut answer).await.unwrap();
    let own = socket.local_addr().unwrap();
    assert!(
        answer.ends_with(&format!("hello, {own}, over HTTP/1.0\n")),
        "{answer}"
    );

    let (client, own) = dial(address).await;
    let mut response = client
        .request_without_body(request("GET", "/"))
        .await
        .unwrap();
    let answer = response.body_mut().recv_to_end(100).await.unwrap();
    assert_eq!(answer, format!("hello, {own}, over HTTP/2.0\n"));

    let mut opening = request("CONNECT", "/echo");
    opening.extensions_mut().insert(Protocol::new("websocket"));
    let (send, response) = client.open(opening).await.unwrap();
    let stream = Stream::from_halves(send, response.await.unwrap().into_body());
    let mut socket =
        WebSocketStream::from_raw_socket(Compat::new(stream), Role::Client, None).await;
    socket.send("ping".into()).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), "ping".into());
    socket.close(None).await.unwrap();
    assert!(socket.next().await.unwrap().unwrap().is_close());
    assert!(socket.next().await.is_none());
}
