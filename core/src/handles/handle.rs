//! What the yamux and HTTP/2 connection handles have in common.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::ops::Deref;
use core::panic::AssertUnwindSafe;
use core::task::{Context, Poll, ready};
use core::time::Duration;

use super::multiplexer::Multiplexer;
use super::port::Port;
use super::shared::{Shared, State};
use super::stream::Stream;
use super::wakers::{Topic, WaiterId};
use crate::error::Error;
use crate::key::{ConnectionId, PingKey, StreamKey};

/// One clone of a public handle.
pub(super) struct Handle<M: Multiplexer> {
    owner: Arc<Owner<M>>,
    polled: Option<Box<Polled>>,
}

/// Shared by the clones of a public handle, so that it is dropped with the last of them.
pub(super) struct Owner<M: Multiplexer> {
    pub(super) shared: Arc<Shared<M>>,
    pub(super) id: ConnectionId,
}

/// What a clone's polled calls keep between polls.
#[derive(Default)]
struct Polled {
    /// At most one for each topic but `Incoming`.
    waiters: Vec<WaiterId>,
    acceptor: Option<WaiterId>,
    ping: Option<PingKey>,
    /// A stream that waits for the limit.
    opening: AssertUnwindSafe<Option<Stream>>,
    #[cfg(feature = "http")]
    opening_head: crate::http2::Headers,
    close_timeout: Option<Duration>,
}

type Accepted<S> = Poll<Result<Option<S>, Error>>;

