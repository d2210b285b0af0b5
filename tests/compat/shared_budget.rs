//! One budget for connections of both wires, and the preset for untrusted peers.

#![allow(warnings)]

use std::time::Duration;

use sansmux::testing::{Faults, explore};
use sansmux::{Budget, BudgetStats, Connection, http2, yamux};

fn main() {
    let budget = Budget::new(64 << 20);
    assert!(http2::Config::default().budget(&budget).is_ok());
    assert!(yamux::Config::default().budget(&Budget::new(1)).is_err());
    let config = (yamux::Config::default().untrusted(&budget))
        .and_then(|it| it.max_idle(Duration::from_secs(5)))
        .and_then(|it| it.max_age(Duration::from_secs(60)))
        .unwrap();
    explore(0..2, async |sim| {
        let (near, far) = sim.link(Faults::default());
        let (client, driver) = Connection::client(near, sim.clock(), Default::default());
        sim.spawn(driver);
        let (server, driver) = Connection::server(far, sim.clock(), config.clone());
        sim.spawn(driver);
        let mut outbound = client.open().await.unwrap();
        outbound.send(vec![0; 100_000].into()).await.unwrap();
        outbound.finish().unwrap();
        let mut inbound = server.accept().await.unwrap().unwrap();
        assert_eq!(inbound.recv_to_end(1 << 20).await.unwrap().len(), 100_000);
        inbound.finish().unwrap();
        drop((outbound, inbound));
        client.closed().await.unwrap();
        assert!(sim.elapsed() < Duration::from_secs(10));
    });
    let stats: BudgetStats = budget.stats();
    assert!(stats.peak > 0 && stats.used <= stats.peak && stats.reset_streams == 0);
}
