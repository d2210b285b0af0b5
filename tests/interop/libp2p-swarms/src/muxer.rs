//! rust-libp2p's `StreamMuxer` over a sansmux [`Connection`].

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, iter};

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{AsyncRead, AsyncWrite, FutureExt, StreamExt};
use libp2p_core::muxing::{StreamMuxer, StreamMuxerEvent};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade, UpgradeInfo};
use sansmux::yamux::Config;
use sansmux::{Connection, Driver, Error, FuturesIo, Stream};
use sansmux_tokio::Clock;

use crate::substream::Substream;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// Goes where `libp2p_yamux::Config` would: in a transport's `multiplex`.
#[derive(Clone, Default)]
pub struct Upgrade(pub Config);

impl UpgradeInfo for Upgrade {
    type Info = &'static str;
    type InfoIter = iter::Once<Self::Info>;

    fn protocol_info(&self) -> Self::InfoIter {
        iter::once("/yamux/1.0.0")
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> InboundConnectionUpgrade<T> for Upgrade {
    type Output = Muxer<T>;
    type Error = Infallible;
    type Future = Ready<Result<Muxer<T>, Infallible>>;

    fn upgrade_inbound(self, io: T, _: Self::Info) -> Self::Future {
        let (connection, driver) = Connection::server(FuturesIo::new(io), Clock::new(), self.0);
        ready(Ok(Muxer::new(connection, driver)))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> OutboundConnectionUpgrade<T> for Upgrade {
    type Output = Muxer<T>;
    type Error = Infallible;
    type Future = Ready<Result<Muxer<T>, Infallible>>;

    fn upgrade_outbound(self, io: T, _: Self::Info) -> Self::Future {
        let (connection, driver) = Connection::client(FuturesIo::new(io), Clock::new(), self.0);
        ready(Ok(Muxer::new(connection, driver)))
    }
}

/// It spawns nothing: the swarm's task for the connection runs the driver.
pub struct Muxer<T> {
    driver: Driver<FuturesIo<T>, Clock>,
    // These do nothing until they are polled, and keep their turn between polls.
    inbound: BoxStream<'static, Result<Stream, Error>>,
    outbound: BoxStream<'static, Result<Stream, Error>>,
    close: BoxFuture<'static, Result<(), Error>>,
}

impl<T> Muxer<T> {
    fn new(connection: Connection, driver: Driver<FuturesIo<T>, Clock>) -> Self {
        let inbound = stream::unfold(connection.clone(), async |connection| {
            Some((connection.accept().await.transpose()?, connection))
        });
        let outbound = stream::unfold(connection.clone(), async |connection| {
            Some((connection.open().await, connection))
        });
        Self {
            driver,
            // An error would make the swarm drop the streams that a closing peer still finishes.
            inbound: inbound.chain(stream::pending()).boxed(),
            outbound: outbound.boxed(),
            close: async move { connection.close(CLOSE_TIMEOUT).await }
                .fuse()
                .boxed(),
        }
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> StreamMuxer for Muxer<T> {
    type Substream = Substream;
    type Error = io::Error;

    fn poll_inbound(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<Substream>> {
        poll_substream(&mut self.inbound, cx)
    }

    fn poll_outbound(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Substream>> {
        poll_substream(&mut self.outbound, cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // This starts the close. The swarm no longer calls `poll`, so the driver runs here, and it
        // ends with the same outcome.
        let _ = self.close.poll_unpin(cx);
        self.driver.poll_unpin(cx).map_err(Into::into)
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<StreamMuxerEvent>> {
        ready!(self.driver.poll_unpin(cx))?;
        Poll::Ready(Err(closed()))
    }
}

fn poll_substream(
    streams: &mut BoxStream<'static, Result<Stream, Error>>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Substream>> {
    let stream = ready!(streams.poll_next_unpin(cx)).ok_or_else(closed)??;
    Poll::Ready(Ok(Substream(stream)))
}

/// A `StreamMuxer` can report even a clean end only as an error.
fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "the connection is closed")
}
