//! Two default ends on the kit's socket-shaped link.

mod link;
mod traffic;
mod verdicts;

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use futures::FutureExt;
use sansmux::testing::{End, Sim};
use sansmux::{Error, RecvHalf, SendHalf, Urgency};
use sansmux_tests::handle_wire::{Halves, HandleWire, Incoming, Role};
use sansmux_tests::harness::{HandlePair, accept};

pub use self::link::*;
pub use self::traffic::{Flow, Traffic};
pub use self::verdicts::Verdicts;
use crate::records::Records;

pub struct Line<W> {
    pub pair: HandlePair<W>,
    traffic: Traffic,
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
        let line = Line::start(&sim, link, |role, end| {
            if link.has_records {
                let (handle, driver) = W::start(role, Records::new(end), sim.clock());
                return (handle, driver.left_future());
            }
            let (handle, driver) = W::start(role, end, sim.clock());
            (handle, driver.right_future())
        })
        .await;
        scenario(line).await
    };
    runner.run(main).unwrap()
}

impl<W: HandleWire> Line<W> {
    pub async fn start<D: Future<Output = Result<(), Error>> + 'static>(
        sim: &Sim,
        link: Link,
        start: impl Fn(Role, End) -> (W, D),
    ) -> Self {
        let pair = HandlePair::start(sim, link.faults(), |role, end| {
            link.shape([Way::Up, Way::Down][role as usize], &end.outgoing());
            start(role, end)
        })
        .await;
        let traffic = Traffic::new(sim, link, [pair.to_client.clone(), pair.to_server.clone()]);
        Self {
            pair,
            traffic,
            kept: RefCell::default(),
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
}

impl<W> Deref for Line<W> {
    type Target = Traffic;

    fn deref(&self) -> &Traffic {
        &self.traffic
    }
}

impl<W> DerefMut for Line<W> {
    fn deref_mut(&mut self) -> &mut Traffic {
        &mut self.traffic
    }
}

pub async fn split(Halves { tx, mut rx }: Halves) -> (SendHalf, RecvHalf) {
    rx.body().await.unwrap();
    match rx {
        Incoming::Here(rx) => (tx, rx),
        _ => unreachable!("the response has come"),
    }
}
