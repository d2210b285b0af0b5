//! Two libp2p transports in one process, multiplexed by sansmux, exchange a greeting.
//!
//! In a crate of your own, this file needs:
//!
//! ```toml
//! [dependencies]
//! sansmux-libp2p = { path = "../sansmux/core/libp2p" }
//! futures = "0.3"
//! libp2p-core = "0.44"
//! libp2p-identity = { version = "0.3", features = ["ed25519", "rand"] }
//! libp2p-plaintext = "0.44"
//! ```

use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;

use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, try_join};
use libp2p_core::muxing::{StreamMuxerBox, StreamMuxerExt};
use libp2p_core::transport::{Boxed, DialOpts, ListenerId, MemoryTransport, PortUse};
use libp2p_core::{Endpoint, Multiaddr, Transport, upgrade::Version};
use libp2p_identity::{Keypair, PeerId};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn transport() -> Boxed<(PeerId, StreamMuxerBox)> {
    MemoryTransport::default()
        .upgrade(Version::V1)
        .authenticate(libp2p_plaintext::Config::new(&Keypair::generate_ed25519()))
        .multiplex(sansmux_libp2p::Config::default())
        .boxed()
}

fn main() -> Result<()> {
    let address: Multiaddr = "/memory/1".parse()?;
    let mut listener = transport();
    listener.listen_on(ListenerId::next(), address.clone())?;
    futures::executor::block_on(async { try_join!(dial(address), listen(listener)) })?;
    Ok(())
}

async fn dial(address: Multiaddr) -> Result<()> {
    let options = DialOpts {
        role: Endpoint::Dialer,
        port_use: PortUse::New,
    };
    let (_, mut muxer) = transport().dial(address, options)?.await?;
    let mut stream = poll_fn(|cx| muxer.poll_outbound_unpin(cx)).await?;
    stream.write_all(b"hello").await?;
    beside(&mut muxer, stream.close()).await?;
    Ok(muxer.close().await?)
}

async fn listen(listener: Boxed<(PeerId, StreamMuxerBox)>) -> Result<()> {
    let mut incoming = pin!(listener.filter_map(async |event| event.into_incoming()));
    let (upgrade, _) = incoming.next().await.ok_or("nobody dialed")?;
    let (peer, mut muxer) = upgrade.await?;
    let inbound = poll_fn(|cx| {
        let _ = muxer.poll_unpin(cx)?;
        muxer.poll_inbound_unpin(cx)
    });
    let mut stream = inbound.await?;
    let mut greeting = String::new();
    beside(&mut muxer, stream.read_to_string(&mut greeting)).await?;
    assert_eq!(greeting, "hello");
    println!("{peer} says {greeting}");
    beside(&mut muxer, stream.close()).await?;
    Ok(muxer.close().await?)
}

/// Polls the muxer while `call` waits, as a swarm does. A failure of the connection also fails `call`.
async fn beside<T>(muxer: &mut StreamMuxerBox, call: impl Future<Output = T>) -> T {
    let mut call = pin!(call);
    poll_fn(|cx| {
        let _ = muxer.poll_unpin(cx);
        call.poll_unpin(cx)
    })
    .await
}
