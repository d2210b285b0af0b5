//! What the handles need of threads, with `std` and without.

#[cfg(not(feature = "std"))]
pub(super) use bare::*;
#[cfg(feature = "std")]
pub(super) use threaded::*;

#[cfg(feature = "std")]
mod threaded {
    use std::sync::PoisonError;
    pub use std::sync::{Mutex, MutexGuard};
    pub use std::thread::ThreadId;

    std::thread_local! {
        /// Cached, because `thread::current` clones an `Arc` on each call.
        static THIS_THREAD: ThreadId = std::thread::current().id();
    }

    #[inline]
    pub fn this_thread() -> Option<ThreadId> {
        THIS_THREAD.try_with(|id| *id).ok()
    }

    /// Poisoning is ignored: only a caller's own buffer or destructor can panic under the lock, and that panic must
    /// not spread to the other streams.
    #[inline]
    pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.try_lock().unwrap_or_else(|failure| {
            drop(failure);
            lock_contended(mutex)
        })
    }

    /// A driver holds the lock for some microseconds at a time. That is longer than `Mutex` spins, and shorter than it
    /// takes to put a thread to sleep and wake it.
    #[cold]
    fn lock_contended<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        const TRIES: u32 = 48;
        const LONGEST_PAUSE: u32 = 16;
        for tries in 0..TRIES {
            (0..tries.min(LONGEST_PAUSE)).for_each(|_| std::hint::spin_loop());
            if let Ok(guard) = mutex.try_lock() {
                return guard;
            }
        }
        mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(not(feature = "std"))]
mod bare {
    pub use spin::mutex::{SpinMutex as Mutex, SpinMutexGuard as MutexGuard};

    pub type ThreadId = core::convert::Infallible;

    pub fn this_thread() -> Option<ThreadId> {
        None
    }

    #[inline]
    pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock()
    }
}
