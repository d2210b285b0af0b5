//! What is measured. A library is one file here, and a contestant one line in [`ALL`].

mod adapter;
mod h2;
mod post;
mod raw_tcp;
mod sansmux_http2;
mod sansmux_yamux;
mod tokio_yamux;
mod tuning;
mod yamux;

use std::fmt::Display;
use std::sync::LazyLock;

use anyhow::Result;
use bytes::Bytes;
use futures_util::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use sansmux::Budget;

pub use self::{
    h2::H2, raw_tcp::RawTcp, sansmux_http2::SansmuxHttp2, sansmux_yamux::SansmuxYamux,
    tokio_yamux::TokioYamux, tuning::Tuning, yamux::Yamux,
};
use crate::executor::{BoxedTask, Executor};
use crate::socket::End;

pub const ALL: &[Contestant] = &[
    Contestant::new("sansmux-yamux", Kind::SansmuxYamux),
    Contestant::new("sansmux-http2", Kind::SansmuxHttp2),
    Contestant::new("sansmux-inline", Kind::SansmuxInline),
    Contestant::new("raw-tcp", Kind::RawTcp),
    Contestant::new("yamux", Kind::Yamux),
    Contestant::tuned("yamux-tuned", Kind::Yamux),
    Contestant::new("tokio-yamux", Kind::TokioYamux),
    Contestant::tuned("tokio-yamux-tuned", Kind::TokioYamux),
    Contestant::new("h2", Kind::H2),
    Contestant::tuned("h2-tuned", Kind::H2),
    Contestant::new("hyper", Kind::Hyper),
    Contestant::new("h2o", Kind::H2o),
    Contestant::new("nghttpd", Kind::Nghttpd),
];

#[derive(Clone, Copy)]
pub struct Contestant {
    pub name: &'static str,
    pub kind: Kind,
    pub tuned: bool,
}

impl Contestant {
    const fn new(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            kind,
            tuned: false,
        }
    }

    const fn tuned(name: &'static str, kind: Kind) -> Self {
        Self {
            name,
            kind,
            tuned: true,
        }
    }

    pub fn is_ours(&self) -> bool {
        matches!(
            self.kind,
            Kind::SansmuxYamux | Kind::SansmuxHttp2 | Kind::SansmuxInline
        )
    }

    pub fn is_peer(&self) -> bool {
        !self.is_ours() && self.kind != Kind::RawTcp
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    SansmuxYamux,
    SansmuxHttp2,
    RawTcp,
    Yamux,
    TokioYamux,
    H2,
    /// This and the rest only serve or make requests. It is HTTP/2 with `inline_handlers`.
    SansmuxInline,
    Hyper,
    H2o,
    Nghttpd,
}

/// Where a library runs, and how it departs from its default configuration.
#[derive(Clone, Copy)]
pub struct Setup {
    pub executor: Executor,
    pub tuning: Option<Tuning>,
    pub stream_limit: Option<u32>,
    pub has_budget: bool,
}

impl Setup {
    /// Both ends share it, as the connections of a server do.
    fn budget(self) -> Option<&'static Budget> {
        static BUDGET: LazyLock<Budget> = LazyLock::new(|| Budget::new(1 << 30));
        self.has_budget.then(|| &*BUDGET)
    }

    /// The streams of a failed connection fail the run; this adds the cause.
    fn drive<E: Display>(self, driver: impl Future<Output = Result<(), E>> + Send + 'static) {
        let task: BoxedTask = Box::pin(async {
            if let Err(error) = driver.await {
                eprintln!("the connection failed: {error}");
            }
        });
        self.executor.spawn(task);
    }
}

/// A value is a handle to the client's end of a connection.
pub trait Library: Clone + Send + 'static {
    type Stream: Stream;

    /// If false, there is one stream, and a load puts all its traffic on that.
    const MULTIPLEXES: bool = true;

    /// Takes over the client's socket and spawns whatever drives it.
    fn connect(socket: End, setup: Setup) -> impl Future<Output = Result<Self>> + Send;

    fn open(&mut self) -> impl Future<Output = Result<Self::Stream>> + Send;

    /// Hands over each stream that arrives on the server's socket.
    fn serve(
        socket: End,
        setup: Setup,
        accepted: impl FnMut(Self::Stream) + Send,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Closing finishes the sending half. The methods use the I/O traits, as codecs do, and a library
/// overrides those for which it has a cheaper way.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    /// Sends a small message and flushes it.
    fn send_message(&mut self, message: &'static [u8]) -> impl Future<Output = Result<()>> + Send {
        async move {
            self.write_all(message).await?;
            Ok(self.flush().await?)
        }
    }

    /// Sends the whole block through `AsyncWrite`, without a flush.
    fn write_block(&mut self, block: &[u8]) -> impl Future<Output = Result<()>> + Send {
        async move { Ok(self.write_all(block).await?) }
    }

    /// Sends the whole block, without a flush.
    fn send_block(&mut self, block: Bytes) -> impl Future<Output = Result<()>> + Send {
        async move { self.write_block(&block).await }
    }

    /// Shows `inspect` the next bytes, copied to `spare` by `AsyncRead`, and returns their count:
    /// 0 at the end.
    fn read_block(
        &mut self,
        spare: &mut [u8],
        inspect: impl Inspect,
    ) -> impl Future<Output = Result<usize>> + Send {
        async move {
            let len = self.read(spare).await?;
            show(Some(&spare[..len]), inspect)
        }
    }

    /// As [`read_block`](Self::read_block), but need not copy.
    fn recv_block(
        &mut self,
        spare: &mut [u8],
        inspect: impl Inspect,
    ) -> impl Future<Output = Result<usize>> + Send {
        self.read_block(spare, inspect)
    }
}

pub trait Inspect: FnOnce(&[u8]) -> Result<()> + Send {}

impl<F: FnOnce(&[u8]) -> Result<()> + Send> Inspect for F {}

/// Gives [`Stream::recv_block`]'s answer for a block, or for `None` at the end.
fn show(block: Option<impl AsRef<[u8]>>, inspect: impl Inspect) -> Result<usize> {
    let bytes = block.as_ref().map_or(&[][..], AsRef::as_ref);
    inspect(bytes)?;
    Ok(bytes.len())
}
