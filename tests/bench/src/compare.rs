//! Rounds of interleaved runs, each in a fresh process.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{
    cargo,
    contestants::{Contestant, Kind},
    loads::TooSlow,
    results::{Results, Row},
    workloads::Workload,
};

pub fn compare(workload: Workload, contestants: &[Contestant]) -> Result<Results> {
    let program = if workload.load.counts_heap() {
        cargo::counting_benchmark()?
    } else {
        std::env::current_exe()?
    };
    let mut rows: Vec<_> = contestants.iter().copied().map(Row::new).collect();
    for round in 0..workload.rounds {
        // Each round starts one further on, so that nobody always goes first.
        for turn in 0..rows.len() {
            let row = &mut rows[(round + turn) % contestants.len()];
            let Some(rounds) = &mut row.rounds else {
                continue;
            };
            let name = row.contestant.name;
            let mut figures = run(&program, &workload, name);
            // `yamux` 0.14.1 now and then stalls: its connection sleeps with a frame to write if the flush that
            // follows a blocked write completes.
            if figures.is_err() && row.contestant.kind == Kind::Yamux {
                eprintln!("repeating {} with {name}", workload.name);
                figures = run(&program, &workload, name);
            }
            let figures =
                figures.with_context(|| format!("running {} with {name}", workload.name))?;
            match figures {
                Some(figures) => rounds.push(figures),
                None => row.rounds = None,
            }
        }
    }
    Ok(Results { workload, rows })
}

/// Returns `None` if the contestant was too slow to set up.
fn run(program: &Path, workload: &Workload, contestant: &str) -> Result<Option<Vec<f64>>> {
    let output = Command::new(program)
        .args([&workload.name, "--contestant", contestant, "--seconds"])
        .arg(workload.duration.as_secs_f64().to_string())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the run ended with {}",
        output.status
    );
    let text = String::from_utf8(output.stdout)?;
    if text.trim_end() == TooSlow.to_string() {
        return Ok(None);
    }
    let figures = text
        .lines()
        .filter_map(|line| line.split(' ').next()?.parse().ok());
    let figures: Vec<_> = figures.collect();
    ensure!(
        figures.len() == workload.figures.len(),
        "the run printed `{text}`"
    );
    Ok(Some(figures))
}
