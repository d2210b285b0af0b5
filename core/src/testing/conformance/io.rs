use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use futures_io::{AsyncRead, AsyncWrite};

/// Small and odd, so that writes are short and often wait.
const CAPACITY: usize = 4093;

/// What [`check_wrapper`](super::check_wrapper) hands to an adapter: one end of an in-memory pipe
/// with futures-io's traits, which works on any executor and thread.
///
/// Like TLS, it keeps written bytes until a flush or until later writes push them out. Only
/// `poll_close` and its drop end the peer's input.
#[derive(Debug)]
pub struct Io {
    incoming: Arc<Direction>,
    outgoing: Arc<Direction>,
}

#[derive(Debug, Default)]
struct Direction(Mutex<Buffers>);

#[derive(Debug, Default)]
struct Buffers {
    unflushed: VecDeque<u8>,
    readable: VecDeque<u8>,
    is_closed: bool,
    /// The reader's and the writer's.
    wakers: [Option<Waker>; 2],
}

const READER: usize = 0;
const WRITER: usize = 1;

impl Io {
    pub(super) fn pair() -> (Self, Self) {
        let there = Arc::<Direction>::default();
        let back = Arc::<Direction>::default();
        let end = |incoming, outgoing| Self { incoming, outgoing };
        (end(back.clone(), there.clone()), end(there, back))
    }
}

impl Direction {
    /// Keeps the waker of a call that is pending, and wakes the other side if anything changed for it.
    fn poll<T>(
        &self,
        side: usize,
        waker: &Waker,
        call: impl FnOnce(&mut Buffers) -> Poll<T>,
    ) -> Poll<T> {
        let mut buffers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = (buffers.readable.len(), buffers.is_closed);
        let result = call(&mut buffers);
        buffers.wakers[side] = result.is_pending().then(|| waker.clone());
        let has_changed = before != (buffers.readable.len(), buffers.is_closed);
        let other = buffers.wakers[1 - side].take_if(|_| has_changed);
        drop(buffers);
        if let Some(other) = other {
            other.wake();
        }
        result
    }

    fn close(&self, side: usize) {
        let _ = self.poll(side, Waker::noop(), |buffers| {
            buffers.is_closed = true;
            Poll::Ready(())
        });
    }
}

impl Buffers {
    fn pass_on(&mut self) -> io::Result<()> {
        if self.is_closed {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let count = self.unflushed.len().min(CAPACITY - self.readable.len());
        self.readable.extend(self.unflushed.drain(..count));
        Ok(())
    }
}

impl AsyncRead for Io {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        self.incoming.poll(READER, cx.waker(), |buffers| {
            if buffers.readable.is_empty() && !buffers.is_closed {
                return Poll::Pending;
            }
            Poll::Ready(buffers.readable.read(buffer))
        })
    }
}

impl AsyncWrite for Io {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.outgoing.poll(WRITER, cx.waker(), |buffers| {
            if buffers.is_closed || buffers.unflushed.len() == CAPACITY {
                buffers.pass_on()?;
            }
            match CAPACITY - buffers.unflushed.len() {
                0 => Poll::Pending,
                room => Poll::Ready(io::Write::write(
                    &mut buffers.unflushed,
                    &data[..data.len().min(room)],
                )),
            }
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing.poll(WRITER, cx.waker(), |buffers| {
            if !buffers.unflushed.is_empty() {
                buffers.pass_on()?;
            }
            if buffers.unflushed.is_empty() {
                Poll::Ready(Ok(()))
            } else {
                Poll::Pending
            }
        })
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.as_mut()
            .poll_flush(cx)
            .map_ok(|()| self.outgoing.close(WRITER))
    }
}

impl Drop for Io {
    fn drop(&mut self) {
        self.outgoing.close(WRITER);
        self.incoming.close(READER);
    }
}
