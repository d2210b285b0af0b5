//! An echo server on `yamux` 0.12.1, whose reader does not wake for a FIN on a WindowUpdate.

use std::{future::poll_fn, process::ExitCode};

use futures::{AsyncReadExt, AsyncWriteExt};
use rust_peers::{Result, spawn_logged};
use tokio::net::TcpStream;
use tokio_util::compat::TokioAsyncReadCompatExt;
use yamux12::{Config, Connection, Mode, Stream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    rust_peers::run(serve, |_, _| async { Err("this peer only serves".into()) }).await
}

async fn serve(socket: TcpStream) -> Result {
    let mut connection = Connection::new(socket.compat(), Config::default(), Mode::Server);
    while let Some(stream) = poll_fn(|cx| connection.poll_next_inbound(cx)).await {
        spawn_logged("stream", echo_at_the_end(stream?));
    }
    Ok(())
}

/// It writes nothing before the end, so only the FIN can wake it.
async fn echo_at_the_end(mut stream: Stream) -> Result {
    let mut whole = Vec::new();
    stream.read_to_end(&mut whole).await?;
    stream.write_all(&whole).await?;
    Ok(stream.close().await?)
}
