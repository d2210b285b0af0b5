//! A count of bytes that connections share.

use alloc::sync::Arc;
use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

/// A limit on the heap that any number of connections hold together, on either wire and on any thread. Clones
/// share it.
///
/// Give it to each connection's `Config`, with `untrusted` or `budget`. Whatever the peers do, the connections then
/// hold no more than the limit, plus 16 KiB each.
///
/// A slow peer is kept while there is room. As room shrinks, windows stop growing and writers wait sooner. When
/// there is none, the connections above their fair share have new streams refused and their largest stalled ones
/// reset, with an error that names the budget.
///
/// What your own code allocates is extra. A `Bytes` that waits to be sent is yours too, but it counts when streams are
/// refused or reset, unless it is over a sixteenth of the budget. Send larger bodies in pieces.
///
/// ```
/// use sansmux::{Budget, http2, yamux};
///
/// let budget = Budget::new(256 << 20);
/// let for_http2 = http2::Config::default().untrusted(&budget)?;
/// let for_yamux = yamux::Config::default().untrusted(&budget)?;
/// assert_eq!(budget.stats().used, 0);
/// # Ok::<(), sansmux::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias("memory limit", "quota"))]
pub struct Budget(Arc<Counts>);

/// No count guards other memory, so every access is relaxed.
#[derive(Default)]
struct Counts {
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
    connections: AtomicUsize,
    is_under_pressure: AtomicBool,
    refused_streams: AtomicUsize,
    reset_streams: AtomicUsize,
    ended_connections: AtomicUsize,
}

/// A [`Budget`]'s counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BudgetStats {
    /// The bytes that it was made with.
    pub limit: u64,
    /// The bytes that connections have reserved, which is somewhat more than they hold.
    pub used: u64,
    /// The most that `used` has been.
    pub peak: u64,
    /// The connections that share it.
    pub connections: u64,
    /// Streams that were refused for want of room, before the application had them.
    pub refused_streams: u64,
    /// Streams that were reset to make room.
    pub reset_streams: u64,
    /// Connections that were ended to make room.
    pub ended_connections: u64,
}

/// How full a budget may get by one kind of claim, in sixteenths. The gaps keep room for those that need it more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    /// Memory that only buys speed.
    Spare = 6,
    /// Window growth, and whatever a known hoarder asks for. Pressure ends here.
    Half = 8,
    /// Beyond this, stalled streams are shed.
    Pressure = 10,
    /// The input of a connection that is stuck. Output always has a sixteenth less.
    Stuck = 11,
    /// The input of one whose peer has yet to show that it is no hoarder.
    Unproven = 13,
    /// The input of one that moves.
    Moving = 15,
    /// For a connection that holds next to nothing, so that a newcomer finds room.
    Full = 16,
}

/// What was shed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Loss {
    Refusal,
    Reset,
    Connection,
}

impl Budget {
    /// A budget of so many bytes. A `Config` takes none that is too small for its wire.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Counts {
            limit: bytes,
            ..Counts::default()
        }))
    }

    /// Its use, its peak, and what it has shed.
    pub fn stats(&self) -> BudgetStats {
        let counts = &*self.0;
        let read = |count: &AtomicUsize| count.load(Relaxed) as u64;
        BudgetStats {
            limit: counts.limit as u64,
            used: read(&counts.used),
            peak: read(&counts.peak),
            connections: read(&counts.connections),
            refused_streams: read(&counts.refused_streams),
            reset_streams: read(&counts.reset_streams),
            ended_connections: read(&counts.ended_connections),
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.0.limit
    }

    pub(crate) fn at(&self, level: Level) -> usize {
        self.0.limit / 16 * level as usize
    }

    pub(crate) fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    pub(crate) fn connections(&self) -> usize {
        self.0.connections.load(Relaxed)
    }

    /// From when use passes [`Level::Pressure`], or would have, until it is back at [`Level::Half`].
    pub(crate) fn is_under_pressure(&self) -> bool {
        let used = self.used();
        let was = self.0.is_under_pressure.load(Relaxed);
        let is = used > self.at(if was { Level::Half } else { Level::Pressure });
        if is != was {
            self.0.is_under_pressure.store(is, Relaxed);
        }
        is
    }

    pub(crate) fn join(&self) {
        self.0.connections.fetch_add(1, Relaxed);
    }

    pub(crate) fn leave(&self) {
        self.0.connections.fetch_sub(1, Relaxed);
    }

    /// False if `bytes` more would take its use past `ceiling`.
    pub(crate) fn take(&self, bytes: usize, ceiling: usize) -> bool {
        let add = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= ceiling);
        let taken = self.0.used.fetch_update(Relaxed, Relaxed, add);
        if taken.is_err() && ceiling >= self.at(Level::Pressure) {
            self.0.is_under_pressure.store(true, Relaxed);
        }
        taken
            .map(|before| self.0.peak.fetch_max(before + bytes, Relaxed))
            .is_ok()
    }

    pub(crate) fn give_back(&self, bytes: usize) {
        let before = self.0.used.fetch_sub(bytes, Relaxed);
        debug_assert!(before >= bytes);
    }

    pub(crate) fn count(&self, loss: Loss) {
        let count = match loss {
            Loss::Refusal => &self.0.refused_streams,
            Loss::Reset => &self.0.reset_streams,
            Loss::Connection => &self.0.ended_connections,
        };
        count.fetch_add(1, Relaxed);
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Budget").field(&self.stats()).finish()
    }
}
