//! Servers with the preset for untrusted peers, as their applications and their clients see them.

mod lifetime;
mod serving;
mod shedding;
mod turns;
mod writes;

use std::time::Duration;

use sansmux::testing::{End, Faults, Sim, SimClock};
use sansmux::{Budget, Connection, Driver, Error, http2, yamux};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};
use sansmux_tests::harness::{HOUR, HandlePair, faults};

/// The preset's limits, where a test sets them.
#[derive(Clone, Copy, Default)]
struct Limits {
    idle: Option<Duration>,
    age: Option<Duration>,
}

trait Untrusting: HandleWire {
    const IS_HTTP2: bool;

    fn serve(end: End, sim: &Sim, budget: &Budget, limits: Limits)
    -> (Self, Driver<End, SimClock>);
}

macro_rules! preset {
    ($config:ty, $budget:expr, $limits:expr) => {{
        let mut config = <$config>::default().untrusted($budget).unwrap();
        if let Some(idle) = $limits.idle {
            config = config.max_idle(idle).unwrap();
        }
        if let Some(age) = $limits.age {
            config = config.max_age(age).unwrap();
        }
        config
    }};
}

impl Untrusting for Connection {
    const IS_HTTP2: bool = false;

    fn serve(
        end: End,
        sim: &Sim,
        budget: &Budget,
        limits: Limits,
    ) -> (Self, Driver<End, SimClock>) {
        Self::server(end, sim.clock(), preset!(yamux::Config, budget, limits))
    }
}

impl Untrusting for Http {
    const IS_HTTP2: bool = true;

    fn serve(
        end: End,
        sim: &Sim,
        budget: &Budget,
        limits: Limits,
    ) -> (Self, Driver<End, SimClock>) {
        let config = preset!(http2::Config, budget, limits);
        Self::configured(Role::Server, end, sim.clock(), config)
    }
}

/// A default client, and a server with the preset.
async fn connect<W: Untrusting>(sim: &Sim, budget: &Budget) -> HandlePair<W> {
    connect_over(sim, budget, Limits::default(), faults(sim)).await
}

async fn connect_over<W: Untrusting>(
    sim: &Sim,
    budget: &Budget,
    limits: Limits,
    faults: Faults,
) -> HandlePair<W> {
    sim.set_time_limit(48 * HOUR);
    let start = |role, end| match role {
        Role::Client => W::start(role, end, sim.clock()),
        Role::Server => W::serve(end, sim, budget, limits),
    };
    HandlePair::start(sim, faults, start).await
}

#[track_caller]
fn assert_names_the_budget(error: &Error) {
    assert!(error.to_string().contains("memory budget"), "{error}");
}
