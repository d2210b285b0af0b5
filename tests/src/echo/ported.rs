//! The echo server on the ports that drive a machine themselves.

use std::net::TcpListener;
use std::thread;

use sansmux::http2::ServerSession;
use sansmux::yamux::Session;
use sansmux::{Error, http2, yamux};

use super::machine::{Echo, Server};
use super::{Failure, Protocol, report};
use crate::examples::{blocking, completion};

/// Echoes every stream of every connection, on four threads a connection.
pub fn serve_blocking(listener: &TcpListener, wire: Protocol) -> ! {
    loop {
        let served = listener.accept().and_then(|(socket, _)| {
            socket.set_nodelay(true)?;
            thread::Builder::new().spawn(move || {
                report(match wire {
                    Protocol::Http2 => on_threads(&blocking::Port::new(http2()), socket, wire),
                    _ => on_threads(&blocking::Port::new(yamux()), socket, wire),
                });
            })
        });
        if let Err(error) = served {
            eprintln!("accept failed: {error}");
        }
    }
}

/// Echoes every stream of every connection. It returns only if the listener cannot be used.
pub async fn serve_compio(listener: TcpListener, wire: Protocol) -> Result<(), Failure> {
    let listener = compio::net::TcpListener::from_std(listener)?;
    loop {
        let served = listener.accept().await.and_then(|(socket, _)| {
            socket.set_nodelay(true)?;
            Ok(compio::runtime::spawn(async move {
                report(match wire {
                    Protocol::Http2 => {
                        on_compio(&completion::Port::new(http2()), socket, wire).await
                    }
                    _ => on_compio(&completion::Port::new(yamux()), socket, wire).await,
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
    let mut echo = echo_for(wire);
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
    let mut echo = echo_for(wire);
    futures::join!(port.run(socket), port.wait(|server| echo.poll(server))).0
}

fn echo_for(wire: Protocol) -> Echo {
    Echo::new(match wire {
        Protocol::NegotiatingYamux(how) => Some(how.listener()),
        Protocol::Yamux | Protocol::Http2 => None,
    })
}

fn http2() -> ServerSession {
    ServerSession::new(http2::Config::default())
}

fn yamux() -> Session {
    Session::server(yamux::Config::default())
}
