//! The traits of `std::io` on a stream and its halves.

use std::io::{self, BufRead, IoSlice, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_io::{AsyncBufRead, AsyncRead, AsyncWrite};

use super::{Blocking, wait};
use crate::{Error, RecvHalf, SendHalf, Stream};

impl Blocking<Stream> {
    /// Separates the directions, so that two threads can own them.
    pub fn into_split(self) -> (Blocking<SendHalf>, Blocking<RecvHalf>) {
        let (timeout, (send, recv)) = (self.timeout, self.handle.into_split());
        (
            Blocking {
                handle: send,
                timeout,
            },
            Blocking {
                handle: recv,
                timeout,
            },
        )
    }
}

macro_rules! sending {
    ($($handle:ty),*) => {$(
        impl Blocking<$handle> {
            /// Queues all of `data` without a copy, once the stream is below its watermark.
            ///
            /// # Errors
            /// As for [`Stream::send`], or if the timeout passes. None of `data` is sent then.
            pub fn send(&mut self, mut data: Bytes) -> Result<(), Error> {
                wait::for_poll(self.timeout, |cx| self.handle.poll_send(cx, &mut data))?
            }
        }

        impl Write for Blocking<$handle> {
            fn write(&mut self, data: &[u8]) -> io::Result<usize> {
                wait::for_poll(self.timeout, |cx| Pin::new(&mut self.handle).poll_write(cx, data))?
            }

            fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
                wait::for_poll(self.timeout, |cx| Pin::new(&mut self.handle).poll_write_vectored(cx, slices))?
            }

            fn flush(&mut self) -> io::Result<()> {
                wait::for_poll(self.timeout, |cx| Pin::new(&mut self.handle).poll_flush(cx))?
            }
        }
    )*};
}

macro_rules! receiving {
    ($($handle:ty),*) => {$(
        impl Blocking<$handle> {
            /// The next piece of the stream, without a copy. `None` is the peer's finish.
            ///
            /// # Errors
            /// As for [`Stream::recv`], or if the timeout passes.
            pub fn recv(&mut self) -> Result<Option<Bytes>, Error> {
                wait::for_poll(self.timeout, |cx| self.handle.poll_recv(cx))?
            }
        }

        impl Read for Blocking<$handle> {
            fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
                wait::for_poll(self.timeout, |cx| Pin::new(&mut self.handle).poll_read(cx, into))?
            }
        }

        impl BufRead for Blocking<$handle> {
            fn fill_buf(&mut self) -> io::Result<&[u8]> {
                let poll = |cx: &mut Context<'_>| Pin::new(&mut self.handle).poll_fill_buf(cx).map_ok(<[u8]>::is_empty);
                if wait::for_poll(self.timeout, poll)?? {
                    return Ok(&[]);
                }
                // The half keeps the piece that it has just lent, and shows it again at once.
                match Pin::new(&mut self.handle).poll_fill_buf(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(piece) => piece,
                    Poll::Pending => Err(io::ErrorKind::Interrupted.into()),
                }
            }

            fn consume(&mut self, count: usize) {
                Pin::new(&mut self.handle).consume(count);
            }
        }
    )*};
}

sending!(Stream, SendHalf);
receiving!(Stream, RecvHalf);
