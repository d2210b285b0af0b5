//! The command line.

use std::{ffi::OsString, num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result, ensure};
use lexopt::prelude::*;

pub const HELP: &str = "\
Usage: sansmux-bench [WORKLOAD] [OPTIONS]

Runs WORKLOAD, or every workload, over loopback TCP with TCP_NODELAY. Client and server
each have a thread with a current-thread tokio runtime, and a task per stream. Every byte
is verified. A round runs each contestant once, in a fresh process; a ratio is the median
of the ratios within rounds. Wrong bytes or a hang fail the command; a slow run never does.

  --rounds N         rounds to run (default: as many as the workload needs to be steady)
  --seconds S        length of one run (default: 1)
  --quick            one round of 0.1 seconds, to check that everything works
  --contestant NAME  run WORKLOAD once with this contestant, in this process, for profiling
";

const DEFAULT_DURATION: Duration = Duration::from_secs(1);
const QUICK_DURATION: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Options {
    pub workload: Option<String>,
    pub contestant: Option<String>,
    pub rounds: Option<NonZeroUsize>,
    pub duration: Duration,
}

impl Options {
    /// Returns `None` if help was asked for.
    pub fn parse(args: impl IntoIterator<Item = OsString>) -> Result<Option<Self>> {
        let mut parser = lexopt::Parser::from_args(args);
        let mut options = Self::default();
        let mut duration = None;
        let mut quick = false;
        while let Some(arg) = parser.next()? {
            match arg {
                Value(name) if options.workload.is_none() => {
                    options.workload = Some(name.string()?);
                }
                Long("contestant") => options.contestant = Some(parser.value()?.string()?),
                Long("rounds") => {
                    let rounds = parser.value()?.parse();
                    options.rounds = Some(rounds.context("--rounds takes a count above 0")?);
                }
                Long("seconds") => duration = Some(seconds(&parser.value()?.string()?)?),
                Long("quick") => quick = true,
                Short('h') | Long("help") => return Ok(None),
                _ => return Err(arg.unexpected().into()),
            }
        }
        if options.contestant.is_some() {
            ensure!(options.workload.is_some(), "--contestant needs a workload");
            ensure!(
                options.rounds.is_none(),
                "--contestant runs once and takes no --rounds"
            );
        }
        if quick {
            options.rounds.get_or_insert(NonZeroUsize::MIN);
            duration.get_or_insert(QUICK_DURATION);
        }
        options.duration = duration.unwrap_or(DEFAULT_DURATION);
        Ok(Some(options))
    }
}

fn seconds(text: &str) -> Result<Duration> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|duration| !duration.is_zero())
        .with_context(|| format!("--seconds takes a number above 0, not `{text}`"))
}
