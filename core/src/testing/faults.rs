use std::time::Duration;

/// How a link behaves, in both directions. The default only withholds bytes until they are flushed.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub(super) capacity: usize,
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
            short_io: false,
            pending: false,
            vectored: true,
            delay: Duration::ZERO,
            bytes_per_second: None,
        }
    }
}

impl Faults {
    /// How many bytes may be under way, at least 1. The writer's buffer holds as many again.
    #[must_use]
    pub fn capacity(mut self, bytes: usize) -> Self {
        self.capacity = bytes.max(1);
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

    /// How long a byte takes to cross.
    #[must_use]
    pub fn delay(mut self, one_way: Duration) -> Self {
        self.delay = one_way;
        self
    }

    /// How fast bytes cross, at least 1 a second.
    #[must_use]
    pub fn bandwidth(mut self, bytes_per_second: u32) -> Self {
        self.bytes_per_second = Some(bytes_per_second.max(1));
        self
    }
}
