//! What the wires share: streams, admission, scheduling, windows, flushing and liveness.
//!
//! A protocol owns an [`Engine`] and calls down into it. The engine never asks which protocol it serves.

mod admission;
mod buffered;
mod chain;
mod closing;
#[cfg(feature = "testing")]
mod describe;
mod ending;
mod events;
mod framing;
mod ids;
mod liveness;
mod negotiating;
mod orphans;
mod outbox;
mod protocol;
mod queue;
mod receiving;
mod replies;
mod scheduler;
mod search;
mod sending;
mod stream;
mod table;
mod timers;
mod window;

#[cfg(feature = "driver")]
pub(crate) use chain::grow_gently;
pub(crate) use framing::{Allowance, Work};
pub(crate) use protocol::{Ending, Input, Protocol, implement_machine};
pub(crate) use replies::Replies;
pub(crate) use stream::{Length, Owner, SendEnd};
#[cfg(feature = "driver")]
pub(crate) use timers::IDLE_PERIOD;
pub(crate) use window::Credit;

use crate::key::{MachineId, StreamKey};
use crate::settings::Settings;
use crate::stats::{ConnectionStats, StreamStats};
use crate::time::Time;
use crate::trace::event;

/// The numbers and habits that a protocol fixes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// The credit with which a new stream sends.
    pub(crate) initial_credit: u32,
    /// The credit that the peer takes a new stream to have.
    pub(crate) assumed_window: u32,
    /// What the peer takes the whole connection's credit to be, on a wire that has such a window.
    /// Its size is the receive budget.
    pub(crate) assumed_connection_window: Option<u32>,
    /// How far windows may grow, all together.
    pub(crate) growth_budget: u32,
    /// How many unwanted bytes a finished stream with no handle takes before it is reset. With
    /// `None`, a stream is reset as soon as it is finished and has no reader.
    pub(crate) patience: Option<u32>,
    /// Whether a stream that is reset before it is accepted can still be accepted for its bytes.
    pub(crate) keeps_reset_streams: bool,
    /// Whether the peer's streams wait to be accepted while the application holds as many as the limit.
    pub(crate) holds_back_accepts: bool,
}

#[derive(Debug)]
pub(crate) struct Engine<S> {
    pub(crate) settings: Settings,
    pub(crate) rules: Rules,
    pub(crate) table: table::Table<S>,
    pub(crate) id: MachineId,
    now: Time,
    admission: admission::Admission,
    scheduler: scheduler::Scheduler,
    outbox: outbox::Outbox,
    events: events::Events,
    liveness: liveness::Liveness,
    timers: timers::Timers,
    orphans: orphans::Orphans,
    life: closing::Life,
    negotiations: negotiating::Negotiations,
    pool: queue::Pool,
    connection_window: Option<window::Window>,
    /// The counters that no other part keeps.
    counters: ConnectionStats,
    /// Something has happened since the last `poll_action` that the driver has to act on.
    needs_poll: bool,
}

impl<S: Default> Engine<S> {
    pub(crate) fn new(settings: Settings, rules: Rules) -> Self {
        let id = MachineId::unique();
        event!(DEBUG, id, "connection started");
        Self {
            table: table::Table::new(id),
            id,
            now: Time::ZERO,
            admission: admission::Admission::default(),
            scheduler: scheduler::Scheduler::default(),
            outbox: outbox::Outbox::default(),
            events: events::Events::default(),
            liveness: liveness::Liveness::new(&settings),
            timers: timers::Timers::default(),
            orphans: orphans::Orphans::default(),
            life: closing::Life::default(),
            negotiations: negotiating::Negotiations::default(),
            pool: queue::Pool::default(),
            connection_window: (rules.assumed_connection_window)
                .map(|assumed| window::Window::new(settings.receive_budget, assumed, Time::ZERO)),
            counters: ConnectionStats::default(),
            needs_poll: true,
            settings,
            rules,
        }
    }

    pub(crate) fn needs_poll(&self) -> bool {
        self.needs_poll
    }

    /// Has the driver come for a frame that the protocol owes by itself.
    pub(crate) fn want_poll(&mut self) {
        self.needs_poll = true;
    }

    pub(crate) fn now(&self) -> Time {
        self.now
    }

    pub(crate) fn stats(&self) -> ConnectionStats {
        ConnectionStats {
            own_streams: self.admission.own_live + self.admission.reserved,
            peer_streams: self.admission.peer_slots,
            waiting_to_open: self.admission.waiting,
            waiting_for_accept: self.admission.unaccepted,
            round_trip_time: self.liveness.latest_rtt,
            credit_stalls: self.scheduler.credit_stalls,
            ..self.counters.clone()
        }
    }

    pub(crate) fn stream_stats(&self, key: StreamKey) -> Option<StreamStats> {
        self.table.lookup(key).ok().map(stream::Stream::stats)
    }
}
