//! What a protocol adds to the engine, and the [`Machine`](crate::Machine) and
//! [`Streams`](crate::Streams) that it gets for that.

use core::time::Duration;

use bytes::Bytes;

use super::Engine;
use super::queue::Block;
use crate::batch::Batch;
use crate::error::Error;
use crate::key::StreamKey;
use crate::machine::Action;
use crate::time::Time;
use crate::urgency::Urgency;

/// What is left of one read.
#[derive(Debug)]
pub(crate) struct Input<'a> {
    pub(crate) rest: &'a [u8],
    /// Set if slices of `rest` may be kept.
    pub(crate) block: Option<Block<'a>>,
}

impl<'a> Input<'a> {
    /// Takes `most` bytes, or all if there are fewer.
    #[inline]
    pub(crate) fn take(&mut self, most: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(most.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Takes a fixed-size header that may be split over reads, of which `partial` has `filled` bytes.
    #[inline]
    pub(crate) fn take_header<const N: usize>(
        &mut self,
        partial: &mut [u8; N],
        filled: &mut usize,
    ) -> Option<[u8; N]> {
        if *filled == 0
            && let Some((header, rest)) = self.rest.split_first_chunk()
        {
            self.rest = rest;
            return Some(*header);
        }
        let piece = self.take(N - *filled);
        partial[*filled..][..piece.len()].copy_from_slice(piece);
        *filled = (*filled + piece.len()) % N;
        (*filled == 0 && !piece.is_empty()).then_some(*partial)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    ByPeer,
    AtDeadline,
}

pub(crate) trait Protocol {
    /// What the protocol keeps for each stream.
    type Stream: Default;

    fn engine(&self) -> &Engine<Self::Stream>;

    fn engine_mut(&mut self) -> &mut Engine<Self::Stream>;

    /// The wire and the role.
    #[cfg(feature = "testing")]
    fn name(&self) -> &'static str;

    /// Consumes all of `input`. An error ends the connection.
    fn decode(&mut self, input: Input<'_>) -> Result<(), Error>;

    /// Whether the input so far stops within a frame.
    fn is_within_frame(&self) -> bool;

    /// Makes frames until the batch is full or there are none.
    fn fill(&mut self, batch: &mut Batch);

    fn begin_close(&mut self, timeout: Duration);

    fn limit_peer_streams(&mut self, limit: u32);

    fn change_urgency(&mut self, key: StreamKey, urgency: Urgency) {
        self.engine_mut().set_urgency(key, urgency);
    }

    /// The connection has gone idle.
    fn release_spare_memory(&mut self) {}

    /// The connection is about to end, by the peer's end of input or at a close's deadline.
    fn before_end(&mut self, _: Ending) {}

    fn take_eof(&mut self) {
        self.before_end(Ending::ByPeer);
        let within_frame = self.is_within_frame();
        self.engine_mut().receive_eof(within_frame);
    }

    fn take_tick(&mut self, now: Time) {
        self.engine_mut().advance(now);
        if self.engine().is_close_due() {
            self.before_end(Ending::AtDeadline);
        }
        self.engine_mut().tick(now);
        if self.engine_mut().check_idle() {
            self.release_spare_memory();
        }
    }

    #[inline]
    fn next_action(&mut self, now: Time) -> Option<Action> {
        let mut batch = match self.engine_mut().begin_action(now) {
            Ok(batch) => batch,
            Err(answer) => return answer,
        };
        if self.engine().is_framing() {
            self.fill(&mut batch);
        }
        self.engine_mut().end_action(batch)
    }

    fn take_input(&mut self, now: Time, rest: &[u8], shared: Option<(&Bytes, usize)>) {
        let engine = self.engine_mut();
        engine.advance(now);
        engine.counters.bytes_received += rest.len() as u64;
        if rest.is_empty() {
            return;
        }
        engine.liveness.saw_peer(engine.now);
        if !engine.takes_input() {
            return;
        }
        engine.ping_if_quiet();
        engine.note_activity();
        engine.needs_poll = true;
        let block = shared.map(|(bytes, backing)| Block {
            bytes,
            backing: backing.max(bytes.len()),
            number: engine.counters.bytes_received,
        });
        if let Err(error) = self.decode(Input { rest, block }) {
            self.engine_mut().fail_input(error);
        }
        self.engine_mut().advance(now);
    }
}

/// Implements the public traits for `$machine`, whose `$protocol` (a field, or nothing for the machine
/// itself) is a [`Protocol`].
macro_rules! implement_machine {
    ($machine:ty $(, $protocol:tt)?) => {
        const _: () = {
            use core::task::Poll;
            use core::time::Duration;

            use bytes::{BufMut, Bytes};
            use $crate::engine::{Protocol, implement_machine};
            use $crate::negotiate::{Plan, Step};
            use $crate::{
                Action, Batch, Cause, ConnectionStats, Error, ErrorCode, Event, PingKey, StreamKey,
                StreamStats, Time, Urgency,
            };

            impl $crate::machine::Sealed for $machine {
                #[cfg(feature = "testing")]
                fn describe(&self, waiters: $crate::machine::Waiters<'_>) -> alloc::string::String {
                    self$(.$protocol)?.engine().describe(self$(.$protocol)?.name(), waiters.0)
                }
            }

            #[cfg(feature = "driver")]
            impl $crate::machine::Driven for $machine {
                fn withhold(&mut self, key: StreamKey, is_withheld: bool) {
                    self$(.$protocol)?.engine_mut().withhold(key, is_withheld);
                }

                fn has_timeout_by(&self, now: Time) -> bool {
                    self$(.$protocol)?.engine().next_timeout().is_some_and(|at| at <= now)
                }
            }

            impl $crate::Machine for $machine {
                implement_machine! { @forward [$($protocol)?] engine (&)
                    fn needs_poll() -> bool;
                    fn deadline() -> Option<Time>;
                    fn outcome() -> Option<Result<(), Error>>;
                }
                implement_machine! { @forward [$($protocol)?] engine_mut (&mut)
                    fn write_done(now: Time, batch: Batch);
                    fn flush_done(now: Time);
                    fn shutdown_done(now: Time);
                    fn write_failed(cause: Cause);
                    fn set_vectored(vectored: bool);
                    fn read_failed(cause: Cause);
                }

                fn tick(&mut self, now: Time) {
                    self$(.$protocol)?.take_tick(now);
                }

                fn poll_action(&mut self, now: Time) -> Option<Action> {
                    self$(.$protocol)?.next_action(now)
                }

                fn receive(&mut self, now: Time, bytes: &[u8]) {
                    self$(.$protocol)?.take_input(now, bytes, None);
                }

                fn receive_shared(&mut self, now: Time, bytes: Bytes, backing: usize) {
                    self$(.$protocol)?.take_input(now, &bytes, Some((&bytes, backing)));
                }

                fn receive_eof(&mut self) {
                    self$(.$protocol)?.take_eof();
                }
            }

            impl $crate::Streams for $machine {
                implement_machine! { @forward [$($protocol)?] engine (&)
                    fn admitted(key: StreamKey) -> Poll<Result<(), Error>>;
                    fn ended(key: StreamKey) -> Poll<Result<(), Error>>;
                    fn stream_stats(key: StreamKey) -> Option<StreamStats>;
                    fn stats() -> ConnectionStats;
                    fn pong(ping: PingKey) -> Poll<Result<Duration, Error>>;
                }
                implement_machine! { @forward [$($protocol)?] engine_mut (&mut)
                    fn poll_event() -> Option<Event>;
                    fn write(key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>>;
                    fn send(key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>>;
                    fn flush(key: StreamKey) -> Poll<Result<(), Error>>;
                    fn finish(key: StreamKey) -> Result<(), Error>;
                    fn read(key: StreamKey, into: &mut dyn BufMut) -> Poll<Result<usize, Error>>;
                    fn recv(key: StreamKey) -> Poll<Result<Option<Bytes>, Error>>;
                    fn recv_up_to(key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>>;
                    fn recv_exact(key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>>;
                    fn recv_until(key: StreamKey, delimiter: &[u8], limit: usize) -> Poll<Result<Option<Bytes>, Error>>;
                    fn recv_line(key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>>;
                    fn recv_to_end(key: StreamKey, limit: usize) -> Poll<Result<Bytes, Error>>;
                    fn peek(key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>>;
                    fn skip_through(key: StreamKey, delimiter: &[u8], left: &mut usize) -> Poll<Result<bool, Error>>;
                    fn negotiate(key: StreamKey, plan: &Plan) -> Result<(), Error>;
                    fn negotiation_step(key: StreamKey) -> Poll<Result<Step, Error>>;
                    fn answer(key: StreamKey, take: bool);
                    fn lend(key: StreamKey) -> Poll<Result<Option<Bytes>, Error>>;
                    fn consume(key: StreamKey, count: usize);
                    fn reset(key: StreamKey, code: Option<ErrorCode>);
                    fn release_send(key: StreamKey);
                    fn release_recv(key: StreamKey);
                    fn set_max_own_streams(limit: u32);
                    fn ping() -> PingKey;
                    fn abort(reason: &str);
                }

                fn set_urgency(&mut self, key: StreamKey, urgency: Urgency) {
                    self$(.$protocol)?.change_urgency(key, urgency);
                }

                fn set_max_peer_streams(&mut self, limit: u32) {
                    self$(.$protocol)?.limit_peer_streams(limit);
                }

                fn close(&mut self, timeout: Duration) {
                    self$(.$protocol)?.begin_close(timeout);
                }
            }
        };
    };
    (@forward $protocol:tt $engine:ident $borrow:tt $(fn $name:ident $arguments:tt $(-> $result:ty)?;)*) => {
        $(implement_machine! { @method $protocol $engine $borrow $name $arguments $($result)? })*
    };
    (@method [$($protocol:tt)?] $engine:ident ($($borrow:tt)*) $name:ident ($($argument:ident: $type:ty),*) $($result:ty)?) => {
        #[inline]
        fn $name($($borrow)* self, $($argument: $type),*) $(-> $result)? {
            self$(.$protocol)?.$engine().$name($($argument),*)
        }
    };
}

pub(crate) use implement_machine;
