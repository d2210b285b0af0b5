//! The secured connection below a muxer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use futures_io::{AsyncRead, AsyncWrite};

pub(crate) struct Transport<T> {
    io: T,
    is_flushed: Arc<AtomicBool>,
}

/// Shows whether a [`Transport`] may hold bytes back, once a driver owns it.
pub(crate) struct FlushWatch(Arc<AtomicBool>);

impl<T> Transport<T> {
    pub(crate) fn new(io: T) -> (Self, FlushWatch) {
        let is_flushed = Arc::new(AtomicBool::new(true));
        let watch = FlushWatch(is_flushed.clone());
        (Self { io, is_flushed }, watch)
    }
}

impl FlushWatch {
    pub(crate) fn is_flushed(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> sansmux::Transport for Transport<T> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }

    /// Noise and TLS gather writes into records, so to join the slices first would be one more copy.
    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.is_flushed.store(false, Ordering::Relaxed);
        let mut total = 0;
        for slice in slices {
            match Pin::new(&mut self.io).poll_write(cx, slice)? {
                Poll::Ready(count) if count == slice.len() => total += count,
                Poll::Ready(count) => return Poll::Ready(Ok(total + count)),
                Poll::Pending if total == 0 => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        Poll::Ready(Ok(total))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.io).poll_flush(cx))?;
        self.is_flushed.store(true, Ordering::Relaxed);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_close(cx)
    }

    fn is_vectored(&self) -> bool {
        true
    }
}
