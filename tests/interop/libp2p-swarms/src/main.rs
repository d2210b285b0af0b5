//! Two rust-libp2p swarms on loopback, over TCP and noise.
//!
//! `libp2p-swarms DIALER LISTENER dialer|listener` takes the muxer of each, `sansmux` or `stock`, and the one that
//! hangs up. Each pings, identifies, asks and gossips to the other.
//!
//! `libp2p-swarms speed [SECONDS]` compares two swarms on sansmux with two on the stock muxer.

mod exchange;
mod node;
mod speed;
mod swarm;

use std::pin::pin;
use std::time::Duration;

use futures::future::{join, select};

use exchange::Sizes;
use node::Node;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The two ends race, so one connection shows only one of the orders that frames can take.
const CONNECTIONS: usize = 10;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        [dialer, listener, closer @ ("dialer" | "listener")] => {
            tokio::runtime::Runtime::new()?.block_on(check(dialer, listener, closer))
        }
        ["speed"] => speed::compare(Duration::from_secs(1)),
        ["speed", seconds] => speed::compare(Duration::try_from_secs_f64(seconds.parse()?)?),
        _ => Err("usage: libp2p-swarms DIALER LISTENER dialer|listener, or libp2p-swarms speed [SECONDS]".into()),
    }
}

async fn check(dialer: &str, listener: &str, closer: &str) -> Outcome {
    for connection in 0..CONNECTIONS {
        let mut requests = vec![Sizes::SMALL; 100];
        if connection == 0 {
            requests.push(Sizes::BULK);
        }
        let (mut dialer, mut listener) = (
            Node::new(dialer, &requests)?,
            Node::new(listener, &requests)?,
        );
        dialer.dial(listener.listen().await?)?;
        match closer {
            "dialer" => converse(dialer, listener).await?,
            _ => converse(listener, dialer).await?,
        }
    }
    Ok(())
}

async fn converse(mut closer: Node, mut other: Node) -> Outcome {
    let (of_closer, of_other) = (closer.identity(), other.identity());
    while !(closer.is_satisfied() && other.is_satisfied()) {
        let (one, another) = (pin!(closer.step(&of_other)), pin!(other.step(&of_closer)));
        select(one, another).await.factor_first().0?;
    }
    join(closer.hang_up(&of_other), other.closed()).await.0
}
