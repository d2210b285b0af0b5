//! sansmux's client and hyper's, on one connection or through a pool, with a task for each request in flight.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body::Body;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioIo};
use sansmux::http::{Client, Pool};
use sansmux::{PoolConfig, http2::Config};
use sansmux_tokio::{Clock, tcp};
use tokio::{net::TcpStream, task::JoinSet};
use tower::{Service, ServiceExt, service_fn};

use super::Shape;
use crate::{contestants::Kind, socket};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn run(
    kind: Kind,
    is_pooled: bool,
    server: SocketAddr,
    shape: Shape,
    count: usize,
) -> Result<()> {
    let uri: Uri = format!("http://{server}{}", shape.path()).parse()?;
    let dial = move || async move {
        let socket = TcpStream::connect(server).await?;
        socket::set_options((&socket).into()).map(|()| socket)
    };
    let connect = async move || {
        Ok(Client::new(
            tcp(dial().await?)?,
            Clock::new(),
            Config::default(),
        ))
    };
    let work = async {
        match (kind, is_pooled) {
            (Kind::Hyper, false) => {
                let io = TokioIo::new(dial().await?);
                let (mut sender, driver) =
                    hyper::client::conn::http2::handshake(TokioExecutor::new(), io).await?;
                tokio::spawn(driver);
                ask(
                    service_fn(move |it| sender.send_request(it)),
                    uri,
                    shape,
                    count,
                )
                .await
            }
            (Kind::Hyper, true) => {
                let connector =
                    service_fn(move |_| Box::pin(async move { dial().await.map(TokioIo::new) }));
                let mut builder = legacy::Client::builder(TokioExecutor::new());
                ask(builder.http2_only(true).build(connector), uri, shape, count).await
            }
            (_, false) => {
                let (client, driver) = connect().await?;
                tokio::spawn(driver);
                ask(
                    client.into_service(|it| drop(tokio::spawn(it))),
                    uri,
                    shape,
                    count,
                )
                .await
            }
            (_, true) => {
                let spawn = |task| drop(tokio::spawn(task));
                let (pool, keeper) = Pool::new(PoolConfig::default(), connect, Clock::new(), spawn);
                tokio::spawn(keeper);
                ask(pool, uri, shape, count).await
            }
        }
    };
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder
        .enable_all()
        .build()?
        .block_on(async { tokio::time::timeout(PATIENCE, work).await })?
}

async fn ask<S, B>(service: S, uri: Uri, shape: Shape, count: usize) -> Result<()>
where
    S: Service<Request<Empty<Bytes>>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: std::error::Error + Send + Sync,
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync + 'static> + Send + Unpin,
{
    let (_, in_flight) = shape.concurrency();
    let mut tasks = JoinSet::new();
    for first in 0..in_flight {
        let (mut service, uri, expected) = (service.clone(), uri.clone(), shape.body());
        tasks.spawn(async move {
            for _ in (first..count).step_by(in_flight) {
                let mut request = Request::new(Empty::new());
                *request.uri_mut() = uri.clone();
                let response = service.ready().await?.call(request).await?;
                ensure!(
                    response.status() == 200,
                    "the status is {}",
                    response.status()
                );
                let (mut body, mut rest) = (response.into_body(), &expected[..]);
                while let Some(frame) = body.frame().await {
                    let data = frame?.into_data().unwrap_or_default();
                    ensure!(rest.starts_with(&data), "wrong bytes arrived");
                    rest = &rest[data.len()..];
                }
                ensure!(rest.is_empty(), "an answer is short");
            }
            Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect()
}
