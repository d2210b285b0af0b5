//! The buffered reads of a stream and of its receive half.

use bytes::Bytes;

use super::halves::RecvHalf;
use super::stream::Stream;
use crate::error::Error;

macro_rules! buffered_reads {
    ($($handle:ty),*) => {$(
        /// Buffered reads. They work for messages that are larger than the window, and can be mixed
        /// with every other read.
        impl $handle {
            /// What is there, but at most `limit` bytes, without a copy. `None` is the peer's finish.
            ///
            /// # Errors
            /// As for [`recv`](Self::recv).
            ///
            /// # Cancel safety
            /// Nothing is consumed if this is cancelled or fails.
            pub async fn recv_up_to(&mut self, limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().read_with(|machine, key| machine.recv_up_to(key, limit)).await
            }

            /// Exactly `count` bytes. Check a count that comes from the peer first: it is the only limit.
            /// Between messages, an empty [`peek(1)`](Self::peek) tells a clean end.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the answer is whole.
            /// [`UnexpectedEnd`](crate::ErrorKind::UnexpectedEnd) if the peer finishes with fewer.
            ///
            /// # Cancel safety
            /// Nothing is consumed if this is cancelled or fails.
            pub async fn recv_exact(&mut self, count: usize) -> Result<Bytes, Error> {
                self.recv_half().read_with(|machine, key| machine.recv_exact(key, count)).await
            }

            /// Up to `limit` bytes that come before `delimiter`, which is consumed too. `None` is the peer's
            /// finish with nothing left.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the answer is whole.
            /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past the limit,
            /// [`UnexpectedEnd`](crate::ErrorKind::UnexpectedEnd) for a rest with no delimiter, and
            /// [`Misuse`](crate::ErrorKind::Misuse) if the delimiter is empty.
            ///
            /// # Cancel safety
            /// Nothing is consumed if this is cancelled or fails.
            pub async fn recv_until(&mut self, delimiter: &[u8], limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().read_with(|machine, key| machine.recv_until(key, delimiter, limit)).await
            }

            /// The next line of up to `limit` bytes, without its `\n` or `\r\n`, which the last one need not
            /// have. `None` is the peer's finish with nothing left.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the answer is whole.
            /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past the limit.
            ///
            /// # Cancel safety
            /// Nothing is consumed if this is cancelled or fails.
            pub async fn recv_line(&mut self, limit: usize) -> Result<Option<Bytes>, Error> {
                self.recv_half().read_with(|machine, key| machine.recv_line(key, limit)).await
            }

            /// All bytes up to the peer's finish, which are at most `limit`.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the answer is whole.
            /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past the limit.
            ///
            /// # Cancel safety
            /// Nothing is consumed if this is cancelled or fails.
            pub async fn recv_to_end(&mut self, limit: usize) -> Result<Bytes, Error> {
                self.recv_half().read_with(|machine, key| machine.recv_to_end(key, limit)).await
            }

            /// The next `count` bytes, which stay in the stream. There are fewer only at the peer's finish.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the answer is whole.
            ///
            /// # Cancel safety
            /// Cancelling loses nothing.
            pub async fn peek(&mut self, count: usize) -> Result<Bytes, Error> {
                self.recv_half().read_with(|machine, key| machine.peek(key, count)).await
            }

            /// Drops up to `limit` bytes and then `delimiter`. `false` means that the peer finished first.
            ///
            /// # Errors
            /// If the stream is reset or the connection lost before the delimiter.
            /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past the limit, and
            /// [`Misuse`](crate::ErrorKind::Misuse) if the delimiter is empty.
            ///
            /// # Cancel safety
            /// Bytes are dropped as they come, and stay dropped if this fails or is cancelled. Those that may
            /// be the start of the delimiter are kept, so a second call finds it.
            pub async fn skip_through(&mut self, delimiter: &[u8], mut limit: usize) -> Result<bool, Error> {
                self.recv_half().read_with(|machine, key| machine.skip_through(key, delimiter, &mut limit)).await
            }
        }
    )*};
}

buffered_reads!(Stream, RecvHalf);
