//! Single steps of I/O between a transport and a machine.

use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};

use bytes::Buf;

use super::read_buffer::{Filled, ReadBuffer};
use super::transport::Transport;
use crate::Port;
use crate::batch::Batch;
use crate::machine::{Action, Machine};
use crate::time::Time;

/// At least the number of slices in a full batch, so that one write can take it all.
const MAX_SLICES: usize = 64;

/// The result of one read from the transport.
pub(crate) enum ReadOutcome<'a> {
    Bytes(Filled<'a>),
    End,
    Failure(io::Error),
}

/// The result of one write, flush or shutdown.
pub(crate) enum WriteOutcome {
    Written(Batch),
    Flushed,
    ShutDown,
    Failure(io::Error),
}

impl<'a> ReadOutcome<'a> {
    pub(crate) fn poll(
        transport: &mut impl Transport,
        buffer: &'a mut ReadBuffer,
        cx: &mut Context<'_>,
    ) -> Poll<Self> {
        let result = transport.poll_read(cx, buffer.space());
        Poll::Ready(Self::new(ready!(retry_interrupted(result, cx)), buffer))
    }

    /// For a read into the buffer's `space`.
    pub(crate) fn new(result: io::Result<usize>, buffer: &'a mut ReadBuffer) -> Self {
        match result {
            Ok(0) => Self::End,
            Ok(count) => Self::Bytes(buffer.filled(count)),
            Err(error) if is_missing_close_notify(&error) => Self::End,
            Err(error) => Self::Failure(error),
        }
    }

    /// The number of bytes read, or `None` at the end of input or on failure.
    pub(crate) fn len(&self) -> Option<usize> {
        match self {
            Self::Bytes(Filled::Borrowed(bytes)) => Some(bytes.len()),
            Self::Bytes(Filled::Shared(bytes, _)) => Some(bytes.len()),
            Self::End | Self::Failure(_) => None,
        }
    }

    /// Like [`report`](Self::report), as far as the port takes the bytes. Says how many that is.
    pub(crate) fn report_some(self, port: &mut Port, now: Time) -> usize {
        match self {
            Self::Bytes(Filled::Borrowed(bytes)) => port.receive_some(now, bytes),
            Self::Bytes(Filled::Shared(bytes, backing)) => {
                port.receive_some_shared(now, &bytes, backing)
            }
            end => {
                end.report(port, now);
                0
            }
        }
    }

    pub(crate) fn report(self, machine: &mut (impl Machine + ?Sized), now: Time) {
        match self {
            Self::Bytes(Filled::Borrowed(bytes)) => machine.receive(now, bytes),
            Self::Bytes(Filled::Shared(bytes, backing)) => {
                machine.receive_shared(now, bytes, backing);
            }
            Self::End => machine.receive_eof(),
            Self::Failure(error) => machine.read_failed(error.into()),
        }
    }
}

impl WriteOutcome {
    /// Performs `action`. When the transport is ready, takes the action and returns the outcome
    /// with the number of bytes written. Pending if there is no action.
    pub(crate) fn poll(
        transport: &mut impl Transport,
        action: &mut Option<Action>,
        cx: &mut Context<'_>,
    ) -> Poll<(Self, usize)> {
        let result = match action {
            None => return Poll::Pending,
            Some(Action::NeedWrite(batch)) => poll_write(transport, batch, cx),
            Some(Action::NeedFlush) => transport.poll_flush(cx).map_ok(|()| 0),
            Some(Action::NeedShutdown) => transport.poll_shutdown(cx).map_ok(|()| 0),
        };
        let result = ready!(retry_interrupted(result, cx));
        Poll::Ready(match (result, action.take()) {
            (Err(error), _) => (Self::Failure(error), 0),
            (Ok(count), Some(Action::NeedWrite(batch))) => (Self::Written(batch), count),
            (Ok(_), Some(Action::NeedShutdown)) => (Self::ShutDown, 0),
            (Ok(_), _) => (Self::Flushed, 0),
        })
    }

    pub(crate) fn report(self, machine: &mut (impl Machine + ?Sized), now: Time) {
        match self {
            Self::Written(batch) => machine.write_done(now, batch),
            Self::Flushed => machine.flush_done(now),
            Self::ShutDown => machine.shutdown_done(now),
            Self::Failure(error) => machine.write_failed(error.into()),
        }
    }
}

/// Many TLS peers omit `close_notify`. Treating that as the end of input allows no truncation
/// attack, because the framing shows which streams were cut off. An `UnexpectedEof` that wraps this
/// crate's own error, as from an unconfirmed lazy negotiation, is still a failure.
fn is_missing_close_notify(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
        && !error
            .get_ref()
            .is_some_and(|inner| inner.is::<crate::Error>())
}

fn poll_write(
    transport: &mut impl Transport,
    batch: &mut Batch,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    let first = batch.chunk();
    let count = ready!(if first.len() == batch.remaining() {
        transport.poll_write(cx, &[IoSlice::new(first)])
    } else {
        let mut slices = [IoSlice::new(&[]); MAX_SLICES];
        let filled = batch.chunks_vectored(&mut slices);
        transport.poll_write(cx, &slices[..filled])
    })?;
    if count == 0 {
        return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
    }
    batch.advance(count);
    Poll::Ready(Ok(count))
}

fn retry_interrupted<T>(result: Poll<io::Result<T>>, cx: &Context<'_>) -> Poll<io::Result<T>> {
    match result {
        Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
        result => result,
    }
}
