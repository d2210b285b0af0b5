//! Random programs on both ends of both wires, under random faults, at machine level and through the
//! driver. A model checks what the applications see, and a watcher what is on the wire. The runs in
//! [`slow`] add slow links and slow applications.
//!
//! `SANSMUX_SEEDS=0..1000000` picks other seeds than the default ones. `SANSMUX_SEED=7` replays one,
//! and prints what it does.

mod api;
mod budget;
mod frames;
mod handles;
mod model;
mod port;
mod program;
mod pump;
mod reads;
mod run;
mod setup;
mod slow;
mod tap;
mod watcher;
mod world;

use std::env;
use std::panic::catch_unwind;

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..2_000;

/// Enough to tell one fault from several.
const FAILURES_SHOWN: usize = 8;

type Simulate = fn(u64, bool);

#[test]
fn random_programs_keep_every_guarantee() {
    check_chosen(run::simulate);
}

#[test]
fn slow_peers_lose_nothing_and_are_not_cut_off() {
    check_chosen(slow::simulate);
}

/// A flush that a read on a negotiated transport had unblocked, twice; a negotiation's end held back like a
/// blocked writer; a socket link that woke its writer a packet late, twice; a stream parked by the time at which
/// its FIN was framed; a negotiation that starts on a failed stream; one that a full budget slows; credit and a
/// reset that it holds back; a paced writer; a periodic window update.
#[test]
fn seeds_that_once_failed_pass() {
    check(
        run::simulate,
        [
            10_910, 26_034, 36_422, 33_731, 111_715, 178_270, 2_286, 21_139, 225_872, 289_302,
            229_758, 757_778,
        ],
    );
}

fn check_chosen(simulate: Simulate) {
    let number = |text: &str| text.parse::<u64>().expect("a seed is a number");
    if let Ok(seed) = env::var("SANSMUX_SEED") {
        return simulate(number(&seed), true);
    }
    let seeds = env::var("SANSMUX_SEEDS").map_or(DEFAULT_SEEDS, |range| {
        let (start, end) = range.split_once("..").expect("seeds are START..END");
        number(start)..number(end)
    });
    check(simulate, seeds);
}

fn check(simulate: Simulate, seeds: impl IntoIterator<Item = u64>) {
    let fails = |seed: &u64| catch_unwind(|| simulate(*seed, false)).is_err();
    let failing = seeds.into_iter().filter(fails).take(FAILURES_SHOWN);
    let failed: Vec<_> = failing
        .inspect(|seed| eprintln!("replay that with SANSMUX_SEED={seed}"))
        .collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
