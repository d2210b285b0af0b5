//! Two default ends on the kit's socket-shaped link, with traffic that is counted where it is read.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use sansmux::testing::{Faults, Sim};
use sansmux::{RecvHalf, SendHalf, Urgency};
use sansmux_tests::handle_wire::{Halves, HandleWire};
use sansmux_tests::harness::{HandlePair, KIB, MIB, accept};

pub const KBIT: u64 = 1000;
pub const MBIT: u64 = 1000 * KBIT;
pub const GBIT: u64 = 1000 * MBIT;

/// The default windows.
pub const INITIAL_WINDOW: f64 = (256 * KIB) as f64;
pub const MAX_WINDOW: f64 = (16 * MIB) as f64;

static BLOCK: [u8; 64 * KIB] = [0; 64 * KIB];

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
        }
    }

    pub const fn buffer(self, buffer_kib: usize) -> Self {
        Self { buffer_kib, ..self }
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

/// A bulk stream, as its reader sees it.
pub struct Flow {
    pub way: Way,
    pub read: Cell<u64>,
    pub window: Cell<u64>,
    /// The largest window since the latest [`Line::measure`] began.
    pub peak_window: Cell<u64>,
    /// In bytes a second. `None` is as fast as bytes come.
    pub reader_rate: Cell<Option<f64>>,
}

pub struct Line<W> {
    pub pair: HandlePair<W>,
    pub link: Link,
    pub flows: Vec<Rc<Flow>>,
    /// Dropping the unused halves would reset their streams.
    kept: RefCell<Vec<(SendHalf, RecvHalf)>>,
}

/// Runs `scenario` on a new link. The seed picks the order of tasks.
pub fn on_link<W: HandleWire, T: 'static>(
    link: Link,
    scenario: impl AsyncFnOnce(Line<W>) -> T + 'static,
) -> T {
    let runner = Sim::new(link.down ^ link.round_trip_ms);
    let sim = runner.clone();
    let main = async move {
        let faults = Faults::default()
            .send_buffer(link.buffer_kib * KIB)
            .capacity(usize::MAX)
            .delay(Duration::from_millis(link.round_trip_ms) / 2);
        let mut line = Line {
            pair: HandlePair::start(&sim, faults, |role, end| {
                let rate = link.bytes_per_second([Way::Up, Way::Down][role as usize]);
                end.outgoing().set_bandwidth(rate as u32);
                W::start(role, end, sim.clock())
            })
            .await,
            link,
            flows: Vec::new(),
            kept: RefCell::default(),
        };
        line.change(link);
        scenario(line).await
    };
    runner.run(main).unwrap()
}

impl<W: HandleWire> Line<W> {
    /// Changes the rates and the delay.
    pub fn change(&mut self, link: Link) {
        self.link = link;
        for (pipe, way) in [
            (&self.pair.to_client, Way::Down),
            (&self.pair.to_server, Way::Up),
        ] {
            pipe.set_bandwidth(link.bytes_per_second(way) as u32);
            pipe.set_delay(Duration::from_millis(link.round_trip_ms) / 2);
        }
    }

    /// New streams, each as the halves of the client and of the server.
    pub async fn streams(&self, count: usize) -> Vec<[(SendHalf, RecvHalf); 2]> {
        let (mut opened, mut accepted, mut streams) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..count {
            opened.push(self.pair.client.open().await.unwrap());
        }
        for _ in 0..count {
            accepted.push(accept(&self.pair.server).await);
        }
        for (near, far) in opened.into_iter().zip(accepted) {
            streams.push([split(near).await, split(far).await]);
        }
        streams
    }

    /// The sending and the reading half of new streams that are used in one direction.
    pub async fn one_way(&self, ways: &[Way]) -> Vec<(SendHalf, RecvHalf)> {
        let streams = self.streams(ways.len()).await.into_iter().zip(ways);
        let halves = streams.map(|(mut ends, way)| {
            ends.rotate_left(usize::from(*way == Way::Down));
            let [(tx, unused_rx), (unused_tx, rx)] = ends;
            self.kept.borrow_mut().push((unused_tx, unused_rx));
            (tx, rx)
        });
        halves.collect()
    }

