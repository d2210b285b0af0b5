//! A reverse proxy for HTTP/2: `cargo run --example proxy -- 127.0.0.1:8000 127.0.0.1:8080`.
//! Bodies stream both ways, and trailers, 1xx responses, cancellations and reset codes pass.

use std::{env, io, time::Duration};

use http::{Request, Response, StatusCode};
use http_body_util::{Either, Empty};
use sansmux::http::{Acceptor, Client, Incoming, Pool};
use sansmux::{Budget, Error, ErrorKind, PoolConfig, RecvHalf, bytes::Bytes, http2::Config};
use sansmux_tokio::{Clock, tcp};
use tokio::net::{TcpListener, TcpStream};

type Answer = Response<Either<RecvHalf, Empty<Bytes>>>;

#[tokio::main]
async fn main() -> io::Result<()> {
    let usage = |_| io::Error::other("usage: proxy LISTEN UPSTREAM");
    let [_, listen, upstream] = Vec::from_iter(env::args()).try_into().map_err(usage)?;
    proxy(TcpListener::bind(listen).await?, upstream).await
}

pub(crate) async fn proxy(listener: TcpListener, upstream: String) -> io::Result<()> {
    let (clock, spawn) = (Clock::new(), |task| drop(tokio::spawn(task)));
    let connect = async move || {
        let transport = tcp(TcpStream::connect(upstream.clone()).await?)?;
        Ok(Client::new(transport, Clock::new(), Config::default()))
    };
    let (pool, keeper) = Pool::new(PoolConfig::default(), connect, clock.clone(), spawn);
    tokio::spawn(keeper);
    let service = tower::service_fn(move |request| forward(pool.clone(), request));
    let accept = async move || {
        let (socket, address) = listener.accept().await?;
        Ok(Incoming::new(tcp(socket)?, address))
    };
    let stop = async {
        let _ = tokio::signal::ctrl_c().await;
        Duration::from_secs(30)
    };
    let acceptor = Acceptor::new(Default::default(), &Budget::new(256 << 20))?;
    for lost in acceptor.serve(accept, service, clock, spawn, stop).await {
        eprintln!(
            "{}: {} requests were cut off",
            lost.peer, lost.unfinished_requests
        );
    }
    Ok(())
}

async fn forward(pool: Pool, request: Request<RecvHalf>) -> Result<Answer, Error> {
    match pool.request(request).await {
        Ok(response) => Ok(response.map(Either::Left)),
        Err(error) if matches!(error.kind(), ErrorKind::Reset | ErrorKind::Refused) => Err(error),
        Err(error) => {
            eprintln!("the upstream has failed: {error}");
            let mut response = Response::new(Either::Right(Empty::new()));
            *response.status_mut() = StatusCode::BAD_GATEWAY;
            Ok(response)
        }
    }
}
