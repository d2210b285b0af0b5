use std::io::{self, IoSlice};
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_io::{AsyncBufRead as _, AsyncWrite as _};
use sansmux::{RecvHalf, SendHalf, Stream};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

/// Gives a [`Stream`], a [`SendHalf`] or a [`RecvHalf`] tokio's I/O traits. Its own methods stay
/// within reach, and `shutdown` is a finish and a flush.
#[derive(Debug)]
pub struct Compat<S>(S);

impl<S> Compat<S> {
    /// Wraps a stream or a half.
    pub fn new(stream: S) -> Self {
        Self(stream)
    }

    /// Gives it back. The wrapper buffers nothing.
    pub fn into_inner(self) -> S {
        self.0
    }
}

impl<S> Deref for Compat<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0
    }
}

impl<S> DerefMut for Compat<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.0
    }
}

macro_rules! readers {
    ($($reader:ty),*) => {$(
        impl AsyncRead for Compat<$reader> {
            fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
                ready!(self.0.poll_recv_into(cx, into))?;
                Poll::Ready(Ok(()))
            }
        }

        impl AsyncBufRead for Compat<$reader> {
            fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
                Pin::new(&mut self.get_mut().0).poll_fill_buf(cx)
            }

            fn consume(mut self: Pin<&mut Self>, count: usize) {
                Pin::new(&mut self.0).consume(count);
            }
        }
    )*};
}

macro_rules! writers {
    ($($writer:ty),*) => {$(
        impl AsyncWrite for Compat<$writer> {
            fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.0).poll_write(cx, data)
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Pin::new(&mut self.0).poll_write_vectored(cx, slices)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.0).poll_flush(cx)
            }

            fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                Pin::new(&mut self.0).poll_close(cx)
            }
        }
    )*};
}

readers!(Stream, RecvHalf);
writers!(Stream, SendHalf);
