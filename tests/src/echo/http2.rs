//! The echo on HTTP/2.

use std::net::SocketAddr;

use futures::FutureExt;
use http::{Method, Request, Response, StatusCode};
use sansmux::RecvHalf;
use sansmux::http::{Client, Responder, Server};
use sansmux::http2::Config;

use super::machine::GREETING;
use super::verify::{expect_pattern, send_pattern};
use super::{CLOSE_TIMEOUT, Failure, Load, echo, run_streams, spawn_driver};
use crate::runtime::{Runtime, Spawn};

/// Gives every request of one connection its [`answer`].
pub async fn serve<R: Runtime>(transport: R::Tcp, config: Config) {
    let (server, driver) = Server::new(transport, R::Clock::default(), config);
    spawn_driver::<R>(driver);
    answer_all::<R>(&server).await;
}

/// [`serve`] for a connection that is running already.
pub async fn answer_all<R: Spawn>(server: &Server) {
    while let Ok(Some((request, responder))) = server.accept().await {
        // The client learns of a failure from the reset.
        R::start(answer(request, responder).map(drop));
    }
}

/// Echoes `POST /echo` as it arrives. Any other request is read to its end and then greeted.
///
/// The head is left behind, since a runtime copies a task several times as it spawns it.
pub fn answer(
    request: Request<RecvHalf>,
    responder: Responder,
) -> impl Future<Output = Result<(), sansmux::Error>> {
    let is_echo = request.method() == Method::POST && request.uri().path() == "/echo";
    let is_head = request.method() == Method::HEAD;
    let mut recv = request.into_body();
    async move {
        if is_echo {
            return echo(responder.respond(Response::new(()))?, recv).await;
        }
        while recv.recv().await?.is_some() {}
        if is_head {
            return responder.respond_without_body(Response::new(()));
        }
        let mut send = responder.respond(Response::new(()))?;
        send.send(GREETING.into()).await?;
        send.finish()
    }
}

pub(super) async fn check<R: Spawn>(
    client: Client,
    server: SocketAddr,
    load: Load,
) -> Result<(), Failure> {
    // A server with a low limit would refuse requests that leave before its SETTINGS are here.
    client.peer_settings().await?;
    let streams = run_streams::<R, _>(load, |number| {
        let client = client.clone();
        async move {
            let request = Request::post(format!("http://{server}/echo")).body(())?;
            let (send, pending) = client.open(request).await?;
            let receive = async {
                let (head, recv) = pending.await?.into_parts();
                if head.status != StatusCode::OK {
                    return Err(format!("the status is {}", head.status).into());
                }
                expect_pattern(recv, number, load.bytes).await
            };
            futures::try_join!(receive, send_pattern(send, number, load.bytes))?;
            Ok(())
        }
    });
    streams.await?;
    Ok(client.close(CLOSE_TIMEOUT).await?)
}
