use std::time::Duration;

/// How a link behaves, in both directions. The default only withholds bytes until they are flushed.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub(super) capacity: usize,
    pub(super) send_buffer: Option<usize>,
    pub(super) short_io: bool,
    pub(super) pending: bool,
    pub(super) vectored: bool,
    pub(super) delay: Duration,
    pub(super) bytes_per_second: Option<u32>,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            capacity: 64 * 1024,
            send_buffer: None,
            short_io: false,
            pending: false,
            vectored: true,
            delay: Duration::ZERO,
            bytes_per_second: None,
        }
    }
}

impl Faults {
    /// How many bytes may be under way, at least 1. The writer's buffer holds as many again, unless it is a
    /// [`send_buffer`](Self::send_buffer).
    #[must_use]
    pub fn capacity(mut self, bytes: usize) -> Self {
        self.capacity = bytes.max(1);
        self
    }

    /// Shapes the link like a TCP socket whose kernel holds this many unsent bytes, at least 1.
    ///
    /// Bytes leave with no flush, and a flush returns at once. A full buffer takes writes again when it is
    /// half empty. An end that is dropped goes on sending until bytes reach it; then it resets the link, and
    /// what is still unsent is lost.
    #[must_use]
    pub fn send_buffer(mut self, bytes: usize) -> Self {
        self.send_buffer = Some(bytes.max(1));
        self
    }

    /// Whether reads and writes move a random part of what they could.
    #[must_use]
    pub fn short_io(mut self, enabled: bool) -> Self {
        self.short_io = enabled;
        self
    }

    /// Whether any call may return pending for no reason, and wake its task at once.
    #[must_use]
    pub fn pending(mut self, enabled: bool) -> Self {
        self.pending = enabled;
        self
    }

    /// Whether a write goes past its first slice.
    #[must_use]
    pub fn vectored(mut self, enabled: bool) -> Self {
        self.vectored = enabled;
        self
    }

    /// How long a byte takes to cross. [`Pipe::set_delay`](super::Pipe::set_delay) changes one direction.
    #[must_use]
    pub fn delay(mut self, one_way: Duration) -> Self {
        self.delay = one_way;
        self
    }

    /// How fast bytes cross, at least 1 a second. [`Pipe::set_bandwidth`](super::Pipe::set_bandwidth) changes
    /// one direction.
    #[must_use]
    pub fn bandwidth(mut self, bytes_per_second: u32) -> Self {
        self.bytes_per_second = Some(bytes_per_second.max(1));
        self
    }
}
