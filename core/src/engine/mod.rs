//! What the wires share: streams, limits, scheduling, flow control, flushing and liveness.
//!
//! A wire owns an [`Engine`] and calls down into it. The engine knows no wire. Where they differ it asks a
//! [`Policy`], and it has its frames encoded by a [`FrameWriter`].

mod account;
mod activity;
mod arrivals;
mod chain;
mod closing;
mod connection;
mod drain;
mod flow;
mod framing;
mod growth;
mod keep_alive;
mod lifetime;
mod liveness;
mod orphans;
mod outbox;
mod pings;
mod policy;
mod precedence;
mod progress;
mod queue;
mod replies;
mod shedding;
mod stream;
mod streams;
mod tuning;
mod writing;

use core::task::{Poll, ready};
use core::time::Duration;

pub(crate) use account::Claim;
pub(crate) use chain::{Chain, grow_gently};
pub(crate) use flow::{Credit, FlowRules};
pub(crate) use framing::{Allowance, FrameWriter, Opening};
pub(crate) use outbox::Start;
pub(crate) use pings::Ping;
pub(crate) use policy::Policy;
#[cfg(feature = "driver")]
pub(crate) use queue::MAX_BLOCK_LEN;
pub(crate) use queue::{Block, Pool, Queue};
pub(crate) use replies::Replies;
pub(crate) use shedding::Arrival;
pub(crate) use stream::{Stream, state};
pub(crate) use streams::stalls::LONG_WAIT;
pub(crate) use streams::{Place, Receiver, Sender, Turn};

use self::arrivals::Arrivals;
use self::connection::Connection;
use self::lifetime::Lifetime;
use self::liveness::Liveness;
use self::outbox::Outbox;
use self::pings::Pings;
use self::streams::{SETTINGS, StreamSet};
use crate::error::Error;
use crate::key::{ConnectionId, Slot, StreamKey};
use crate::settings::Settings;
use crate::stats::ConnectionStats;
use crate::time::{Countdown, Time, earliest};
use crate::trace::event;

#[derive(Debug)]
pub(crate) struct Engine<P: Policy> {
    pub(crate) streams: StreamSet<P>,
    id: ConnectionId,
    now: Time,
    connection: Connection,
    outbox: Outbox,
    arrivals: Arrivals,
    pings: Pings,
    liveness: Liveness,
    lifetime: Option<Lifetime>,
    close_timeout: Duration,
    /// The wire's own timer, at whose end it is asked for frames.
    wire_timer: Countdown,
    are_settings_awaited: bool,
}

impl<P: Policy> Engine<P> {
    pub(crate) fn new(settings: &Settings, rules: FlowRules, policy: P) -> Self {
        let id = ConnectionId::unique();
        event!(DEBUG, id, "connection started");
        Self {
            streams: StreamSet::new(id, settings, rules, policy),
            id,
            now: Time::ZERO,
            connection: Connection::default(),
            outbox: Outbox::default(),
            arrivals: Arrivals::default(),
            pings: Pings::default(),
            liveness: Liveness::new(settings),
            lifetime: Lifetime::new(settings),
            close_timeout: settings.close_timeout,
            wire_timer: Countdown::default(),
            are_settings_awaited: false,
        }
    }

    pub(crate) fn id(&self) -> ConnectionId {
        self.id
    }

    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    #[inline]
    pub(crate) fn needs_poll(&self) -> bool {
        self.streams.activity().needs_poll()
    }

    #[cfg(any(feature = "driver", feature = "handles"))]
    pub(crate) fn needs(&self) -> crate::machine::Needs {
        crate::machine::Needs {
            id: self.id,
            close_timeout: self.close_timeout,
            high_watermark: self.streams.high_watermark(),
            has_budget: self.streams.has_budget(),
        }
    }

    #[cfg(any(feature = "driver", feature = "handles"))]
    pub(crate) fn is_at_rest(&self) -> bool {
        self.streams.activity().deadline(self.now).is_none()
    }

    /// Has the driver come, for a frame or a deadline that the engine does not know of.
    #[inline]
    pub(crate) fn request_poll(&mut self) {
        self.streams.activity_mut().request_poll_if(true);
    }

    pub(crate) fn stats(&self) -> ConnectionStats {
        ConnectionStats {
            bytes_sent: self.liveness.bytes_sent(),
            bytes_received: self.liveness.bytes_received(),
            round_trip_time: self.pings.latest_rtt(),
            ..self.streams.stats()
        }
    }

