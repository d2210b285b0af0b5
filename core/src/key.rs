//! Identifiers for a connection, its streams and its pings.

use core::fmt;
use core::sync::atomic::{AtomicU32, Ordering};

/// Names one stream of one machine, from its opening until both halves are released.
///
/// A key that is stale, or belongs to another machine, gives [`ErrorKind::Misuse`](crate::ErrorKind::Misuse).
///
/// It is also the stream's name in a log, from before the stream has a [`StreamId`]: `3.7` is stream 7 of connection 3.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamKey {
    pub(crate) machine: ConnectionId,
    pub(crate) serial: u32,
    pub(crate) slot: Slot,
}

impl StreamKey {
    /// A small number that no other live stream of the machine has, for side tables kept in a `Vec`.
    /// A later stream may reuse it.
    pub fn index(self) -> usize {
        self.slot.index()
    }

    /// The stream's connection.
    pub fn connection_id(self) -> ConnectionId {
        self.machine
    }
}

impl fmt::Display for StreamKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.machine, self.serial)
    }
}

// The connection's id is omitted: it depends on what else the process has done, and a seeded run must
// print the same output each time.
impl fmt::Debug for StreamKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StreamKey({})", self.serial)
    }
}

/// A stream's number on the wire, the same at both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(crate) u32);

impl StreamId {
    /// The number.
    pub fn get(self) -> u32 {
        self.0
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Names a ping that [`Streams::ping`](crate::Streams::ping) asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PingKey {
    pub(crate) machine: ConnectionId,
    pub(crate) number: u64,
}

/// An index into the stream table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Slot(pub(crate) u32);

impl Slot {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A connection's number within this process, for logs. It comes round again after 2³² connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(u32);

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl ConnectionId {
    /// The number.
    pub fn get(self) -> u64 {
        self.0.into()
    }

    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
