//! How the latest streams ended, to tell a frame that breaks a rule from one that is merely late.

use crate::key::StreamId;

const REMEMBERED: usize = 32;

/// What the peer did to an id, after which it may send no more DATA or HEADERS there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Finished,
    Reset,
    /// It used a higher id first (RFC 9113, 5.1.1).
    Skipped,
}

/// Frames for any other closed id are ignored, which is always allowed (RFC 9113, 5.1). So the streams that
/// this end resets need no memory, however many there are.
#[derive(Debug, Default)]
pub(super) struct History {
    entries: [Option<(StreamId, StreamId, Fate)>; REMEMBERED],
    next: usize,
}

impl History {
    #[inline]
    pub(super) fn record(&mut self, first: StreamId, last: StreamId, fate: Fate) {
        self.entries[self.next] = Some((first, last, fate));
        self.next = (self.next + 1) % REMEMBERED;
    }

    /// Forgets the entry too, so that one fault gets one answer.
    pub(super) fn take(&mut self, id: StreamId) -> Option<Fate> {
        let covers = |(first, last, _): &mut (_, _, Fate)| (*first..=*last).contains(&id);
        let (_, _, fate) = self
            .entries
            .iter_mut()
            .find_map(|entry| entry.take_if(covers))?;
        Some(fate)
    }
}
