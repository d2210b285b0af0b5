//! Starts the client's tasks and keeps their time, from a thread that otherwise sleeps: a
//! runtime's own timer fires late when its tasks are always ready.

use std::{
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    client::Task,
    stage::{Report, Stage, Traffic},
};

/// How long tasks may take to get ready, or to end, before the run counts as hung.
const GRACE: Duration = Duration::from_secs(30);

/// How often a tally is read while an arrival is awaited.
const TALLY_INTERVAL: Duration = Duration::from_millis(1);

pub struct Director {
    pub stage: &'static Stage,
    pub tasks: UnboundedSender<Task>,
    pub reports: Receiver<Report>,
}

/// Tasks that were cued together.
pub struct Heat<'a> {
    director: &'a Director,
    running: usize,
    started: Instant,
    pub count: u64,
    pub median_seconds: f64,
}

/// A tally just after it has moved, and the time since the cue.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub tally: u64,
    pub time: Duration,
}

impl Director {
    pub fn start(&self, tasks: impl IntoIterator<Item = Task>) -> Result<Heat<'_>> {
        let mut running = 0;
        for task in tasks {
            // If the client is gone, its report says why.
            let _ = self.tasks.send(task);
            running += 1;
        }
        self.wait_until_ready(running)?;
        let started = Instant::now();
        self.stage.cue(running);
        Ok(Heat {
            director: self,
            running,
            started,
            count: 0,
            median_seconds: f64::NAN,
        })
    }

    pub fn wait_until_ready(&self, tasks: usize) -> Result<()> {
        for _ in 0..tasks {
            let Some(Report::Ready) = self.next_report(GRACE)? else {
                bail!("a task did not get ready");
            };
        }
        Ok(())
    }

    fn next_report(&self, timeout: Duration) -> Result<Option<Report>> {
        match self.reports.recv_timeout(timeout) {
            Ok(Report::Failed(error)) => Err(error),
            report => Ok(report.ok()),
        }
    }
}

impl Heat<'_> {
    /// Returns at that time since the cue, or sooner if every task has ended.
    pub fn run_until(&mut self, time: Duration) -> Result<()> {
        while self.running > 0 {
            match self
                .director
                .next_report(time.saturating_sub(self.elapsed()))?
            {
                Some(Report::Counted(count)) => self.count += count,
                Some(Report::Timed(seconds)) => self.median_seconds = seconds,
                _ => break,
            }
            self.running -= 1;
        }
        Ok(())
    }

    /// Returns the count for each second, in a time that includes the wait for work in flight.
    pub fn stop_at(&mut self, time: Duration) -> Result<f64> {
        self.run_until(time)?;
        self.director.stage.expire();
        self.run_until(time + GRACE)?;
        if self.running > 0 {
            bail!("{} tasks did not end", self.running);
        }
        Ok(self.count as f64 / self.elapsed().as_secs_f64())
    }

    /// Waits for more bytes of each kind of traffic.
    pub fn next_arrivals<const N: usize>(&mut self, traffic: [Traffic; N]) -> Result<[Arrival; N]> {
        let stage = self.director.stage;
        let deadline = self.elapsed() + GRACE;
        let before = traffic.map(|it| stage.tally(it));
        let mut arrivals = [None; N];
        while arrivals.iter().any(Option::is_none) {
            ensure!(self.elapsed() < deadline, "a stream stalled");
            self.run_until(self.elapsed() + TALLY_INTERVAL)?;
            for (index, arrival) in arrivals.iter_mut().enumerate() {
                let (tally, time) = (stage.tally(traffic[index]), self.elapsed());
                if tally > before[index] {
                    arrival.get_or_insert(Arrival { tally, time });
                }
            }
        }
        Ok(arrivals.map(|it| it.expect("the loop waits for all")))
    }

    /// Returns the ping's median seconds, and waits for no other task.
    pub fn stop_ping(self) -> Result<f64> {
        self.director.stage.expire();
        while let Some(report) = self.director.next_report(GRACE)? {
            if let Report::Timed(seconds) = report {
                return Ok(seconds);
            }
        }
        bail!("the ping did not end")
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}
