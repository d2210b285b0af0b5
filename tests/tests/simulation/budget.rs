//! A memory budget for both ends, which other connections crowd for a while.

use std::time::Duration;

use sansmux::http2::{Config, ServerSession};
use sansmux::testing::Sim;
use sansmux::{Budget, BudgetStats, Machine, Time};
use sansmux_tests::by_hand::output_at;
use sansmux_tests::harness::KIB;
use sansmux_tests::hoarder::{Hoarder, Trick};

use crate::setup::{Dice, Wire};

/// Two seeds in seven have one. Choosing by the seed leaves the runs of the others as they are.
pub fn choose(sim: &Sim, wire: Wire) -> Option<Budget> {
    let least = match wire {
        Wire::Yamux => 1024 * KIB,
        Wire::Http2 => 16 * KIB,
    };
    let size = || least * sim.pick(&[1, 1, 2, 8, 2048]);
    matches!(sim.seed() % 7, 3 | 6).then(|| Budget::new(size()))
}

/// Has up to 200 connections take their shares, and the first as much as it gets, until they leave.
pub fn crowd(sim: &Sim, budget: &Budget) {
    let config = Config::default().budget(budget).unwrap();
    let mut first = ServerSession::new(config.clone());
    let mut hoarder = Hoarder::new(true, Trick::Upload, 256);
    for _ in 0..sim.pick(&[0, 4, 64]) {
        let most = budget.stats().limit.min(1 << 20) as usize / 32;
        first.receive(Time::ZERO, &hoarder.output(Duration::ZERO, most));
        hoarder.receive(&output_at(&mut first, Time::ZERO));
    }
    let count = sim.pick(&[0, 3, 200]);
    let others: Vec<_> = (0..count)
        .map(|_| ServerSession::new(config.clone()))
        .collect();
    let (clock, stay) = (sim.clone(), sim.millis(8000));
    sim.spawn(async move {
        clock.sleep(stay).await;
        drop((first, others));
    });
}

pub fn losses(stats: &BudgetStats) -> u64 {
    stats.refused_streams + stats.reset_streams + stats.ended_connections
}
