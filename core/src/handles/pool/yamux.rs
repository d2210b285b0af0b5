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

/// yamux connections to one target, which open streams as one. Clones share them. `http::Pool` is the same for HTTP/2.
///
/// It connects on demand, adds a connection when the others are at their stream limit, replaces one that is going
/// away, closes idle ones, and backs off while the target is down. [`PoolConfig`] has the numbers. The peer's own
/// streams are refused.
///
/// When the last clone is dropped, each connection closes gracefully behind its streams.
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
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}
