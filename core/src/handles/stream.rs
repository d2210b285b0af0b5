//! A whole stream, and the public methods that it shares with its halves.

use core::future::poll_fn;
use core::task::{Context, Poll, ready};

use bytes::{BufMut, Bytes};

use super::any_shared::AnyShared;
use super::halves::{Half, RecvHalf, SendHalf, halves};
use super::wait_reset::WaitReset;
use crate::error::{Cause, Error, ErrorCode};
use crate::key::StreamKey;
use crate::stats::StreamStats;
use crate::urgency::Urgency;

/// An ordered byte stream in both directions. Besides its own methods it has futures-io's `AsyncRead`,
/// `AsyncBufRead` and `AsyncWrite`; `sansmux_tokio::Compat` gives it tokio's.
///
/// Only the peer's finish reads as the end. A reset or a lost connection is an error, which comes after the
/// bytes that arrived before it. Written bytes are sent whether or not the stream is flushed; a flush waits
/// until they are through the transport's own flush, and closing is a finish and a flush.
///
/// Dropping it drops a [`SendHalf`] and a [`RecvHalf`]: **unless you have called [`finish`](Self::finish), the
/// peer gets the bytes and then a reset.** Read to the end first if the peer may still be writing: see [`RecvHalf`].
#[derive(Debug)]
#[must_use = "dropping it unfinished resets the stream"]
#[doc(alias = "substream")]
pub struct Stream {
    pub(super) recv: RecvHalf,
    pub(super) send: SendHalf,
}

impl Stream {
    /// Separates the directions, so that two tasks can own them.
    pub fn into_split(self) -> (SendHalf, RecvHalf) {
        (self.send, self.recv)
    }

    /// Joins two halves, such as those of a CONNECT tunnel. They need not belong to one stream; the
    /// methods that concern both directions then go to the stream of `send`.
    pub fn from_halves(send: SendHalf, recv: RecvHalf) -> Self {
        Self { recv, send }
    }

    #[inline]
    pub(super) fn new(shared: AnyShared, key: StreamKey) -> Self {
        let (send, recv) = halves(shared, key);
        Self { recv, send }
    }

    /// Ready when a withheld stream is admitted, which allows it to be sent.
    pub(super) fn poll_admitted(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.send.half.poll(cx, |machine, key| {
            let admitted = ready!(machine.admitted(key));
            machine.withhold(key, false);
            Poll::Ready(admitted)
        })
    }

    pub(super) fn send_half(&mut self) -> &mut SendHalf {
        &mut self.send
    }

    pub(super) fn recv_half(&mut self) -> &mut RecvHalf {
        &mut self.recv
    }

    fn any_half(&self) -> &Half {
        &self.send.half
    }
}

macro_rules! sending {
    ($($handle:ty),*) => {$(
        impl $handle {
            /// Queues all of `data`, copying only a small piece, once the stream is below its watermark.
            ///
            /// # Errors
            /// If the stream is reset or the connection is over. [`Misuse`](crate::ErrorKind::Misuse) after the
            /// finish, or beyond a stated `content-length`.
            ///
            /// # Cancel safety
            /// If this is cancelled, none of `data` is sent. To try again, keep a clone, which copies nothing.
            pub async fn send(&mut self, mut data: Bytes) -> Result<(), Error> {
                poll_fn(|cx| self.poll_send(cx, &mut data)).await
            }

            /// [`send`](Self::send) as a poll. `data` is left empty on success, and else untouched.
            ///
            /// # Errors
            /// As for [`send`](Self::send).
            pub fn poll_send(&mut self, cx: &mut Context<'_>, data: &mut Bytes) -> Poll<Result<(), Error>> {
                self.send_half().half.poll_shared(cx, |shared, cx, key| shared.send(cx, key, data))
            }

            /// Ends the sending direction behind the queued bytes, without waiting, so that the peer reads the
            /// end. Reading goes on. A second call does nothing.
            ///
            /// # Errors
            /// If the stream is reset or the connection is over. [`Misuse`](crate::ErrorKind::Misuse) while it
            /// negotiates, or short of a stated `content-length`.
            #[doc(alias("FIN", "END_STREAM", "half-close"))]
            pub fn finish(&mut self) -> Result<(), Error> {
                self.any_half().call(|machine, key| machine.finish(key))
            }
        }
    )*};
}

macro_rules! receiving {
    ($($handle:ty),*) => {$(
        impl $handle {
            /// The next piece of the stream, without a copy. It is never empty, and `None` is the peer's
            /// finish. Pieces need not match the peer's writes.
            ///
            /// # Errors
            /// If the stream was reset or the connection lost, after the bytes that came before that.
            ///
            /// # Cancel safety
            /// Cancelling loses nothing.
            pub async fn recv(&mut self) -> Result<Option<Bytes>, Error> {
                poll_fn(|cx| self.poll_recv(cx)).await
            }

            /// [`recv`](Self::recv) as a poll.
            ///
            /// # Errors
            /// As for [`recv`](Self::recv).
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
                self.recv_half().next_piece(cx)
            }

            /// Copies what has arrived into a buffer that need not be initialised, and says how much.
            /// The count is 0 only at the peer's finish, or if `into` is full.
            ///
            /// # Errors
            /// As for [`recv`](Self::recv).
            #[inline]
            pub fn poll_recv_into(&mut self, cx: &mut Context<'_>, into: &mut dyn BufMut) -> Poll<Result<usize, Error>> {
                self.recv_half().read_into(cx, into)
            }
        }
    )*};
}

macro_rules! either_direction {
    ($($handle:ty),*) => {$(
        impl $handle {
            /// Ends both directions at once and discards what is unsent. Bytes that have arrived stay readable.
            #[doc(alias("RST", "RST_STREAM", "cancel"))]
            pub fn reset(&self) {
                self.any_half().call(|machine, key| machine.reset(key, None));
            }

            /// [`reset`](Self::reset) with a code for the peer. yamux sends it only with
            /// [`send_reset_codes`](crate::yamux::Config::send_reset_codes).
            pub fn reset_with(&self, code: ErrorCode) {
                self.any_half().call(|machine, key| machine.reset(key, Some(code)));
            }

            /// [`reset`](Self::reset), after which calls on both halves fail with `cause` as their error's source. The
            /// peer gets only the code.
            pub fn reset_with_cause(&self, code: Option<ErrorCode>, cause: Cause) {
                self.any_half().call(|machine, key| machine.reset_with_cause(key, code, cause));
            }

            /// The stream's name for logs, which has its connection's too. Its id on the wire is in
            /// [`stats`](Self::stats).
            #[doc(alias = "id")]
            pub fn key(&self) -> StreamKey {
                self.any_half().key
            }

            /// A future for the stream's reset, which borrows nothing and so can run beside a copy.
            pub fn wait_reset(&self) -> WaitReset {
                WaitReset::new(self.any_half())
            }

            /// Sets how soon this stream's data is sent. An HTTP/2 client asks the same of the server.
            pub fn set_urgency(&self, urgency: Urgency) {
                self.any_half().call(|machine, key| machine.set_urgency(key, urgency));
            }

            /// The stream's counters.
            pub fn stats(&self) -> StreamStats {
                self.any_half().call(|machine, key| machine.stream_stats(key)).unwrap_or_default()
            }
        }
    )*};
}

sending!(Stream, SendHalf);
receiving!(Stream, RecvHalf);
either_direction!(Stream, SendHalf, RecvHalf);
