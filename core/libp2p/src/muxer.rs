//! A connection as a `StreamMuxer`.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use std::{fmt, io, mem};

use futures_io::{AsyncRead, AsyncWrite};
use futures_timer::Delay;
use libp2p_core::muxing::{StreamMuxer, StreamMuxerEvent};
use sansmux::{Connection, Driver, Error, ErrorKind, yamux};

use crate::burst::Burst;
use crate::clock::Clock;
use crate::substream::Substream;
use crate::transport::{FlushWatch, Transport};

/// How long a close gives the transport for what streams have written.
const WRITE_TIME: Duration = Duration::from_secs(30);

/// How long it then waits for the peer's sign that all has arrived. libp2p-yamux waits for none.
const CONFIRMATION_TIME: Duration = Duration::from_secs(1);

/// One connection, which the swarm's task for it runs.
///
/// Closing it sends what streams have written, and does not wait for them to end.
pub struct Muxer<T: AsyncRead + AsyncWrite + Unpin> {
    connection: Connection,
    driver: Driver<Transport<T>, Clock>,
    flushes: FlushWatch,
    burst: Burst,
    closing: Closing,
    /// The swarm has had no round since the connection ended or it last took a stream.
    owes_a_round: bool,
}

enum Closing {
    No,
    Writing(Delay),
    Confirming(Delay),
    Ending { has_written_all: bool },
}

impl<T: AsyncRead + AsyncWrite + Unpin> Muxer<T> {
    pub(crate) fn new(
        io: T,
        config: yamux::Config,
        start: impl FnOnce(
            Transport<T>,
            Clock,
            yamux::Config,
        ) -> (Connection, Driver<Transport<T>, Clock>),
    ) -> Self {
        let (transport, flushes) = Transport::new(io);
        let (connection, driver) = start(transport, Clock::new(), config);
        Self {
            connection,
            driver,
            flushes,
            burst: Burst::default(),
            closing: Closing::No,
            owes_a_round: true,
        }
    }

    /// Moves the close on by a stage, if that one is over.
    fn poll_stage(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_written_all =
            self.connection.stats().queued_to_send == 0 && self.flushes.is_flushed();
        self.closing = match &mut self.closing {
            Closing::No => Closing::Writing(Delay::new(WRITE_TIME)),
            Closing::Writing(_) if has_written_all => {
                Closing::Confirming(Delay::new(CONFIRMATION_TIME))
            }
            Closing::Writing(delay) => {
                ready!(Pin::new(delay).poll(cx));
                Closing::Ending { has_written_all }
            }
            Closing::Confirming(delay) => {
                if self.connection.poll_ping(cx).is_pending() {
                    ready!(Pin::new(delay).poll(cx));
                }
                Closing::Ending {
                    has_written_all: true,
                }
            }
            Closing::Ending { .. } => {
                // The driver gives the outcome.
                let _ = self.connection.poll_close(cx, Duration::ZERO);
                return Poll::Pending;
            }
        };
        Poll::Ready(())
    }

    fn poll_driver_after_burst(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.burst.goes_on(self.connection.stats().queued_to_send) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let outcome = Pin::new(&mut self.driver).poll(cx);
        self.burst.end(self.connection.stats().queued_to_send);
        outcome
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> StreamMuxer for Muxer<T> {
    type Substream = Substream;
    type Error = io::Error;

    fn poll_inbound(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<Substream>> {
        // `poll` reports the end. An error here would drop the streams that a closing peer still finishes.
        let Ok(Some(stream)) = ready!(self.connection.poll_accept(cx)) else {
            return Poll::Pending;
        };
        self.owes_a_round = true;
        Poll::Ready(Ok(Substream::new(stream)))
    }

    fn poll_outbound(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Substream>> {
        let stream = ready!(self.connection.poll_open(cx))?;
        Poll::Ready(Ok(Substream::new(stream)))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // The swarm no longer calls `poll`, so the driver runs here.
        let outcome = Pin::new(&mut self.driver).poll(cx);
        while outcome.is_pending() && self.poll_stage(cx).is_ready() {}
        let has_written_all = matches!(
            self.closing,
            Closing::Confirming(_)
                | Closing::Ending {
                    has_written_all: true
                }
        );
        Poll::Ready(match ready!(outcome) {
            Err(error) if !has_written_all && error.kind() != ErrorKind::ConnectionLost => {
                Err(error.into())
            }
            _ => Ok(()),
        })
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<StreamMuxerEvent>> {
        let outcome = ready!(self.poll_driver_after_burst(cx));
        // An error drops the handlers, which may have messages to read that came just before the end.
        if mem::take(&mut self.owes_a_round) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        outcome?;
        // A `StreamMuxer` can report even a clean end only as an error.
        Poll::Ready(Err(io::Error::new(
            io::ErrorKind::NotConnected,
            "the connection is closed",
        )))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Drop for Muxer<T> {
    fn drop(&mut self) {
        // A swarm drops an idle connection without a close, and counts on its last poll having written.
        if self.burst.is_held_back() {
            let _ = Pin::new(&mut self.driver).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> fmt::Debug for Muxer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Muxer").field(&self.connection).finish()
    }
}
