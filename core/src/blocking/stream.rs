//! The traits of `std::io` on a stream and its halves.

use std::io::{self, BufRead, IoSlice, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_io::{AsyncBufRead, AsyncRead, AsyncWrite};

use super::threads::{Threads, WRITE_SLICE};
use super::{Blocking, wait};
use crate::{Error, RecvHalf, SendHalf, Stream};

/// A handle that has moved this much does I/O itself. When it stops, the threads take a moment to notice, which only a
/// long transfer makes up for.
const BULK: usize = 8 * 1024 * 1024;

/// A call that does I/O can overrun its timeout by a blocked write.
const LEAST_TIMEOUT: Duration = WRITE_SLICE.saturating_mul(10);

impl Blocking<Stream> {
    /// Separates the directions, so that two threads can own them.
    pub fn into_split(self) -> (Blocking<SendHalf>, Blocking<RecvHalf>) {
        let (heir, (send, recv)) = (self.hand_out(()), self.handle.into_split());
        (heir.hand_out(send), heir.hand_out(recv))
    }
}

impl<H> Blocking<H> {
    /// Waits for a read or a write, and does the socket's `io` meanwhile if this handle carries bulk.
    fn transfer<T, E: From<Error>>(
        &mut self,
        io: fn(&Threads, &Waker) -> bool,
        mut poll: impl FnMut(Pin<&mut H>, &mut Context<'_>) -> Poll<Result<T, E>>,
        len: impl FnOnce(&T) -> usize,
    ) -> Result<T, E>
    where
        H: Unpin,
    {
        let has_time = self.timeout.is_none_or(|it| it >= LEAST_TIMEOUT);
        let takes_part = has_time && self.moved >= BULK;
        let output = wait::for_poll(self.timeout, |cx| {
            let polled = poll(Pin::new(&mut self.handle), cx);
            if polled.is_pending()
                && takes_part
                && let Some(threads) = self.threads.upgrade()
                && io(&threads, cx.waker())
            {
                cx.waker().wake_by_ref();
            }
            polled
        })??;
        self.moved = self.moved.saturating_add(len(&output));
        Ok(output)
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
                let len = data.len();
                self.transfer(Threads::write_for_caller, |mut it, cx| it.poll_send(cx, &mut data), |()| len)
            }
        }

        impl Write for Blocking<$handle> {
            fn write(&mut self, data: &[u8]) -> io::Result<usize> {
                self.transfer(Threads::write_for_caller, |it, cx| it.poll_write(cx, data), |len| *len)
            }

            fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
                self.transfer(Threads::write_for_caller, |it, cx| it.poll_write_vectored(cx, slices), |len| *len)
            }

            fn flush(&mut self) -> io::Result<()> {
                self.transfer(Threads::write_for_caller, |it, cx| it.poll_flush(cx), |()| 0)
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
                let len = |piece: &Option<Bytes>| piece.as_ref().map_or(0, Bytes::len);
                self.transfer(Threads::read_for_caller, |mut it, cx| it.poll_recv(cx), len)
            }
        }

        impl Read for Blocking<$handle> {
            fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
                self.transfer(Threads::read_for_caller, |it, cx| it.poll_read(cx, into), |len| *len)
            }
        }

        impl BufRead for Blocking<$handle> {
            fn fill_buf(&mut self) -> io::Result<&[u8]> {
                if self.transfer(Threads::read_for_caller, |it, cx| it.poll_fill_buf(cx).map_ok(<[u8]>::is_empty), |_| 0)? {
                    return Ok(&[]);
                }
                // The half keeps the piece that it has just lent, and shows it again at once.
                match Pin::new(&mut self.handle).poll_fill_buf(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(piece) => piece,
                    Poll::Pending => Err(io::ErrorKind::Interrupted.into()),
                }
            }

            fn consume(&mut self, count: usize) {
                self.moved = self.moved.saturating_add(count);
                Pin::new(&mut self.handle).consume(count);
            }
        }
    )*};
}

sending!(Stream, SendHalf);
receiving!(Stream, RecvHalf);
