//! The echo server on the ports that drive a machine themselves.

use std::net::TcpListener;
use std::thread;

use sansmux::Error;
use sansmux::http2::ServerSession;
use sansmux::yamux::Session;

use super::machine::{Echo, Server};
use super::{Configs, Failure, Protocol, report};
use crate::examples::{blocking, completion};

/// Echoes every stream of every connection, on four threads a connection.
pub fn serve_blocking(listener: &TcpListener, wire: Protocol, configs: &Configs) -> ! {
    loop {
        let served = listener.accept().and_then(|(socket, _)| {
            socket.set_nodelay(true)?;
            let Configs { yamux, http2 } = configs.clone();
            thread::Builder::new().spawn(move || {
                report(match wire {
                    Protocol::Http2 => on_threads(
                        &blocking::Port::new(ServerSession::new(http2)),
                        socket,
                        wire,
                    ),
                    _ => on_threads(&blocking::Port::new(Session::server(yamux)), socket, wire),
                });
            })
        });
        if let Err(error) = served {
            eprintln!("accept failed: {error}");
        }
    }
}

/// Echoes every stream of every connection. It returns only if the listener cannot be used.
pub async fn serve_compio(
    listener: TcpListener,
    wire: Protocol,
    configs: Configs,
) -> Result<(), Failure> {
    let listener = compio::net::TcpListener::from_std(listener)?;
    loop {
        let served = listener.accept().await.and_then(|(socket, _)| {
            socket.set_nodelay(true)?;
            let Configs { yamux, http2 } = configs.clone();
            Ok(compio::runtime::spawn(async move {
                report(match wire {
                    Protocol::Http2 => {
                        on_compio(
                            &completion::Port::new(ServerSession::new(http2)),
                            socket,
                            wire,
                        )
                        .await
                    }
                    _ => {
                        on_compio(&completion::Port::new(Session::server(yamux)), socket, wire)
                            .await
                    }
                });
            }))
        });
        match served {
            Ok(task) => task.detach(),
            Err(error) => eprintln!("accept failed: {error}"),
        }
    }
}

/// Echoes every stream of one connection, and gives its outcome.
pub fn on_threads(
    port: &blocking::Port<impl Server>,
    socket: std::net::TcpStream,
    wire: Protocol,
) -> Result<(), Error> {
    let mut echo = Echo::new(wire.listener());
    thread::scope(|scope| {
        scope.spawn(|| port.wait(|server| echo.poll(server)));
        port.run(socket)
    })
}

/// Echoes every stream of one connection, and gives its outcome.
pub async fn on_compio(
    port: &completion::Port<impl Server>,
    socket: compio::net::TcpStream,
    wire: Protocol,
) -> Result<(), Error> {
    let mut echo = Echo::new(wire.listener());
    futures::join!(port.run(socket), port.wait(|server| echo.poll(server))).0
}
