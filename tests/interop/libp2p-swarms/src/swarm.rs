//! A swarm with TCP and noise, on either muxer.

use std::time::Duration;

use futures::StreamExt;
use libp2p_core::upgrade::Version;
use libp2p_core::{Multiaddr, Transport};
use libp2p_identity::Keypair;
use libp2p_swarm::{NetworkBehaviour, Swarm, SwarmEvent};

use crate::Outcome;

/// `muxer` is `sansmux` or `stock`.
pub fn new<B: NetworkBehaviour>(muxer: &str, keys: &Keypair, behaviour: B) -> Outcome<Swarm<B>> {
    let secured = libp2p_tcp::tokio::Transport::default()
        .upgrade(Version::V1Lazy)
        .authenticate(libp2p_noise::Config::new(keys)?);
    let transport = match muxer {
        "sansmux" => secured.multiplex(sansmux_libp2p::Config::default()).boxed(),
        "stock" => secured.multiplex(libp2p_yamux::Config::default()).boxed(),
        _ => return Err(format!("there is no muxer {muxer}").into()),
    };
    // Pings alone do not keep a connection open.
    let config = libp2p_swarm::Config::with_tokio_executor()
        .with_idle_connection_timeout(Duration::from_secs(3600));
    Ok(Swarm::new(
        transport,
        behaviour,
        keys.public().to_peer_id(),
        config,
    ))
}

pub async fn listen<B: NetworkBehaviour>(swarm: &mut Swarm<B>) -> Outcome<Multiaddr> {
    swarm.listen_on("/ip4/127.0.0.1/tcp/0".parse()?)?;
    match swarm.select_next_some().await {
        SwarmEvent::NewListenAddr { address, .. } => Ok(address),
        _ => Err("the swarm is not listening".into()),
    }
}
