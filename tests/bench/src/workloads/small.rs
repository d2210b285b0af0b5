//! Many streams, each with one small message in flight, flushed and echoed.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use super::{Workload, expect_end};
use crate::{contestants::Contestant, pattern::Pattern, stopwatch::Stopwatch};

const IN_FLIGHT: usize = 100;
const MESSAGE: usize = 64;

pub struct Small;

impl Workload for Small {
    const NAME: &str = "small";
    const ABOUT: &str = "100 streams, 64 B round trips";
    const UNIT: &str = "k/s";
    const ROUNDS: NonZeroUsize = NonZeroUsize::new(5).unwrap();

    async fn measure<C: Contestant>(connection: &mut C, duration: Duration) -> Result<f64> {
        let mut streams = Vec::new();
        for index in 0..IN_FLIGHT / messages_per_write::<C>() {
            streams.push((connection.open().await?, Pattern::of_stream(index)));
        }
        let stopwatch = Stopwatch::start(duration);
        let mut tasks = JoinSet::new();
        for (stream, pattern) in streams {
            tasks.spawn(round_trips::<C>(stream, pattern, stopwatch.clone()));
        }
        let mut total = 0;
        while let Some(trips) = tasks.join_next().await {
            total += trips??;
        }
        Ok(stopwatch.per_second(total) / 1e3)
    }

    async fn serve<C: Contestant>(stream: &mut C::Stream) -> Result<()> {
        let mut buffer = vec![0; MESSAGE * messages_per_write::<C>()];
        loop {
            let len = stream.read(&mut buffer).await?;
            if len == 0 {
                return Ok(stream.close().await?);
            }
            stream.write_all(&buffer[..len]).await?;
            stream.flush().await?;
        }
    }
}

/// With no streams to spread them over, the messages in flight share a write: perfect batching.
const fn messages_per_write<C: Contestant>() -> usize {
    if C::MULTIPLEXES { 1 } else { IN_FLIGHT }
}

async fn round_trips<C: Contestant>(
    mut stream: C::Stream,
    mut pattern: Pattern,
    stopwatch: Stopwatch,
) -> Result<u64> {
    let mut echo = vec![0; MESSAGE * messages_per_write::<C>()];
    let mut trips = 0;
    // At least one trip, since `yamux` opens a stream only with its first write.
    while trips == 0 || !stopwatch.expired() {
        let message = pattern.next_slice(echo.len());
        stream.write_all(message).await?;
        stream.flush().await?;
        stream.read_exact(&mut echo).await?;
        ensure!(
            echo == message,
            "the echo differs after {trips} round trips"
        );
        trips += messages_per_write::<C>() as u64;
    }
    stream.close().await?;
    expect_end(&mut stream).await?;
    Ok(trips)
}
