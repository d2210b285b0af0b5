//! Many connections to one target, used as one. The logic is here for both wires.
//!
//! A caller opens its stream itself if a connection has room and nobody waits. Otherwise it joins the
//! line, and the keeper opens the stream for it.

mod backoff;
mod config;
mod keeper;
mod line;
mod yamux;

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(feature = "http")]
pub(super) use backoff::Backoff;
pub use config::PoolConfig;
pub(super) use line::Turn;
pub use yamux::Pool;

use self::keeper::Keeper;
use self::line::Line;
use super::handle::Handle;
use super::multiplexer::Multiplexer;
use super::stream::Stream;
use crate::driver::{AnyClock, Spawner};
use crate::error::{Error, ErrorKind};
use crate::key::StreamKey;

/// A session that a pool can hold.
pub(super) trait Pooled: Multiplexer + Sized {
    /// What a stream is opened with.
    type Request: Send + Sync + 'static;

    fn open_for(&mut self, request: &Self::Request) -> Result<StreamKey, Error>;

    /// Ready once the peer has shown that it speaks the protocol, and has told its stream limit if it has one.
    fn poll_greeting(handle: &mut Handle<Self>, cx: &Context<'_>) -> Poll<Result<(), Error>>;

    /// Whether the peer seems to take no more streams, though it has not said so.
    fn is_refusing(_: &Handle<Self>) -> bool {
        false
    }
}

/// What the clones of a public pool share. Dropping it ends the keeper.
pub(super) struct PoolHandle<M: Pooled> {
    line: Arc<Line<M>>,
    pub(super) clock: AnyClock,
    #[cfg(feature = "http")]
    pub(super) spawner: Spawner,
}

impl<M: Pooled> PoolHandle<M> {
    pub(super) fn new<H, D>(
        config: PoolConfig,
        connect: impl AsyncFnMut() -> io::Result<(H, D)>,
        to_handle: fn(H) -> Handle<M>,
        clock: AnyClock,
        spawner: Spawner,
    ) -> (Arc<Self>, impl Future<Output = ()>)
    where
        D: Future + Send + 'static,
    {
        let line = Arc::new(Line::new(config));
        let keeper = Keeper::new(line.clone(), clock.clone());
        let pool = Self {
            line,
            clock,
            #[cfg(feature = "http")]
            spawner: spawner.clone(),
        };
        (Arc::new(pool), keeper.run(connect, to_handle, spawner))
    }

    #[cfg(feature = "http")]
    pub(super) fn config(&self) -> &PoolConfig {
        &self.line.config
    }

    /// Opens a stream on a connection that has room, or else waits in line.
    pub(super) async fn open(
        &self,
        request: &Arc<M::Request>,
        turn: &mut Turn,
    ) -> Result<Stream, Error> {
        match self.line.try_open(request, turn) {
            Some(opened) => opened,
            None => self.line.wait(request, turn, self.clock.clone()).await,
        }
    }

    pub(super) async fn close(&self, timeout: Duration) -> Result<(), Error> {
        let mut outcome = Ok(());
        for connection in self.line.close(closed(), timeout) {
            outcome = outcome.and(connection.closed().await);
        }
        outcome
    }
}

impl<M: Pooled> Drop for PoolHandle<M> {
    fn drop(&mut self) {
        self.line.close(closed(), Duration::MAX);
    }
}

fn closed() -> Error {
    Error::local(ErrorKind::Closed, "the pool is closed")
}
