//! A yamux connection whose peer is a script.

use sansmux::Connection;
use sansmux::testing::{Faults, Pipe, Sim};
use sansmux_tests::harness::{Driver, Halves, faults};
use sansmux_tests::raw_yamux::{Frame, RawPeer};
use sansmux_tests::wire::{Role, Wire};

pub struct Scripted {
    pub connection: Connection,
    pub driver: Driver,
    pub peer: RawPeer,
    pub to_peer: Pipe,
}

impl Scripted {
    /// A connection whose first ping has been answered.
    pub async fn new(sim: &Sim, role: Role) -> Self {
        Self::over(sim, role, faults(sim)).await
    }

    pub async fn over(sim: &Sim, role: Role, faults: Faults) -> Self {
        let (near, far) = sim.link(faults);
        let to_peer = near.outgoing();
        let (connection, driver) = Connection::start(role, near, sim.clock());
        let mut scripted = Self {
            connection,
            driver: sim.spawn(driver),
            peer: RawPeer::new(sim, far),
            to_peer,
        };
        assert_eq!(scripted.frames().await, []);
        scripted
    }

    pub async fn open(&self) -> Halves {
        self.connection.open().await.unwrap().into()
    }

    pub async fn send(&mut self, frames: impl IntoIterator<Item = Frame>) {
        self.peer.send(frames).await.unwrap();
    }

    /// All that the connection has to say for now, apart from pings, which are answered.
    pub async fn frames(&mut self) -> Vec<Frame> {
        self.peer.drain_answering().await.unwrap()
    }

    /// Waits, answering pings, for a frame with `flag`.
    pub async fn wait_for(&mut self, flag: u16) -> Frame {
        loop {
            let frame = self.peer.recv().await.unwrap().expect("early EOF");
            if frame.signals(flag) {
                return frame;
            }
            self.send(frame.pong()).await;
        }
    }
}

/// The streams that got `flag`, in order.
pub fn streams_with(flag: u16, frames: &[Frame]) -> Vec<u32> {
    let flagged = frames.iter().filter(|frame| frame.signals(flag));
    flagged.map(|frame| frame.stream).collect()
}

pub fn payload_len(frames: &[Frame]) -> usize {
    frames.iter().map(|frame| frame.payload.len()).sum()
}
