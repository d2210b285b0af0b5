//! Runs [`sansmux`] on smol. Streams have smol's I/O traits as they are.
//!
//! ```no_run
//! use sansmux::{Connection, yamux::Config};
//!
//! # async fn dial() -> std::io::Result<()> {
//! let socket = smol::net::TcpStream::connect("127.0.0.1:4000").await?;
//! let (transport, clock) = (sansmux_smol::tcp(socket)?, sansmux_smol::Clock::new());
//! let (connection, driver) = Connection::client(transport, clock, Config::default());
//! smol::spawn(driver).detach(); // dropping the task would abort the connection
//!
//! let stream = connection.open().await?;
//! # Ok(())
//! # }
//! ```

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use async_io::Timer;
use async_net::TcpStream;
use sansmux::{FuturesIo, Time};

/// A transport over anything with smol's I/O traits: a TLS stream, say, or a pipe.
///
/// Closing a bare `Async<TcpStream>` sends no FIN. Convert it with `into()` for [`tcp`], or add
/// [`FuturesIo::shutdown_with`].
pub fn transport<T>(io: T) -> FuturesIo<T>
where
    FuturesIo<T>: sansmux::Transport,
{
    FuturesIo::new(io)
}

/// A transport over TCP, with `TCP_NODELAY` set. On Linux `TCP_NOTSENT_LOWAT` is set too, so that
/// unsent bytes wait where a short message can still pass them.
///
/// # Errors
/// None at present. An option that cannot be set is skipped, and the driver reports a dead socket.
pub fn tcp(socket: TcpStream) -> io::Result<FuturesIo<TcpStream>> {
    // macOS refuses options on a socket that its peer has reset, which must not end an accept loop.
    let _ = socket.set_nodelay(true);
    // Some sandboxes lack the option, which costs only latency.
    #[cfg(any(target_os = "android", target_os = "linux"))]
    let _ = socket2::SockRef::from(&socket).set_tcp_notsent_lowat(128 * 1024);
    Ok(transport(socket).vectored())
}

/// A transport over a Unix socket.
#[cfg(unix)]
pub fn unix(socket: async_net::unix::UnixStream) -> FuturesIo<async_net::unix::UnixStream> {
    transport(socket)
}

/// The system's monotonic clock, with a timer on smol's reactor.
#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    timer: Timer,
    set_for: Option<Time>,
}

impl Clock {
    /// A clock that counts from now.
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            timer: Timer::never(),
            set_for: None,
        }
    }
}

/// A clone keeps the same time, and has a timer of its own.
impl Clone for Clock {
    fn clone(&self) -> Self {
        Self {
            origin: self.origin,
            ..Self::new()
        }
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new()
    }
}

impl sansmux::Clock for Clock {
    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        if self.set_for.replace(deadline) != Some(deadline) {
            let at = (self.origin).checked_add(Duration::from_nanos(deadline.as_nanos()));
            self.timer = at.map_or_else(Timer::never, Timer::at);
        }
        // A timer fires once, and a deadline that has come stays come.
        Pin::new(&mut self.timer)
            .poll(cx)
            .map(|_| self.set_for = None)
    }
}
