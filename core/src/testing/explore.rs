use std::boxed::Box;
use std::ops::Range;
use std::{env, iter};

use super::Sim;
use super::report::SEED_VARIABLE;

/// Runs `scenario` on a fresh [`Sim`] for each of `seeds`, or only for the seed in the environment
/// variable `SANSMUX_SEED`, which replays a failure. The scenario may borrow from its surroundings; one that
/// owns or changes what it captures needs [`explore_mut`].
///
/// ```
/// use sansmux::testing::{Faults, explore};
/// use sansmux::{Connection, yamux::Config};
///
/// explore(0..20, async |sim| {
///     let (near, far) = sim.link(Faults::default().short_io(true));
///     let (client, driver) = Connection::client(near, sim.clock(), Config::default());
///     sim.spawn(driver);
///     let (server, driver) = Connection::server(far, sim.clock(), Config::default());
///     sim.spawn(driver);
///
///     let mut outbound = client.open().await.unwrap();
///     outbound.send("hello".into()).await.unwrap();
///     let mut inbound = server.accept().await.unwrap().unwrap();
///     assert_eq!(inbound.recv_exact(5).await.unwrap(), "hello");
/// });
/// ```
///
/// # Panics
/// If the scenario panics or is [`Stuck`](super::Stuck), or the variable is not a number.
#[track_caller]
pub fn explore<F: Future<Output = ()>>(seeds: Range<u64>, mut scenario: impl FnMut(Sim) -> F) {
    explore_mut(seeds, async |sim| scenario(sim).await);
}

/// [`explore`] for an async closure that owns or changes what it captures.
///
/// # Panics
/// As for [`explore`].
#[track_caller]
pub fn explore_mut(seeds: Range<u64>, mut scenario: impl AsyncFnMut(Sim)) {
    let chosen = env::var(SEED_VARIABLE).ok().filter(|seed| !seed.is_empty());
    let chosen = chosen.map(|seed| seed.parse::<u64>().expect("SANSMUX_SEED is not a number"));
    let seeds: Box<dyn Iterator<Item = u64>> = match chosen {
        Some(seed) => Box::new(iter::once(seed)),
        None => Box::new(seeds),
    };
    for seed in seeds {
        let sim = Sim::new(seed);
        if let Err(stuck) = sim.run(scenario(sim.clone())) {
            panic!("{stuck}");
        }
    }
}
