//! What the programs share.

pub mod site;

use std::io;
use std::net::TcpListener;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use sansmux::RecvHalf;
use sansmux::http::Server;
use sansmux::http2::Config;
use sansmux_smol::{Clock, tcp};
use tower_service::Service;

include!(concat!(env!("OUT_DIR"), "/check.Echo.rs"));

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Binds a free port on loopback, and prints the line that the suites wait for.
pub fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("listening {}", listener.local_addr()?);
    Ok(listener)
}

/// Serves cleartext HTTP/2 on smol, and prints how each connection ends.
pub async fn serve_on_smol<S, B>(service: S) -> io::Result<()>
where
    S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Error: Into<BoxError>> + Send + 'static,
{
    let listener = smol::net::TcpListener::try_from(listen()?)?;
    loop {
        let (socket, _) = listener.accept().await?;
        let (server, driver) = Server::new(tcp(socket)?, Clock::new(), Config::default());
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
mod manual {}
