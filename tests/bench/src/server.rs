//! The server's side of a stream, which is the same under every load.

use anyhow::Result;
use futures_util::{AsyncReadExt, AsyncWriteExt};

use crate::{
    contestants::{Library, Stream},
    job::{Job, MESSAGE},
    pattern::{MAX_BLOCK, Pattern},
    stage::{Stage, Traffic},
};

/// A bare socket's one stream stands for many, and takes the traffic of all in one read.
const BARE_READ: usize = 256 * 1024;

/// Returns whether the stream is to be held.
pub async fn serve<L: Library>(stream: &mut L::Stream, stage: &Stage) -> Result<bool> {
    match Job::learn(stream).await? {
        Job::Echo(number) if L::MULTIPLEXES && stage.message_len > MESSAGE => {
            echo(stream, number, &mut vec![0; stage.message_len], stage).await?
        }
        Job::Echo(number) if L::MULTIPLEXES => {
            echo(stream, number, &mut [0; MESSAGE], stage).await?
        }
        Job::Echo(number) => echo(stream, number, &mut vec![0; MAX_BLOCK], stage).await?,
        Job::Sink(number) => {
            let len = if L::MULTIPLEXES { MAX_BLOCK } else { BARE_READ };
            sink(stream, number, &mut vec![0; len], stage).await?;
        }
        Job::Source(number) => source(stream, number).await?,
        Job::Hold => return Ok(true),
    }
    stream.close().await?;
    Ok(false)
}

async fn echo(
    stream: &mut impl Stream,
    number: u8,
    buffer: &mut [u8],
    stage: &Stage,
) -> Result<()> {
    let mut pattern = Pattern::of_stream(number);
    while let len @ 1.. = stream.read(buffer).await? {
        stream.send_message(pattern.expect(&buffer[..len])?).await?;
        stage.count(Traffic::Echo, len);
    }
    Ok(())
}

async fn source(stream: &mut impl Stream, number: u8) -> Result<()> {
    let mut pattern = Pattern::of_stream(number);
    loop {
        stream.send_block(pattern.next_bytes(MAX_BLOCK)).await?;
    }
}

async fn sink(stream: &mut impl Stream, number: u8, spare: &mut [u8], stage: &Stage) -> Result<()> {
    let mut pattern = Pattern::of_stream(number);
    let mut received = 0_u64;
    loop {
        let verify = |bytes: &[u8]| pattern.verify(bytes);
        let len = if stage.is_copying() {
            stream.read_block(spare, verify).await?
        } else {
            stream.recv_block(spare, verify).await?
        };
        if len == 0 {
            return Ok(stream.write_all(&received.to_be_bytes()).await?);
        }
        received += len as u64;
        stage.count(Traffic::Upload, len);
    }
}
