//! A transport that is not `Send`, for the driver on an executor of one thread.

use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use sansmux::Transport;
use smol::Async;

/// A socket that the rest of its thread may hold too, to read its addresses, say.
#[derive(Debug)]
pub struct LocalTcp(pub Rc<Async<TcpStream>>);

impl LocalTcp {
    /// Registers a connected socket with the reactor.
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self(Rc::new(Async::new(socket)?)))
    }

    /// Repeats `attempt` until it does not block, or `readiness` has promised a wake.
    fn poll_io(
        &self,
        cx: &mut Context<'_>,
        readiness: impl Fn(&Async<TcpStream>, &mut Context<'_>) -> Poll<io::Result<()>>,
        mut attempt: impl FnMut(&TcpStream) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        loop {
            match attempt(self.0.get_ref()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(readiness(&self.0, cx))?;
                }
                result => return Poll::Ready(result),
            }
        }
    }
}

impl Transport for LocalTcp {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Async::poll_readable, |mut tcp| tcp.read(buffer))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_io(cx, Async::poll_writable, |mut tcp| {
            tcp.write_vectored(slices)
        })
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.get_ref().shutdown(Shutdown::Write))
    }

    fn is_vectored(&self) -> bool {
        true
    }
}
