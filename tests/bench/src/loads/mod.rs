//! Which tasks make up each load, and how they become figures.

mod slow_links;

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};

use crate::{
    client::Task,
    contestants::Tuning,
    director::Director,
    heap,
    job::MESSAGE,
    link::{self, Shape},
    requests::{self, App},
    stage::Traffic,
};

/// How many small messages, or opens, are under way at once.
const IN_FLIGHT: u8 = 100;

/// A contestant has this many runs' lengths to open its idle streams, or the least time.
const SETUP_RUNS: u32 = 12;
const LEAST_SETUP_TIME: Duration = Duration::from_millis(1500);

/// Long enough for the frames in flight to arrive, and for spare memory to be freed.
const SETTLING: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// Round trips of messages of `len` bytes.
    Messages {
        streams: u8,
        len: usize,
    },
    Churn,
    /// On this many streams.
    Bulk(u8),
    /// Through the I/O traits, and for comparison as `Bytes`.
    CopiedBulk(u8),
    Ping,
    Loaded,
    Long,
    Home,
    Rerouted,
    Narrow,
    Allocations,
    /// The heap of this many streams.
    IdleStreams(u32),
    IdleConnection,
    /// Beside this many idle streams, and for comparison alone.
    SmallBeside(u32),
    ChurnBeside(u32),
    /// Requests from `h2load`.
    Server(requests::Shape, App),
    /// Requests to h2o.
    Client {
        is_pooled: bool,
    },
    /// One bulk stream between threads.
    Blocking,
}

impl Load {
    pub const SMALL: Self = Self::Messages {
        streams: IN_FLIGHT,
        len: MESSAGE,
    };

    pub fn message_len(self) -> usize {
        match self {
            Self::Messages { len, .. } => len,
            _ => MESSAGE,
        }
    }

    pub fn has_requests(self) -> bool {
        matches!(self, Self::Server(..) | Self::Client { .. })
    }

    pub fn idle_streams(self) -> u32 {
        match self {
            Self::IdleStreams(count) | Self::SmallBeside(count) | Self::ChurnBeside(count) => count,
            _ => 0,
        }
    }

    pub fn fits_one_stream(self) -> bool {
        matches!(
            self,
            Self::Messages { len: MESSAGE, .. }
                | Self::Bulk(_)
                | Self::Ping
                | Self::Long
                | Self::Rerouted
                | Self::Allocations
        )
    }

    pub fn counts_heap(self) -> bool {
        matches!(
            self,
            Self::Allocations | Self::IdleStreams(_) | Self::IdleConnection
        )
    }

    pub fn needs_tally(self) -> bool {
        self == Self::Allocations || self.link().is_some()
    }

    /// `None` for plain loopback.
    pub fn link(self) -> Option<Shape> {
        match self {
            Self::Long => Some(link::LONG),
            Self::Home => Some(link::HOME),
            Self::Rerouted => Some(link::REROUTED),
            Self::Narrow => Some(link::NARROW),
            _ => None,
        }
    }

    pub fn tuning(self) -> Tuning {
        match self {
            Self::Home => Tuning::HOME,
            Self::Rerouted => Tuning::REROUTED,
            Self::Narrow => Tuning::NARROW,
            _ => Tuning::FAST,
        }
    }
}

/// The error of a contestant that did not open its idle streams in time. It fails no command.
#[derive(Debug)]
pub struct TooSlow;

impl fmt::Display for TooSlow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("too slow to set up")
    }
}

impl std::error::Error for TooSlow {}

/// Heap figures are the mean of the two ends.
pub struct Meter {
    pub director: Director,
    pub duration: Duration,
    pub multiplexes: bool,
    /// What the process held when both ends had a runtime and neither had a connection.
    pub heap_at_start: f64,
}

impl Meter {
    /// Returns the figures, once every byte that they count has been verified.
    pub fn measure(mut self, load: Load) -> Result<Vec<f64>> {
        Ok(match load {
            Load::Messages { streams, .. } => vec![self.rate(self.round_trips(streams))? / 1e3],
            Load::Churn => vec![self.churn()?],
            Load::Bulk(streams) => vec![self.bulk(streams)?],
            Load::CopiedBulk(streams) => {
                let as_bytes = self.bulk(streams)?;
                self.director.stage.start_copying();
                vec![self.bulk(streams)?, as_bytes]
            }
            Load::Ping => vec![self.ping_beside(0)?.0 * 1e6],
            Load::Loaded => {
                let (seconds, bytes) = self.ping_beside(8)?;
                vec![seconds * 1e3, bytes / 1e6]
            }
            Load::Long => vec![self.long()?],
            Load::Home => self.home()?.into(),
            Load::Rerouted => self.rerouted()?.into(),
            Load::Narrow => self.narrow()?.into(),
            Load::Allocations => vec![self.allocations()?],
            Load::IdleStreams(count) => vec![self.heap_of_streams(count)?],
            Load::IdleConnection => self.heap_of_connection()?.into(),
            Load::SmallBeside(count) => self.beside_idle(count, Self::small)?.into(),
            Load::ChurnBeside(count) => self.beside_idle(count, Self::churn)?.into(),
            Load::Server(..) | Load::Client { .. } | Load::Blocking => {
                bail!("this load has no tasks")
            }
        })
    }

