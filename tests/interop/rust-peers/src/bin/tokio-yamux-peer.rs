//! An echo server and a checking client on the crate `tokio-yamux`, with its default configuration.

use std::process::ExitCode;

use futures::StreamExt;
use rust_peers::{Load, Result, check_streams, spawn_logged};
use tokio::{
    io::{self, AsyncWriteExt},
    net::TcpStream,
};
use tokio_yamux::{Config, Session, StreamHandle};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    rust_peers::run(serve, check).await
}

async fn serve(socket: TcpStream) -> Result {
    let mut session = Session::new_server(socket, Config::default());
    while let Some(stream) = session.next().await {
        spawn_logged("stream", echo(stream?));
    }
    Ok(())
}

/// A writer that is out of credit is woken only through the read side, so an echo that waits to
/// write before it reads again would hang past one window. This one is for less than that.
async fn echo(stream: StreamHandle) -> Result {
    let (mut reader, mut writer) = io::split(stream);
    io::copy(&mut reader, &mut writer).await?;
    Ok(writer.shutdown().await?)
}

async fn check(socket: TcpStream, load: Load) -> Result {
    let mut session = Session::new_client(socket, Config::default());
    let mut control = session.control();
    let checks = check_streams(load, || {
        let mut control = control.clone();
        async move { Ok(control.open_stream().await?) }
    });
    tokio::select! {
        outcome = checks => outcome?,
        inbound = session.next() => return Err(match inbound {
            Some(Ok(_)) => "the server opened a stream".into(),
            Some(Err(error)) => error.into(),
            None => "the connection ended before its streams".into(),
        }),
    }
    let drain = async { while let Some(Ok(_)) = session.next().await {} };
    tokio::select! {
        () = control.close() => {},
        () = drain => {},
    }
    Ok(())
}
