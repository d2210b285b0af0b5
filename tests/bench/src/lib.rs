//! Measures sansmux beside raw TCP and other multiplexers. `--help` gives the method and options.

mod blocking;
mod cargo;
mod chart;
mod client;
mod compare;
mod contestants;
mod director;
mod executor;
mod heap;
mod job;
mod link;
mod loads;
mod machine;
mod options;
mod pattern;
mod requests;
mod results;
mod run;
mod server;
mod socket;
mod spread;
mod stage;
mod summary;
mod tls;
mod workloads;

use anyhow::{Context, Result, anyhow};

use crate::{
    contestants::Contestant, loads::TooSlow, options::Options, results::Results,
    workloads::Workload,
};

pub fn main() -> Result<()> {
    let Some(options) = Options::parse(std::env::args_os().skip(1))? else {
        print_help();
        return Ok(());
    };
    let workloads = chosen_workloads(&options)?;
    if let Some(name) = &options.contestant {
        let contestant = pick(workloads[0].contestants(), "contestant", name, |it| it.name)?;
        return run_here(&workloads[0], contestant);
    }
    for name in &options.only {
        pick(contestants::ALL.into(), "contestant", name, |it| it.name)?;
    }
    let all = compare_all(workloads, &options.only)?;
    println!("{}", summary::table(&all));
    println!("{}", machine::describe());
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::svg(&all))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn compare_all(workloads: Vec<Workload>, only: &[String]) -> Result<Vec<Results>> {
    let mut all = Vec::new();
    for workload in workloads {
        let mut contestants = workload.contestants();
        contestants.retain(|it| only.is_empty() || only.iter().any(|name| name == it.name));
        if contestants.is_empty() {
            println!(
                "{}: skipped, as none of these contestants runs it\n",
                workload.name
            );
        } else if workload.load.has_requests()
            && let Some(tool) = requests::missing_tool()
        {
            println!("{}: skipped, as {tool} is not installed\n", workload.name);
        } else {
            let results = compare::compare(workload, &contestants)?;
            println!("{results}");
            all.push(results);
        }
    }
    Ok(all)
}

fn print_help() {
    println!("{}\nWorkloads:", options::HELP);
    for Workload { name, about, .. } in workloads::all() {
        println!("  {name:<19}{about}");
    }
    let names: Vec<_> = contestants::ALL.iter().map(|it| it.name).collect();
    println!("\nContestants: {}", names.join(", "));
}

fn chosen_workloads(options: &Options) -> Result<Vec<Workload>> {
    let mut chosen = match &options.workloads[..] {
        [] => workloads::all(),
        names => (names.iter())
            .map(|name| pick(workloads::all(), "workload", name, |it| &it.name))
            .collect::<Result<_>>()?,
    };
    for workload in &mut chosen {
        workload.rounds = options.rounds.map_or(workload.rounds, usize::from);
        workload.duration = options.duration.unwrap_or(workload.duration);
    }
    Ok(chosen)
}

/// Prints a line for each figure, which [`compare`] reads.
fn run_here(workload: &Workload, contestant: Contestant) -> Result<()> {
    match run::run(workload, contestant) {
        Ok(values) => {
            for (value, figure) in values.iter().zip(&workload.figures) {
                println!("{value:.5} {}", figure.title());
            }
        }
        Err(error) if error.is::<TooSlow>() => println!("{TooSlow}"),
        Err(error) => return Err(error),
    }
    Ok(())
}

fn pick<T>(all: Vec<T>, kind: &str, name: &str, name_of: fn(&T) -> &str) -> Result<T> {
    let known = all.iter().map(name_of).collect::<Vec<_>>().join(", ");
    all.into_iter()
        .find(|it| name_of(it) == name)
        .ok_or_else(|| anyhow!("no {kind} is named `{name}`; choose from {known}"))
}