    /// Starts so many endless downloads and uploads.
    pub async fn load(&mut self, downloads: usize, uploads: usize) {
        let ways = [[Way::Down].repeat(downloads), [Way::Up].repeat(uploads)].concat();
        for (halves, way) in self.one_way(&ways).await.into_iter().zip(ways) {
            self.start(way, halves, Urgency::default());
        }
    }

    pub fn start(
        &mut self,
        way: Way,
        (mut tx, rx): (SendHalf, RecvHalf),
        urgency: Urgency,
    ) -> Rc<Flow> {
        tx.set_urgency(urgency);
        self.pair.sim.spawn(async move {
            loop {
                tx.send(Bytes::from_static(&BLOCK)).await.unwrap();
            }
        });
        self.watch(way, rx)
    }

    pub fn watch(&mut self, way: Way, mut rx: RecvHalf) -> Rc<Flow> {
        let flow = Rc::new(Flow {
            way,
            read: Cell::new(0),
            window: Cell::new(0),
            peak_window: Cell::new(0),
            reader_rate: Cell::new(None),
        });
        self.flows.push(Rc::clone(&flow));
        let (sim, seen) = (self.pair.sim.clone(), Rc::clone(&flow));
        self.pair.sim.spawn(async move {
            while let Some(chunk) = rx.recv().await.unwrap() {
                seen.read.set(seen.read.get() + chunk.len() as u64);
                seen.window.set(rx.stats().receive_window);
                seen.peak_window
                    .set(seen.peak_window.get().max(seen.window.get()));
                if let Some(rate) = seen.reader_rate.get() {
                    sim.sleep(Duration::from_secs_f64(chunk.len() as f64 / rate))
                        .await;
                }
            }
        });
        flow
    }

    pub async fn wait(&self, seconds: f64) {
        self.pair.sim.sleep(Duration::from_secs_f64(seconds)).await;
    }

    /// Each flow's share of its direction of the link, over the next `seconds`.
    pub async fn measure(&self, seconds: f64) -> Shares {
        let before: Vec<_> = self.flows.iter().map(|flow| flow.read.get()).collect();
        for flow in &self.flows {
            flow.peak_window.set(flow.window.get());
        }
        self.wait(seconds).await;
        let shares = self.flows.iter().zip(before).map(|(flow, before)| {
            let rate = (flow.read.get() - before) as f64 / seconds;
            (flow.way, rate / self.link.bytes_per_second(flow.way))
        });
        Shares(shares.collect())
    }

    /// The largest window of the latest measurement.
    pub fn peak_window(&self, way: Way) -> f64 {
        let flows = self.flows.iter().filter(|flow| flow.way == way);
        flows.map(|flow| flow.peak_window.get()).max().unwrap_or(0) as f64
    }
}

pub struct Shares(pub Vec<(Way, f64)>);

impl Shares {
    pub fn total(&self, way: Way) -> f64 {
        let of_way = self.0.iter().filter(|(of, _)| *of == way);
        of_way.map(|(_, share)| share).sum()
    }
}

async fn split(Halves { tx, mut rx }: Halves) -> (SendHalf, RecvHalf) {
    rx.body().await.unwrap();
    match rx {
        sansmux_tests::handle_wire::Incoming::Here(rx) => (tx, rx),
        _ => unreachable!("the response has come"),
    }
}

/// Runs every case, prints its figures, and then fails if any has fallen short.
#[derive(Default)]
pub struct Verdicts(Vec<String>);

impl Verdicts {
    pub fn at_least(&mut self, case: &str, what: &str, value: f64, least: f64) {
        self.check(
            value >= least,
            format!("{case}: {what} {value:.3} (least {least:.3})"),
        );
    }

    pub fn at_most(&mut self, case: &str, what: &str, value: f64, most: f64) {
        self.check(
            value <= most,
            format!("{case}: {what} {value:.3} (most {most:.3})"),
        );
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    #[track_caller]
    pub fn assert_all_hold(self) {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
    }

    fn check(&mut self, holds: bool, line: String) {
        println!("{} {line}", if holds { "holds" } else { "FAILS" });
        self.0.extend((!holds).then_some(line));
    }
}
