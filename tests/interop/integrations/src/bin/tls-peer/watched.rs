//! A transport that notes what a TLS stream did, to show that a transfer met what it is meant to test.

use std::cell::Cell;
use std::io::{self, IoSlice};
use std::task::{Context, Poll};

use sansmux::Transport;

#[derive(Debug, Default)]
pub struct Seen {
    /// The socket and the TLS buffer were both full.
    write_waited: Cell<bool>,
    /// The TLS buffer held bytes that a write had reported as taken.
    flush_waited: Cell<bool>,
    /// rustls gives the end of input for nothing else.
    close_notify: Cell<bool>,
}

impl Seen {
    pub fn is_everything(&self) -> bool {
        self.write_waited.get() && self.flush_waited.get() && self.close_notify.get()
    }
}

pub struct Watched<'a>(pub Box<dyn Transport>, pub &'a Seen);

fn note(flag: &Cell<bool>, happened: bool) {
    flag.set(flag.get() || happened);
}

impl Transport for Watched<'_> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let result = self.0.poll_read(cx, buffer);
        note(&self.1.close_notify, matches!(result, Poll::Ready(Ok(0))));
        result
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let result = self.0.poll_write(cx, slices);
        note(&self.1.write_waited, result.is_pending());
        result
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let result = self.0.poll_flush(cx);
        note(&self.1.flush_waited, result.is_pending());
        result
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.0.is_vectored()
    }
}
