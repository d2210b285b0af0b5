//! The buffered reads of a stream and of its receive half.

use std::future::poll_fn;
use std::task::Poll;

use bytes::Bytes;

use super::halves::RecvHalf;
use super::multiplexer::Multiplexer;
use super::stream::Stream;
use crate::error::Error;
use crate::key::StreamKey;

impl RecvHalf {
    fn wait<T>(
        &mut self,
        mut read: impl FnMut(&mut dyn Multiplexer, StreamKey) -> Poll<T>,
    ) -> impl Future<Output = T> {
        poll_fn(move |cx| self.poll_take(cx, &mut read))
    }
}

macro_rules! buffered_reads {
    ($($handle:ty),*) => {$(
        /// Each of these reads is the [`Streams`](crate::Streams) method of its name, and has its
        /// errors. All but [`skip_through`](Self::skip_through) consume nothing if they fail or are
        /// cancelled. They work for messages that are larger than the window.
        impl $handle {
            /// What is there, but at most `limit` bytes, without a copy. `None` is the peer's finish.
            pub async fn recv_up_to(&mut self, limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().wait(|machine, key| machine.recv_up_to(key, limit)).await
            }

            /// Exactly `count` bytes. Check a count that comes from the peer first: it is the only limit.
            pub async fn recv_exact(&mut self, count: usize) -> Result<Bytes, Error> {
                self.recv_half().wait(|machine, key| machine.recv_exact(key, count)).await
            }

            /// The bytes before `delimiter`, which is consumed too. `None` is the peer's finish with
            /// nothing left.
            pub async fn recv_until(&mut self, delimiter: &[u8], limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().wait(|machine, key| machine.recv_until(key, delimiter, limit)).await
            }

            /// The next line without its `\n` or `\r\n`, which the last one need not have. `None` is the
            /// peer's finish with nothing left.
            pub async fn recv_line(&mut self, limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().wait(|machine, key| machine.recv_line(key, limit)).await
            }

            /// All bytes up to the peer's finish.
            pub async fn recv_to_end(&mut self, limit: usize) -> Result<Bytes, Error> {
                self.recv_half().wait(|machine, key| machine.recv_to_end(key, limit)).await
            }

            /// The next `count` bytes, which stay in the stream. There are fewer only at the peer's finish.
            pub async fn peek(&mut self, count: usize) -> Result<Bytes, Error> {
                self.recv_half().wait(|machine, key| machine.peek(key, count)).await
            }

            /// Drops up to `limit` bytes and then `delimiter`. `false` means that the peer finished first.
            ///
            /// Bytes are dropped as they come, and stay dropped if this fails or is cancelled. Those that may
            /// be the start of the delimiter are kept, so a second call finds it.
            pub async fn skip_through(&mut self, delimiter: &[u8], mut limit: usize) -> Result<bool, Error> {
                self.recv_half().wait(|machine, key| machine.skip_through(key, delimiter, &mut limit)).await
            }
        }
    )*};
}

buffered_reads!(Stream, RecvHalf);
