//! What the driver needs from a runtime.

use std::boxed::Box;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};

use crate::time::Time;

/// A reliable, ordered byte pipe.
///
/// A method that gives `Poll::Pending` wakes the task when it is worth calling again. One task makes
/// all the calls, and it may have a read and a write-side call pending together. A call that was
/// pending is repeated with the same bytes to write, but perhaps with another buffer to read into.
///
/// The adapter crates have one for each runtime's sockets, and [`FuturesIo`] wraps any other I/O object.
/// Later releases add only methods that have a default.
#[diagnostic::on_unimplemented(
    note = "wrap a socket with your adapter's `tcp` or `unix`, and other I/O with its `transport`"
)]
pub trait Transport {
    /// Reads into `buffer`, which is never empty. 0 is the end of input, and so is the error
    /// `UnexpectedEof`, which TLS gives when the peer hangs up without `close_notify`.
    ///
    /// # Errors
    /// `Interrupted` is tried again. Any other error ends the connection.
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>>;

    /// Writes a prefix of the slices' bytes. There is at least one slice, and none is empty. Taking
    /// no bytes fails the connection.
    ///
    /// # Errors
    /// `Interrupted` is tried again. Any other error ends all writing, and what the peer has sent is still
    /// read.
    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>>;

    /// Passes on all that is written, so that it reaches the peer with no further call.
    ///
    /// # Errors
    /// As for [`poll_write`](Self::poll_write).
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Ends the write side so that the peer reads the end of input. Reading goes on.
    ///
    /// # Errors
    /// As for [`poll_write`](Self::poll_write).
    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Whether one [`poll_write`](Self::poll_write) really takes several slices. If not, the driver
    /// joins frames into one.
    fn is_vectored(&self) -> bool {
        false
    }

    /// Whether [`poll_shutdown`](Self::poll_shutdown) does as it says. A WebSocket's close ends both directions, and a
    /// serial line has none; see [`Machine::set_half_close`](crate::Machine::set_half_close).
    fn has_half_close(&self) -> bool {
        true
    }
}

/// A monotonic clock with one timer, and the way to let the runtime do other work. Each connection has
/// its own.
///
/// The adapter crates have one for each runtime, whose clones keep the same time and have a timer each. So a library
/// that takes one `Clock + Clone` can [`sleep`](crate::sleep) and set a [`timeout`](crate::timeout) anywhere. Later releases add only methods that have a default.
#[diagnostic::on_unimplemented(note = "use your adapter's, such as `sansmux_tokio::Clock::new()`")]
pub trait Clock {
    /// The time, from an origin that is fixed for this clock.
    fn now(&self) -> Time;

    /// Ready once `deadline` has come. Until then it wakes the task at the latest deadline that it
    /// was given, which may lie centuries ahead.
    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()>;

    /// Has a busy task polled again when others have had their turn. The default wakes it at once. A
    /// runtime that looks for I/O only when it is idle should do so in between.
    fn yield_now(&mut self, cx: &mut Context<'_>) {
        cx.waker().wake_by_ref();
    }
}

macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<T: Transport + ?Sized> Transport for $pointer {
            fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
                (**self).poll_read(cx, buffer)
            }

            fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
                (**self).poll_write(cx, slices)
            }

            fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                (**self).poll_flush(cx)
            }

            fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                (**self).poll_shutdown(cx)
            }

            fn is_vectored(&self) -> bool {
                (**self).is_vectored()
            }

            fn has_half_close(&self) -> bool {
                (**self).has_half_close()
            }
        }

        impl<T: Clock + ?Sized> Clock for $pointer {
            fn now(&self) -> Time {
                (**self).now()
            }

            fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
                (**self).poll_until(cx, deadline)
            }

            fn yield_now(&mut self, cx: &mut Context<'_>) {
                (**self).yield_now(cx);
            }
        }
    )*};
}

forward_through!(Box<T>, &mut T);

/// Makes a [`Transport`] of anything with futures-io's traits.
#[derive(Debug)]
pub struct FuturesIo<T> {
    io: T,
    vectored: bool,
    has_half_close: bool,
    after_close: Option<fn(&T) -> io::Result<()>>,
}

impl<T> FuturesIo<T> {
    /// Wraps `io`. One that is not `Unpin` goes into `Box::pin` first.
    pub fn new(io: T) -> Self {
        Self {
            io,
            vectored: false,
            has_half_close: true,
            after_close: None,
        }
    }

    /// Declares that `poll_write_vectored` takes several slices, which futures-io has no way to tell.
    #[must_use]
    pub fn vectored(mut self) -> Self {
        self.vectored = true;
        self
    }

    /// Declares that `poll_close` ends both directions, or neither: see [`Transport::has_half_close`].
    #[must_use]
    pub fn without_half_close(mut self) -> Self {
        self.has_half_close = false;
        self
    }

    /// Has `shutdown` called after `poll_close`, for sockets whose `poll_close` sends no FIN.
    #[must_use]
    pub fn shutdown_with(mut self, shutdown: fn(&T) -> io::Result<()>) -> Self {
        self.after_close = Some(shutdown);
        self
    }

    /// Gives the I/O object back.
    pub fn into_inner(self) -> T {
        self.io
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Transport for FuturesIo<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            [only] => Pin::new(&mut self.io).poll_write(cx, only),
            _ => Pin::new(&mut self.io).poll_write_vectored(cx, slices),
        }
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        std::task::ready!(Pin::new(&mut self.io).poll_close(cx))?;
        Poll::Ready(
            self.after_close
                .map_or(Ok(()), |shutdown| shutdown(&self.io)),
        )
    }

    fn is_vectored(&self) -> bool {
        self.vectored
    }

    fn has_half_close(&self) -> bool {
        self.has_half_close
    }
}
