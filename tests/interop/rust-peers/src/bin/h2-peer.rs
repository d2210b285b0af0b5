//! The routes and scenarios of `http2-scenarios` on the crate `h2`, with its default limits.
//!
//! With `--limits hyper` the server has those of hyper 1, and like it waits for room to send.

use std::{future::poll_fn, process::ExitCode};

use bytes::Bytes;
use futures::future::try_join_all;
use h2::{Reason, RecvStream, SendStream, client::SendRequest, server::SendResponse};
use http::{HeaderMap, Request, Response};
use rust_peers::{Load, Result, option, payload, spawn_logged};
use tokio::net::TcpStream;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    rust_peers::run(serve, check).await
}

fn early_body() -> Bytes {
    "early\n".repeat(200_000).into()
}

async fn serve(socket: TcpStream) -> Result {
    let mut builder = h2::server::Builder::new();
    let is_hyper = option::<String>("--limits").is_ok_and(|limits| limits == "hyper");
    if is_hyper {
        builder
            .max_concurrent_streams(200)
            .initial_window_size(1 << 20)
            .initial_connection_window_size(1 << 20)
            .max_header_list_size(16 << 10)
            .max_send_buffer_size(400 << 10);
    }
    let mut connection = builder.handshake(socket).await?;
    while let Some(accepted) = connection.accept().await {
        let (request, responder) = accepted?;
        if request.uri().path() == "/close" {
            connection.graceful_shutdown();
        }
        spawn_logged("stream", answer(request, responder, is_hyper));
    }
    Ok(())
}

async fn answer(
    request: Request<RecvStream>,
    mut responder: SendResponse<Bytes>,
    waits: bool,
) -> Result {
    let mut send = responder.send_response(Response::new(()), false)?;
    if request.uri().path() == "/early" {
        return Ok(send.send_data(early_body(), true)?);
    }
    let mut recv = request.into_body();
    while let Some(piece) = next_piece(&mut recv).await? {
        while waits && send.capacity() == 0 {
            send.reserve_capacity(1);
            poll_fn(|cx| send.poll_capacity(cx))
                .await
                .ok_or("the stream has ended")??;
        }
        send.send_data(piece, false)?;
    }
    finish(send, recv.trailers().await?)
}

async fn check(socket: TcpStream, load: Load) -> Result {
    let origin = format!("http://{}", socket.peer_addr()?);
    // As hyper does. Left alone, `h2` sends every request before it knows the server's limit.
    let (client, connection) = h2::client::Builder::new()
        .initial_max_send_streams(100)
        .handshake(socket)
        .await?;
    let connection = tokio::spawn(connection);
    let scenario = option("--scenario").unwrap_or_else(|_| "echo".to_owned());
    let (path, trailers) = match scenario.as_str() {
        "echo" => ("/echo", None),
        "trailers" => {
            let field = ("x-verdict".parse()?, "complete".parse()?);
            ("/echo", Some(HeaderMap::from_iter([field])))
        }
        "server-close" => ("/close", None),
        "early" => return early(client, format!("{origin}/early")).await,
        _ => return Err(format!("there is no scenario {scenario}").into()),
    };
    let echoes = (0..load.streams).map(|index| {
        let body = payload(index, load.bytes).into();
        let url = format!("{origin}{path}");
        echo(client.clone(), url, body, trailers.clone())
    });
    try_join_all(echoes).await?;
    // While the handle is held, only the server can end the connection.
    if path != "/close" {
        drop(client);
    }
    Ok(connection.await??)
}

async fn echo(
    client: SendRequest<Bytes>,
    url: String,
    body: Bytes,
    trailers: Option<HeaderMap>,
) -> Result {
    let (mut send, recv) = post(client, url).await?;
    send.send_data(body.clone(), false)?;
    finish(send, trailers.clone())?;
    expect(recv, body, trailers).await
}

/// The request never ends: the server has to answer in full, and then stop it.
async fn early(client: SendRequest<Bytes>, url: String) -> Result {
    let (mut send, recv) = post(client, url).await?;
    send.send_data(early_body(), false)?;
    expect(recv, early_body(), None).await?;
    match poll_fn(|cx| send.poll_reset(cx)).await? {
        Reason::NO_ERROR => Ok(()),
        reason => Err(format!("the upload was stopped with {reason:?}").into()),
    }
}

/// Waits for the response's head before any of the request's body is sent.
async fn post(client: SendRequest<Bytes>, url: String) -> Result<(SendStream<Bytes>, RecvStream)> {
    let request = Request::post(url).body(())?;
    let (response, send) = client.ready().await?.send_request(request, false)?;
    let response = response.await?;
    if response.status() != 200 {
        return Err(format!("the status is {}", response.status()).into());
    }
    Ok((send, response.into_body()))
}

async fn expect(mut recv: RecvStream, body: Bytes, trailers: Option<HeaderMap>) -> Result {
    let mut received = Vec::new();
    while let Some(piece) = next_piece(&mut recv).await? {
        received.extend_from_slice(&piece);
    }
    if received != body {
        return Err(format!(
            "got {} bytes, not the {} expected",
            received.len(),
            body.len()
        )
        .into());
    }
    match recv.trailers().await? {
        found if found == trailers => Ok(()),
        found => Err(format!("the trailers are {found:?}, not {trailers:?}").into()),
    }
}

async fn next_piece(recv: &mut RecvStream) -> Result<Option<Bytes>> {
    let piece = recv.data().await.transpose()?;
    let len = piece.as_ref().map_or(0, Bytes::len);
    recv.flow_control().release_capacity(len)?;
    Ok(piece)
}

fn finish(mut send: SendStream<Bytes>, trailers: Option<HeaderMap>) -> Result {
    match trailers {
        Some(trailers) => Ok(send.send_trailers(trailers)?),
        None => Ok(send.send_data(Bytes::new(), true)?),
    }
}
