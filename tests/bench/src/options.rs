//! The command line.

use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;

pub const HELP: &str = "\
Usage: sansmux-bench [WORKLOAD...] [OPTIONS]

Runs each WORKLOAD, or all of them, over loopback TCP with the same socket options. Client and server
each have a thread with a current-thread tokio runtime, and a task per stream. Every byte
of a stream is verified. A round runs each contestant once, in a fresh process; a ratio is the median
of the ratios within rounds. Wrong bytes or a hang fail the command.
On `home`, `rerouted` and `narrow` the tuned peers are tuned for that link, and bytes that are
still queued at the end are abandoned.

  --only A,B,C       compare only these contestants
  --rounds N         rounds to run (default: as many as the workload needs to be steady)
  --seconds S        length of one run (default: the workload's own, mostly 0.3)
  --quick            one round of 0.05 seconds, to check that everything works
  --chart FILE       also draw the figures as an SVG
  --contestant NAME  run WORKLOAD once with this contestant, in this process, for profiling;
                     the workloads that count the heap need sansmux-bench-counting for that
";

const QUICK_DURATION: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Options {
    pub workloads: Vec<String>,
    pub only: Vec<String>,
    pub contestant: Option<String>,
    pub chart: Option<PathBuf>,
    pub rounds: Option<NonZeroUsize>,
    pub duration: Option<Duration>,
}

impl Options {
    /// Returns `None` if help was asked for.
    pub fn parse(args: impl IntoIterator<Item = OsString>) -> Result<Option<Self>> {
        let mut parser = lexopt::Parser::from_args(args);
        let mut options = Self::default();
        let mut quick = false;
        while let Some(arg) = parser.next()? {
            match arg {
                Value(name) => options.workloads.push(name.string()?),
                Long("only") => {
                    let names = parser.value()?.string()?;
                    options.only.extend(names.split(',').map(String::from));
                }
                Long("contestant") => options.contestant = Some(parser.value()?.string()?),
                Long("rounds") => {
                    let rounds = parser.value()?.parse();
                    options.rounds = Some(rounds.context("--rounds takes a count above 0")?);
                }
                Long("seconds") => options.duration = Some(seconds(&parser.value()?.string()?)?),
                Long("chart") => options.chart = Some(parser.value()?.into()),
                Long("quick") => quick = true,
                Short('h') | Long("help") => return Ok(None),
                _ => return Err(arg.unexpected().into()),
            }
        }
        if options.contestant.is_some() {
            ensure!(
                options.workloads.len() == 1,
                "--contestant needs one workload"
            );
            ensure!(
                options.rounds.is_none() && options.only.is_empty() && options.chart.is_none(),
                "--contestant runs once, and takes no --rounds, --only or --chart"
            );
        }
        if quick {
            options.rounds.get_or_insert(NonZeroUsize::MIN);
            options.duration.get_or_insert(QUICK_DURATION);
        }
        Ok(Some(options))
    }
}

fn seconds(text: &str) -> Result<Duration> {
    text.parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds))
        .map(Duration::from_secs_f64)
        .with_context(|| format!("--seconds takes a number from 0.001 to 86400, not `{text}`"))
}
