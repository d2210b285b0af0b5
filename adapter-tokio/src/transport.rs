use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use sansmux::Transport;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// A [`Transport`] over anything with tokio's I/O traits.
#[derive(Debug)]
pub struct TokioIo<T>(T);

/// A transport over `io`: a TLS stream, say, or a pipe. One that is not `Unpin` goes into `Box::pin` first.
pub fn transport<T: AsyncRead + AsyncWrite + Unpin>(io: T) -> TokioIo<T> {
    TokioIo(io)
}

/// A transport over TCP, with `TCP_NODELAY` set. On Linux `TCP_NOTSENT_LOWAT` is set too, so that
/// unsent bytes wait where a short message can still pass them.
///
/// # Errors
/// None at present. An option that cannot be set is skipped, and the driver reports a dead socket.
pub fn tcp(socket: TcpStream) -> io::Result<TokioIo<TcpStream>> {
    // macOS refuses options on a socket that its peer has reset, which must not end an accept loop.
    let _ = socket.set_nodelay(true);
    // Some sandboxes lack the option, which costs only latency.
    #[cfg(any(target_os = "android", target_os = "linux"))]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(128 * 1024);
    Ok(transport(socket))
}

/// A transport over a Unix socket.
#[cfg(unix)]
pub fn unix(socket: tokio::net::UnixStream) -> TokioIo<tokio::net::UnixStream> {
    transport(socket)
}

impl<T> TokioIo<T> {
    /// Gives the I/O object back.
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Transport for TokioIo<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        (Pin::new(&mut self.0).poll_read(cx, &mut buffer)).map_ok(|()| buffer.filled().len())
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            [only] => Pin::new(&mut self.0).poll_write(cx, only),
            _ => Pin::new(&mut self.0).poll_write_vectored(cx, slices),
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }
}
