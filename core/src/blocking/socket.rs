//! The sockets that two threads can use at once.

use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// A connected socket, from a `TcpStream` or a `UnixStream`. A connection takes over its timeouts and its blocking mode,
/// and on TCP sets `TCP_NODELAY`.
#[derive(Debug)]
pub struct Socket(Kind);

#[derive(Debug)]
enum Kind {
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
}

macro_rules! on_either {
    ($self:ident, |$socket:pat_param| $call:expr) => {
        match &$self.0 {
            Kind::Tcp(it) => {
                let $socket = it;
                $call
            }
            #[cfg(unix)]
            Kind::Unix(it) => {
                let $socket = it;
                $call
            }
        }
    };
}

impl From<TcpStream> for Socket {
    fn from(socket: TcpStream) -> Self {
        // A socket that refuses this is dead, which its first read or write reports.
        let _ = socket.set_nodelay(true);
        Self(Kind::Tcp(socket))
    }
}

#[cfg(unix)]
impl From<UnixStream> for Socket {
    fn from(socket: UnixStream) -> Self {
        Self(Kind::Unix(socket))
    }
}

impl Socket {
    pub(super) fn prepare(&self, write_timeout: Duration) -> io::Result<()> {
        on_either!(self, |it| it.set_nonblocking(false))?;
        on_either!(self, |it| it.set_write_timeout(Some(write_timeout)))?;
        self.set_read_timeout(None)
    }

    pub(super) fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        on_either!(self, |it| it.set_read_timeout(timeout))
    }

    pub(super) fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        on_either!(self, |mut it| it.read(buffer))
    }

    pub(super) fn write(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        on_either!(self, |mut it| it.write_vectored(slices))
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        on_either!(self, |it| it.shutdown(how))
    }
}
