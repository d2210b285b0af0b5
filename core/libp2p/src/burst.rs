//! Joins a burst of small writes into one.
//!
//! A swarm polls its muxer after each stream that it opens or answers. To run the driver each time would cost a record and a
//! system call for every message.

/// Short enough that the peer works on the start of a burst while this end writes the rest.
const MOST_POLLS: u32 = 16;

/// More than this is worth a write of its own.
const MOST_BYTES: u64 = 8 * 1024;

#[derive(Debug, Default)]
pub(crate) struct Burst {
    polls: u32,
    queued: u64,
}

impl Burst {
    /// Whether the driver should wait for another poll, as `queued` has grown since the last.
    pub(crate) fn goes_on(&mut self, queued: u64) -> bool {
        let goes_on = queued > self.queued && queued < MOST_BYTES && self.polls < MOST_POLLS;
        self.polls += u32::from(goes_on);
        self.queued = queued;
        goes_on
    }

    pub(crate) fn is_held_back(&self) -> bool {
        self.polls > 0
    }

    /// The driver has run and left `queued` bytes. They must not look new, or a full transport would make the task spin.
    pub(crate) fn end(&mut self, queued: u64) {
        *self = Self { polls: 0, queued };
    }
}
