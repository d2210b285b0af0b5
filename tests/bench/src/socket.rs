//! Loopback sockets.

use std::{
    io::{self, IoSlice},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{AsyncRead as _, AsyncWrite as _, future::Either};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::executor::Executor;

pub fn listen() -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
}

/// Both ends of a connection, with `TCP_NODELAY`.
pub fn pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = listen()?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    Ok((client, server))
}

pub fn on_tokio(socket: TcpStream) -> io::Result<tokio::net::TcpStream> {
    socket.set_nonblocking(true)?;
    socket.try_into()
}

/// A runtime's socket with tokio's I/O traits, for the peers. `tokio_util`'s bridge would take
/// vectored writes from them, and send no FIN on async-std.
pub enum Socket {
    Tokio(tokio::net::TcpStream),
    Bridged {
        socket: Either<smol::net::TcpStream, async_std::net::TcpStream>,
        for_shutdown: TcpStream,
    },
}

impl Socket {
    pub fn new(socket: TcpStream, executor: Executor) -> io::Result<Self> {
        Ok(Self::Bridged {
            socket: match executor {
                Executor::Tokio | Executor::TwoWorkerTokio => {
                    return on_tokio(socket).map(Self::Tokio);
                }
                Executor::Smol => Either::Left(socket.try_clone()?.try_into()?),
                Executor::AsyncStd => Either::Right(socket.try_clone()?.into()),
            },
            for_shutdown: socket,
        })
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tokio(socket) => Pin::new(socket).poll_read(cx, into),
            Self::Bridged { socket, .. } => {
                let read = Pin::new(socket).poll_read(cx, into.initialize_unfilled());
                read.map_ok(|len| into.advance(len))
            }
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Tokio(socket) => Pin::new(socket).poll_write(cx, data),
            Self::Bridged { socket, .. } => Pin::new(socket).poll_write(cx, data),
        }
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match self.get_mut() {
            Self::Tokio(socket) => Pin::new(socket).poll_write_vectored(cx, slices),
            Self::Bridged { socket, .. } => Pin::new(socket).poll_write_vectored(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// No runtime buffers a socket's writes.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tokio(socket) => Pin::new(socket).poll_shutdown(cx),
            Self::Bridged { for_shutdown, .. } => {
                Poll::Ready(for_shutdown.shutdown(Shutdown::Write))
            }
        }
    }
}
