//! Connects two rust-libp2p swarms on loopback, has each ping and identify the other, and closes.
//!
//! `libp2p-swarms DIALER LISTENER dialer|listener` takes the muxer of each, `sansmux` or `stock`,
//! and the one that hangs up.

mod muxer;
mod node;
mod substream;

use std::pin::pin;

use futures::future::{join, select};

use node::Node;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The two ends race, so one connection shows only one of the orders that frames can take.
const CONNECTIONS: usize = 20;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [dialer, listener, closer @ ("dialer" | "listener")] = arguments[..] else {
        return Err("usage: libp2p-swarms DIALER LISTENER dialer|listener".into());
    };
    tokio::runtime::Runtime::new()?.block_on(async {
        for _ in 0..CONNECTIONS {
            let (mut dialer, mut listener) = (Node::new(dialer)?, Node::new(listener)?);
            dialer.dial(listener.listen().await?)?;
            match closer {
                "dialer" => converse(dialer, listener).await?,
                _ => converse(listener, dialer).await?,
            }
        }
        Ok(())
    })
}

async fn converse(mut closer: Node, mut other: Node) -> Outcome {
    let (of_closer, of_other) = (closer.identity(), other.identity());
    while !(closer.is_satisfied() && other.is_satisfied()) {
        let (one, another) = (pin!(closer.step(&of_other)), pin!(other.step(&of_closer)));
        select(one, another).await.factor_first().0?;
    }
    join(closer.hang_up(&of_other), other.closed()).await.0
}
