//! How a client tells the server what a stream is for: by its first message, which is echoed.

use anyhow::{Result, bail, ensure};
use futures_util::AsyncReadExt;

use crate::contestants::Stream;

/// The size of a small message.
pub const MESSAGE: usize = 64;

/// A greeting is the run of this that starts at its job's tag.
static RAMP: [u8; 256 + MESSAGE] = {
    let mut ramp = [0; 256 + MESSAGE];
    let mut at = 0;
    while at < ramp.len() {
        ramp[at] = at as u8;
        at += 1;
    }
    ramp
};

/// The number picks the stream's pattern.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// Answer each message with the same bytes. Numbers are below 128.
    Echo(u8),
    /// Take bytes until the end, and answer with their count. Numbers are below 64.
    Sink(u8),
    /// Send blocks without end. Numbers are below 32.
    Source(u8),
    /// Keep the stream, with no task.
    Hold,
}

impl Job {
    /// The client's side.
    pub async fn ask(self, stream: &mut impl Stream) -> Result<()> {
        stream.send_message(self.greeting()).await?;
        ensure!(
            Self::read(stream).await? == self,
            "another stream's greeting arrived"
        );
        Ok(())
    }

    /// The server's side.
    pub async fn learn(stream: &mut impl Stream) -> Result<Self> {
        let job = Self::read(stream).await?;
        stream.send_message(job.greeting()).await?;
        Ok(job)
    }

    async fn read(stream: &mut impl Stream) -> Result<Self> {
        let mut greeting = [0; MESSAGE];
        stream.read_exact(&mut greeting).await?;
        let job = match greeting[0] {
            tag @ ..128 => Self::Echo(tag),
            tag @ 128..192 => Self::Sink(tag - 128),
            tag @ 192..224 => Self::Source(tag - 192),
            224 => Self::Hold,
            _ => bail!("an unknown greeting arrived"),
        };
        ensure!(greeting == job.greeting(), "a wrong greeting arrived");
        Ok(job)
    }

    fn greeting(self) -> &'static [u8] {
        let tag = match self {
            Self::Echo(number) => number,
            Self::Sink(number) => 128 + number,
            Self::Source(number) => 192 + number,
            Self::Hold => 224,
        };
        &RAMP[usize::from(tag)..][..MESSAGE]
    }
}
