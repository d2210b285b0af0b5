//! The shape of a link, and what follows from it.

use std::fmt;
use std::time::Duration;

use sansmux::testing::{Faults, Pipe};
use sansmux_tests::harness::{KIB, MIB};

pub const KBIT: u64 = 1000;
pub const MBIT: u64 = 1000 * KBIT;
pub const GBIT: u64 = 1000 * MBIT;

/// The default windows.
pub const INITIAL_WINDOW: f64 = (256 * KIB) as f64;
pub const MAX_WINDOW: f64 = (16 * MIB) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// To the client.
    Down,
    Up,
}

impl Way {
    pub fn back(self) -> Self {
        match self {
            Self::Down => Self::Up,
            Self::Up => Self::Down,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    /// In bits a second.
    pub down: u64,
    pub up: u64,
    pub round_trip_ms: u64,
    pub buffer_kib: usize,
    /// Bytes cross it in [`Records`](crate::records::Records).
    pub has_records: bool,
}

impl Link {
    pub const fn even(rate: u64, round_trip_ms: u64) -> Self {
        Self::uneven(rate, rate, round_trip_ms)
    }

    pub const fn uneven(down: u64, up: u64, round_trip_ms: u64) -> Self {
        Self {
            down,
            up,
            round_trip_ms,
            buffer_kib: 128,
            has_records: false,
        }
    }

    pub const fn buffer(self, buffer_kib: usize) -> Self {
        Self { buffer_kib, ..self }
    }

    pub const fn in_records(mut self) -> Self {
        self.has_records = true;
        self
    }

    pub fn faults(self) -> Faults {
        Faults::default()
            .send_buffer(self.buffer_kib * KIB)
            .capacity(usize::MAX)
            .delay(Duration::from_millis(self.round_trip_ms) / 2)
    }

    /// Gives its rate and delay to the pipe that goes `way`.
    pub fn shape(self, way: Way, pipe: &Pipe) {
        pipe.set_bandwidth(self.bytes_per_second(way) as u32);
        pipe.set_delay(Duration::from_millis(self.round_trip_ms) / 2);
    }

    pub fn bytes_per_second(self, way: Way) -> f64 {
        [self.down, self.up][way as usize] as f64 / 8.0
    }

    /// In seconds, as are the next two.
    pub fn round_trip(self) -> f64 {
        self.round_trip_ms as f64 / 1000.0
    }

    /// How long a full send buffer takes to drain.
    pub fn buffer_time(self, way: Way) -> f64 {
        (self.buffer_kib * KIB) as f64 / self.bytes_per_second(way)
    }

    /// How long credit takes, if it has to queue behind bulk data that goes the other way.
    pub fn credit_time(self, way: Way, is_crossed: bool) -> f64 {
        let queue = self.buffer_time(way.back()) + 0.02;
        self.round_trip() + if is_crossed { queue } else { 0.0 }
    }

    /// The window that fills the link.
    pub fn need(self, way: Way, is_crossed: bool) -> f64 {
        self.bytes_per_second(way) * self.credit_time(way, is_crossed)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [down, up] = [self.down, self.up].map(|rate| rate as f64 / MBIT as f64);
        let (round_trip, buffer) = (self.round_trip_ms, self.buffer_kib);
        write!(f, "{down}/{up} Mbit/s, {round_trip} ms, {buffer} KiB")
    }
}
