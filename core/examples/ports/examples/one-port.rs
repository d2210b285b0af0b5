//! One axum router on one port: HTTP/2 by sansmux, with a WebSocket route, and HTTP/1 by hyper.
//!
//! ```sh
//! cargo run --example one-port
//! curl --http2-prior-knowledge http://127.0.0.1:8080/
//! curl --http1.1 http://127.0.0.1:8080/
//! ```

use std::{io, net::SocketAddr, time::Duration};

use axum::extract::{ConnectInfo, Request};
use axum::routing::{connect, get};
use axum::{Extension, Router, http::StatusCode};
use futures::{SinkExt, StreamExt};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use sansmux::http::{Acceptor, Incoming, Protocol, Tunnel, sniff};
use sansmux::{Budget, Stream, http2::Config};
use sansmux_tokio::{Clock, Compat, tcp};
use tokio::net::TcpListener;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{self, protocol::Role};
use tokio_util::compat::FuturesAsyncReadCompatExt;

#[tokio::main]
async fn main() -> io::Result<()> {
    serve(TcpListener::bind("127.0.0.1:8080").await?).await
}

pub(crate) async fn serve(listener: TcpListener) -> io::Result<()> {
    let router = Router::new().route("/", get(greet));
    let router: Router = router.route("/echo", connect(websocket)).with_state(());
    let for_http1 = router.clone();
    let accept = async move || {
        let (socket, address) = listener.accept().await?;
        let (peer, router) = (ConnectInfo(address), for_http1.clone());
        Ok(Incoming::with_handshake(async move {
            let io = sniff(tcp(socket)?, Clock::new(), Duration::from_secs(5)).await?;
            if io.is_http2() {
                return Ok(Some((io, peer)));
            }
            // From here on the cap and the shutdown of this connection are up to hyper.
            let service = TowerToHyperService::new(router.layer(Extension(peer)));
            let mut builder = http1::Builder::new();
            let builder = builder.timer(TokioTimer::new());
            tokio::spawn(builder.serve_connection(TokioIo::new(io.compat()), service));
            Ok(None)
        }))
    };
    let stop = async {
        let _ = tokio::signal::ctrl_c().await;
        Duration::from_secs(30)
    };
    let config = Config::default().extended_connect(true);
    let acceptor = Acceptor::new(config, &Budget::new(256 << 20))?;
    let spawn = |task| drop(tokio::spawn(task));
    acceptor
        .serve(accept, router, Clock::new(), spawn, stop)
        .await;
    Ok(())
}

async fn greet(ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request) -> String {
    format!("hello, {peer}, over {:?}\n", request.version())
}

/// Takes a WebSocket as RFC 8441 opens it.
async fn websocket(protocol: Option<Extension<Protocol>>) -> Result<Extension<Tunnel>, StatusCode> {
    match protocol {
        Some(protocol) if protocol.as_str() == "websocket" => Ok(Extension(Tunnel::new(echo))),
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

async fn echo(stream: Stream) -> Result<(), tungstenite::Error> {
    let mut socket =
        WebSocketStream::from_raw_socket(Compat::new(stream), Role::Server, None).await;
    while let Some(message) = socket.next().await.transpose()? {
        if message.is_text() || message.is_binary() {
            socket.send(message).await?;
        }
    }
    Ok(socket.get_mut().finish().map_err(io::Error::from)?)
}
