//! Bulk streams, counted where they are read.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use sansmux::testing::{Pipe, Sim};
use sansmux::{RecvHalf, SendHalf, Urgency};
use sansmux_tests::harness::KIB;

use super::{Link, Way};

static BLOCK: [u8; 64 * KIB] = [0; 64 * KIB];

/// A bulk stream, as its reader sees it.
pub struct Flow {
    pub way: Way,
    pub read: Cell<u64>,
    pub window: Cell<u64>,
    /// The largest window since the latest [`Traffic::measure`] began.
    pub peak_window: Cell<u64>,
    /// In bytes a second. `None` is as fast as bytes come.
    pub reader_rate: Cell<Option<f64>>,
}

pub struct Traffic {
    pub sim: Sim,
    pub link: Link,
    pub flows: Vec<Rc<Flow>>,
    /// By [`Way`].
    pipes: [Pipe; 2],
}

impl Traffic {
    pub fn new(sim: &Sim, link: Link, pipes: [Pipe; 2]) -> Self {
        let mut traffic = Self {
            sim: sim.clone(),
            link,
            flows: Vec::new(),
            pipes,
        };
        traffic.change(link);
        traffic
    }

    /// Changes the rates and the delay.
    pub fn change(&mut self, link: Link) {
        self.link = link;
        for way in [Way::Down, Way::Up] {
            link.shape(way, &self.pipes[way as usize]);
        }
    }

    /// A flow that the caller counts.
    pub fn add(&mut self, way: Way) -> Rc<Flow> {
        let flow = Rc::new(Flow {
            way,
            read: Cell::new(0),
            window: Cell::new(0),
            peak_window: Cell::new(0),
            reader_rate: Cell::new(None),
        });
        self.flows.push(Rc::clone(&flow));
        flow
    }

    pub fn start(
        &mut self,
        way: Way,
        (tx, rx): (SendHalf, RecvHalf),
        urgency: Urgency,
    ) -> Rc<Flow> {
        self.send_for_ever(tx, urgency);
        self.watch(way, rx)
    }

    pub fn send_for_ever(&self, mut tx: SendHalf, urgency: Urgency) {
        tx.set_urgency(urgency);
        self.sim.spawn(async move {
            loop {
                tx.send(Bytes::from_static(&BLOCK)).await.unwrap();
            }
        });
    }

    pub fn watch(&mut self, way: Way, mut rx: RecvHalf) -> Rc<Flow> {
        let flow = self.add(way);
        let (sim, seen) = (self.sim.clone(), Rc::clone(&flow));
        self.sim.spawn(async move {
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
        self.sim.sleep(Duration::from_secs_f64(seconds)).await;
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
