//! What is measured. A contestant is one file here and a line in [`entries`].

mod raw_tcp;
mod sansmux;
mod tokio_yamux;
mod yamux;

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{run::run, workloads::Workload};

/// Every contestant, compiled for one workload. Ratios are those of the first to each.
pub fn entries<W: Workload>() -> Vec<Entry> {
    let entry = |name, run| Entry { name, run };
    vec![
        entry("sansmux", run::<W, sansmux::Sansmux>),
        entry("raw-tcp", run::<W, raw_tcp::RawTcp>),
        entry("yamux", run::<W, yamux::Yamux<false>>),
        entry("yamux-tuned", run::<W, yamux::Yamux<true>>),
        entry("tokio-yamux", run::<W, tokio_yamux::TokioYamux<false>>),
        entry("tokio-yamux-tuned", run::<W, tokio_yamux::TokioYamux<true>>),
    ]
}

pub struct Entry {
    pub name: &'static str,
    pub run: fn(Duration) -> Result<f64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Role {
    Client,
    Server,
}

/// One end of a connection.
pub trait Contestant: Sized + 'static {
    type Stream: Stream;

    /// If false, there is one stream, and a workload puts all its traffic on that.
    const MULTIPLEXES: bool = true;

    /// Takes over the socket and spawns whatever drives it.
    fn start(socket: TcpStream, role: Role) -> Result<Self>;

    async fn open(&mut self) -> Result<Self::Stream>;

    async fn accept(&mut self) -> Result<Self::Stream>;
}

/// Small messages use the I/O traits, as codecs do, and closing finishes the sending half.
/// Bulk data uses the methods here, which a contestant overrides if it has a cheaper way.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// Sends the whole block, without a flush.
    fn send_block(&mut self, block: Bytes) -> impl Future<Output = Result<()>> + Send {
        async move { Ok(self.write_all(&block).await?) }
    }

    /// Shows `inspect` the next bytes and returns their count, 0 at the end. `spare` is for
    /// contestants that must copy them somewhere.
    fn recv_block(
        &mut self,
        spare: &mut [u8],
        inspect: impl FnOnce(&[u8]) -> Result<()> + Send,
    ) -> impl Future<Output = Result<usize>> + Send {
        async move {
            let len = self.read(spare).await?;
            show(Some(&spare[..len]), inspect)
        }
    }
}

/// Gives [`Stream::recv_block`]'s answer for a block, or for `None` at the end.
fn show(
    block: Option<impl AsRef<[u8]>>,
    inspect: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<usize> {
    let bytes = block.as_ref().map_or(&[][..], AsRef::as_ref);
    inspect(bytes)?;
    Ok(bytes.len())
}
