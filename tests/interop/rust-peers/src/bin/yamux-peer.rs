//! An echo server and a checking client on the crate `yamux`, with its default configuration.
//! It takes the options of [`multistream`].

use std::{collections::VecDeque, future::poll_fn, process::ExitCode, task::Poll};

use futures::{
    AsyncReadExt, AsyncWriteExt, StreamExt,
    channel::{mpsc, oneshot},
};
use rust_peers::{
    Load, Result, check_streams,
    multistream::{self, Io, Place},
    spawn_logged,
};
use tokio::net::TcpStream;
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use yamux::{Config, Connection, Mode, Stream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    rust_peers::run(serve, check).await
}

async fn serve(socket: TcpStream) -> Result {
    let socket = multistream::listen(socket.compat(), Place::Connection).await?;
    let mut connection = Connection::new(socket, Config::default(), Mode::Server);
    while let Some(stream) = poll_fn(|cx| connection.poll_next_inbound(cx)).await {
        spawn_logged("stream", echo(stream?));
    }
    Ok(())
}

async fn echo(stream: Stream) -> Result {
    let stream = multistream::listen(stream, Place::Streams).await?;
    let (reader, mut writer) = AsyncReadExt::split(stream);
    futures::io::copy(reader, &mut writer).await?;
    Ok(writer.close().await?)
}

async fn check(socket: TcpStream, load: Load) -> Result {
    let socket = multistream::dial(socket.compat(), Place::Connection).await?;
    let mut connection = Connection::new(socket, Config::default(), Mode::Client);
    let (opener, requests) = mpsc::unbounded();
    let checks = check_streams(load, || {
        let opener = opener.clone();
        async move {
            let (reply, stream) = oneshot::channel::<Stream>();
            opener.unbounded_send(reply)?;
            Ok(multistream::dial(stream.await?, Place::Streams)
                .await?
                .compat())
        }
    });
    // This crate's streams read a dead connection as a clean end, so the connection must outlive them.
    tokio::select! {
        outcome = checks => outcome?,
        outcome = drive(&mut connection, requests) => outcome?,
    }
    Ok(poll_fn(|cx| connection.poll_close(cx)).await?)
}

/// Opens the requested streams and moves the connection's bytes. Returns only with an error.
async fn drive(
    connection: &mut Connection<Box<dyn Io>>,
    mut requests: mpsc::UnboundedReceiver<oneshot::Sender<Stream>>,
) -> Result {
    let mut waiting = VecDeque::new();
    poll_fn(|cx| {
        while let Poll::Ready(Some(reply)) = requests.poll_next_unpin(cx) {
            waiting.push_back(reply);
        }
        while let Some(reply) = waiting.pop_front() {
            let Poll::Ready(stream) = connection.poll_new_outbound(cx)? else {
                waiting.push_front(reply);
                break;
            };
            reply.send(stream).map_err(|_| "an open was abandoned")?;
        }
        connection
            .poll_next_inbound(cx)
            .map(|inbound| match inbound {
                Some(Ok(_)) => Err("the server opened a stream".into()),
                Some(Err(error)) => Err(error.into()),
                None => Err("the connection ended before its streams".into()),
            })
    })
    .await
}
