//! Many hoarders of both wires, and honest transfers among them.

use std::time::Duration;

use sansmux_tests::hoarder::Trick;

use super::honest::Honest;
use super::host::{Host, Victim};
use crate::formula::{KIB, MIB};

/// An honest transfer takes several rounds.
const LEN: usize = 1_500_000;

const ROUND: Duration = Duration::from_millis(100);

/// Every trick on each wire that has it.
fn every_trick() -> impl Iterator<Item = (bool, Trick)> + Clone {
    let of_wire = |is_http2| {
        Trick::all(is_http2)
            .iter()
            .map(move |trick| (is_http2, *trick))
    };
    of_wire(true).chain(of_wire(false))
}

struct Crowd {
    host: Host,
    victims: Vec<Option<Victim>>,
    /// One for each wire. Another starts as soon as one is done.
    honest: Vec<Honest>,
    transfers: usize,
}

impl Crowd {
    fn new(limit: usize, tricks: impl Iterator<Item = (bool, Trick)>) -> Self {
        let mut host = Host::new(limit);
        let victims = tricks.map(|(is_http2, trick)| Some(host.victim(is_http2, trick, 256)));
        Self {
            victims: victims.collect(),
            host,
            honest: Vec::new(),
            transfers: 0,
        }
    }

    /// Each hoarder sends up to `most` bytes a round.
    fn hoard(&mut self, most: usize) {
        self.host.now += ROUND;
        for place in &mut self.victims {
            let has_ended = |victim: &mut Victim| self.host.turn(victim, most).is_some();
            if let Some(victim) = place.take_if(has_ended) {
                self.host.hang_up(victim.served);
            }
        }
        self.host.assert_all_is_reserved();
    }

    fn transfer(&mut self) {
        for (wire, is_http2) in [false, true].into_iter().enumerate() {
            if self.honest.len() == wire {
                self.honest
                    .push(Honest::new(&mut self.host, is_http2, 4, LEN));
            }
            for _ in 0..16 {
                let turn = self.honest[wire].turn(&mut self.host, 64 * KIB);
                if turn.unwrap_or_else(|error| panic!("{error} at {:?}", self.host.now)) {
                    let next = Honest::new(&mut self.host, is_http2, 4, LEN);
                    let done = std::mem::replace(&mut self.honest[wire], next);
                    self.host.hang_up(done.served);
                    self.transfers += 1;
                }
            }
        }
    }

    fn leave(mut self) -> Host {
        let victims = self.victims.into_iter().flatten().map(|it| it.served);
        for served in victims.chain(self.honest.into_iter().map(|it| it.served)) {
            self.host.hang_up(served);
        }
        let stats = self.host.budget.stats();
        assert_eq!((stats.used, stats.connections), (0, 0));
        self.host
    }
}

#[test]
fn ten_thousand_hoarders_stay_within_the_budget_at_linear_cost_beside_exact_transfers() {
    let [few, many] = [1_000, 10_000].map(|count| {
        let mut crowd = Crowd::new(
            256 * MIB / (10_000 / count),
            every_trick().cycle().take(count),
        );
        // In the moment that they all first come, a newcomer is no different from them.
        crowd.transfer();
        for round in 0..40 {
            crowd.hoard(if round % 4 == 0 { 32 * KIB } else { 0 });
            crowd.transfer();
        }
        assert!(crowd.transfers >= 8, "{} transfers", crowd.transfers);
        let host = crowd.leave();
        let stats = host.budget.stats();
        assert!(stats.peak > stats.limit * 5 / 8, "{stats:?}");
        assert!(
            stats.refused_streams > 0 && stats.reset_streams > 0 && stats.ended_connections > 0
        );
        println!(
            "{count} connections: a heap of {} MiB; {stats:?}",
            host.peak / MIB
        );
        host
    });
    assert!(
        many.calls <= 11 * few.calls,
        "{} and {}",
        few.calls,
        many.calls
    );
    assert!(many.allocations <= 11 * few.allocations);
}

/// With few connections the fixed amounts hide next to nothing.
#[test]
fn each_trick_alone_stays_within_the_budget() {
    for trick in every_trick() {
        for (limit, count) in [(MIB, 1), (2 * MIB, 3), (32 * MIB, 2)] {
            let mut crowd = Crowd::new(limit, std::iter::repeat_n(trick, count));
            for _ in 0..120 {
                crowd.hoard(256 * KIB);
            }
            crowd.leave();
        }
    }
}

#[test]
fn quiet_hoarders_are_gone_by_the_limits_on_idle_time_and_age() {
    for (is_http2, trick) in every_trick() {
        let mut host = Host::new(256 * MIB);
        let mut victim = host.victim(is_http2, trick, 2);
        while host.turn(&mut victim, 64 * KIB).is_none() {
            host.now += Duration::from_secs(1);
            assert!(host.now.as_secs() < 3600 + 60, "{trick:?} lives on");
        }
        let has_streams = matches!(trick, Trick::Upload | Trick::DripCredit | Trick::References);
        assert!(
            has_streams || host.now.as_secs() < 360,
            "{trick:?}: {:?}",
            host.now
        );
        assert_eq!(host.budget.stats().reset_streams, 0);
    }
}
