//! Loopback sockets, and what stands in for them.

use std::{
    io::{self, IoSlice},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{AsyncRead as _, AsyncWrite as _, future::Either};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

use crate::{executor::Executor, tls};

/// Room for the many connections of one `h2load`.
const BACKLOG: i32 = 4096;

pub fn listen() -> io::Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    SockRef::from(&listener).listen(BACKLOG)?;
    Ok(listener)
}

/// Sets what the `tcp` of sansmux's adapters does, so that every contestant has the same.
pub fn set_options(socket: SockRef<'_>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    socket.set_tcp_notsent_lowat(128 * 1024)?;
    socket.set_tcp_nodelay(true)
}

/// Both ends of a connection.
pub fn pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = listen()?;
    let client = TcpStream::connect(listener.local_addr()?)?;
    let (server, _) = listener.accept()?;
    set_options((&client).into())?;
    set_options((&server).into())?;
    Ok((client, server))
}

/// One end of a connection, before a runtime has it.
pub enum End {
    Tcp(TcpStream),
    Tls(TcpStream, tls::Role),
    Memory(DuplexStream),
}

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub fn on_tokio(socket: TcpStream) -> io::Result<tokio::net::TcpStream> {
    socket.set_nonblocking(true)?;
    socket.try_into()
}

/// A runtime's socket with tokio's I/O traits, for the peers. `tokio_util`'s bridge would take
/// vectored writes from them, and send no FIN on async-std.
pub enum Socket {
    Tokio(tokio::net::TcpStream),
    Other(Box<dyn Io>),
    Bridged {
        socket: Either<smol::net::TcpStream, async_std::net::TcpStream>,
        for_shutdown: TcpStream,
    },
}

impl Socket {
    pub async fn new(end: End, executor: Executor) -> anyhow::Result<Self> {
        let socket = match end {
            End::Tcp(socket) => socket,
            End::Tls(socket, role) => {
                // Boxed, so that the handshake takes no room in the futures of other runs.
                let stream = Box::pin(role.shake_hands(on_tokio(socket)?)).await?;
                return Ok(Self::Other(Box::new(stream)));
            }
            End::Memory(pipe) => return Ok(Self::Other(Box::new(pipe))),
        };
        Ok(Self::Bridged {
            socket: match executor {
                Executor::Tokio | Executor::TwoWorkerTokio => {
                    return Ok(Self::Tokio(on_tokio(socket)?));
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
            Self::Other(socket) => Pin::new(socket).poll_read(cx, into),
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
            Self::Other(socket) => Pin::new(socket).poll_write(cx, data),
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
            Self::Other(socket) => Pin::new(socket).poll_write_vectored(cx, slices),
            Self::Bridged { socket, .. } => Pin::new(socket).poll_write_vectored(cx, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// No runtime buffers a socket's writes.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Other(socket) => Pin::new(socket).poll_flush(cx),
            _ => Poll::Ready(Ok(())),
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Tokio(socket) => Pin::new(socket).poll_shutdown(cx),
            Self::Other(socket) => Pin::new(socket).poll_shutdown(cx),
            Self::Bridged { for_shutdown, .. } => {
                Poll::Ready(for_shutdown.shutdown(Shutdown::Write))
            }
        }
    }
}
