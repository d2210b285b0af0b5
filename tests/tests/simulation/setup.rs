//! What a seed decides before anything runs.

use std::time::Duration;

use sansmux::negotiate::Plan;
use sansmux::testing::{Faults, Sim};
use sansmux::{Budget, Error, http2, yamux};

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;

/// The protocol or version that every listener takes.
pub const KNOWN: &str = "/known";
const UNKNOWN: &str = "/unknown";
/// What some dialers propose first, and no listener knows.
pub const FIRST_TRY: &str = "/other";

const KIB: usize = 1024;

pub trait Dice {
    fn one_in(&self, count: usize) -> bool;
    fn pick<T: Copy>(&self, choices: &[T]) -> T;
    /// From 1 to `most`, often far below it.
    fn size(&self, most: usize) -> usize;
    fn millis(&self, most: usize) -> Duration;
}

impl Dice for Sim {
    fn one_in(&self, count: usize) -> bool {
        self.random(count) == 0
    }

    fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.random(choices.len())]
    }

    fn size(&self, most: usize) -> usize {
        1 + self.random(most >> self.pick(&[0, 0, 2, 4]))
    }

    fn millis(&self, most: usize) -> Duration {
        Duration::from_millis(self.size(most) as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Yamux,
    Http2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Multistream,
    Tentacle,
}

#[derive(Debug)]
pub struct Setup {
    pub wire: Wire,
    pub through_driver: bool,
    /// The most that one half sends.
    pub message: usize,
    pub capacity: usize,
    pub on_transport: Option<Dialect>,
    pub on_streams: Option<Dialect>,
    /// Deadlines are so short that they pass on a live link.
    pub impatient: bool,
    /// Whether every waiter is polled unasked at rest. That shows a lost wake-up at once, but can also
    /// renew a lost waker, so other seeds leave it to hang.
    pub prods: bool,
    pub ends: [EndSetup; 2],
    pub memory: Option<Budget>,
}

#[derive(Debug)]
pub struct EndSetup {
    pub own_limit: u32,
    pub peer_limit: u32,
    pub low_watermark: usize,
    pub high_watermark: usize,
    pub window: u32,
    pub max_window: u32,
    pub budget: u32,
    pub keeps_alive: bool,
}

macro_rules! configure {
    ($config:ty, $setup:expr, $sim:expr, $side:expr) => {{
        let end = &$setup.ends[$side];
        let mut config = <$config>::default()
            .max_own_streams(end.own_limit)
            .max_peer_streams(end.peer_limit)
            .watermarks(end.low_watermark, end.high_watermark)?
            .stream_window(end.window, end.max_window)?
            .receive_budget(end.budget)?;
        if $setup.impatient {
            config = config
                .keep_alive($sim.millis(50) * 20, $sim.millis(400))?
                .stall_timeout($sim.millis(400))?
                .accept_timeout($sim.millis(50))?
                .linger($sim.millis(50))?;
        }
        if !end.keeps_alive {
            config = config.no_keep_alive();
        }
        match &$setup.memory {
            Some(budget) => config.budget(budget),
            None => Ok(config),
        }
    }};
}

impl Setup {
    pub fn new(sim: &Sim) -> Self {
        let wire = sim.pick(&[Wire::Yamux, Wire::Http2]);
        let message = match (sim.random(60), wire) {
            (0, Wire::Yamux) => 600 * KIB,
            (0 | 1, Wire::Http2) => 150 * KIB,
            (2..10, _) => 12 * KIB,
            _ => 120,
        };
        let dialects = [
            Dialect::Multistream,
            Dialect::Multistream,
            Dialect::Tentacle,
        ];
        let dialect = || sim.one_in(4).then(|| sim.pick(&dialects));
        Self {
            wire,
            through_driver: sim.one_in(2),
            message,
            capacity: sim.pick(&[7 + message / 8, 40 + message / 2, 64 * KIB]),
            on_transport: dialect(),
            on_streams: dialect(),
            impatient: sim.one_in(10),
            prods: sim.one_in(2),
            ends: [(); 2].map(|()| EndSetup::new(sim, wire, message)),
            memory: crate::budget::choose(sim, wire),
        }
    }

    pub fn faults(&self, sim: &Sim) -> Faults {
        let faults = Faults::default()
            .capacity(self.capacity)
            .short_io(sim.one_in(2))
            .pending(sim.one_in(3))
            .vectored(sim.one_in(2));
        let faults = match sim.seed() % 4 {
            3 => faults.send_buffer(self.capacity * sim.pick(&[1, 16])),
            _ => faults,
        };
        match sim.random(6) {
            0 | 1 => faults.delay(sim.millis(4)),
            2 if self.message < 64 * KIB => faults.bandwidth(200_000),
            _ => faults,
        }
    }

    pub fn yamux(&self, sim: &Sim, side: usize) -> Result<yamux::Config, Error> {
        configure!(yamux::Config, self, sim, side)
    }

    pub fn http2(&self, sim: &Sim, side: usize) -> Result<http2::Config, Error> {
        configure!(http2::Config, self, sim, side)
    }
}

impl EndSetup {
    fn new(sim: &Sim, wire: Wire, message: usize) -> Self {
        let high_watermark = message / 32 + sim.size(message / 2);
        let window = match wire {
            Wire::Yamux => sim.pick(&[256, 256, 300]) * KIB as u32,
            Wire::Http2 => http2_window(sim, message),
        };
        Self {
            own_limit: sim.pick(&[1, 2, 3, 256]),
            peer_limit: sim.pick(&[1, 2, 256, 256]),
            low_watermark: sim.size(high_watermark),
            high_watermark,
            window,
            max_window: window * sim.pick(&[1, 4]),
            budget: sim.pick(&[65_535, 65_535, 70_000, 1 << 24]),
            keeps_alive: !sim.one_in(3),
        }
    }
}

pub fn http2_window(sim: &Sim, message: usize) -> u32 {
    if sim.one_in(5) {
        return 65_535;
    }
    (message / 64 + sim.size(message)) as u32
}

impl Setup {
    /// A full budget holds input back for seconds at a time, and a window of a few bytes needs many round trips.
    pub fn with_time_for_the_budget(&self, plan: Plan) -> Plan {
        match self.memory {
            Some(_) => plan.timeout(Duration::from_secs(600)).unwrap(),
            None => plan,
        }
    }
}

impl Dialect {
    pub fn listener(self) -> Plan {
        let plan = match self {
            Self::Multistream => Plan::listen([KNOWN]),
            Self::Tentacle => Plan::tentacle_listen([(KNOWN, [KNOWN])]),
        };
        plan.expect("the names are valid")
    }

    pub fn dialer(self, sim: &Sim, will_agree: bool) -> Plan {
        let last = if will_agree { KNOWN } else { UNKNOWN };
        let names = [FIRST_TRY, last].into_iter().skip(sim.random(2));
        let plan = match self {
            Self::Multistream => Plan::dial(names),
            Self::Tentacle => Plan::tentacle_dial(KNOWN, names),
        };
        let plan = plan.expect("the names are valid");
        if sim.one_in(2) { plan.lazy() } else { plan }
    }
}
