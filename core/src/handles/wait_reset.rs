//! Waiting for a stream to fail.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll};

use super::any_shared::AnyShared;
use super::halves::Half;
use super::wakers::{Topic, WaiterId};
use crate::error::Error;

/// The future of [`Stream::wait_reset`](crate::Stream::wait_reset).
///
/// It gives the cause when either end resets the stream or its connection is lost. It gives `None`
/// when there is no reset left to wait for: both ends have finished, or both halves are dropped. It
/// keeps neither the stream nor the connection open, and dropping it changes nothing.
#[must_use = "a future does nothing unless it is polled"]
pub struct WaitReset {
    shared: AnyShared,
    id: WaiterId,
}

impl WaitReset {
    pub(super) fn new(half: &Half) -> Self {
        let id = half.shared.call(|state, _| {
            let id = state.wakers.join(Topic::Reset(half.key));
            if let Poll::Ready(ended) = state.machine.ended(half.key) {
                state.wakers.waiter(id).result = Some(ended.err());
            }
            id
        });
        Self {
            shared: half.shared.clone(),
            id,
        }
    }
}

impl Future for WaitReset {
    type Output = Option<Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Error>> {
        self.shared.call(|state, deferred| {
            let waiter = state.wakers.waiter(self.id);
            if waiter.result.is_none() {
                deferred.register(&mut waiter.waker, cx.waker());
            }
            waiter.result.clone().map_or(Poll::Pending, Poll::Ready)
        })
    }
}

impl Drop for WaitReset {
    fn drop(&mut self) {
        self.shared.leave(self.id);
    }
}

impl fmt::Debug for WaitReset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WaitReset").field(&self.id).finish()
    }
}
