//! A yamux stream muxer for rust-libp2p, on [`sansmux`]. It offers `/yamux/1.0.0`, spawns nothing, and needs no
//! particular runtime.
//!
//! Give a [`Config`] wherever `libp2p_yamux::Config` went: to a transport's `multiplex`, or as
//! `sansmux_libp2p::Config::default` to a `SwarmBuilder`.
//!
//! libp2p's protocols were written against that muxer, so a [`Substream`] ends as its streams do, and not as a
//! [`sansmux::Stream`] does.

mod burst;
mod clock;
mod muxer;
mod substream;
mod transport;

use std::future::{Ready, ready};
use std::time::Duration;
use std::{io, iter};

use futures_io::{AsyncRead, AsyncWrite};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade, UpgradeInfo};
use sansmux::{Connection, yamux};

pub use muxer::Muxer;
pub use substream::Substream;

/// libp2p-yamux ends a connection that has more streams.
const STOCK_STREAM_LIMIT: u32 = 512;

/// The upgrade of a connection to a [`Muxer`].
///
/// By default 512 streams of this end can be open at once, and more wait. The muxer has no keep-alive and no deadline for a
/// connection, since a swarm that is not polled is silent and libp2p has its own.
#[derive(Clone, Debug)]
pub struct Config(yamux::Config);

impl Config {
    /// Changes the settings, as in `Config::default().with(|it| it.budget(&budget))`.
    ///
    /// # Errors
    /// Those of `change`.
    pub fn with(
        self,
        change: impl FnOnce(yamux::Config) -> Result<yamux::Config, sansmux::Error>,
    ) -> Result<Self, sansmux::Error> {
        change(self.0).map(Self)
    }
}

impl Default for Config {
    fn default() -> Self {
        let config = yamux::Config::default()
            .max_own_streams(STOCK_STREAM_LIMIT)
            // A swarm closes a connection whose streams are dropped, so no byte may be left waiting for credit.
            .wait_for_credit(true)
            .no_keep_alive()
            .handshake_timeout(Duration::MAX)
            .and_then(|it| it.stall_timeout(Duration::MAX))
            .and_then(|it| it.accept_timeout(Duration::MAX));
        Self(config.expect("a timeout has no upper bound"))
    }
}

impl UpgradeInfo for Config {
    type Info = &'static str;
    type InfoIter = iter::Once<Self::Info>;

    fn protocol_info(&self) -> Self::InfoIter {
        iter::once("/yamux/1.0.0")
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> InboundConnectionUpgrade<T> for Config {
    type Output = Muxer<T>;
    type Error = io::Error;
    type Future = Ready<io::Result<Muxer<T>>>;

    fn upgrade_inbound(self, io: T, _: Self::Info) -> Self::Future {
        ready(Ok(Muxer::new(io, self.0, Connection::server)))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> OutboundConnectionUpgrade<T> for Config {
    type Output = Muxer<T>;
    type Error = io::Error;
    type Future = Ready<io::Result<Muxer<T>>>;

    fn upgrade_outbound(self, io: T, _: Self::Info) -> Self::Future {
        ready(Ok(Muxer::new(io, self.0, Connection::client)))
    }
}
