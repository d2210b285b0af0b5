//! sansmux and hyper, each with the same service on a thread of its own.

use std::{convert::Infallible, future::ready, net::SocketAddr, thread};

use anyhow::Result;
use axum::{Router, routing::get};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http2::Builder};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use sansmux::{Budget, RecvHalf, http::Server, http2::Config};
use tokio::net::TcpListener;
use tower::Service;

use super::{App, Shape};
use crate::{contestants::Kind, executor::Executor, socket};

pub fn start(kind: Kind, app: App) -> Result<SocketAddr> {
    let listener = socket::listen()?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let task = async move {
        let outcome = match app {
            App::Axum => serve(listener, kind, router()).await,
            App::Plain => serve(listener, kind, Plain(Shape::Page.body())).await,
        };
        eprintln!("the server has ended: {outcome:?}");
    };
    thread::spawn(|| Executor::Tokio.run_forever(Box::pin(task)));
    Ok(address)
}

fn router() -> Router {
    let route = |router: Router, shape: Shape| {
        let body = shape.body();
        router.route(shape.path(), get(async move || body))
    };
    let shapes = [Shape::Hello, Shape::Page].into_iter();
    shapes.fold(Router::new(), route).with_state(())
}

/// Answers as the router does. It holds the page.
#[derive(Clone)]
struct Plain(Bytes);

impl<B> Service<Request<B>> for Plain {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = std::future::Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(
        &mut self,
        _: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Result<(), Infallible>> {
        Ok(()).into()
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let is_page = request.uri().path() == Shape::Page.path();
        let body = if is_page {
            self.0.clone()
        } else {
            Shape::Hello.body()
        };
        let mut response = Response::new(Full::new(body));
        let kind = HeaderValue::from_static("application/octet-stream");
        response.headers_mut().insert(CONTENT_TYPE, kind);
        ready(Ok(response))
    }
}

/// sansmux has the preset for untrusted peers, as a public server would.
async fn serve<S, B>(listener: std::net::TcpListener, kind: Kind, service: S) -> Result<()>
where
    S: Service<Request<RecvHalf>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
    B: Body<Data: Send, Error: Into<axum::BoxError>> + Send + 'static,
{
    let listener = TcpListener::from_std(listener)?;
    let config = Config::default().untrusted(&Budget::new(1 << 30))?;
    let config = config.inline_handlers(kind == Kind::SansmuxInline);
    loop {
        let (socket, _) = listener.accept().await?;
        socket::set_options((&socket).into())?;
        let service = service.clone();
        if kind == Kind::Hyper {
            let (io, service) = (TokioIo::new(socket), TowerToHyperService::new(service));
            tokio::spawn(Builder::new(TokioExecutor::new()).serve_connection(io, service));
        } else {
            let (transport, clock) = (sansmux_tokio::tcp(socket)?, sansmux_tokio::Clock::new());
            let (server, driver) = Server::new(transport, clock, config.clone());
            tokio::spawn(driver);
            tokio::spawn(async move { server.serve(service, |it| drop(tokio::spawn(it))).await });
        }
    }
}