    /// Thousands of round trips a second.
    fn small(&self) -> Result<f64> {
        Ok(self.rate(self.round_trips(IN_FLIGHT))? / 1e3)
    }

    /// Thousands of streams a second.
    fn churn(&self) -> Result<f64> {
        Ok(self.rate(churners())? / 1e3)
    }

    /// Megabytes a second.
    fn bulk(&self, streams: u8) -> Result<f64> {
        Ok(self.rate(uploads(self.at_most(streams)))? / 1e6)
    }

    /// The median seconds of a ping once queues have filled, and the others' bytes a second.
    fn ping_beside(&self, bulk_streams: u8) -> Result<(f64, f64)> {
        let ping = Task::Ping {
            number: bulk_streams,
            warm_up: self.duration / 5,
            hangs_up: true,
        };
        let mut heat = self.director.start(uploads(bulk_streams).chain([ping]))?;
        let rate = heat.stop_at(self.duration)?;
        Ok((heat.median_seconds, rate))
    }

    /// Megabytes a second that reach the server.
    fn long(&self) -> Result<f64> {
        let started = Instant::now();
        let clock = || started.elapsed().as_secs_f64();
        let (bytes, seconds) = self.steady(uploads(1), Traffic::Upload, clock)?;
        Ok(bytes / seconds / 1e6)
    }

    /// Allocations of both ends for each round trip.
    fn allocations(&self) -> Result<f64> {
        let count = || heap::allocations() as f64;
        let (bytes, allocations) =
            self.steady(self.round_trips(IN_FLIGHT), Traffic::Echo, count)?;
        Ok(allocations / (bytes / MESSAGE as f64))
    }

    /// Bytes for each stream.
    fn heap_of_streams(&self, count: u32) -> Result<f64> {
        // What the connection needs for so many opens at once is no cost of the streams.
        self.director.start(churners())?.stop_at(SETTLING)?;
        let before = heap_after(SETTLING);
        self.hold_streams(count)?;
        Ok((heap_after(SETTLING) - before) / 2.0 / f64::from(count))
    }

    /// KiB after the handshake, and after a burst and a rest of the run's length.
    fn heap_of_connection(&mut self) -> Result<[f64; 2]> {
        let rest = self.duration.max(SETTLING);
        let fresh = heap_after(SETTLING);
        self.duration /= 10;
        self.bulk(64)?;
        self.small()?;
        Ok([fresh, heap_after(rest)].map(|held| (held - self.heap_at_start) / 2.0 / 1024.0))
    }

    /// The figure of `measure` beside idle streams, and before they were there.
    fn beside_idle(&self, count: u32, measure: fn(&Self) -> Result<f64>) -> Result<[f64; 2]> {
        let alone = measure(self)?;
        self.hold_streams(count)?;
        Ok([measure(self)?, alone])
    }

    fn hold_streams(&self, count: u32) -> Result<()> {
        let streams = count / u32::from(IN_FLIGHT);
        let mut heat = self
            .director
            .start([Task::Hold { streams }; IN_FLIGHT as usize])?;
        heat.stop_at(LEAST_SETUP_TIME.max(self.duration * SETUP_RUNS))?;
        ensure!(heat.count == u64::from(count), TooSlow);
        Ok(())
    }

    fn rate(&self, tasks: impl Iterator<Item = Task>) -> Result<f64> {
        self.director.start(tasks)?.stop_at(self.duration)
    }

    /// How far the tally of `traffic` and `gauge` move in the last three fifths of the run.
    fn steady(
        &self,
        tasks: impl Iterator<Item = Task>,
        traffic: Traffic,
        gauge: impl Fn() -> f64,
    ) -> Result<(f64, f64)> {
        let read = || (self.director.stage.tally(traffic) as f64, gauge());
        let mut heat = self.director.start(tasks)?;
        heat.run_until(self.duration * 2 / 5)?;
        let first = read();
        heat.run_until(self.duration)?;
        let last = read();
        heat.stop_at(self.duration)?;
        Ok((last.0 - first.0, last.1 - first.1))
    }

    /// With no streams to spread them over, the messages in flight share a write: perfect batching.
    fn round_trips(&self, in_flight: u8) -> impl Iterator<Item = Task> {
        let streams = self.at_most(in_flight);
        let batch = in_flight / streams;
        (0..streams).map(move |number| Task::RoundTrips { number, batch })
    }

    fn at_most(&self, streams: u8) -> u8 {
        if self.multiplexes { streams } else { 1 }
    }
}

fn churners() -> impl Iterator<Item = Task> {
    (0..IN_FLIGHT).map(|number| Task::Churn { number })
}

fn uploads(streams: u8) -> impl Iterator<Item = Task> {
    (0..streams).map(|number| Task::Upload { number })
}

fn heap_after(rest: Duration) -> f64 {
    thread::sleep(rest);
    heap::held()
}