    #[inline]
    pub(crate) fn sender(&mut self, key: StreamKey) -> Result<Sender<'_, P::WireState>, Error> {
        self.streams.sender(key, self.connection.write_error())
    }

    /// [`sender`](Self::sender) for a stream that may have no handle.
    pub(crate) fn sender_at(&mut self, slot: Slot) -> Option<Sender<'_, P::WireState>> {
        self.streams.sender_at(slot, self.connection.write_error())
    }

    /// Takes the oldest stream that the peer has opened. `None` means that no more will come.
    #[inline]
    pub(crate) fn accept(&mut self) -> Poll<Result<Option<StreamKey>, Error>> {
        let slot = ready!(self.poll_unaccepted())?;
        Poll::Ready(Ok(slot.and_then(|slot| self.streams.accept(slot))))
    }

    /// Refuses the stream that [`accept`](Self::accept) would give.
    pub(crate) fn refuse(&mut self) -> Poll<Result<bool, Error>> {
        let slot = ready!(self.poll_unaccepted())?;
        if let Some(slot) = slot {
            self.streams.refuse(slot);
        }
        Poll::Ready(Ok(slot.is_some()))
    }

    pub(crate) fn announce_settings(&mut self) {
        self.are_settings_awaited = false;
        self.streams.announce(SETTINGS);
    }

    /// Promises an [`Event::Settings`](crate::Event::Settings), unless the connection has ended already.
    pub(crate) fn await_settings(&mut self) -> Result<(), Error> {
        self.are_settings_awaited = true;
        self.connection.write_error().cloned().map_or(Ok(()), Err)
    }

    /// A wire timer that is running can only get shorter.
    pub(crate) fn set_wire_timer(&mut self, timeout: Duration) {
        self.wire_timer.request(timeout);
    }

    pub(crate) fn is_wire_timer_running(&self) -> bool {
        self.wire_timer.is_running()
    }

    /// Takes the time, and starts the timeouts that were asked for without it.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.liveness.arm(self.now);
        self.connection.arm(self.now);
        self.wire_timer.arm(self.now);
        self.streams.arm(self.now);
        if let Some(lifetime) = &mut self.lifetime {
            lifetime.advance(self.now, self.streams.is_drained());
        }
        #[cfg(debug_assertions)]
        self.streams.check_invariants(&self.outbox);
    }

    /// The next deadline but for [`idle_deadline`](Self::idle_deadline).
    #[inline]
    pub(crate) fn next_timeout(&self) -> Option<Time> {
        earliest([
            self.orphan_deadline(),
            self.streams.accept_deadline().map(|(_, at)| at),
            self.connection.deadline(self.now),
            self.wire_timer.deadline(self.now),
            self.streams.precedence().deadline(),
            self.liveness.deadline(self.now, self.circumstances()),
            self.running_lifetime().and_then(Lifetime::deadline),
        ])
    }

    /// When spare memory may be freed, or the budget is looked at.
    #[inline]
    pub(crate) fn idle_deadline(&self) -> Option<Time> {
        let spare_at = self.streams.activity().deadline(self.now);
        earliest([spare_at, self.streams.next_look()])
    }

    /// The timeout of a graceful close that is due for the connection's idle time or its age.
    pub(crate) fn take_due_close(&mut self) -> Option<Duration> {
        self.running_lifetime()?;
        self.lifetime
            .as_mut()?
            .take_due_close(self.now)
            .then_some(self.close_timeout)
    }

    /// A close with no timeout of its own still gets one at these limits.
    #[inline]
    fn running_lifetime(&self) -> Option<&Lifetime> {
        self.lifetime.as_ref().filter(|_| {
            let has_no_end = self.connection.drain_deadline(self.now) == Some(Time::NEVER);
            self.connection.is_open() || (self.is_draining() && has_no_end)
        })
    }

    /// Acts on every timeout that has run out by the time of the last [`advance`](Self::advance).
    pub(crate) fn expire(&mut self) {
        self.note_driver_visit();
        while let Some((slot, at)) = self.streams.accept_deadline()
            && at <= self.now
        {
            self.streams.discard_unaccepted(slot);
        }
        self.expire_orphans();
        self.expire_close();
        self.expire_liveness();
        if self.wire_timer.expire(self.now) | self.streams.precedence_mut().expire(self.now) {
            self.request_poll();
        }
    }

    /// Frees spare memory after a period with no traffic, and says whether it did.
    pub(crate) fn release_memory_if_idle(&mut self) -> bool {
        let is_idle = self.streams.activity_mut().has_gone_idle(self.now);
        if is_idle {
            self.outbox.release_spare_memory();
            self.streams.release_spare_memory();
        }
        is_idle
    }

    #[inline]
    fn poll_unaccepted(&self) -> Poll<Result<Option<Slot>, Error>> {
        match self.streams.oldest_unaccepted() {
            Some(slot) => Poll::Ready(Ok(Some(slot))),
            None if self.streams.takes_peer_streams() => Poll::Pending,
            None => Poll::Ready(self.error().cloned().map_or(Ok(None), Err)),
        }
    }
}
