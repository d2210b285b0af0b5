//! Runs [`sansmux`] on async-std. Streams have async-std's I/O traits as they are.
//!
//! async-std is discontinued (RUSTSEC-2025-0052). This adapter is complete, for programs that still
//! use it; new ones are better served by `sansmux-smol` or `sansmux-tokio`.
//!
//! ```no_run
//! use sansmux::{Connection, yamux::Config};
//!
//! # async fn dial() -> std::io::Result<()> {
//! let socket = async_std::net::TcpStream::connect("127.0.0.1:4000").await?;
//! let (transport, clock) = (sansmux_async_std::tcp(socket)?, sansmux_async_std::Clock::new());
//! let (connection, driver) = Connection::client(transport, clock, Config::default());
//! async_std::task::spawn(driver);
//!
//! let stream = connection.open().await?;
//! # Ok(())
//! # }
//! ```

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;
use std::{fmt, io};

use async_std::net::TcpStream;
#[cfg(unix)]
use async_std::os::unix::net::UnixStream;
use sansmux::{FuturesIo, Time};

/// A transport over anything with async-std's I/O traits: a TLS stream, say, or a pipe.
///
/// Closing one of async-std's sockets sends no FIN. [`tcp`] makes up for that; over a wrapped socket,
/// add [`FuturesIo::shutdown_with`].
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
    let transport = transport(socket).vectored();
    Ok(transport.shutdown_with(|socket| socket.shutdown(Shutdown::Write)))
}

/// A transport over a Unix socket.
#[cfg(unix)]
pub fn unix(socket: UnixStream) -> FuturesIo<UnixStream> {
    transport(socket).shutdown_with(|socket| socket.shutdown(Shutdown::Write))
}

type Sleep = Pin<Box<dyn Future<Output = ()> + Send + Sync>>;

/// The system's monotonic clock, with a timer on async-std's reactor.
pub struct Clock {
    origin: Instant,
    timer: Option<(Time, Sleep)>,
}

impl Clock {
    /// A clock that counts from now.
    pub fn new() -> Self {
        Self {
            origin: Instant::now(),
            timer: None,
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
        let running = self
            .timer
            .take()
            .filter(|(set_for, _)| *set_for == deadline);
        let (_, mut sleep) = running.unwrap_or_else(|| {
            let wait = deadline.duration_since(self.now());
            (deadline, Box::pin(async_std::task::sleep(wait)))
        });
        let result = sleep.as_mut().poll(cx);
        if result.is_pending() {
            self.timer = Some((deadline, sleep));
        }
        result
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock")
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
