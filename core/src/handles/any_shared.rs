//! A connection with its session type erased, as the driver and the stream halves hold it.

use alloc::sync::Arc;
use core::ops::Deref;
use core::task::{Context, Poll};

use bytes::{BufMut, Bytes};

use super::multiplexer::Multiplexer;
use super::shared::Shared;
use super::wakers::Side;
use crate::error::Error;
use crate::key::StreamKey;

pub(super) type AnyShared = Arc<dyn HotCalls>;

type Answer<T> = Poll<Result<T, Error>>;

/// The calls that every message makes, compiled for each session type with the lock included. Locking a
/// `Shared<dyn Multiplexer>`, as all other calls do through [`Deref`], works out its layout at run time, which
/// would cost a small message a twentieth of its instructions.
pub(super) trait HotCalls: Send + Sync {
    fn erased(&self) -> &Shared<dyn Multiplexer>;
    #[cfg(feature = "driver")]
    fn write(&self, cx: &Context<'_>, key: StreamKey, data: &[u8]) -> Answer<usize>;
    fn send(&self, cx: &Context<'_>, key: StreamKey, data: &mut Bytes) -> Answer<()>;
    fn flush(&self, cx: &Context<'_>, key: StreamKey) -> Answer<()>;
    /// Finishes the send half and flushes it.
    fn close(&self, cx: &Context<'_>, key: StreamKey) -> Answer<()>;
    fn read(&self, cx: &Context<'_>, key: StreamKey, into: &mut dyn BufMut) -> Answer<usize>;
    fn recv(&self, cx: &Context<'_>, key: StreamKey) -> Answer<Option<Bytes>>;
    /// Releases a half whose handle is being dropped.
    fn release(&self, key: StreamKey, side: Side);
}

impl Deref for dyn HotCalls {
    type Target = Shared<dyn Multiplexer>;

    fn deref(&self) -> &Self::Target {
        self.erased()
    }
}

impl<M: Multiplexer> HotCalls for Shared<M> {
    fn erased(&self) -> &Shared<dyn Multiplexer> {
        self
    }

    #[cfg(feature = "driver")]
    fn write(&self, cx: &Context<'_>, key: StreamKey, data: &[u8]) -> Answer<usize> {
        self.poll_half(cx, key, Side::Send, |machine| machine.write(key, data))
    }

    fn send(&self, cx: &Context<'_>, key: StreamKey, data: &mut Bytes) -> Answer<()> {
        self.poll_half(cx, key, Side::Send, |machine| machine.send(key, data))
    }

    fn flush(&self, cx: &Context<'_>, key: StreamKey) -> Answer<()> {
        self.poll_half(cx, key, Side::Send, |machine| machine.flush(key))
    }

    fn close(&self, cx: &Context<'_>, key: StreamKey) -> Answer<()> {
        self.poll_half(cx, key, Side::Send, |machine| {
            machine.finish(key)?;
            machine.flush(key)
        })
    }

    fn read(&self, cx: &Context<'_>, key: StreamKey, into: &mut dyn BufMut) -> Answer<usize> {
        self.poll_half(cx, key, Side::Recv, |machine| machine.read(key, into))
    }

    fn recv(&self, cx: &Context<'_>, key: StreamKey) -> Answer<Option<Bytes>> {
        self.poll_half(cx, key, Side::Recv, |machine| machine.recv(key))
    }

    fn release(&self, key: StreamKey, side: Side) {
        self.call(|state, deferred| {
            #[cfg(feature = "http")]
            if let Some(index) = state.users.twins.iter().position(|it| *it == (key, side)) {
                state.users.twins.swap_remove(index);
                return;
            }
            deferred.discard(state.wakers.half(key, side).take());
            match side {
                Side::Send => state.machine.release_send(key),
                Side::Recv => state.machine.release_recv(key),
            }
            // A stale key raises no more events, so a `WaitReset` on it must be resolved here.
            if state.wakers.has_reset_waiters() && state.machine.stream_stats(key).is_none() {
                state.wakers.resolve_reset(key, None, deferred);
            }
            state.users.remove(&mut state.machine);
        });
    }
}
