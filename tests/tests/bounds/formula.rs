//! The formula of docs/memory.md.

use sansmux::http2::{self, ServerSession};
use sansmux::yamux;
use sansmux_tests::pure_wire::PureWire;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub const BLOCK: usize = 256 * KIB;
pub const WINDOW: usize = 256 * KIB;
pub const HIGH_MARK: usize = 256 * KIB;
pub const HEADER_LIST: usize = 64 * KIB;
pub const PINNED: usize = 64 * MIB;

const BUDGET: usize = 128 * MIB;
const FRAME: usize = 16 * KIB;
const TABLE: usize = 4 * KIB;
const OWN_STREAMS: usize = 256;

/// The settings that the scenarios vary. The others keep their defaults.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub streams: u32,
    pub replies: u32,
    /// For each of HTTP/2's budgets, and for its CONTINUATION frames.
    pub frames: u32,
}

impl Limits {
    pub fn streams(streams: u32) -> Self {
        Self {
            streams,
            replies: 65_536,
            frames: 10_000,
        }
    }
}

/// The rows of the table, without pinned blocks: only shared reads add those.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub unread: usize,
    pub queues: usize,
    pub headers: usize,
    pub replies: usize,
    pub fixed: usize,
}

impl Terms {
    pub fn yamux(limits: Limits, own_streams: usize) -> Self {
        let streams = limits.streams as usize + own_streams;
        Self::common(limits, streams, streams * WINDOW + 3 * BUDGET)
    }

    pub fn http2_server(limits: Limits) -> Self {
        Self::http2(limits, 2 * limits.streams as usize, 4)
    }

    pub fn http2_client(limits: Limits) -> Self {
        Self::http2(limits, limits.streams as usize, 10)
    }

    /// For a connection whose windows do not grow, as when no ping is answered or no time passes.
    pub fn without_growth(self, streams: usize) -> Self {
        Self {
            unread: self.unread.min(with_entries(streams * WINDOW)),
            ..self
        }
    }

    pub fn sum(self) -> usize {
        self.unread + self.queues + self.headers + self.replies + self.fixed
    }

    fn http2(limits: Limits, streams: usize, lists: usize) -> Self {
        Self {
            headers: (streams * lists + 40) * HEADER_LIST + 10 * FRAME + 8 * TABLE,
            ..Self::common(limits, streams, BUDGET.min(streams * WINDOW + BUDGET / 2))
        }
    }

    fn common(limits: Limits, streams: usize, credit: usize) -> Self {
        Self {
            unread: with_entries(credit),
            queues: streams * (HIGH_MARK + 2 * BLOCK.max(HIGH_MARK) + 136 * KIB),
            headers: 0,
            replies: 48 * limits.replies as usize,
            fixed: 5 * MIB,
        }
    }
}

pub fn with_entries(bytes: usize) -> usize {
    bytes + bytes / 16
}

#[test]
fn the_manual_gives_the_formulas_figures_for_the_defaults() {
    let columns = [
        Terms::yamux(Limits::streams(1024), OWN_STREAMS),
        Terms::http2_server(Limits::streams(256)),
        Terms::http2_client(Limits::streams(OWN_STREAMS as u32)),
    ];
    let rows: [fn(Terms) -> usize; 7] = [
        |terms| terms.unread,
        |terms| terms.queues,
        |terms| terms.headers,
        |terms| terms.replies,
        |terms| terms.fixed,
        |_| PINNED,
        |terms| terms.sum() + PINNED,
    ];
    for row in rows {
        let [yamux, server, client] = columns.map(|terms| row(terms).div_ceil(MIB));
        let figures = format!("| {yamux} | {server} | {client} |");
        assert!(
            include_str!("../../../docs/memory.md").contains(&figures),
            "{figures}"
        );
    }
}

/// A server that the formula has a row for.
pub trait Bounded: PureWire {
    fn with_limits(limits: Limits) -> Self;
    fn terms(limits: Limits) -> Terms;
}

impl Bounded for yamux::Session {
    fn with_limits(limits: Limits) -> Self {
        let config = yamux::Config::default()
            .no_keep_alive()
            .max_peer_streams(limits.streams);
        Self::server(config.max_owed_replies(limits.replies).unwrap())
    }

    fn terms(limits: Limits) -> Terms {
        Terms::yamux(limits, 0).without_growth(limits.streams as usize)
    }
}

impl Bounded for ServerSession {
    fn with_limits(limits: Limits) -> Self {
        let config = http2::Config::default()
            .no_keep_alive()
            .max_peer_streams(limits.streams)
            .max_continuations(limits.frames)
            .max_empty_frames(limits.frames)
            .max_peer_resets(limits.frames)
            .max_provoked_resets(limits.frames);
        Self::new(config.max_owed_replies(limits.replies).unwrap())
    }

    fn terms(limits: Limits) -> Terms {
        Terms::http2_server(limits).without_growth(2 * limits.streams as usize)
    }
}
