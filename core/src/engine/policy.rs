//! The rules for streams in which the wires differ.

use core::fmt::Debug;

use super::stream::Stream;
use super::stream::state::State;
use crate::error::ErrorCode;
use crate::key::Slot;
use crate::time::Time;

/// A wire's answers to the engine's questions. It may keep books of its own on the streams, but it cannot
/// reach the engine, so no answer can change a stream under the engine's hands.
pub(crate) trait Policy: Debug {
    /// What the wire keeps for each stream.
    type WireState: Default + Debug;

    /// Whether a stream that has sent its FIN is reset as soon as nobody reads it. If not, it is up to the wire
    /// to end one whose peer never finishes.
    const RESETS_UNREAD_STREAMS: bool;

    /// Whether the peer's streams wait to be accepted while the application holds as many as the limit.
    const HOLDS_BACK_ACCEPTS: bool;

    /// The code that tells the peer of a stream or a connection that was shed.
    const OVERLOAD_CODE: Option<ErrorCode>;

    /// Whether a stream that is over before it is accepted can still be accepted.
    fn keeps_unaccepted(state: State, unread_len: usize) -> bool;

    /// Whether dropping such a stream loses something that the peer has sent.
    fn has_message(state: State, unread_len: usize) -> bool;

    /// Whether a clean close needs evidence that this stream's FIN has arrived. Its bytes always do.
    fn needs_fin_confirmed(stream: &Stream) -> bool;

    /// Every change of a stream's state is told here. True if the wire then needs the time.
    #[inline]
    fn note_transition(&mut self, _: Slot, _before: State, _after: State, _now: Time) -> bool {
        false
    }

    /// Starts the timers that were asked for without the time.
    #[inline]
    fn arm(&mut self, _now: Time) {}

    /// When the peer last got on with an orphan that the wire watches, after that had waited long.
    fn queue_moved_at(&self) -> Time {
        Time::ZERO
    }

    /// The table has only so many slots left.
    fn shrink_to(&mut self, _slots: usize) {}
}
