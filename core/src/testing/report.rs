//! What a failed run says.

use std::ops::Range;
use std::string::String;
use std::vec::Vec;
use std::{env, eprintln, fmt, format, thread};

use super::Sim;

const SEED_VARIABLE: &str = "SANSMUX_SEED";

/// Runs `scenario` on a fresh [`Sim`] for each of `seeds`, or only for the seed in the environment
/// variable `SANSMUX_SEED`, which replays a failure.
///
/// # Panics
/// If the scenario panics or is [`Stuck`], or the variable is not a number.
#[track_caller]
pub fn explore<F: Future<Output = ()> + 'static>(
    seeds: Range<u64>,
    mut scenario: impl FnMut(Sim) -> F,
) {
    let chosen = env::var(SEED_VARIABLE).ok().filter(|seed| !seed.is_empty());
    let chosen = chosen.map(|seed| seed.parse::<u64>().expect("SANSMUX_SEED is not a number"));
    for seed in chosen
        .into_iter()
        .chain(seeds.take_while(|_| chosen.is_none()))
    {
        let sim = Sim::new(seed);
        if let Err(stuck) = sim.run(scenario(sim.clone())) {
            panic!("{stuck}");
        }
    }
}

/// A run that cannot reach its end. Its text has what each end waits for, the seed and the latest frames.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Stuck {
    is_hang: bool,
    text: String,
}

impl Stuck {
    /// True if nothing could run and no timer was due within the time limit. False if the run was
    /// still busy at the step limit.
    pub fn is_hang(&self) -> bool {
        self.is_hang
    }

    pub(super) fn new(sim: &Sim, is_hang: bool, waits: Vec<String>) -> Self {
        let mut text = String::from(match is_hang {
            true => "hang: everything waits, and no timer is due within the time limit",
            false => "spin: still busy at the step limit",
        });
        for line in waits.into_iter().chain(sim.describe_links()) {
            text += &format!("\n  {line}");
        }
        let text = format!("{text}\n{}", evidence(sim));
        Self { is_hang, text }
    }
}

/// The same as `Display`, so that `unwrap` is readable.
impl fmt::Debug for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Prints the seed and the latest frames if it is dropped by a panic.
#[derive(Debug)]
pub(super) struct PanicReport(pub(super) Sim);

impl Drop for PanicReport {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", evidence(&self.0));
        }
    }
}

fn evidence(sim: &Sim) -> String {
    let (seed, transcript) = (sim.seed(), sim.transcript());
    format!(
        "{sim:?}; {SEED_VARIABLE}={seed} replays it in `explore`. The latest frames:\n{transcript}"
    )
}
