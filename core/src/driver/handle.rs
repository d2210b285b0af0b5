//! What the yamux and HTTP/2 connection handles have in common.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::multiplexer::Multiplexer;
use super::run::Driver;
use super::shared::Shared;
use super::stream::Stream;
use super::transport::{Clock, Transport};
use super::wakers::Topic;
use crate::error::Error;
use crate::key::StreamKey;
use crate::settings::Settings;

/// Shared by the clones of a public handle, so that it is dropped with the last of them.
pub(super) struct Handle<M: Multiplexer> {
    pub(super) shared: Arc<Shared<M>>,
}

impl<M: Multiplexer> Handle<M> {
    pub(super) fn start<T: Transport, C: Clock>(
        machine: M,
        settings: &Settings,
        transport: T,
        clock: C,
    ) -> (Arc<Self>, Driver<T, C>) {
        let shared = Shared::new(machine, settings.close_timeout);
        let driver = Driver::new(shared.clone(), transport, clock, settings);
        (Arc::new(Self { shared }), driver)
    }

    /// Opens a stream with `open`. The flag is true if the stream limit has admitted it already.
    pub(super) fn open(
        &self,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Result<(Stream, bool), Error> {
        let (key, admitted) = self.shared.call(|state, _| {
            let key = open(&mut state.machine)?;
            state.users.add_stream();
            Ok::<_, Error>((key, state.machine.admitted(key).is_ready()))
        })?;
        Ok((Stream::new(self.shared.clone(), key), admitted))
    }

    /// Opens a stream and waits for the stream limit to admit it. A waiting stream is withheld
    /// until this future has seen the admission, so that cancelling it sends nothing.
    pub(super) async fn open_in_turn(
        &self,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Result<Stream, Error> {
        let (mut stream, admitted) = self.open(|machine| {
            let key = open(machine)?;
            if machine.admitted(key).is_pending() {
                machine.withhold(key, true);
            }
            Ok(key)
        })?;
        if !admitted {
            stream.admitted().await?;
        }
        Ok(stream)
    }

    /// Waits for `accept` to return a stream. `T` is the request head on HTTP/2, and `()` on yamux.
    pub(super) async fn accept<T>(
        &self,
        mut accept: impl FnMut(&mut M) -> Poll<Result<Option<(StreamKey, T)>, Error>>,
    ) -> Result<Option<(Stream, T)>, Error> {
        let accepted = self.shared.wait(Topic::Incoming, |state| {
            let accepted = accept(&mut state.machine);
            if matches!(accepted, Poll::Ready(Ok(Some(_)))) {
                state.users.add_stream();
            }
            accepted
        });
        let with_halves = |(key, extra)| (Stream::new(self.shared.clone(), key), extra);
        Ok(accepted.await?.map(with_halves))
    }

    pub(super) async fn ping(&self) -> Result<Duration, Error> {
        let ping = self.shared.with_machine(M::ping);
        self.shared
            .wait(Topic::Pong, |state| state.machine.pong(ping))
            .await
    }

    pub(super) async fn closed(&self) -> Result<(), Error> {
        let outcome = self.shared.wait(Topic::Closed, |state| {
            state.machine.outcome().map_or(Poll::Pending, Poll::Ready)
        });
        outcome.await
    }
}

impl<M: Multiplexer> Drop for Handle<M> {
    fn drop(&mut self) {
        self.shared.call(|state, _| {
            // No handle is left to open or accept streams. Existing streams get no deadline until
            // their last half is dropped.
            state.machine.close(Duration::MAX);
            state.users.remove(&mut state.machine);
        });
    }
}

/// Defines the methods that every public connection handle has. The handle needs a field `handle:
/// Arc<Handle<_>>`.
macro_rules! connection_methods {
    () => {
        /// Sends a ping and gives the round-trip time.
        ///
        /// # Errors
        /// If the connection ends first.
        ///
        /// # Cancel safety
        /// Cancelling is safe. The ping may still be sent.
        pub async fn ping(&self) -> Result<std::time::Duration, $crate::Error> {
            self.handle.ping().await
        }

        /// Closes gracefully: new streams are refused, running ones get `timeout` to end, and then the
        /// transport is flushed and shut down. Await this before your program exits, or what is still queued is
        /// lost. The driver keeps the time, so it has to be running.
        ///
        /// `Ok` means that the peer has answered a ping behind the last byte or closed the transport cleanly, and
        /// that no loss is known. Only the peer's answer shows that its application has read a stream.
        ///
        /// # Errors
        /// [`CutOff`](crate::ErrorKind::CutOff) if a stream was still unfinished at the deadline, if the peer
        /// gave neither sign by then, or if a stream that you had dropped was given up or refused, at any time.
        /// Or the connection's failure.
        ///
        /// # Cancel safety
        /// Once this has been polled, the close goes on even if the future is dropped.
        pub async fn close(&self, timeout: std::time::Duration) -> Result<(), $crate::Error> {
            self.handle
                .shared
                .with_machine(|machine| machine.close(timeout));
            self.closed().await
        }

        /// Waits for the connection to end, without making it end.
        ///
        /// # Errors
        /// As for [`close`](Self::close).
        ///
        /// # Cancel safety
        /// Cancelling changes nothing.
        pub async fn closed(&self) -> Result<(), $crate::Error> {
            self.handle.closed().await
        }

        /// Ends the connection at once, with nothing more written. Bytes that have arrived stay readable.
        pub fn abort(&self) {
            self.handle.shared.abort("the application asked for it");
        }

        /// The connection's counters.
        pub fn stats(&self) -> $crate::ConnectionStats {
            self.handle.shared.with_machine(|machine| machine.stats())
        }
    };
}

pub(super) use connection_methods;
