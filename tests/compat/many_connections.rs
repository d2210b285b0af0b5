//! Pools on both wires, and an acceptor with its handshake, extensions, gRPC layers and shutdown.

#![allow(warnings)]

use std::fmt::Debug;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use futures::channel::{mpsc, oneshot};
use futures::future::BoxFuture;
use futures::{AsyncRead, AsyncWrite, StreamExt};
use http::{Request, Response};
use http_body_util::BodyExt;
use sansmux::http::{
    Acceptor, AcceptorStats, Client, CutOff, Incoming, Informational, Sniffed, Tunnel, grpc, sniff,
};
use sansmux::http2::{Config, code};
use sansmux::testing::{End, Faults, Sim, explore};
use sansmux::{
    Budget, Connection, ConnectionId, Error, ErrorKind, PoolConfig, RecvHalf, Task, Transport,
    sleep,
};
use tower_service::Service;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

const SECOND: Duration = Duration::from_secs(1);

fn main() {
    explore(0..2, async |sim| yamux_pool(sim).await.unwrap());
    explore(0..2, async |sim| http2_services(sim).await.unwrap());
}

fn pool_config() -> Result<PoolConfig, Error> {
    PoolConfig::default()
        .fail_fast(false)
        .max_replay(1024)
        .connections(0, 1)?
        .max_waiting_opens(8)?
        .wait_timeout(5 * SECOND)?
        .connect_timeout(SECOND)?
        .max_idle(60 * SECOND)?
        .backoff(SECOND / 10, SECOND)
}

async fn yamux_pool(sim: Sim) -> Result<(), BoxError> {
    let network = sim.clone();
    let connect = async move || {
        let (near, far) = network.link(Faults::default());
        let (server, driver) = Connection::server(far, network.clock(), Default::default());
        network.spawn(driver);
        network.spawn(async move {
            while let Ok(Some(mut stream)) = server.accept().await {
                let message = stream.recv_to_end(80).await.unwrap();
                stream.send(message).await.unwrap();
                stream.finish().unwrap();
            }
        });
        Ok(Connection::client(
            near,
            network.clock(),
            Default::default(),
        ))
    };
    let (pool, keeper) = sansmux::Pool::new(pool_config()?, connect, sim.clock(), sim.spawner());
    sim.spawn(keeper);

    let mut stream = pool.open().await?;
    stream.send("hello".into()).await?;
    stream.finish()?;
    assert_eq!(stream.recv_to_end(80).await?, "hello");
    drop(stream);
    pool.close(SECOND).await?;
    assert_eq!(pool.open().await.unwrap_err().kind(), ErrorKind::Closed);
    Ok(())
}

#[derive(Clone, Debug, PartialEq)]
struct Peer(&'static str);

#[derive(Clone)]
struct Routes;

impl Service<Request<RecvHalf>> for Routes {
    type Response = Response<String>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<String>, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<RecvHalf>) -> Self::Future {
        Box::pin(async move {
            let extensions = request.extensions();
            let id: u64 = extensions.get::<ConnectionId>().unwrap().get();
            let hint = || Response::builder().status(103).body(());
            extensions.get::<Informational>().unwrap().send(hint()?)?;
            Informational::new(request.body()).send(hint()?)?;
            match request.uri().path() {
                "/peer" => Ok(Response::new(extensions.get::<Peer>().unwrap().0.into())),
                "/reset" => Err(code::ENHANCE_YOUR_CALM.into()),
                "/never" => pending().await,
                _ => {
                    let tunnel = Tunnel::new(async |mut stream| {
                        stream.send("tunnelled".into()).await?;
                        stream.finish()
                    });
                    Ok(Response::builder().extension(tunnel).body(String::new())?)
                }
            }
        })
    }
}

fn get(path: &str) -> Request<String> {
    Request::get(format!("https://example.com{path}"))
        .body(String::new())
        .unwrap()
}

