//! A stream that ends the way libp2p's protocols expect.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use sansmux::{Error, ErrorKind, Stream};

/// A stream that behaves as one of libp2p-yamux does.
///
/// - A reset reads as the end, and so does a connection that either end has closed. Unlike there, a failed transport, a
///   broken rule and a full budget are errors.
/// - A write takes only what the peer has room for. It is sent with no flush, so a flush and a close do not wait.
/// - Dropping it closes it if the peer has closed its side, and otherwise resets it. What was written goes first.
#[derive(Debug)]
pub struct Substream(Stream);

impl Substream {
    pub(crate) fn new(stream: Stream) -> Self {
        Self(stream)
    }
}

impl AsyncRead for Substream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.0.poll_recv_into(cx, &mut into).map(pass_over_the_end)
    }
}

impl AsyncWrite for Substream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(pass_over_the_end(self.0.finish()))
    }
}

impl Drop for Substream {
    fn drop(&mut self) {
        // A Go peer loses the unread answer to its request if a reset follows that.
        if self.0.stats().has_peer_finished {
            let _ = self.0.finish();
        }
    }
}

/// Protocols drop a stream as soon as they have its message, and swarms close with streams open.
fn pass_over_the_end<T: Default>(result: Result<T, Error>) -> io::Result<T> {
    use ErrorKind::{Aborted, Closed, ConnectionLost, CutOff, Refused, Reset};
    result.or_else(|error| match error.kind() {
        Reset | Refused | Closed | ConnectionLost | CutOff | Aborted => Ok(T::default()),
        _ => Err(error.into()),
    })
}
