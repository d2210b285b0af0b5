//! Connections and streams on blocking sockets, with no async runtime. Each connection has two threads.
//!
//! ```
//! use sansmux::blocking::Blocking;
//! use sansmux::yamux::Config;
//! use std::io::{BufRead, Write};
//! use std::net::{TcpListener, TcpStream};
//! use std::time::Duration;
//!
//! let listener = TcpListener::bind("127.0.0.1:0")?;
//! let client = Blocking::client(TcpStream::connect(listener.local_addr()?)?, Config::default())?;
//! let config = Config::default().untrusted(&sansmux::Budget::new(64 << 20))?;
//! let mut server = Blocking::server(listener.accept()?.0, config)?;
//! server.set_timeout(Some(Duration::from_secs(30))); // its streams inherit this
//!
//! let mut outbound = client.open()?;
//! outbound.write_all(b"hello\n")?;
//! let mut line = String::new();
//! server.accept()?.expect("a stream").read_line(&mut line)?;
//! assert_eq!(line, "hello\n");
//! # Ok::<(), std::io::Error>(())
//! ```

mod connection;
mod duty;
#[cfg(feature = "http")]
mod http;
mod socket;
mod stream;
mod threads;
mod wait;

use std::ops::{Deref, DerefMut};
use std::sync::Weak;
use std::time::Duration;

pub use socket::Socket;

use crate::error::Error;
use threads::Threads;

/// A handle whose calls wait on the calling thread: a `Connection`, a `Stream` or a half, and with the feature `http` a
/// `Client`, a `Server` or a `PendingResponse`. Streams and halves have `Read`, `BufRead` and `Write`.
///
/// It derefs to the handle, which has the calls that never wait, such as `finish`, `reset` and `stats`. An async call that is
/// reached that way does nothing until it is polled, so run it with [`wait`](Self::wait). The rules for dropping, flushing
/// and closing are the handle's.
#[derive(Clone, Debug)]
#[doc(alias = "sync")]
pub struct Blocking<H> {
    handle: H,
    timeout: Option<Duration>,
    threads: Weak<Threads>,
    /// How many bytes it has read and written.
    moved: usize,
}

impl<H> Blocking<H> {
    /// Wraps a handle of any connection, also of one whose driver runs on an async runtime. It has no timeout.
    pub fn new(handle: H) -> Self {
        Self {
            handle,
            timeout: None,
            threads: Weak::new(),
            moved: 0,
        }
    }

    /// Sets how long each call may wait before it fails as `TimedOut`. That is a cancellation of the async call: a read or
    /// a write loses nothing, and can be tried again. Handles that this one gives out start with the same timeout.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Runs an async call of the handle, as in `stream.wait(async |it| it.recv_line(80).await)`.
    ///
    /// # Errors
    /// The call's own, and [`TimedOut`](crate::ErrorKind::TimedOut).
    pub fn wait<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut H) -> Result<T, Error>,
    ) -> Result<T, Error> {
        wait::for_future(self.timeout, call(&mut self.handle))
    }

    /// Gives the handle back.
    pub fn into_inner(self) -> H {
        self.handle
    }

    fn hand_out<T>(&self, handle: T) -> Blocking<T> {
        Blocking {
            handle,
            timeout: self.timeout,
            threads: self.threads.clone(),
            moved: 0,
        }
    }
}

impl<H> Deref for Blocking<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.handle
    }
}

impl<H> DerefMut for Blocking<H> {
    fn deref_mut(&mut self) -> &mut H {
        &mut self.handle
    }
}
