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
    incoming: Arc<Way>,
    outgoing: Arc<Way>,
}

#[derive(Debug, Default)]
struct Way(Mutex<Bytes>);

#[derive(Debug, Default)]
struct Bytes {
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
        let (there, back) = (Arc::<Way>::default(), Arc::<Way>::default());
        let end = |incoming, outgoing| Self { incoming, outgoing };
        (end(back.clone(), there.clone()), end(there, back))
    }
}

impl Way {
    /// Keeps the waker of a call that is pending, and wakes the other side if anything changed for it.
    fn poll<T>(
        &self,
        side: usize,
        waker: &Waker,
        call: impl FnOnce(&mut Bytes) -> Poll<T>,
    ) -> Poll<T> {
        let mut bytes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = (bytes.readable.len(), bytes.is_closed);
        let result = call(&mut bytes);
        bytes.wakers[side] = result.is_pending().then(|| waker.clone());
        let has_changed = before != (bytes.readable.len(), bytes.is_closed);
        let other = bytes.wakers[1 - side].take_if(|_| has_changed);
        drop(bytes);
        other.into_iter().for_each(Waker::wake);
        result
    }

    fn close(&self, side: usize) {
        let _ = self.poll(side, Waker::noop(), |bytes| {
            bytes.is_closed = true;
            Poll::Ready(())
        });
    }
}

impl Bytes {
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
        self.incoming.poll(READER, cx.waker(), |bytes| {
            if bytes.readable.is_empty() && !bytes.is_closed {
                return Poll::Pending;
            }
            Poll::Ready(bytes.readable.read(buffer))
        })
    }
}

impl AsyncWrite for Io {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.outgoing.poll(WRITER, cx.waker(), |bytes| {
            if bytes.is_closed || bytes.unflushed.len() == CAPACITY {
                bytes.pass_on()?;
            }
            match CAPACITY - bytes.unflushed.len() {
                0 => Poll::Pending,
                room => Poll::Ready(io::Write::write(
                    &mut bytes.unflushed,
                    &data[..data.len().min(room)],
                )),
            }
        })
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outgoing.poll(WRITER, cx.waker(), |bytes| {
            if !bytes.unflushed.is_empty() {
                bytes.pass_on()?;
            }
            if bytes.unflushed.is_empty() {
                Poll::Ready(Ok(()))
            } else {
                Poll::Pending
            }
        })
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        (self.as_mut().poll_flush(cx)).map_ok(|()| self.outgoing.close(WRITER))
    }
}

impl Drop for Io {
    fn drop(&mut self) {
        self.outgoing.close(WRITER);
        self.incoming.close(READER);
    }
}
