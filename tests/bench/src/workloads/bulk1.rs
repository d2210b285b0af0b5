//! One stream, one way, as fast as it goes. The clock stops when the server confirms the total.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, ensure};
use futures_util::{AsyncReadExt, AsyncWriteExt};

use super::{Workload, expect_end};
use crate::{
    contestants::{Contestant, Stream},
    pattern::Pattern,
    stopwatch::Stopwatch,
};

const BLOCK: usize = 64 * 1024;
const READ_BUFFER: usize = 256 * 1024;

pub struct Bulk1;

impl Workload for Bulk1 {
    const NAME: &str = "bulk1";
    const ABOUT: &str = "1 stream, 64 KiB blocks one way";
    const UNIT: &str = "MB/s";
    const ROUNDS: NonZeroUsize = NonZeroUsize::new(15).unwrap();

    async fn measure<C: Contestant>(connection: &mut C, duration: Duration) -> Result<f64> {
        let stream = connection.open().await?;
        let pattern = Pattern::of_stream(0);
        let stopwatch = Stopwatch::start(duration);
        let sent = tokio::spawn(upload(stream, pattern, stopwatch.clone())).await??;
        Ok(stopwatch.per_second(sent) / 1e6)
    }

    async fn serve<C: Contestant>(stream: &mut C::Stream) -> Result<()> {
        let mut pattern = Pattern::of_stream(0);
        let mut spare = vec![0; READ_BUFFER];
        let mut received = 0;
        while let len @ 1.. = stream
            .recv_block(&mut spare, |bytes| pattern.verify(bytes))
            .await?
        {
            received += len as u64;
        }
        stream.write_all(&received.to_be_bytes()).await?;
        Ok(stream.close().await?)
    }
}

async fn upload(
    mut stream: impl Stream,
    mut pattern: Pattern,
    stopwatch: Stopwatch,
) -> Result<u64> {
    let mut sent = 0;
    while sent == 0 || !stopwatch.expired() {
        stream.send_block(pattern.next_bytes(BLOCK)).await?;
        sent += BLOCK as u64;
    }
    stream.close().await?;
    let mut receipt = [0; 8];
    stream.read_exact(&mut receipt).await?;
    let received = u64::from_be_bytes(receipt);
    ensure!(
        received == sent,
        "{sent} bytes were sent and {received} arrived"
    );
    expect_end(&mut stream).await?;
    Ok(sent)
}
