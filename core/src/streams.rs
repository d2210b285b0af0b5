//! The stream side of every multiplexing machine.

use core::task::Poll;
use core::time::Duration;

use bytes::{BufMut, Bytes};

use crate::error::{Cause, Error, ErrorCode};
use crate::key::{ConnectionId, PingKey, StreamKey};
use crate::machine::Machine;
use crate::negotiate::{Plan, Step};
use crate::stats::{ConnectionStats, StreamStats};
use crate::urgency::Urgency;

/// A hint that a call which gave `Poll::Pending` is worth making again.
///
/// At most one of each kind is pending for a stream, so events may be left unread. A failure raises
/// every event that someone may be waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A stream waits to be accepted, or no more will come.
    Incoming,
    /// A ping was answered.
    Pong,
    /// The peer has sent a SETTINGS frame. HTTP/2 only.
    Settings,
    /// A stream that waited for the limit is admitted; see [`Streams::admitted`].
    Admitted(StreamKey),
    /// A stream has bytes, an HTTP head or its end to read.
    Readable(StreamKey),
    /// A stream that passed its high watermark takes writes again.
    Writable(StreamKey),
    /// A stream's flush is complete.
    Flushed(StreamKey),
    /// A stream's negotiation has a step or an error to report; see [`Streams::negotiation_step`].
    Negotiated(StreamKey),
    /// A stream is over; see [`Streams::ended`].
    Ended(StreamKey),
    /// The connection takes no new streams; see [`Streams::draining`].
    Draining,
}

/// The stream side of a multiplexer, the same for yamux and HTTP/2. Opening and accepting differ
/// between them, and are methods of each machine.
///
/// Nothing here waits. A call that cannot go on gives `Poll::Pending`, and an [`Event`] follows when
/// it can. Each stream has a send half and a receive half, and keeps its place until both are
/// released.
///
/// Nothing is released for you: call [`release_send`](Self::release_send) and
/// [`release_recv`](Self::release_recv) on every stream, also on one that has ended or failed.
///
/// A stream has *failed* when either end has reset it or its connection has ended, and the error says
/// which. Besides those that it lists, each call that can fail gives [`Misuse`](crate::ErrorKind::Misuse)
/// if the key is stale or the half is released; the other calls do nothing then.
///
/// This trait is sealed.
pub trait Streams: Machine {
    /// The next event.
    fn poll_event(&mut self) -> Option<Event>;

    /// Ready once the stream limit has admitted a locally opened stream. It takes writes before
    /// that too.
    ///
    /// # Errors
    /// If the stream failed before it was announced to the peer.
    fn admitted(&self, key: StreamKey) -> Poll<Result<(), Error>>;

