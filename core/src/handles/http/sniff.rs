//! Telling HTTP/2 from other protocols on one port.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::vec::Vec;

use futures_io::{AsyncRead, AsyncWrite};

use crate::driver::{Clock, Transport};
use crate::error::{Error, ErrorKind};
use crate::http2::PREFACE;

/// A connection from [`sniff`], which gives the bytes that were looked at first.
///
/// It is a [`Transport`] for a [`Server`](super::Server), and has futures-io's traits for any other protocol.
#[derive(Debug)]
pub struct Sniffed<T> {
    transport: T,
    unread: Vec<u8>,
    is_http2: bool,
}

/// Reads until it is clear whether a client speaks HTTP/2, which takes at most the 24 bytes of its preface. No byte is lost.
///
/// # Errors
/// [`TimedOut`](ErrorKind::TimedOut) if that is not clear within `timeout`, and [`Transport`](ErrorKind::Transport) if
/// a read fails.
///
/// # Cancel safety
/// Cancelling drops the transport.
#[doc(alias("preface", "HTTP/1", "h2c"))]
pub async fn sniff<T: Transport>(
    mut transport: T,
    mut clock: impl Clock,
    timeout: Duration,
) -> Result<Sniffed<T>, Error> {
    let deadline = clock.now() + timeout;
    let (mut buffer, mut len) = ([0; PREFACE.len()], 0);
    while len < PREFACE.len() && PREFACE.starts_with(&buffer[..len]) {
        let read = poll_fn(|cx| match transport.poll_read(cx, &mut buffer[len..]) {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {
                cx.waker().wake_by_ref();
                clock.poll_until(cx, deadline).map(|()| None)
            }
            Poll::Ready(read) => Poll::Ready(Some(read)),
            Poll::Pending => clock.poll_until(cx, deadline).map(|()| None),
        });
        match read.await {
            Some(Ok(0)) => break,
            Some(Ok(count)) => len = PREFACE.len().min(len.saturating_add(count)),
            Some(Err(error)) => return Err(Error::transport("read", error.into())),
            None => {
                let reason =
                    std::format!("the client did not show its protocol within {timeout:?}");
                return Err(Error::peer(ErrorKind::TimedOut, reason));
            }
        }
    }
    Ok(Sniffed {
        transport,
        unread: buffer[..len].into(),
        is_http2: buffer[..len] == PREFACE[..],
    })
}

impl<T> Sniffed<T> {
    /// Whether the client has sent the preface of HTTP/2.
    pub fn is_http2(&self) -> bool {
        self.is_http2
    }
}

impl<T: Transport> Transport for Sniffed<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        if self.unread.is_empty() {
            return self.transport.poll_read(cx, buffer);
        }
        let count = self.unread.len().min(buffer.len());
        buffer[..count].copy_from_slice(&self.unread[..count]);
        self.unread.drain(..count);
        Poll::Ready(Ok(count))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.transport.poll_write(cx, slices)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.transport.poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.transport.is_vectored()
    }

    fn has_half_close(&self) -> bool {
        self.transport.has_half_close()
    }
}

impl<T: Transport + Unpin> AsyncRead for Sniffed<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if buffer.is_empty() {
            return Poll::Ready(Ok(0));
        }
        Transport::poll_read(self.get_mut(), cx, buffer)
    }
}

impl<T: Transport + Unpin> AsyncWrite for Sniffed<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        if data.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.get_mut()
            .transport
            .poll_write(cx, &[IoSlice::new(data)])
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().transport.poll_flush(cx)
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let transport = &mut self.get_mut().transport;
        // A `Transport` need not flush when it shuts down, and an `AsyncWrite` has to.
        std::task::ready!(transport.poll_flush(cx))?;
        transport.poll_shutdown(cx)
    }
}
