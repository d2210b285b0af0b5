//! Measures sansmux beside raw TCP and other multiplexers. `--help` gives the method and options.

mod compare;
mod contestants;
mod options;
mod pattern;
mod run;
mod stopwatch;
mod workloads;

use anyhow::{Result, anyhow};

use crate::options::Options;

fn main() -> Result<()> {
    let Some(options) = Options::parse(std::env::args_os().skip(1))? else {
        print!("{}", options::HELP);
        return Ok(());
    };
    let mut benchmarks = workloads::all();
    if let Some(name) = &options.workload {
        benchmarks = vec![pick(benchmarks, "workload", name, |it| it.name)?];
    }
    for benchmark in benchmarks {
        if let Some(name) = &options.contestant {
            let entry = pick(benchmark.entries, "contestant", name, |it| it.name)?;
            println!("{:.3} {}", (entry.run)(options.duration)?, benchmark.unit);
        } else {
            let rounds = options.rounds.unwrap_or(benchmark.rounds);
            compare::compare(&benchmark, rounds, options.duration)?;
        }
    }
    Ok(())
}

fn pick<T>(all: Vec<T>, kind: &str, name: &str, name_of: fn(&T) -> &'static str) -> Result<T> {
    let known = all.iter().map(name_of).collect::<Vec<_>>().join(", ");
    all.into_iter()
        .find(|it| name_of(it) == name)
        .ok_or_else(|| anyhow!("no {kind} is named `{name}`; choose from {known}"))
}
