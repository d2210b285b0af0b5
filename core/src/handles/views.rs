//! The halves as a futures `Stream` and `Sink`. They are types of their own, since the extension methods of those traits
//! would collide with those of the I/O traits.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_core::stream::{FusedStream, Stream};
use futures_sink::Sink;

use super::halves::{RecvHalf, SendHalf};
use crate::error::Error;

/// A [`RecvHalf`] as a futures `Stream` of its pieces. It ends at the peer's finish, or after an error.
#[derive(Debug)]
pub struct BytesStream {
    recv: RecvHalf,
    has_ended: bool,
}

/// A [`SendHalf`] as a futures `Sink`. Closing it finishes the stream.
///
/// It holds one item until its next poll, so flush or close it before you drop it.
#[derive(Debug)]
pub struct BytesSink {
    send: SendHalf,
    held: Bytes,
}

impl From<RecvHalf> for BytesStream {
    fn from(recv: RecvHalf) -> Self {
        Self {
            recv,
            has_ended: false,
        }
    }
}

impl BytesStream {
    /// Gives the half back.
    pub fn into_inner(self) -> RecvHalf {
        self.recv
    }
}

impl Stream for BytesStream {
    type Item = Result<Bytes, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let next = ready!(self.recv.poll_recv(cx)).transpose();
        self.has_ended = !matches!(next, Some(Ok(_)));
        Poll::Ready(next)
    }
}

impl FusedStream for BytesStream {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl From<SendHalf> for BytesSink {
    fn from(send: SendHalf) -> Self {
        Self {
            send,
            held: Bytes::new(),
        }
    }
}

impl BytesSink {
    /// Gives the half back, with the item that it has yet to take. That is empty after a flush.
    pub fn into_parts(self) -> (SendHalf, Bytes) {
        (self.send, self.held)
    }
}

impl Sink<Bytes> for BytesSink {
    type Error = Error;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let Self { send, held } = self.get_mut();
        match held.is_empty() {
            true => Poll::Ready(Ok(())),
            false => send.poll_send(cx, held),
        }
    }

    fn start_send(mut self: Pin<&mut Self>, item: Bytes) -> Result<(), Error> {
        if !self.held.is_empty() {
            return Err(Error::misuse("the sink is not ready for another item"));
        }
        self.held = item;
        Ok(())
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        ready!(self.as_mut().poll_ready(cx))?;
        self.send
            .half
            .poll_shared(cx, |shared, cx, key| shared.flush(cx, key))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        ready!(self.as_mut().poll_ready(cx))?;
        self.send
            .half
            .poll_shared(cx, |shared, cx, key| shared.close(cx, key))
    }
}
