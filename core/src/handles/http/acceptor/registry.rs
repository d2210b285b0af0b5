//! The count of an acceptor's connections, and the sums of their counters.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::vec::Vec;

use crate::handles::http::Server;
use crate::handles::lock::lock;
use crate::key::ConnectionId;
use crate::stats::ConnectionStats;

/// An [`Acceptor`](super::Acceptor)'s counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AcceptorStats {
    /// Connections that are open now, or in their handshake.
    pub connections: u64,
    /// Connections that were taken on.
    pub accepted_connections: u64,
    /// Connections that were closed at once, for `max_connections`.
    pub refused_connections: u64,
    /// Accepts and handshakes that failed.
    pub failed_starts: u64,
    /// Requests that were accepted.
    pub accepted_streams: u64,
    /// Requests that the server has reset.
    pub local_resets: u64,
    /// Requests that their clients have reset.
    pub peer_resets: u64,
    /// Requests that were unfinished when their connection ended.
    pub lost_streams: u64,
    /// Requests that were turned away as malformed, too large, or over a limit.
    pub rejected_requests: u64,
}

impl AcceptorStats {
    fn add(&mut self, connection: &ConnectionStats) {
        self.accepted_streams += connection.accepted_streams;
        self.local_resets += connection.local_resets;
        self.peer_resets += connection.peer_resets;
        self.lost_streams += connection.lost_streams;
        self.rejected_requests += connection.rejected_requests;
    }
}

#[derive(Default)]
pub(super) struct Registry(Mutex<State>);

#[derive(Default)]
struct State {
    running: BTreeMap<ConnectionId, Server>,
    /// Without the streams of the running connections.
    stats: AcceptorStats,
}

impl Registry {
    /// Counts a new connection until it [leaves](Self::leave). False if there are `limit` already.
    pub(super) fn admit(&self, limit: usize) -> bool {
        let stats = &mut lock(&self.0).stats;
        let has_room = stats.connections < limit as u64;
        stats.connections += u64::from(has_room);
        stats.accepted_connections += u64::from(has_room);
        stats.refused_connections += u64::from(!has_room);
        has_room
    }

    pub(super) fn count_failed_start(&self) {
        lock(&self.0).stats.failed_starts += 1;
    }

    pub(super) fn note_running(&self, server: &Server) {
        lock(&self.0).running.insert(server.id(), server.clone());
    }

    pub(super) fn leave(&self, server: Option<&Server>) {
        let stats = server.map(Server::stats).unwrap_or_default();
        let mut state = lock(&self.0);
        state.stats.connections -= 1;
        state.stats.add(&stats);
        if let Some(server) = server {
            state.running.remove(&server.id());
        }
    }

    pub(super) fn stats(&self) -> AcceptorStats {
        let state = lock(&self.0);
        let mut stats = state.stats.clone();
        let running: Vec<Server> = state.running.values().cloned().collect();
        drop(state);
        for server in running {
            stats.add(&server.stats());
        }
        stats
    }
}
