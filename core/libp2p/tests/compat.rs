//! The whole public API, as a user would use it. Once released, this file is never edited.

#![allow(warnings, clippy::all)]

use std::fmt::Debug;
use std::future::{Ready, poll_fn};
use std::io;

use futures::executor::block_on;
use futures::{AsyncRead, AsyncWrite, AsyncWriteExt, FutureExt};
use libp2p_core::muxing::{StreamMuxer, StreamMuxerExt};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade, UpgradeInfo};
use sansmux::Budget;
use sansmux::testing::{EndIo, Faults, Sim};
use sansmux_libp2p::{Config, Muxer, Substream};

#[test]
fn a_configured_muxer_carries_a_substream() -> Result<(), Box<dyn std::error::Error>> {
    let budget = Budget::new(64 << 20);
    let config = Config::default().with(|it| it.budget(&budget))?;
    let protocol: &'static str = config.protocol_info().next().unwrap();
    assert_eq!(protocol, "/yamux/1.0.0");

    let sim = Sim::new(0);
    let (near, far) = sim.link(Faults::default());
    let upgrade: Ready<io::Result<Muxer<EndIo>>> =
        config.clone().upgrade_outbound(near.into_io(), protocol);
    let mut dialer = block_on(upgrade)?;
    let mut listener = block_on(config.upgrade_inbound(far.into_io(), protocol))?;
    let mut outbound: Substream = sim.run(poll_fn(|cx| dialer.poll_outbound_unpin(cx)))??;
    sim.run(outbound.write_all(b"hi"))??;
    let _inbound: Substream = sim.run(poll_fn(|cx| {
        let _ = dialer.poll_unpin(cx);
        let _ = listener.poll_unpin(cx);
        listener.poll_inbound_unpin(cx)
    }))??;
    assert_eq!(budget.stats().connections, 2);
    Ok(())
}

/// It is checked and never called.
fn traits<T: AsyncRead + AsyncWrite + Unpin + Send>() {
    fn config<T: Clone + Debug + Default + Send + Sync>() {}
    fn muxer<T: StreamMuxer<Substream = Substream, Error = io::Error> + Debug + Send + Unpin>() {}
    fn substream<T: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin>() {}
    (config::<Config>, muxer::<Muxer<T>>, substream::<Substream>);
}
