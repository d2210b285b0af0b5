//! A transport that shows the watcher what passes.

use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use sansmux::Transport;

use crate::world::World;

pub struct Tap {
    pub world: Rc<World>,
    pub side: usize,
    pub inner: Box<dyn Transport>,
    /// What a negotiation read too much.
    pub surplus: Bytes,
}

impl Tap {
    fn output<T>(&self, call: &str, result: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        self.world.watcher.borrow_mut().senders[self.side].is_waiting = result.is_pending();
        if result.is_ready() {
            self.world.progress(call);
        }
        result
    }
}

impl Transport for Tap {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut count = self.surplus.len().min(buffer.len());
        self.surplus.copy_to_slice(&mut buffer[..count]);
        if count == 0 {
            count = ready!(self.inner.poll_read(cx, buffer))?;
        }
        self.world.progress("the transport's read");
        self.world
            .watcher
            .borrow_mut()
            .read(self.side, &buffer[..count]);
        Poll::Ready(Ok(count))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = self.inner.poll_write(cx, slices);
        let count = ready!(self.output("the transport's write", result))?;
        let note = |effect| {
            self.world
                .note(self.side, format_args!("    -> {effect:?}"))
        };
        let mut left = count;
        for slice in slices {
            let written = &slice[..left.min(slice.len())];
            left -= written.len();
            self.world.watcher.borrow_mut().write(
                self.side,
                written,
                self.world.sim.elapsed(),
                note,
            );
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = self.inner.poll_flush(cx);
        ready!(self.output("the transport's flush", result))?;
        self.world.watcher.borrow_mut().senders[self.side].flush();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let unflushed = self.world.watcher.borrow().senders[self.side].unflushed();
        assert_eq!(unflushed, 0, "bytes are unflushed at the shutdown");
        self.inner.poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.inner.is_vectored()
    }
}
