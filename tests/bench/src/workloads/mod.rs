//! What contestants are made to do. A workload is one file here and a line in [`all`].

mod bulk1;
mod small;

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, ensure};
use futures_util::AsyncReadExt;

use crate::contestants::{self, Contestant, Entry, Stream};

pub fn all() -> Vec<Benchmark> {
    vec![
        Benchmark::of::<small::Small>(),
        Benchmark::of::<bulk1::Bulk1>(),
    ]
}

pub trait Workload: 'static {
    const NAME: &str;
    const ABOUT: &str;
    const UNIT: &str;
    /// How many rounds it takes for the ratios to be steady.
    const ROUNDS: NonZeroUsize;

    /// The client's side. Returns the figure, once every byte has been verified.
    async fn measure<C: Contestant>(connection: &mut C, duration: Duration) -> Result<f64>;

    /// The server's side of one stream, run in a task of its own.
    fn serve<C: Contestant>(stream: &mut C::Stream) -> impl Future<Output = Result<()>> + Send;
}

/// A workload, compiled for every contestant.
pub struct Benchmark {
    pub name: &'static str,
    pub about: &'static str,
    pub unit: &'static str,
    pub rounds: NonZeroUsize,
    pub entries: Vec<Entry>,
}

impl Benchmark {
    fn of<W: Workload>() -> Self {
        Self {
            name: W::NAME,
            about: W::ABOUT,
            unit: W::UNIT,
            rounds: W::ROUNDS,
            entries: contestants::entries::<W>(),
        }
    }
}

async fn expect_end(stream: &mut impl Stream) -> Result<()> {
    ensure!(
        stream.read(&mut [0]).await? == 0,
        "more bytes arrived than were sent"
    );
    Ok(())
}
