//! The traits of futures-io on a stream and its halves.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures_io::{AsyncBufRead, AsyncRead, AsyncWrite};

use super::halves::{RecvHalf, SendHalf};
use super::stream::Stream;

macro_rules! writing {
    ($($handle:ty),*) => {$(
        impl AsyncWrite for $handle {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
                self.get_mut().send_half().write_slice(cx, data)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().send_half().write_slices(cx, slices)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().send_half().flush_written(cx)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().send_half().finish_and_flush(cx)
            }
        }
    )*};
}

macro_rules! reading {
    ($($handle:ty),*) => {$(
        impl AsyncRead for $handle {
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, mut into: &mut [u8]) -> Poll<io::Result<usize>> {
                self.get_mut().poll_recv_into(cx, &mut into).map_err(Into::into)
            }
        }

        impl AsyncBufRead for $handle {
            fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
                self.get_mut().recv_half().lend(cx)
            }

            fn consume(self: Pin<&mut Self>, count: usize) {
                self.get_mut().recv_half().consume_lent(count);
            }
        }
    )*};
}

writing!(Stream, SendHalf);
reading!(Stream, RecvHalf);

impl SendHalf {
    #[inline]
    fn write_slice(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.half
            .poll_shared(cx, |shared, cx, key| shared.write(cx, key, data))
            .map_err(Into::into)
    }

    fn write_slices(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.half.poll(cx, |machine, key| {
            let mut total = 0;
            for slice in slices.iter().filter(|slice| !slice.is_empty()) {
                match machine.write(key, slice) {
                    // A budget can shorten a write and yet have room for a smaller slice behind it.
                    Poll::Ready(Ok(count)) if count < slice.len() => {
                        return Poll::Ready(Ok(total + count));
                    }
                    Poll::Ready(Ok(count)) => total += count,
                    other if total == 0 => return other,
                    _ => break,
                }
            }
            Poll::Ready(Ok(total))
        });
        written.map_err(Into::into)
    }

    #[inline]
    fn flush_written(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.half
            .poll_shared(cx, |shared, cx, key| shared.flush(cx, key))
            .map_err(Into::into)
    }

    fn finish_and_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.half
            .poll_shared(cx, |shared, cx, key| shared.close(cx, key))
            .map_err(Into::into)
    }
}

impl RecvHalf {
    fn lend(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        if self.lent.is_empty() {
            self.start_read();
            let piece = ready!(self.half.poll(cx, |machine, key| machine.lend(key)))?;
            self.lent = piece.unwrap_or_default();
        }
        Poll::Ready(Ok(&self.lent))
    }

    fn consume_lent(&mut self, count: usize) {
        let count = count.min(self.lent.len());
        if count == self.lent.len() {
            self.lent = Bytes::new();
        } else {
            self.lent.advance(count);
        }
        self.half.call(|machine, key| machine.consume(key, count));
    }
}
