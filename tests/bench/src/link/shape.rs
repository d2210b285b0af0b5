//! The rate, delay and buffers of each link.

use std::time::Duration;

const KIB: usize = 1024;

/// Bytes a second.
pub const MEGABIT: f64 = 125e3;

#[derive(Clone, Copy)]
pub struct Shape {
    /// Bytes a second from the server to the client.
    pub down: f64,
    /// Bytes a second from the client to the server.
    pub up: f64,
    pub round_trip: Duration,
    pub reroute: Option<Reroute>,
    /// The most bytes that arrive at once.
    pub packet: usize,
    /// How much may wait in the relay. It keeps the link busy while the relay's thread is late.
    pub queue: Duration,
    /// About how many bytes wait in the kernel ahead of the link. `None` lets the kernel choose.
    pub send_buffer: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Reroute {
    /// Since the link was made.
    pub after: Duration,
    pub round_trip: Duration,
}

pub const LONG: Shape = Shape {
    down: 1000.0 * MEGABIT,
    up: 1000.0 * MEGABIT,
    round_trip: Duration::from_millis(50),
    reroute: None,
    packet: 64 * KIB,
    queue: Duration::from_millis(10),
    send_buffer: None,
};

pub const HOME: Shape = Shape {
    down: 100.0 * MEGABIT,
    up: 10.0 * MEGABIT,
    round_trip: Duration::from_millis(20),
    reroute: None,
    packet: 4 * KIB,
    queue: Duration::from_millis(2),
    send_buffer: Some(128 * KIB),
};

pub const REROUTED: Shape = Shape {
    down: 50.0 * MEGABIT,
    up: 50.0 * MEGABIT,
    round_trip: Duration::from_millis(10),
    reroute: Some(Reroute {
        after: Duration::from_secs(1),
        round_trip: Duration::from_millis(300),
    }),
    ..HOME
};

pub const NARROW: Shape = Shape {
    down: MEGABIT,
    up: MEGABIT,
    packet: 512,
    send_buffer: Some(4 * KIB),
    ..HOME
};

impl Shape {
    /// The delay in each direction, when the link is that old.
    pub fn one_way(&self, age: Duration) -> Duration {
        match self.reroute {
            Some(reroute) if age >= reroute.after => reroute.round_trip / 2,
            _ => self.round_trip / 2,
        }
    }
}
