use std::net::SocketAddr;

use http::{Request, Response};
use sansmux::http::{Responder, Server};
use sansmux::{Error, RecvHalf, http2::Config};
use sansmux_tests::echo::{self, Failure};
use sansmux_tests::runtime::{Tokio, next_connection};
use sansmux_tokio::Clock;
use tokio::net::TcpListener;

use crate::{CLOSE_TIMEOUT, early_body};

pub async fn serve(address: SocketAddr) -> Result<(), Failure> {
    let listener = listen(address).await?;
    loop {
        let transport = next_connection::<Tokio>(&listener).await;
        let (server, driver) = Server::new(transport, Clock::new(), Config::default());
        spawn_logged(driver);
        spawn_logged(accept_requests(server));
    }
}

pub async fn serve_strict(address: SocketAddr) -> Result<(), Failure> {
    let listener = listen(address).await?;
    loop {
        let transport = next_connection::<Tokio>(&listener).await;
        let config = Config::default().strict_field_values(true);
        tokio::spawn(echo::http2::serve::<Tokio>(transport, config));
    }
}

async fn listen(address: SocketAddr) -> Result<TcpListener, Failure> {
    let listener = TcpListener::bind(address).await?;
    println!("listening {}", listener.local_addr()?);
    Ok(listener)
}

async fn accept_requests(server: Server) -> Result<(), Error> {
    while let Some((request, responder)) = server.accept().await? {
        if request.uri().path() == "/close" {
            let server = server.clone();
            spawn_logged(async move { server.close(CLOSE_TIMEOUT).await });
        }
        spawn_logged(answer(request, responder));
    }
    Ok(())
}

async fn answer(request: Request<RecvHalf>, responder: Responder) -> Result<(), Error> {
    let mut send = responder.respond(Response::new(()))?;
    if request.uri().path() == "/early" {
        send.send(early_body()).await?;
        return send.finish();
    }
    let mut recv = request.into_body();
    while let Some(piece) = recv.recv().await? {
        send.send(piece).await?;
    }
    match recv.trailers()? {
        Some(trailers) => send.finish_with_trailers(trailers),
        None => send.finish(),
    }
}

fn spawn_logged(task: impl Future<Output = Result<(), Error>> + Send + 'static) {
    tokio::spawn(async move { task.await.inspect_err(|error| eprintln!("{error}")) });
}
