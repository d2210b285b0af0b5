//! Rounds of interleaved runs, and their table.

use std::{
    num::NonZeroUsize,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::workloads::Benchmark;

/// Prints each contestant's figure, and the first contestant's as a multiple of it.
pub fn compare(benchmark: &Benchmark, rounds: NonZeroUsize, duration: Duration) -> Result<()> {
    let Benchmark {
        name,
        about,
        unit,
        entries,
        ..
    } = benchmark;
    println!("{name}: {about} ({rounds} x {duration:?})");

    let mut figures = vec![Vec::new(); entries.len()];
    for round in 0..rounds.get() {
        // Each round starts one further on, so that nobody always goes first.
        for turn in 0..entries.len() {
            let index = (round + turn) % entries.len();
            let contestant = entries[index].name;
            let figure = run_in_fresh_process(name, contestant, duration)
                .with_context(|| format!("running {name} with {contestant}"))?;
            figures[index].push(figure);
        }
    }

    let ratio_title = format!("{} / it", entries[0].name);
    print_row("contestant", [unit, "range"], [&ratio_title, "range"]);
    for (entry, own) in entries.iter().zip(&figures) {
        let ratio = Spread::of_ratios(&figures[0], own);
        print_row(entry.name, Spread::of(own.clone()).cells(0), ratio.cells(2));
    }
    println!();
    Ok(())
}

fn run_in_fresh_process(workload: &str, contestant: &str, duration: Duration) -> Result<f64> {
    let output = Command::new(std::env::current_exe()?)
        .args([workload, "--contestant", contestant, "--seconds"])
        .arg(duration.as_secs_f64().to_string())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the run ended with {}",
        output.status
    );
    let text = String::from_utf8(output.stdout)?;
    let (figure, _unit) = text.split_once(' ').context("the run printed no figure")?;
    Ok(figure.parse()?)
}

fn print_row<T: std::fmt::Display>(name: &str, [figure, range]: [T; 2], [ratio, ratios]: [T; 2]) {
    println!("  {name:<18} {figure:>7}  {range:<14} {ratio:>12}  {ratios}");
}

#[derive(Debug, PartialEq)]
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Spread {
    /// `values` holds one value a round, so it is never empty.
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            least: values[0],
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            most: values[last],
        }
    }

    /// Dividing within a round cancels the machine's drift between rounds.
    fn of_ratios(ours: &[f64], theirs: &[f64]) -> Self {
        Self::of(ours.iter().zip(theirs).map(|(a, b)| a / b).collect())
    }

    fn cells(&self, decimals: usize) -> [String; 2] {
        let Self {
            least,
            median,
            most,
        } = self;
        [
            format!("{median:.decimals$}"),
            format!("{least:.decimals$}-{most:.decimals$}"),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_rounds() {
        let spread = Spread::of_ratios(&[10.0, 20.0, 90.0], &[2.0, 20.0, 10.0]);
        assert_eq!(
            spread,
            Spread {
                least: 1.0,
                median: 5.0,
                most: 9.0
            }
        );
    }

    #[test]
    fn an_even_count_has_its_median_between_the_middle_two() {
        assert_eq!(Spread::of(vec![9.0, 1.0, 4.0, 2.0]).median, 3.0);
    }
}
