//! The client's tasks. Each opens what it needs, waits for its cue, and works until time is up.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{AsyncReadExt, AsyncWriteExt};

use crate::{
    contestants::{Library, Stream},
    job::{Job, MESSAGE},
    pattern::{MAX_BLOCK, Pattern},
    spread::Spread,
    stage::{Report, Shelf, Stage, Traffic},
};

/// A `number` picks the stream's pattern.
#[derive(Clone, Copy)]
pub enum Task {
    /// Sends `batch` small messages at a time, and waits for their echo.
    RoundTrips { number: u8, batch: u8 },
    /// Times round trips, except those that end within the warm-up. Hanging up takes one more.
    Ping {
        number: u8,
        warm_up: Duration,
        hangs_up: bool,
    },
    /// Opens and closes streams, whose one message is the greeting.
    Churn { number: u8 },
    /// Sends blocks, and ends when the server has confirmed their total.
    Upload { number: u8 },
    /// Takes blocks until the process exits.
    Download { number: u8 },
    /// Opens idle streams. They carry a greeting, since the `yamux` crate opens only with data.
    Hold { streams: u32 },
}

impl Task {
    pub async fn run<L: Library>(
        self,
        mut connection: L,
        stage: &Stage,
        shelf: &Shelf<L::Stream>,
    ) -> Result<Report> {
        let connection = &mut connection;
        Ok(Report::Counted(match self {
            Self::RoundTrips { number, batch } => {
                let mut stream = line_up(connection, Job::Echo(number), stage).await?;
                round_trips(&mut stream, number, batch, stage).await?
            }
            Self::Ping {
                number,
                warm_up,
                hangs_up,
            } => {
                let mut stream = line_up(connection, Job::Echo(number), stage).await?;
                let median = ping(&mut stream, number, warm_up, stage).await?;
                if hangs_up {
                    hang_up(&mut stream).await?;
                } else {
                    shelf.hold(stream);
                }
                return Ok(Report::Timed(median));
            }
            Self::Upload { number } => {
                let mut stream = line_up(connection, Job::Sink(number), stage).await?;
                upload(&mut stream, number, stage).await?
            }
            Self::Download { number } => {
                let mut stream = line_up(connection, Job::Source(number), stage).await?;
                download(&mut stream, number, stage).await?
            }
            Self::Churn { number } => churn(connection, number, stage).await?,
            Self::Hold { streams } => hold(connection, streams.into(), stage, shelf).await?,
        }))
    }
}

async fn round_trips(
    stream: &mut impl Stream,
    number: u8,
    batch: u8,
    stage: &Stage,
) -> Result<u64> {
    let mut pattern = Pattern::of_stream(number);
    let mut echo = vec![0; stage.message_len * usize::from(batch)];
    let mut trips = 0;
    while trips == 0 || !stage.is_expired() {
        round_trip(stream, &mut pattern, &mut echo).await?;
        trips += u64::from(batch);
    }
    hang_up(stream).await?;
    Ok(trips)
}

async fn ping(
    stream: &mut impl Stream,
    number: u8,
    warm_up: Duration,
    stage: &Stage,
) -> Result<f64> {
    let mut pattern = Pattern::of_stream(number);
    let mut samples = Vec::new();
    let started = Instant::now();
    let mut sent = Duration::ZERO;
    while samples.is_empty() || !stage.is_expired() {
        round_trip(stream, &mut pattern, &mut [0; MESSAGE]).await?;
        let answered = started.elapsed();
        if answered >= warm_up {
            samples.push((answered - sent).as_secs_f64());
        }
        sent = answered;
    }
    Ok(Spread::of(samples).context("no ping was timed")?.median)
}

async fn upload(stream: &mut impl Stream, number: u8, stage: &Stage) -> Result<u64> {
    let mut pattern = Pattern::of_stream(number);
    let mut sent = 0;
    while sent == 0 || !stage.is_expired() {
        if stage.is_copying() {
            stream.write_block(pattern.next_slice(MAX_BLOCK)).await?;
        } else {
            stream.send_block(pattern.next_bytes(MAX_BLOCK)).await?;
        }
        sent += MAX_BLOCK as u64;
    }
    stream.close().await?;
    let mut receipt = [0; 8];
    stream.read_exact(&mut receipt).await?;
    let received = u64::from_be_bytes(receipt);
    ensure!(
        received == sent,
        "{sent} bytes were sent and {received} arrived"
    );
    expect_end(stream).await?;
    Ok(sent)
}

async fn download(stream: &mut impl Stream, number: u8, stage: &Stage) -> Result<u64> {
    let mut pattern = Pattern::of_stream(number);
    let mut spare = vec![0; MAX_BLOCK];
    loop {
        let verify = |bytes: &[u8]| pattern.verify(bytes);
        let len = stream.recv_block(&mut spare, verify).await?;
        ensure!(len > 0, "the download ended");
        stage.count(Traffic::Download, len);
    }
}

async fn churn(connection: &mut impl Library, number: u8, stage: &Stage) -> Result<u64> {
    stage.wait_for_cue().await?;
    let mut streams = 0;
    while streams == 0 || !stage.is_expired() {
        hang_up(&mut open(connection, Job::Echo(number)).await?).await?;
        streams += 1;
    }
    Ok(streams)
}

async fn hold<L: Library>(
    connection: &mut L,
    streams: u64,
    stage: &Stage,
    shelf: &Shelf<L::Stream>,
) -> Result<u64> {
    stage.wait_for_cue().await?;
    let mut held = 0;
    while held < streams && !stage.is_expired() {
        shelf.hold(open(connection, Job::Hold).await?);
        held += 1;
    }
    Ok(held)
}

async fn line_up<L: Library>(connection: &mut L, job: Job, stage: &Stage) -> Result<L::Stream> {
    let stream = open(connection, job).await?;
    stage.wait_for_cue().await?;
    Ok(stream)
}

async fn open<L: Library>(connection: &mut L, job: Job) -> Result<L::Stream> {
    let mut stream = connection.open().await?;
    job.ask(&mut stream).await?;
    Ok(stream)
}

/// Sends as many bytes as `echo` holds.
async fn round_trip(
    stream: &mut impl Stream,
    pattern: &mut Pattern,
    echo: &mut [u8],
) -> Result<()> {
    let message = pattern.next_slice(echo.len());
    stream.send_message(message).await?;
    stream.read_exact(echo).await?;
    ensure!(echo == message, "the echo differs");
    Ok(())
}

async fn hang_up(stream: &mut impl Stream) -> Result<()> {
    stream.close().await?;
    expect_end(stream).await
}

async fn expect_end(stream: &mut impl Stream) -> Result<()> {
    ensure!(
        stream.read(&mut [0]).await? == 0,
        "more bytes arrived than were sent"
    );
    Ok(())
}
