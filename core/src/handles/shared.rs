//! The lock that a port and its handles share.

use alloc::sync::Arc;
use core::future::poll_fn;
use core::task::{Context, Poll};
use core::time::Duration;

use super::deferred::Deferred;
use super::lock::{Mutex, MutexGuard, lock, this_thread};
use super::multiplexer::Multiplexer;
use super::wakers::{Side, Topic, WaiterId, Wakers};
use crate::key::StreamKey;

/// The connection's lock. No I/O, wake or waker drop happens while it is held.
pub(super) struct Shared<M: ?Sized>(Mutex<Locked<M>>);

struct Locked<M: ?Sized> {
    /// Empty whenever the lock is free. It is stored here so that its allocation is reused.
    deferred: Deferred,
    state: State<M>,
}

pub(super) struct State<M: ?Sized> {
    pub(super) wakers: Wakers,
    pub(super) users: Users,
    pub(super) machine: M,
}

/// Counts the handles that keep a connection open.
pub(super) struct Users {
    /// One for each stream half, plus one for all clones of the connection handle.
    count: usize,
    close_timeout: Duration,
    /// The clones of the port, with the last of which the connection is aborted.
    pub(super) ports: usize,
    /// The halves that have a second handle, and are released with the last of the two.
    #[cfg(feature = "http")]
    pub(super) twins: alloc::vec::Vec<(StreamKey, Side)>,
}

impl<M: Multiplexer> Shared<M> {
    pub(super) fn new(machine: M) -> Arc<Self> {
        let state = State {
            wakers: Wakers::default(),
            users: Users {
                count: 1,
                close_timeout: machine.needs().close_timeout,
                ports: 0,
                #[cfg(feature = "http")]
                twins: alloc::vec::Vec::new(),
            },
            machine,
        };
        let deferred = Deferred::default();
        Arc::new(Self(Mutex::new(Locked { deferred, state })))
    }
}

impl<M: Multiplexer + ?Sized> Shared<M> {
    /// Runs `call` under the lock, then wakes the tasks that it has unblocked.
    #[inline]
    pub(super) fn call<R>(&self, call: impl FnOnce(&mut State<M>, &mut Deferred) -> R) -> R {
        let mut locked = self.lock();
        let Locked { deferred, state } = &mut *locked;
        let result = call(state, deferred);
        state.machine.notify(&mut state.wakers, deferred);
        unlock(locked);
        result
    }

    #[inline]
    pub(super) fn with_machine<R>(&self, call: impl FnOnce(&mut M) -> R) -> R {
        self.call(|state, _| call(&mut state.machine))
    }

    /// Polls a call on a stream half. If it is pending, that half's next event wakes the task.
    #[inline]
    pub(super) fn poll_half<R>(
        &self,
        cx: &Context<'_>,
        key: StreamKey,
        side: Side,
        poll: impl FnOnce(&mut M) -> Poll<R>,
    ) -> Poll<R> {
        self.call(|state, deferred| {
            let result = poll(&mut state.machine);
            if result.is_pending() {
                deferred.register(state.wakers.half(key, side), cx.waker());
            }
            result
        })
    }

    /// Like [`call`](Self::call), but collects the wakers in the driver's own `deferred`, so that
    /// the driver can pace them.
    #[inline]
    pub(super) fn drive(
        &self,
        deferred: &mut Deferred,
        call: impl FnOnce(&mut State<M>, &mut Deferred),
    ) {
        let state = &mut self.lock().state;
        call(state, deferred);
        state.machine.notify(&mut state.wakers, deferred);
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, Locked<M>> {
        lock(&self.0)
    }

    /// Waits until `poll` is ready, trying it again at each event of the topic.
    pub(super) async fn wait<T>(
        &self,
        topic: Topic,
        mut poll: impl FnMut(&mut State<M>) -> Poll<T>,
    ) -> T {
        let mut guard = WaiterGuard {
            shared: self,
            id: None,
        };
        poll_fn(|cx| self.poll_topic(cx, topic, &mut guard.id, &mut poll)).await
    }

    /// Polls a call. If it is pending, the topic's next event wakes the task, which is the waiter `id` until it leaves.
    #[inline]
    pub(super) fn poll_topic<T>(
        &self,
        cx: &Context<'_>,
        topic: Topic,
        id: &mut Option<WaiterId>,
        poll: impl FnOnce(&mut State<M>) -> Poll<T>,
    ) -> Poll<T> {
        self.call(|state, deferred| {
            let result = poll(state);
            if result.is_pending() {
                let id = *id.get_or_insert_with(|| state.wakers.join(topic));
                deferred.register(&mut state.wakers.waiter(id).waker, cx.waker());
            } else if let Some(id) = id.take() {
                state.wakers.leave(id, deferred);
            }
            result
        })
    }

    /// Removes the driver's waker, so that no call wakes it until it registers again.
    pub(super) fn clear_driver_waker(&self) {
        self.call(|state, deferred| deferred.discard(state.wakers.driver.take()));
    }

    /// Records that the driver has yielded. Calls on this thread do not wake it until its next
    /// poll.
    pub(super) fn mark_driver_yielded(&self) {
        let thread = this_thread();
        self.lock().state.wakers.yielded_on = thread;
    }

    pub(super) fn leave(&self, id: WaiterId) {
        self.call(|state, deferred| state.wakers.leave(id, deferred));
    }

    pub(super) fn abort(&self, reason: &str) {
        self.call(|state, deferred| {
            state.machine.abort(reason);
            state.wakers.wake_all(Topic::Closed, deferred);
        });
    }
}

/// Removes a waiter from its topic when the waiting future is dropped.
struct WaiterGuard<'a, M: Multiplexer + ?Sized> {
    shared: &'a Shared<M>,
    id: Option<WaiterId>,
}

impl<M: Multiplexer + ?Sized> Drop for WaiterGuard<'_, M> {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.shared.leave(id);
        }
    }
}

impl Users {
    /// Counts the two halves of a new stream.
    pub(super) fn add_stream(&mut self) {
        self.count += 2;
    }

    /// Removes one user, and starts a graceful close if it was the last.
    pub(super) fn remove(&mut self, machine: &mut (impl Multiplexer + ?Sized)) {
        self.count -= 1;
        if self.count == 0 {
            machine.close(self.close_timeout);
        }
    }
}

/// Releases the lock, then wakes or drops the deferred wakers.
#[inline]
fn unlock<M: ?Sized>(locked: MutexGuard<'_, Locked<M>>) {
    if locked.deferred.has_wakers {
        unlock_and_run(locked);
    }
}

#[inline(never)]
fn unlock_and_run<M: ?Sized>(mut locked: MutexGuard<'_, Locked<M>>) {
    if let Some((waker, is_wake)) = locked.deferred.take_only() {
        drop(locked);
        if is_wake {
            waker.wake();
        }
    } else {
        let mut all = core::mem::take(&mut locked.deferred);
        drop(locked);
        all.run_all();
    }
}