async fn http2_services(sim: Sim) -> Result<(), BoxError> {
    let (dial, mut dialed) = mpsc::unbounded::<End>();
    let (stop, stopped) = oneshot::channel::<Duration>();
    let failures = Arc::new(AtomicU32::new(0));
    let counted = failures.clone();
    let config = Config::default().send_date(true).inline_handlers(true);
    let acceptor = Acceptor::new(config, &Budget::new(64 << 20))?
        .max_connections(10)
        .on_error(move |_: &Error, _: Option<ConnectionId>| drop(counted.fetch_add(1, Relaxed)));
    let clock = sim.clock();
    let accept = async move || {
        let Some(end) = dialed.next().await else {
            return pending().await;
        };
        let clock = clock.clone();
        Ok(Incoming::with_handshake(async move {
            let sniffed: Sniffed<End> = sniff(end, clock, SECOND).await?;
            Ok(sniffed.is_http2().then_some((sniffed, Peer("near"))))
        }))
    };
    let (served, clock, spawn) = (acceptor.clone(), sim.clock(), sim.spawner());
    let serving = sim.spawn(async move {
        let service = grpc::Server::new(Routes, clock.clone());
        served
            .serve(accept, service, clock, spawn, async {
                stopped.await.unwrap()
            })
            .await
    });

    let network = sim.clone();
    let dialer = dial.clone();
    let connect = async move || {
        let (near, far) = network.link(Faults::default());
        dialer.unbounded_send(far).map_err(std::io::Error::other)?;
        Ok(Client::new(near, network.clock(), Config::default()))
    };
    let (mut pool, keeper) =
        sansmux::http::Pool::new(pool_config()?, connect, sim.clock(), sim.spawner());
    sim.spawn(keeper);

    let mut response: Response<RecvHalf> = pool.request(get("/peer")).await?;
    assert!(response.headers().contains_key("date"));
    assert_eq!(response.body_mut().recv_to_end(80).await?, "near");
    let error: Error = pool.call(get("/reset")).await.unwrap_err();
    assert_eq!(error.code(), Some(code::ENHANCE_YOUR_CALM));
    assert_eq!(failures.load(Relaxed), 1);
    let mut tunnel = pool
        .request(Request::connect("example.com:443").body(String::new())?)
        .await?;
    assert_eq!(tunnel.body_mut().recv_to_end(80).await?, "tunnelled");

    let mut channel = grpc::Client::new(pool.clone(), sim.clock());
    let call = Request::post("https://example.com/never")
        .header("content-type", "application/grpc")
        .header("grpc-timeout", "1S")
        .body(String::new())?;
    poll_fn(|cx| Service::<Request<String>>::poll_ready(&mut channel, cx)).await?;
    let answer: grpc::ResponseFuture<_> = channel.call(call);
    let answer: Response<grpc::ResponseBody<RecvHalf>> = answer.await?;
    assert_eq!(answer.headers()["grpc-status"], "4");
    answer.into_body().collect().await?;

    let unanswered = sim.spawn(pool.call(get("/never")));
    sleep(&mut sim.clock(), SECOND).await;
    stop.send(SECOND).unwrap();
    let cut_off: Vec<CutOff<Peer>> = serving.await;
    let [
        CutOff {
            connection_id: connection,
            peer,
            unfinished_requests: requests,
            error,
            ..
        },
    ] = &cut_off[..]
    else {
        panic!("{cut_off:?}")
    };
    let _: (&ConnectionId, &Error) = (connection, error);
    assert_eq!((peer, *requests), (&Peer("near"), 1u64));
    assert!(unanswered.await.is_err());
    let _: Result<(), Error> = pool.close(SECOND).await;

    let stats: AcceptorStats = acceptor.stats();
    assert_eq!(
        [
            stats.connections,
            stats.accepted_connections,
            stats.refused_connections,
            stats.failed_starts
        ],
        [0, 1, 0, 0u64]
    );
    assert_eq!(
        [
            stats.accepted_streams,
            stats.lost_streams,
            stats.rejected_requests
        ],
        [5, 1, 0u64]
    );
    assert!(stats.local_resets + stats.peer_resets >= 1u64);
    Ok(())
}

/// It passes by compiling.
fn traits(end: End) {
    fn shared<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
    fn stream<T: Transport + AsyncRead + AsyncWrite + Send + Unpin>() {}
    fn work<T: Future<Output = ()> + Debug + Send + Unpin + 'static>() {}
    shared::<(sansmux::Pool, sansmux::http::Pool, PoolConfig)>();
    shared::<(Acceptor, AcceptorStats, CutOff<Peer>, Informational, Tunnel)>();
    shared::<(grpc::Client<sansmux::http::Pool>, grpc::Server<()>)>();
    stream::<Sniffed<End>>();
    work::<Task>();
    let _: Box<dyn Send> = Box::new(Incoming::new(end, ()));
}