impl<M: Multiplexer> Handle<M> {
    pub(super) fn new(machine: M) -> (Self, Port) {
        let id = machine.connection_id();
        let shared = Shared::new(machine);
        #[cfg(feature = "testing")]
        super::registry::register(&(shared.clone() as _));
        let port = Port::new(shared.clone());
        let owner = Arc::new(Owner { shared, id });
        (
            Self {
                owner,
                polled: None,
            },
            port,
        )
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

    /// Opens a stream with `open`, unless the connection takes none now.
    #[cfg(feature = "driver")]
    pub(super) fn open_if_room(
        &self,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Option<Result<Stream, Error>> {
        let key = self.shared.call(|state, _| {
            let key = takes_stream(&state.machine).then(|| open(&mut state.machine))?;
            Some(key.inspect(|_| state.users.add_stream()))
        })?;
        Some(key.map(|key| Stream::new(self.shared.clone(), key)))
    }

    /// Ready if [`open_if_room`](Self::open_if_room) would open a stream. Only the latest task to ask is woken.
    #[cfg(feature = "driver")]
    pub(super) fn poll_room(&self, cx: &Context<'_>) -> Poll<()> {
        self.shared.call(|state, deferred| {
            if takes_stream(&state.machine) {
                return Poll::Ready(());
            }
            deferred.register(&mut state.wakers.room, cx.waker());
            Poll::Pending
        })
    }

    /// Opens a stream and waits for the stream limit to admit it.
    pub(super) async fn open_in_turn(
        &self,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Result<Stream, Error> {
        let (mut stream, admitted) = self.open_withheld(open)?;
        if !admitted {
            poll_fn(|cx| stream.poll_admitted(cx)).await?;
        }
        Ok(stream)
    }

    /// [`open_in_turn`](Self::open_in_turn) as a poll. `open` is called unless a stream waits already.
    pub(super) fn poll_open(
        &mut self,
        cx: &mut Context<'_>,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Poll<Result<Stream, Error>> {
        let (mut stream, admitted) = match self.polled.as_mut().and_then(|it| it.opening.take()) {
            Some(waiting) => (waiting, false),
            None => self.open_withheld(open)?,
        };
        if admitted || stream.poll_admitted(cx)?.is_ready() {
            return Poll::Ready(Ok(stream));
        }
        *self.polled().opening = Some(stream);
        Poll::Pending
    }

    /// Like [`poll_open`](Self::poll_open), but a request that waits with another head gives up its turn.
    #[cfg(feature = "http")]
    pub(super) fn poll_request(
        &mut self,
        cx: &mut Context<'_>,
        head: crate::http2::Headers,
        open: fn(&mut M, crate::http2::Headers) -> Result<StreamKey, Error>,
    ) -> Poll<Result<Stream, Error>> {
        if let Some(polled) = self.polled.as_mut().filter(|it| it.opening_head != head) {
            *polled.opening = None;
        }
        let opened = self.poll_open(cx, |machine| open(machine, head.clone()));
        if opened.is_pending() {
            self.polled().opening_head = head;
        }
        opened
    }

    /// Waits for `accept` to return a stream.
    pub(super) async fn accept(
        &self,
        mut accept: impl FnMut(&mut M) -> Accepted<StreamKey>,
    ) -> Result<Option<Stream>, Error> {
        let accepted = self
            .shared
            .wait(Topic::Incoming, |state| count_accepted(state, &mut accept));
        Ok(accepted.await?.map(|key| self.with_halves(key)))
    }

    /// This clone stays among the waiters for the next call, which a busy server would otherwise join for each request.
    #[inline]
    pub(super) fn poll_accept(
        &mut self,
        cx: &Context<'_>,
        accept: impl FnOnce(&mut M) -> Accepted<StreamKey>,
    ) -> Accepted<Stream> {
        let id = &mut self.polled.get_or_insert_default().acceptor;
        let accepted = self.owner.shared.call(|state, deferred| {
            let accepted = count_accepted(state, accept);
            if accepted.is_pending() {
                let id = *id.get_or_insert_with(|| state.wakers.join(Topic::Incoming));
                deferred.register(&mut state.wakers.waiter(id).waker, cx.waker());
            }
            accepted
        });
        accepted.map_ok(|key| key.map(|key| self.with_halves(key)))
    }

    pub(super) async fn ping(&self) -> Result<Duration, Error> {
        let ping = self.shared.with_machine(M::ping);
        self.shared
            .wait(Topic::Pong, |state| state.machine.pong(ping))
            .await
    }

    pub(super) fn poll_ping(&mut self, cx: &Context<'_>) -> Poll<Result<Duration, Error>> {
        let ping = &mut self.polled.get_or_insert_default().ping;
        let ping = *ping.get_or_insert_with(|| self.owner.shared.with_machine(M::ping));
        let pong = ready!(self.poll_topic(cx, Topic::Pong, |state| state.machine.pong(ping)));
        self.polled().ping = None;
        Poll::Ready(pong)
    }

    pub(super) async fn closed(&self) -> Result<(), Error> {
        self.shared.wait(Topic::Closed, outcome).await
    }

    pub(super) fn poll_closed(&mut self, cx: &Context<'_>) -> Poll<Result<(), Error>> {
        self.poll_topic(cx, Topic::Closed, outcome)
    }

    pub(super) fn poll_close(
        &mut self,
        cx: &Context<'_>,
        timeout: Duration,
    ) -> Poll<Result<(), Error>> {
        // Each `close` wakes the driver, which may be this very task.
        if self.polled().close_timeout.replace(timeout) != Some(timeout) {
            self.shared.with_machine(|machine| machine.close(timeout));
        }
        self.poll_closed(cx)
    }

    /// Polls a call. If it is pending, the topic's next event wakes the task that has last polled this clone for it.
    pub(super) fn poll_topic<T>(
        &mut self,
        cx: &Context<'_>,
        topic: Topic,
        poll: impl FnOnce(&mut State<M>) -> Poll<T>,
    ) -> Poll<T> {
        let waiters = &mut self.polled.get_or_insert_default().waiters;
        let index = waiters.iter().position(|id| id.topic() == topic);
        let mut id = index.map(|index| waiters.swap_remove(index));
        let result = self.owner.shared.poll_topic(cx, topic, &mut id, poll);
        waiters.extend(id);
        result
    }

    /// A stream that has to wait is withheld until its opener has seen the admission, so that cancelling sends nothing.
    fn open_withheld(
        &self,
        open: impl FnOnce(&mut M) -> Result<StreamKey, Error>,
    ) -> Result<(Stream, bool), Error> {
        self.open(|machine| {
            let key = open(machine)?;
            if machine.admitted(key).is_pending() {
                machine.withhold(key, true);
            }
            Ok(key)
        })
    }

    #[inline]
    fn with_halves(&self, key: StreamKey) -> Stream {
        Stream::new(self.shared.clone(), key)
    }

    fn polled(&mut self) -> &mut Polled {
        self.polled.get_or_insert_default()
    }
}

#[inline]
fn count_accepted<M>(
    state: &mut State<M>,
    accept: impl FnOnce(&mut M) -> Accepted<StreamKey>,
) -> Accepted<StreamKey> {
    let accepted = accept(&mut state.machine);
    if matches!(accepted, Poll::Ready(Ok(Some(_)))) {
        state.users.add_stream();
    }
    accepted
}

#[cfg(feature = "driver")]
fn takes_stream(machine: &impl Multiplexer) -> bool {
    machine.has_room_to_open() && machine.draining().is_pending()
}

fn outcome<M: Multiplexer>(state: &mut State<M>) -> Poll<Result<(), Error>> {
    state.machine.outcome().map_or(Poll::Pending, Poll::Ready)
}

impl<M: Multiplexer> Deref for Handle<M> {
    type Target = Owner<M>;

    fn deref(&self) -> &Owner<M> {
        &self.owner
    }
}

impl<M: Multiplexer> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self {
            owner: self.owner.clone(),
            polled: None,
        }
    }
}

impl<M: Multiplexer> Drop for Handle<M> {
    fn drop(&mut self) {
        for id in self
            .polled
            .iter()
            .flat_map(|it| it.waiters.iter().chain(&it.acceptor))
        {
            self.shared.leave(*id);
        }
        self.polled = None;
    }
}

impl<M: Multiplexer> Drop for Owner<M> {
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
/// Handle<$session>`.
macro_rules! connection_methods {
    ($session:ty) => {
        /// Puts handles on a machine that has no streams yet, for an I/O loop of your own. Nothing moves until that runs
        /// the port.
        pub fn with_port(session: $session) -> (Self, $crate::Port) {
            let (handle, port) = Handle::new(session);
            (Self { handle }, port)
        }

        /// The connection's number for logs.
        pub fn id(&self) -> $crate::ConnectionId {
            self.handle.id
        }

        /// Sends a ping and gives the round-trip time.
        ///
        /// # Errors
        /// If the connection ends first.
        ///
        /// # Cancel safety
        /// Cancelling is safe. The ping may still be sent.
        pub async fn ping(&self) -> Result<core::time::Duration, $crate::Error> {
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
        #[doc(alias("graceful_shutdown", "GOAWAY"))]
        pub async fn close(&self, timeout: core::time::Duration) -> Result<(), $crate::Error> {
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

        /// Whether the connection takes no new streams: the peer has sent GOAWAY, this end is closing, the ids are used
        /// up, or it is over. Running streams may go on.
        #[doc(alias = "GOAWAY")]
        pub fn is_draining(&self) -> bool {
            self.handle
                .shared
                .with_machine(|machine| machine.draining().is_ready())
        }

        /// Waits until [`is_draining`](Self::is_draining) is true, and gives the reason.
        ///
        /// # Cancel safety
        /// Cancelling changes nothing.
        #[doc(alias = "GOAWAY")]
        pub async fn draining(&self) -> $crate::Error {
            let topic = $crate::handles::wakers::Topic::Draining;
            self.handle
                .shared
                .wait(topic, |state| state.machine.draining())
                .await
        }

        /// [`draining`](Self::draining) as a poll.
        pub fn poll_draining(&mut self, cx: &mut Context<'_>) -> Poll<$crate::Error> {
            let topic = $crate::handles::wakers::Topic::Draining;
            self.handle
                .poll_topic(cx, topic, |state| state.machine.draining())
        }

        /// [`ping`](Self::ping) as a poll. The first call sends the ping, and so does the first after a result.
        ///
        /// # Errors
        /// As for [`ping`](Self::ping).
        pub fn poll_ping(
            &mut self,
            cx: &mut Context<'_>,
        ) -> Poll<Result<core::time::Duration, $crate::Error>> {
            self.handle.poll_ping(cx)
        }

        /// [`close`](Self::close) as a poll. The timeout counts from the first call.
        ///
        /// # Errors
        /// As for [`close`](Self::close).
        pub fn poll_close(
            &mut self,
            cx: &mut Context<'_>,
            timeout: core::time::Duration,
        ) -> Poll<Result<(), $crate::Error>> {
            self.handle.poll_close(cx, timeout)
        }

        /// [`closed`](Self::closed) as a poll.
        ///
        /// # Errors
        /// As for [`close`](Self::close).
        pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), $crate::Error>> {
            self.handle.poll_closed(cx)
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
