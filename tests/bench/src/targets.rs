//! What sansmux aims at, in its default configuration.

use Against::{BestOf, BestPeer, Link, Nothing, Own};
use Bound::{AtLeast, AtMost};

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// What our figure is divided by.
#[derive(Clone, Copy)]
pub enum Against {
    /// The best of these contestants, and what to call it.
    BestOf(&'static [&'static str], &'static str),
    /// On either wire.
    BestPeer,
    /// The second figure of the same run, and what to call it.
    Own(&'static str),
    Link,
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub contestant: &'static str,
    /// Which of the workload's figures.
    pub figure: usize,
    pub bound: Bound,
    pub against: Against,
}

const RAW: Against = BestOf(&["raw-tcp"], "raw TCP");
const H2: Against = BestOf(&["h2", "h2-tuned"], "h2");
const TUNED_H2: Against = BestOf(&["h2-tuned"], "tuned h2");
const TOKIO_YAMUX: Against = BestOf(&["tokio-yamux"], "default tokio-yamux");
const NGHTTPD: Against = BestOf(&["nghttpd"], "nghttpd");
const YAMUX_CRATES: Against = BestOf(
    &["yamux", "yamux-tuned", "tokio-yamux", "tokio-yamux-tuned"],
    "the best yamux crate",
);

pub fn of(workload: &str) -> Vec<Target> {
    let yamux = |figure, bound, against| Target {
        contestant: "sansmux-yamux",
        figure,
        bound,
        against,
    };
    let http2 = |figure, bound, against| Target {
        contestant: "sansmux-http2",
        figure,
        bound,
        against,
    };
    let both =
        |figure, bound, against| vec![yamux(figure, bound, against), http2(figure, bound, against)];
    match workload {
        "small" => vec![
            yamux(0, AtLeast(7.0), YAMUX_CRATES),
            http2(0, AtLeast(1.6), H2),
        ],
        "churn" => vec![
            yamux(0, AtLeast(6.0), YAMUX_CRATES),
            http2(0, AtLeast(1.6), H2),
        ],
        "bulk1" => both(0, AtLeast(0.95), RAW),
        "bulk64" => both(0, AtLeast(1.3), BestPeer),
        "ping" => vec![yamux(0, AtMost(1.12), RAW), http2(0, AtMost(1.15), RAW)],
        "loaded" => vec![
            yamux(0, AtMost(0.8), TOKIO_YAMUX),
            http2(0, AtMost(0.35), TUNED_H2),
            yamux(1, AtLeast(0.9), TOKIO_YAMUX),
            http2(1, AtLeast(0.8), TUNED_H2),
        ],
        "long" => both(0, AtLeast(0.95), Link),
        "home" | "rerouted" | "narrow" => Vec::new(),
        "idle" => vec![
            yamux(0, AtMost(400.0), Nothing),
            http2(0, AtMost(500.0), Nothing),
        ],
        "allocs" => both(0, AtMost(0.04), Nothing),
        "idle-connection" => [0, 1]
            .map(|figure| both(figure, AtMost(32.0), Nothing))
            .concat(),
        "requests" => vec![http2(0, AtLeast(1.5), H2), http2(0, AtLeast(1.0), NGHTTPD)],
        "blocking" => [0, 1]
            .map(|figure| both(figure, AtLeast(0.8), RAW))
            .concat(),
        "small-10k" | "churn-10k" => both(0, AtLeast(0.8), Own("its rate alone")),
        "small-100k" | "churn-100k" => both(0, AtLeast(0.7), Own("its rate alone")),
        "bulk1-io" | "bulk64-io" => both(0, AtLeast(0.75), Own("its rate as `Bytes`")),
        // The other runtimes, and a budget.
        _ => both(0, AtLeast(1.0), BestPeer),
    }
}

impl Target {
    pub fn is_met_by(&self, reached: f64) -> bool {
        match self.bound {
            AtLeast(least) => reached >= least,
            AtMost(most) => reached <= most,
        }
    }

    pub fn describe(&self, unit: &str) -> String {
        let bound = match self.bound {
            AtLeast(least) => format!("≥ {least}"),
            AtMost(most) => format!("≤ {most}"),
        };
        match self.against {
            BestOf(_, name) | Own(name) => format!("{bound}× {name}"),
            BestPeer => format!("{bound}× the best peer"),
            Link => format!("{bound}× the link"),
            Nothing => format!("{bound} {unit}"),
        }
    }
}
