//! A yamux connection whose peer is a script.

use sansmux::Connection;
use sansmux::testing::{Faults, Pipe, Sim};
use sansmux::yamux::Config;
use sansmux_tests::handle_wire::Role;
use sansmux_tests::harness::{Driver, Halves, SECOND, faults};
use sansmux_tests::raw_yamux::{Frame, RawPeer};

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
        Self::configured(sim, role, faults, Config::default()).await
    }

    pub async fn configured(sim: &Sim, role: Role, faults: Faults, config: Config) -> Self {
        let (near, far) = sim.link(faults);
        let to_peer = near.outgoing();
        let (connection, driver) = match role {
            Role::Client => Connection::client(near, sim.clock(), config),
            Role::Server => Connection::server(near, sim.clock(), config),
        };
        let mut scripted = Self {
            connection,
            driver: sim.spawn(driver),
            peer: RawPeer::yamux(sim, far),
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

    /// The same as [`frames`](Self::frames), for each of so many seconds.
    pub async fn frames_within(&mut self, sim: &Sim, seconds: u32) -> Vec<Frame> {
        let mut frames = self.frames().await;
        for _ in 0..seconds {
            sim.sleep(SECOND).await;
            frames.extend(self.frames().await);
        }
        frames
    }

    /// Waits, answering pings, for a frame with `flag`.
    pub async fn wait_for(&mut self, flag: u16) -> Frame {
        loop {
            let frame = self.peer.recv().await.unwrap().expect("early EOF");
            if frame.signals(flag) {
                return frame;
            }
            self.send(frame.answer()).await;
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
