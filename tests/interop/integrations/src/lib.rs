//! What the programs share.

pub mod site;

use std::io;
use std::net::TcpListener;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use sansmux::http::Server;
use sansmux::http2::Config;
use sansmux::{Budget, RecvHalf, Transport};
use sansmux_smol::{Clock, tcp};
use tower_service::Service;

include!(concat!(env!("OUT_DIR"), "/check.Echo.rs"));

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Binds a free port on loopback, and prints the line that the suites wait for.
pub fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("listening {}", listener.local_addr()?);
    Ok(listener)
}

/// Serves cleartext HTTP/2 over TCP on smol.
pub async fn serve_on_smol<S, B>(service: S) -> io::Result<()>
where
    S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Error: Into<BoxError>> + Send + 'static,
{
    let listener = smol::net::TcpListener::try_from(listen()?)?;
    serve_each(async || tcp(listener.accept().await?.0), service).await
}

/// Serves each transport that `accept` gives, and prints how each connection ends.
pub async fn serve_each<T, S, B>(accept: impl AsyncFn() -> io::Result<T>, service: S) -> !
where
    T: Transport + Send + 'static,
    S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Error: Into<BoxError>> + Send + 'static,
{
    let config = Config::default().untrusted(&Budget::new(256 << 20));
    let config = config.expect("the budget is above the least");
    loop {
        let Ok(transport) = accept()
            .await
            .inspect_err(|error| eprintln!("accept: {error}"))
        else {
            smol::Timer::after(ACCEPT_PAUSE).await;
            continue;
        };
        let (server, driver) = Server::new(transport, Clock::new(), config.clone());
        let service = service.clone();
        smol::spawn(driver).detach();
        smol::spawn(async move {
            let spawn = |handler| smol::spawn(handler).detach();
            println!("ended {:?}", server.serve(service, spawn).await);
        })
        .detach();
    }
}

/// Bytes whose period divides no frame, record or window.
pub fn pattern(length: usize) -> Bytes {
    let period: Vec<u8> = (0..251).collect();
    Bytes::from(period.repeat(length.div_ceil(period.len()))).slice(..length)
}

/// Compiles the manual's snippets.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/integrations.md")]
mod integrations_page {}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/services.md")]
mod services_page {}
