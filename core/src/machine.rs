//! The transport side of every machine.

#[cfg(feature = "testing")]
use alloc::{string::String, vec::Vec};

use bytes::Bytes;

use crate::batch::Batch;
use crate::error::{Cause, Error};
use crate::time::Time;

/// Keeps [`Machine`] and [`Streams`](crate::Streams) free to gain methods.
pub trait Sealed {
    /// What the machine waits for.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    fn describe(&self, waiters: Waiters<'_>) -> String;
}

/// The settings that the handles of a multiplexer act on.
#[cfg(any(feature = "driver", feature = "handles"))]
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    pub(crate) id: crate::ConnectionId,
    pub(crate) close_timeout: core::time::Duration,
    pub(crate) high_watermark: usize,
    pub(crate) has_budget: bool,
}

/// What the handles need of a multiplexer beyond its public calls.
#[cfg(any(feature = "driver", feature = "handles"))]
pub(crate) trait Driven {
    /// While `is_withheld`, no frame is sent for a stream that had to wait for the stream limit,
    /// even once it is admitted. This makes a pending `open` safe to cancel.
    fn withhold(&mut self, key: crate::StreamKey, is_withheld: bool);

    fn needs(&self) -> Needs;

    /// Whether the stream limit would admit one more own stream.
    #[cfg(feature = "driver")]
    fn has_room_to_open(&self) -> bool;

    /// Whether a tick at `now` would do more than free spare memory.
    fn has_timeout_by(&self, now: Time) -> bool;

    /// Whether there has been no traffic for so long that spare memory is to be freed.
    fn is_at_rest(&self) -> bool;

    /// Whether an urgent writer should run before more is written, since only less urgent streams have data.
    fn awaits_writer(&mut self) -> bool;

    /// Like [`Machine::receive`], or with `shared` like [`Machine::receive_shared`], but it stops when `work` is
    /// spent, or when the budget has no room. Gives how many bytes are left. If that is all of them, a deadline follows.
    fn receive_some(
        &mut self,
        now: Time,
        bytes: &[u8],
        shared: Option<(&Bytes, usize)>,
        work: &mut usize,
    ) -> usize;

    /// Whether the budget, if there is one, lets the driver's read buffer take `len` bytes beyond its least.
    fn claim_read_buffer(&mut self, len: usize) -> bool;
}

/// Describes the tasks that wait on the stream with a given index. No other crate can construct
/// this, which keeps [`Sealed::describe`] out of the API.
#[cfg(feature = "testing")]
#[expect(missing_debug_implementations, reason = "users never see one")]
pub struct Waiters<'a>(pub(crate) &'a dyn Fn(usize) -> Vec<String>);

/// What a machine needs done to the write side of its transport. One action is out at a time.
///
/// The enum is exhaustive on purpose: no driver could skip an action safely.
#[derive(Debug)]
#[must_use = "the machine waits until the action is reported done"]
pub enum Action {
    /// Write these bytes, or some of them, then call [`Machine::write_done`].
    NeedWrite(Batch),
    /// Flush the transport, then call [`Machine::flush_done`]. Written bytes may sit in a buffer
    /// until then.
    NeedFlush,
    /// End the write side, as TCP's FIN does, then call [`Machine::shutdown_done`].
    NeedShutdown,
}

/// The transport side of a machine: bytes and time go in, and [`Action`]s come out.
///
/// A driver reads all the time, whatever the write side is doing; carries out each action; calls
/// [`tick`](Self::tick) at the [`deadline`](Self::deadline); and stops at the
/// [`outcome`](Self::outcome). If the transport would block, keep the action until it is ready. Any order of calls is safe: a misplaced one does nothing.
///
/// This trait is sealed.
#[doc(alias = "sans-IO")]
pub trait Machine: Sealed {
    /// The next thing to do to the transport. `None` while an earlier action is still out.
    fn poll_action(&mut self, now: Time) -> Option<Action>;

    /// True if, since the last [`poll_action`](Self::poll_action), a call may have made an action, an
    /// earlier deadline or the outcome. A driver that sleeps is to be woken then.
    fn needs_poll(&self) -> bool;

    /// Gives a batch back after a write that made progress. What is left of it is offered again first.
    fn write_done(&mut self, now: Time, batch: Batch);

    /// Reports that the flush is complete.
    fn flush_done(&mut self, now: Time);

    /// Reports that the write side is shut down.
    fn shutdown_done(&mut self, now: Time);

    /// Reports that a write, flush or shutdown failed, or that a write took no bytes. Go on reading:
    /// what the peer has sent can still be delivered.
    fn write_failed(&mut self, cause: Cause);

    /// Says whether the transport really writes several slices at once, which is assumed at first.
    /// If it does not, each later batch is one slice.
    fn set_vectored(&mut self, vectored: bool);

    /// Says whether the transport can end its write side alone, so that the peer reads the end of input and can still
    /// answer. That is assumed at first. If it cannot, as on a WebSocket or a serial line, say so at both ends: they then
    /// agree on the end by frames, and [`Action::NeedShutdown`] comes last of all.
    fn set_half_close(&mut self, has_half_close: bool);

    /// Takes bytes that were read, split anywhere, and copies the payloads.
    fn receive(&mut self, now: Time, bytes: &[u8]);

    /// Like [`receive`](Self::receive), but may keep slices of `bytes` instead of copying. `backing`
    /// is the size of the allocation that such a slice keeps alive.
    fn receive_shared(&mut self, now: Time, bytes: Bytes, backing: usize);

    /// Reports the end of input. Output that is already queued is still written.
    ///
    /// It also suits TLS that ends without `close_notify`, since a stream that is cut off still fails.
    fn receive_eof(&mut self);

    /// Reports that a read failed, which ends the connection.
    fn read_failed(&mut self, cause: Cause);

    /// When [`tick`](Self::tick) is next due.
    fn deadline(&self) -> Option<Time>;

    /// Acts on the deadlines that have passed. Look for input once more after the timer has fired, and
    /// hand it over first, so that a pause of this process is not taken for a dead peer.
    fn tick(&mut self, now: Time);

    /// How the machine ended, once it has. Then abandon any I/O in progress and drop the transport.
    fn outcome(&self) -> Option<Result<(), Error>>;
}
