//! Stream halves as HTTP bodies.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};

use super::incoming::to_trailers;
use super::outgoing::from_trailers;
use crate::error::Error;
use crate::handles::multiplexer::Multiplexer;
use crate::handles::{RecvHalf, SendHalf, Stream};
use crate::key::StreamKey;

impl SendHalf {
    /// [`finish`](Self::finish), with `trailers` behind the queued bytes.
    ///
    /// # Errors
    /// [`Misuse`](crate::ErrorKind::Misuse) if they are malformed, the half is finished or the stream
    /// is not an HTTP message, and as for [`finish`](Self::finish).
    pub fn finish_with_trailers(&mut self, trailers: HeaderMap) -> Result<(), Error> {
        let trailers = from_trailers(&trailers);
        self.half
            .call(|machine, key| machine.http_finish_with_trailers(key, trailers))
    }
}

impl RecvHalf {
    /// The peer's trailers, if it sent any. Ask once a read has given the end of the body.
    ///
    /// # Errors
    /// If the peer has not finished its HTTP message.
    pub fn trailers(&self) -> Result<Option<HeaderMap>, Error> {
        self.half
            .call(|machine, key| machine.http_trailers(key)?.map(to_trailers).transpose())
    }

    /// Tells the client to send the body (RFC 9110, 10.1.1).
    #[cold]
    pub(in crate::handles) fn send_continue(&mut self) {
        self.expects_continue = false;
        self.half
            .call(|machine, key| machine.http_send_continue(key));
    }
}

impl Stream {
    /// [`finish`](Self::finish), with `trailers` behind the queued bytes.
    ///
    /// # Errors
    /// As for [`SendHalf::finish_with_trailers`].
    pub fn finish_with_trailers(&mut self, trailers: HeaderMap) -> Result<(), Error> {
        self.send_half().finish_with_trailers(trailers)
    }

    /// The peer's trailers, if it sent any. Ask once a read has given the end of the body.
    ///
    /// # Errors
    /// As for [`RecvHalf::trailers`].
    pub fn trailers(&self) -> Result<Option<HeaderMap>, Error> {
        self.recv.trailers()
    }
}

impl Body for RecvHalf {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if self.is_past_trailers {
            return Poll::Ready(None);
        }
        if let Some(piece) = ready!(self.poll_recv(cx))? {
            return Poll::Ready(Some(Ok(Frame::data(piece))));
        }
        self.is_past_trailers = true;
        Poll::Ready(
            self.trailers()?
                .map(|trailers| Ok(Frame::trailers(trailers))),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.is_past_trailers
            || self.half.call(|machine, key| {
                matches!(machine.lend(key), Poll::Ready(Ok(None)))
                    && matches!(machine.http_trailers(key), Ok(None))
            })
    }

    /// Exact only if the head stated a length or the body has ended. Given any other length, a
    /// proxy would send `content-length` to an HTTP/1 peer and lose the trailers.
    fn size_hint(&self) -> SizeHint {
        self.half
            .call(unread_length)
            .or_else(|| self.is_end_stream().then_some(0))
            .map_or_else(SizeHint::new, SizeHint::with_exact)
    }
}

impl Drop for RecvHalf {
    fn drop(&mut self) {
        if self.cancels_at_drop {
            self.half.call(|machine, key| {
                let is_unfinished = machine.http_trailers(key).is_err();
                if is_unfinished {
                    machine.reset(key, None);
                }
            });
        }
    }
}

/// How much of a body of stated length the application has yet to read.
fn unread_length(machine: &mut dyn Multiplexer, key: StreamKey) -> Option<u64> {
    let length = machine.http_body_length(key)?;
    let stats = machine.stream_stats(key)?;
    Some(length.saturating_sub(stats.bytes_received) + stats.queued_to_read)
}
