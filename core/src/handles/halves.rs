//! The two directions of a stream.

use core::fmt;
use core::future::poll_fn;
use core::task::{Context, Poll};

use bytes::{BufMut, Bytes};

use super::any_shared::{AnyShared, HotCalls};
use super::multiplexer::Multiplexer;
use super::wakers::Side;
use crate::error::Error;
use crate::key::StreamKey;

/// A half yields once after this many consecutive ready results, so that its task cannot starve the
/// driver.
const MAX_READY_STREAK: u8 = 128;

/// The sending direction of a [`Stream`](crate::Stream).
///
/// Dropping it after [`finish`](Self::finish) lets its bytes drain. Dropping it before that still
/// sends them, and then resets the stream in both directions.
#[derive(Debug)]
#[must_use = "dropping it unfinished resets the stream"]
#[doc(alias = "SendStream")]
pub struct SendHalf {
    pub(super) half: Half,
}

/// The receiving direction of a [`Stream`](crate::Stream).
///
/// Dropping it discards what has arrived and what still arrives. The send half goes on. Once that is finished
/// too, a peer that has not finished gets a reset: at once on HTTP/2, and on yamux when both halves are dropped and
/// 64 KiB more have come or [`linger`](crate::yamux::Config::linger) has passed.
///
/// It has one reader at a time, so no two can take each other's bytes. Reads in turn compile:
///
/// ```
/// async fn in_turn(mut half: sansmux::RecvHalf) {
///     let line = half.recv_line(80).await;
///     let word = half.recv_exact(4).await;
/// }
/// ```
///
/// Two at once do not:
///
/// ```compile_fail,E0499
/// async fn at_once(mut half: sansmux::RecvHalf) {
///     let line = half.recv_line(80);
///     let word = half.recv_exact(4).await;
///     line.await;
/// }
/// ```
#[derive(Debug)]
#[doc(alias("RecvStream", "body"))]
pub struct RecvHalf {
    pub(super) half: Half,
    /// The slice that `poll_fill_buf` last returned. Its bytes stay in the machine until they are
    /// consumed.
    pub(super) lent: Bytes,
    /// `Body::poll_frame` has returned the last frame.
    #[cfg(feature = "http")]
    pub(super) is_past_trailers: bool,
    /// Dropping this half before the end of the body cancels the request. Set for a `ClientService`
    /// response, whose caller holds no send half.
    #[cfg(feature = "http")]
    pub(super) cancels_at_drop: bool,
    /// This is the body of a request with `expect: 100-continue`, and it has not been read yet.
    #[cfg(feature = "http")]
    pub(super) expects_continue: bool,
}

/// What the send half and the receive half have in common. Dropping it releases that half.
pub(super) struct Half {
    pub(super) shared: AnyShared,
    pub(super) key: StreamKey,
    side: Side,
    ready_streak: u8,
}

/// Creates both halves of a stream. The caller must have counted them with `Users::add_stream`.
#[inline]
pub(super) fn halves(shared: AnyShared, key: StreamKey) -> (SendHalf, RecvHalf) {
    let half = |shared, side| Half {
        shared,
        key,
        side,
        ready_streak: 0,
    };
    let send = SendHalf {
        half: half(shared.clone(), Side::Send),
    };
    (send, RecvHalf::new(half(shared, Side::Recv)))
}

impl Half {
    /// A second handle, which keeps the half from being released when this one is dropped.
    #[cfg(feature = "http")]
    pub(super) fn twin(&self) -> Self {
        self.shared
            .call(|state, _| state.users.twins.push((self.key, self.side)));
        Self {
            shared: self.shared.clone(),
            ..*self
        }
    }

    /// Makes a session call that cannot be pending.
    #[inline]
    pub(super) fn call<R>(&self, call: impl FnOnce(&mut dyn Multiplexer, StreamKey) -> R) -> R {
        self.shared.with_machine(|machine| call(machine, self.key))
    }

    /// Polls a session call. If it is pending, this half's next event wakes the task.
    #[inline]
    pub(super) fn poll<R>(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnOnce(&mut dyn Multiplexer, StreamKey) -> Poll<R>,
    ) -> Poll<R> {
        let side = self.side;
        self.poll_shared(cx, |shared, cx, key| {
            shared.poll_half(cx, key, side, |machine| call(machine, key))
        })
    }

    /// Polls a call that takes the lock itself, as the [`HotCalls`] do.
    #[inline]
    pub(super) fn poll_shared<R>(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnOnce(&(dyn HotCalls + 'static), &Context<'_>, StreamKey) -> Poll<R>,
    ) -> Poll<R> {
        if self.ready_streak == MAX_READY_STREAK {
            self.ready_streak = 0;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let result = call(&*self.shared, cx, self.key);
        if result.is_ready() {
            self.ready_streak += 1;
        } else {
            self.ready_streak = 0;
        }
        result
    }
}

impl Drop for Half {
    fn drop(&mut self) {
        self.shared.release(self.key, self.side);
    }
}

impl fmt::Debug for Half {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.key)
    }
}

impl SendHalf {
    pub(super) fn send_half(&mut self) -> &mut Self {
        self
    }

    pub(super) fn any_half(&self) -> &Half {
        &self.half
    }
}

impl RecvHalf {
    #[inline]
    pub(super) fn new(half: Half) -> Self {
        Self {
            half,
            lent: Bytes::new(),
            #[cfg(feature = "http")]
            is_past_trailers: false,
            #[cfg(feature = "http")]
            cancels_at_drop: false,
            #[cfg(feature = "http")]
            expects_continue: false,
        }
    }

    pub(super) fn recv_half(&mut self) -> &mut Self {
        self
    }

    pub(super) fn any_half(&self) -> &Half {
        &self.half
    }

    /// Awaits one of the session's buffered reads.
    pub(super) fn read_with<R>(
        &mut self,
        mut read: impl FnMut(&mut dyn Multiplexer, StreamKey) -> Poll<R>,
    ) -> impl Future<Output = R> {
        poll_fn(move |cx| {
            self.start_read();
            self.half.poll(cx, &mut read)
        })
    }

    /// Must precede every read: it drops the `lent` view, which the read would make stale, and
    /// sends 100 (Continue) if the client waits for it.
    #[inline]
    pub(super) fn start_read(&mut self) {
        self.forget_lent();
        #[cfg(feature = "http")]
        if self.expects_continue {
            self.send_continue();
        }
    }

    #[inline]
    pub(super) fn forget_lent(&mut self) {
        if !self.lent.is_empty() {
            self.lent = Bytes::new();
        }
    }

    #[inline]
    pub(super) fn read_into(
        &mut self,
        cx: &mut Context<'_>,
        into: &mut dyn BufMut,
    ) -> Poll<Result<usize, Error>> {
        if !into.has_remaining_mut() {
            return Poll::Ready(Ok(0));
        }
        self.start_read();
        self.half
            .poll_shared(cx, |shared, cx, key| shared.read(cx, key, into))
    }

    #[inline]
    pub(super) fn next_piece(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        self.start_read();
        self.half
            .poll_shared(cx, |shared, cx, key| shared.recv(cx, key))
    }
}
