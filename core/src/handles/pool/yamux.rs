//! The pool of yamux connections.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use super::{PoolConfig, PoolHandle, Pooled, Turn};
use crate::driver::{AnyClock, Clock, Spawner, Task};
use crate::error::Error;
use crate::handles::handle::Handle;
use crate::handles::{Connection, Stream};
use crate::key::StreamKey;
use crate::yamux::Session;

/// A closing peer sends its GoAway last, so until then refusals are the only sign. One may be the application's.
const REFUSALS_OF_A_CLOSING_PEER: u32 = 3;

/// yamux connections to one target, which open streams as one. Clones share them. `http::Pool` is the same for HTTP/2.
///
/// It connects on demand, adds a connection when the others are at their stream limit, replaces one that is going
/// away, closes idle ones, and backs off while the target is down. [`PoolConfig`] has the numbers. The peer's own
/// streams are refused.
///
/// A closing yamux server refuses streams before it says that it is going away, unless it has
/// [`early_go_away`](crate::yamux::Config::early_go_away). So the pool also replaces a connection that has refused three
/// streams in a row. The streams that meet a close fail, and yamux cannot tell whether the server has seen them: send
/// them again only if a repeat is harmless.
///
/// When the last clone is dropped, each connection closes gracefully behind its streams.
///
/// Here `runtime` stands for yours. On tokio, `dial` wraps a new socket in `sansmux_tokio::tcp`, and the clock is
/// `sansmux_tokio::Clock::new()`.
///
/// ```
/// use sansmux::{Clock, Connection, Pool, PoolConfig, yamux::Config};
///
/// # mod runtime { pub fn spawn(_: impl Future + Send + 'static) {} }
/// # async fn example<T: sansmux::Transport + Send + 'static>(
/// #     dial: fn() -> std::future::Ready<std::io::Result<T>>,
/// #     clock: impl Clock + Clone + Send + Sync + 'static,
/// # ) -> std::io::Result<()> {
/// let driver_clock = clock.clone();
/// let connect = async move || Ok(Connection::client(dial().await?, driver_clock.clone(), Config::default()));
/// let (pool, keeper) = Pool::new(PoolConfig::default(), connect, clock, |task| _ = runtime::spawn(task));
/// runtime::spawn(keeper);
///
/// let mut stream = pool.open().await?;
/// stream.send("hello".into()).await?;
/// stream.finish()?;
/// let answer = stream.recv_to_end(1 << 20).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[doc(alias = "reconnect")]
pub struct Pool(Arc<PoolHandle<Session>>);

impl Pool {
    /// Makes a pool, and the future that keeps its connections. Spawn that: nothing connects until it is polled. It ends
    /// when the pool is closed or dropped, and is `Send` if `connect` is.
    ///
    /// `connect` gives what [`Connection::client`] does, and `spawn` starts each driver.
    pub fn new<D: Future + Send + 'static>(
        config: PoolConfig,
        connect: impl AsyncFnMut() -> io::Result<(Connection, D)>,
        clock: impl Clock + Clone + Send + Sync + 'static,
        spawn: impl Fn(Task) + Send + Sync + 'static,
    ) -> (Self, impl Future<Output = ()>) {
        let (clock, spawner) = (AnyClock::new(clock), Spawner::new(spawn));
        let (pool, keeper) = PoolHandle::new(config, connect, |it| it.handle, clock, spawner);
        (Self(pool), keeper)
    }

    /// Opens a stream, waiting its turn if no connection has room. A stream that fails later is not opened again.
    ///
    /// # Errors
    /// [`TimedOut`](crate::ErrorKind::TimedOut) after `wait_timeout`, and
    /// [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past `max_waiting_opens`. The text says why there was no stream,
    /// and the `source` is the latest failure to connect. [`Closed`](crate::ErrorKind::Closed) after
    /// [`close`](Self::close). All are safe to retry.
    ///
    /// # Cancel safety
    /// Cancelling gives up the turn, or resets the stream if it has just been opened.
    pub async fn open(&self) -> Result<Stream, Error> {
        self.0.open(&Arc::new(()), &mut Turn::default()).await
    }

    /// Fails the waiting callers, and closes every connection as [`Connection::close`] does.
    ///
    /// # Errors
    /// The first error of those closes.
    ///
    /// # Cancel safety
    /// Once this has been polled, the close goes on even if the future is dropped.
    pub async fn close(&self, timeout: Duration) -> Result<(), Error> {
        self.0.close(timeout).await
    }
}

impl Pooled for Session {
    type Request = ();

    fn open_for(&mut self, (): &()) -> Result<StreamKey, Error> {
        self.try_open()
    }

    fn poll_greeting(handle: &mut Handle<Self>, cx: &Context<'_>) -> Poll<Result<(), Error>> {
        handle.poll_ping(cx).map_ok(drop)
    }

    fn is_refusing(handle: &Handle<Self>) -> bool {
        handle.shared.with_machine(|it| it.refusals_in_a_row) >= REFUSALS_OF_A_CLOSING_PEER
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
