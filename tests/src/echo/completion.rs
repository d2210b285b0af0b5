//! The echo on compio.

use std::net::SocketAddr;

use compio::net::{TcpListener, TcpStream};
use sansmux::http::{Client, Server};
use sansmux::http2::{ClientSession, ServerSession};
use sansmux::yamux::Session;
use sansmux::{Connection, Port};

use super::{Configs, Failure, Load, Protocol, connect, http2, report, yamux};
use crate::examples::completion::run;
use crate::runtime::{ACCEPT_PAUSE, Spawn};

/// compio's executor on the calling thread.
#[derive(Debug)]
pub struct Compio;

impl Spawn for Compio {
    fn start(task: impl Future<Output = ()> + Send + 'static) {
        compio::runtime::spawn(task).detach();
    }
}

/// Echoes every stream of every connection. It returns only if the listener cannot be used.
pub async fn serve(
    listener: std::net::TcpListener,
    wire: Protocol,
    configs: Configs,
) -> Result<(), Failure> {
    let listener = TcpListener::from_std(listener)?;
    loop {
        match (listener.accept().await, wire) {
            (Ok((socket, _)), Protocol::Http2) => {
                let server = start(
                    Server::with_port(ServerSession::new(configs.http2.clone())),
                    socket,
                );
                Compio::start(async move { http2::answer_all::<Compio>(&server).await });
            }
            (Ok((socket, _)), _) => {
                let server = start(
                    Connection::with_port(Session::server(configs.yamux.clone())),
                    socket,
                );
                Compio::start(async move {
                    yamux::answer_all::<Compio>(&server, wire.listener()).await
                });
            }
            (Err(error), _) => {
                eprintln!("accept failed: {error}");
                compio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// Runs the load against an echo server, and fails unless every echo is exact and ends cleanly.
pub async fn check(server: SocketAddr, wire: Protocol, load: Load) -> Result<(), Failure> {
    let socket = TcpStream::from_std(connect(server)?)?;
    if let Protocol::Http2 = wire {
        let client = start(
            Client::with_port(ClientSession::new(Default::default())),
            socket,
        );
        return http2::check::<Compio>(client, server, load).await;
    }
    let client = start(
        Connection::with_port(Session::client(Default::default())),
        socket,
    );
    yamux::check::<Compio>(client, wire.dialer(), load).await
}

pub(crate) fn start<H>((handle, port): (H, Port), socket: TcpStream) -> H {
    // A socket that refuses this is dead, which the port reports.
    let _ = socket.set_nodelay(true);
    compio::runtime::spawn(async { report(run(port, socket).await) }).detach();
    handle
}
