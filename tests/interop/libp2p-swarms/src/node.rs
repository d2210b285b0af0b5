//! A swarm with TCP, noise, ping and identify, and what it expects of its peer.

use std::time::Duration;

use futures::StreamExt;
use libp2p_core::upgrade::Version;
use libp2p_core::{Multiaddr, Transport};
use libp2p_identify as identify;
use libp2p_identity::{Keypair, PeerId};
use libp2p_ping as ping;
use libp2p_swarm::{ConnectionError, NetworkBehaviour, Swarm, SwarmEvent};

use crate::{Outcome, muxer};

const PINGS: usize = 5;

#[derive(NetworkBehaviour)]
#[behaviour(prelude = "libp2p_swarm::derive_prelude")]
struct Protocols {
    ping: ping::Behaviour,
    identify: identify::Behaviour,
}

/// What identify has to say about a node.
pub struct Identity {
    id: PeerId,
    agent: String,
}

pub struct Node {
    swarm: Swarm<Protocols>,
    muxer: String,
    pings: usize,
    has_identified_peer: bool,
    has_identified_itself: bool,
}

impl Node {
    /// `muxer` is `sansmux` or `stock`.
    pub fn new(muxer: &str) -> Outcome<Self> {
        let keys = Keypair::generate_ed25519();
        let secured = libp2p_tcp::tokio::Transport::default()
            .upgrade(Version::V1Lazy)
            .authenticate(libp2p_noise::Config::new(&keys)?);
        let transport = match muxer {
            "sansmux" => secured.multiplex(muxer::Upgrade::default()).boxed(),
            "stock" => secured.multiplex(libp2p_yamux::Config::default()).boxed(),
            _ => return Err(format!("there is no muxer {muxer}").into()),
        };
        let about = identify::Config::new("/interop/1.0.0".into(), keys.public());
        let protocols = Protocols {
            ping: ping::Behaviour::new(ping::Config::new().with_interval(Duration::from_millis(1))),
            identify: identify::Behaviour::new(about.with_agent_version(muxer.into())),
        };
        // Pings alone do not keep a connection open.
        let config = libp2p_swarm::Config::with_tokio_executor()
            .with_idle_connection_timeout(Duration::from_secs(3600));
        Ok(Self {
            swarm: Swarm::new(transport, protocols, keys.public().to_peer_id(), config),
            muxer: muxer.into(),
            pings: 0,
            has_identified_peer: false,
            has_identified_itself: false,
        })
    }

    pub fn identity(&self) -> Identity {
        Identity {
            id: *self.swarm.local_peer_id(),
            agent: self.muxer.clone(),
        }
    }

    pub async fn listen(&mut self) -> Outcome<Multiaddr> {
        self.swarm.listen_on("/ip4/127.0.0.1/tcp/0".parse()?)?;
        match self.swarm.select_next_some().await {
            SwarmEvent::NewListenAddr { address, .. } => Ok(address),
            event => Err(format!("{} is not listening: {event:?}", self.muxer).into()),
        }
    }

    pub fn dial(&mut self, address: Multiaddr) -> Outcome {
        Ok(self.swarm.dial(address)?)
    }

    /// Whether its pings were answered, and identify has run in both directions.
    pub fn is_satisfied(&self) -> bool {
        self.pings >= PINGS && self.has_identified_peer && self.has_identified_itself
    }

    /// Takes one event, and fails on any that a healthy connection does not have.
    pub async fn step(&mut self, peer: &Identity) -> Outcome {
        use ProtocolsEvent::{Identify, Ping};
        match self.swarm.select_next_some().await {
            SwarmEvent::Behaviour(Ping(ping::Event { result: Ok(_), .. })) => self.pings += 1,
            SwarmEvent::Behaviour(Identify(identify::Event::Received { info, .. }))
                if info.public_key.to_peer_id() == peer.id
                    && info.agent_version == peer.agent
                    && info.protocols.contains(&ping::PROTOCOL_NAME) =>
            {
                self.has_identified_peer = true;
            }
            SwarmEvent::Behaviour(Identify(identify::Event::Sent { .. })) => {
                self.has_identified_itself = true;
            }
            SwarmEvent::IncomingConnection { .. }
            | SwarmEvent::ConnectionEstablished { .. }
            | SwarmEvent::NewExternalAddrCandidate { .. }
            | SwarmEvent::NewExternalAddrOfPeer { .. } => {}
            event => return Err(format!("{} did not expect {event:?}", self.muxer).into()),
        }
        Ok(())
    }

    /// Closes the connection, which has to go without an error.
    pub async fn hang_up(&mut self, peer: &Identity) -> Outcome {
        (self.swarm.disconnect_peer_id(peer.id)).map_err(|()| "there is no connection")?;
        match self.closed().await {
            None => Ok(()),
            Some(error) => Err(format!("{} failed to close: {error:?}", self.muxer).into()),
        }
    }

    /// Waits for the end of the connection, and gives its cause unless this node closed it cleanly.
    pub async fn closed(&mut self) -> Option<ConnectionError> {
        loop {
            if let SwarmEvent::ConnectionClosed { cause, .. } = self.swarm.select_next_some().await
            {
                return cause;
            }
        }
    }
}
