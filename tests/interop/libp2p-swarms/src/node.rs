//! A swarm with ping, identify, request-response and gossipsub, and what it expects of its peer.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use libp2p_core::Multiaddr;
use libp2p_gossipsub::{self as gossipsub, IdentTopic, MessageAuthenticity};
use libp2p_identify as identify;
use libp2p_identity::{Keypair, PeerId};
use libp2p_ping as ping;
use libp2p_swarm::{ConnectionError, NetworkBehaviour, Swarm, SwarmEvent};

use crate::exchange::{self, Sizes};
use crate::{Outcome, swarm};

const PINGS: usize = 5;
const RUMOURS: u8 = 10;

#[derive(NetworkBehaviour)]
#[behaviour(prelude = "libp2p_swarm::derive_prelude")]
struct Protocols {
    ping: ping::Behaviour,
    identify: identify::Behaviour,
    exchange: exchange::Behaviour,
    gossip: gossipsub::Behaviour,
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
    unanswered: Vec<Sizes>,
    unheard: HashSet<Vec<u8>>,
}

/// Together they pass a stream's first window.
fn rumours() -> impl Iterator<Item = Vec<u8>> {
    (0..RUMOURS).map(|number| vec![number; 40_000])
}

impl Node {
    /// It makes all its `requests` at once.
    pub fn new(muxer: &str, requests: &[Sizes]) -> Outcome<Self> {
        let keys = Keypair::generate_ed25519();
        let about = identify::Config::new("/interop/1.0.0".into(), keys.public());
        let mut gossip = gossipsub::Behaviour::new(
            MessageAuthenticity::Signed(keys.clone()),
            gossipsub::Config::default(),
        )?;
        gossip.subscribe(&IdentTopic::new("rumours"))?;
        let protocols = Protocols {
            ping: ping::Behaviour::new(ping::Config::new().with_interval(Duration::from_millis(1))),
            identify: identify::Behaviour::new(about.with_agent_version(muxer.into())),
            exchange: exchange::behaviour(),
            gossip,
        };
        Ok(Self {
            swarm: swarm::new(muxer, &keys, protocols)?,
            muxer: muxer.into(),
            pings: 0,
            has_identified_peer: false,
            has_identified_itself: false,
            unanswered: requests.to_vec(),
            unheard: rumours().collect(),
        })
    }

    pub fn identity(&self) -> Identity {
        Identity {
            id: *self.swarm.local_peer_id(),
            agent: self.muxer.clone(),
        }
    }

    pub async fn listen(&mut self) -> Outcome<Multiaddr> {
        swarm::listen(&mut self.swarm).await
    }

    pub fn dial(&mut self, address: Multiaddr) -> Outcome {
        Ok(self.swarm.dial(address)?)
    }

    /// Whether its pings and requests were answered, identify has run in both directions, and it has all the gossip.
    pub fn is_satisfied(&self) -> bool {
        self.pings >= PINGS
            && self.has_identified_peer
            && self.has_identified_itself
            && self.unanswered.is_empty()
            && self.unheard.is_empty()
    }

    /// Takes one event, and fails on any that a healthy connection does not have.
    pub async fn step(&mut self, peer: &Identity) -> Outcome {
        use ProtocolsEvent::{Exchange, Gossip, Identify, Ping};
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
            SwarmEvent::ConnectionEstablished { .. } => {
                for sizes in &self.unanswered {
                    self.swarm
                        .behaviour_mut()
                        .exchange
                        .send_request(&peer.id, *sizes);
                }
            }
            SwarmEvent::Behaviour(Exchange(event)) => {
                if let Some(len) =
                    exchange::handle(&mut self.swarm.behaviour_mut().exchange, event)?
                {
                    let at = self.unanswered.iter().position(|it| it.response == len);
                    self.unanswered
                        .swap_remove(at.ok_or(format!("a response had {len} bytes"))?);
                }
            }
            SwarmEvent::Behaviour(Gossip(gossipsub::Event::Subscribed { topic, .. })) => {
                for rumour in rumours() {
                    self.swarm
                        .behaviour_mut()
                        .gossip
                        .publish(topic.clone(), rumour)?;
                }
            }
            SwarmEvent::Behaviour(Gossip(gossipsub::Event::Message { message, .. }))
                if self.unheard.remove(&message.data) => {}
            SwarmEvent::IncomingConnection { .. }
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
