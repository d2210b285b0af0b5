//! The loads of slow links. They verify what arrives and abandon what is still queued at the end,
//! which could take minutes to cross.

use std::time::Duration;

use anyhow::Result;

use super::{Meter, uploads};
use crate::{client::Task, director::Heat, link::MEGABIT, stage::Traffic};

const NARROW_BULK_STREAMS: u8 = 2;

impl Meter {
    /// Megabits a second, down and up.
    pub(super) fn home(&self) -> Result<[f64; 2]> {
        let download = Task::Download { number: 1 };
        let mut heat = self.director.start(uploads(1).chain([download]))?;
        self.megabits(&mut heat, [Traffic::Download, Traffic::Upload])
    }

    /// Megabits a second.
    pub(super) fn rerouted(&self) -> Result<[f64; 1]> {
        self.megabits(&mut self.director.start(uploads(1))?, [Traffic::Upload])
    }

    /// The median milliseconds of a ping, and the others' megabits a second.
    pub(super) fn narrow(&self) -> Result<[f64; 2]> {
        let ping = Task::Ping {
            number: NARROW_BULK_STREAMS,
            warm_up: self.warm_up(),
            hangs_up: false,
        };
        let tasks = uploads(NARROW_BULK_STREAMS).chain([ping]);
        let mut heat = self.director.start(tasks)?;
        let [bulk] = self.megabits(&mut heat, [Traffic::Upload])?;
        Ok([heat.stop_ping()? * 1e3, bulk])
    }

    /// The rates after the warm-up. Each is taken from one arrival to another, since a single
    /// frame can fill a tenth of that time.
    fn megabits<const N: usize>(&self, heat: &mut Heat, traffic: [Traffic; N]) -> Result<[f64; N]> {
        heat.run_until(self.warm_up())?;
        let first = heat.next_arrivals(traffic)?;
        heat.run_until(self.duration)?;
        let last = heat.next_arrivals(traffic)?;
        Ok(std::array::from_fn(|index| {
            let (first, last) = (first[index], last[index]);
            (last.tally - first.tally) as f64 / (last.time - first.time).as_secs_f64() / MEGABIT
        }))
    }

    fn warm_up(&self) -> Duration {
        self.duration / 2
    }
}