    /// Copies as much of `data` as the high watermark allows, and says how much.
    ///
    /// # Errors
    /// If the stream has failed. [`Misuse`](crate::ErrorKind::Misuse) after the finish, before the head of an
    /// HTTP/2 response, or beyond a stated `content-length`.
    fn write(&mut self, key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>>;

    /// Takes all of `data` and leaves it empty. Only a small piece is copied. This may pass the high watermark
    /// once. Unless the result is `Ready(Ok(()))`, `data` is untouched.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    fn send(&mut self, key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>>;

    /// Ready when all that the stream has accepted, and its finish, is through the transport's flush.
    /// That may wait for the peer's credit. Bytes are sent whether or not this is called.
    ///
    /// # Errors
    /// If the stream fails before that, or the peer is known to have refused it.
    fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>>;

    /// Ends the send half behind the bytes that it has accepted. A second call does nothing.
    ///
    /// # Errors
    /// If the stream has failed. [`Misuse`](crate::ErrorKind::Misuse) while it negotiates, before the head of
    /// an HTTP/2 response, or short of a stated `content-length`.
    #[doc(alias("FIN", "END_STREAM", "half-close"))]
    fn finish(&mut self, key: StreamKey) -> Result<(), Error>;

    /// Copies as many waiting bytes as fit into `into`, and says how many. The count is 0 only at the peer's
    /// finish, or if `into` is full.
    ///
    /// # Errors
    /// If the stream has failed, once the bytes that arrived before that are taken. They stay readable after
    /// the connection is gone.
    fn read(&mut self, key: StreamKey, into: &mut dyn BufMut) -> Poll<Result<usize, Error>>;

    /// Takes the next piece of waiting bytes without a copy. It is never empty; `None` is the peer's finish.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    fn recv(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>>;

    /// Like [`recv`](Self::recv), but takes at most `limit` bytes. A limit of 0 gives an empty piece.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    fn recv_up_to(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>>;

    /// Takes exactly `count` bytes.
    ///
    /// This and the next four reads consume nothing until they have their whole answer, which they copy only if
    /// it spans pieces. The bytes that they wait on count against their own limit and not against any window.
    ///
    /// # Errors
    /// If the stream fails before the answer is whole. [`UnexpectedEnd`](crate::ErrorKind::UnexpectedEnd) if
    /// the peer finishes with fewer.
    fn recv_exact(&mut self, key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>>;

    /// Takes up to `limit` bytes that come before `delimiter`, and drops the delimiter. `None` is the peer's
    /// finish with nothing left.
    ///
    /// # Errors
    /// If the stream fails before the answer is whole. [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past
    /// the limit, [`UnexpectedEnd`](crate::ErrorKind::UnexpectedEnd) for a rest with no delimiter, and
    /// [`Misuse`](crate::ErrorKind::Misuse) if the delimiter is empty.
    fn recv_until(
        &mut self,
        key: StreamKey,
        delimiter: &[u8],
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>>;

    /// Takes a line of up to `limit` bytes, and drops its `\n` or `\r\n`, which the last one need not
    /// have. `None` is the peer's finish with nothing left.
    ///
    /// # Errors
    /// If the stream fails before the answer is whole. [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past
    /// the limit.
    fn recv_line(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>>;

    /// Takes all bytes up to the peer's finish, which are at most `limit`.
    ///
    /// # Errors
    /// If the stream fails before the answer is whole. [`LimitExceeded`](crate::ErrorKind::LimitExceeded) past
    /// the limit.
    fn recv_to_end(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Bytes, Error>>;

    /// Shows the next `count` bytes and leaves them in the stream. There are fewer only at the peer's finish.
    ///
    /// # Errors
    /// If the stream fails before the answer is whole.
    fn peek(&mut self, key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>>;

    /// Drops bytes as they come, through `delimiter`. `false` means that the peer finished first.
    ///
    /// Each byte before the delimiter is counted off `left`. Bytes that may be the start of the delimiter are
    /// kept.
    ///
    /// # Errors
    /// If the stream fails before the delimiter. [`LimitExceeded`](crate::ErrorKind::LimitExceeded) if `left`
    /// does not suffice, and [`Misuse`](crate::ErrorKind::Misuse) if the delimiter is empty.
    fn skip_through(
        &mut self,
        key: StreamKey,
        delimiter: &[u8],
        left: &mut usize,
    ) -> Poll<Result<bool, Error>>;

    /// Like [`recv`](Self::recv), but leaves the piece in the stream until it is
    /// [`consume`](Self::consume)d.
    ///
    /// # Errors
    /// As for [`read`](Self::read).
    fn lend(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>>;

    /// Removes `count` waiting bytes, or all if there are fewer.
    fn consume(&mut self, key: StreamKey, count: usize);

    /// Starts a negotiation on a stream whose halves are both held. It goes on by itself and consumes
    /// only its own bytes. Reads and writes wait for it, except a lazy dialer's writes, and a failure
    /// resets the stream.
    ///
    /// # Errors
    /// [`Misuse`](crate::ErrorKind::Misuse) if the stream is finished, has a stated `content-length`, or has an
    /// earlier negotiation that has not succeeded.
    fn negotiate(&mut self, key: StreamKey, plan: &Plan) -> Result<(), Error>;

    /// How far the stream's latest negotiation has got.
    ///
    /// # Errors
    /// See [`Step`]. Also if the stream fails first, and [`Misuse`](crate::ErrorKind::Misuse) if it has had no
    /// negotiation.
    fn negotiation_step(&mut self, key: StreamKey) -> Poll<Result<Step, Error>>;

    /// Takes or refuses the name of a [`Step::Asked`].
    fn answer(&mut self, key: StreamKey, take: bool);

    /// Ends both directions at once and discards what is unsent. Bytes that have arrived stay readable.
    /// Without a `code`, the protocol's default is sent. yamux sends one only with
    /// [`send_reset_codes`](crate::yamux::Config::send_reset_codes).
    #[doc(alias("RST", "RST_STREAM"))]
    fn reset(&mut self, key: StreamKey, code: Option<ErrorCode>);

    /// Like [`reset`](Self::reset), but this end's calls on the stream then fail with `cause` as their error's
    /// source. The peer gets only the code.
    fn reset_with_cause(&mut self, key: StreamKey, code: Option<ErrorCode>, cause: Cause);

    /// Ready when the stream is over.
    ///
    /// # Errors
    /// Unless both ends finished it.
    fn ended(&self, key: StreamKey) -> Poll<Result<(), Error>>;

    /// Gives up the send half. The bytes that it accepted are still sent; if it was not finished, a
    /// reset follows them, so that a cut-off message never looks whole.
    fn release_send(&mut self, key: StreamKey);

    /// Gives up the receive half. What has arrived and what still arrives is discarded.
    fn release_recv(&mut self, key: StreamKey);

    /// Sets how soon the stream's data is sent.
    fn set_urgency(&mut self, key: StreamKey, urgency: Urgency);

    /// The stream's counters, or `None` for a stale key.
    fn stream_stats(&self, key: StreamKey) -> Option<StreamStats>;

    /// The connection's number for logs.
    fn connection_id(&self) -> ConnectionId;

    /// Ready once this end can open no new stream, with the error that an open gets: the peer has sent GOAWAY, this end
    /// is closing, the ids are used up, or the connection is over. Running streams may go on.
    fn draining(&self) -> Poll<Error>;

    /// The connection's counters.
    fn stats(&self) -> ConnectionStats;

    /// Changes how many streams this end has open at once. Streams above a lowered limit run on, and
    /// waiting ones start in order as room appears.
    fn set_max_own_streams(&mut self, limit: u32);

    /// Changes how many streams the peer may have at once. Streams above a lowered limit run on, and
    /// new ones are refused.
    fn set_max_peer_streams(&mut self, limit: u32);

    /// Asks for a ping. Calls that come before it is sent share it.
    fn ping(&mut self) -> PingKey;

    /// Ready with the round-trip time once that ping, or a later one, is answered.
    ///
    /// # Errors
    /// If the connection ends first.
    fn pong(&self, ping: PingKey) -> Poll<Result<Duration, Error>>;

    /// Starts a graceful close: new streams are refused, running ones get `timeout` to end, and
    /// then the transport is flushed and shut down. [`Machine::outcome`] is
    /// [`CutOff`](crate::ErrorKind::CutOff) if any stream was cut off, or if the peer has by then
    /// neither answered a ping sent after the last byte nor closed the transport cleanly. A later
    /// call can only shorten the time.
    #[doc(alias("graceful_shutdown", "GOAWAY"))]
    fn close(&mut self, timeout: Duration);

    /// Ends the connection at once, with nothing more written. `reason` goes into the errors of this
    /// end, and is not sent.
    fn abort(&mut self, reason: &str);
}
