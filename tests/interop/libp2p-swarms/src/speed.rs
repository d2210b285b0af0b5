//! The rates of two swarms on one muxer, each on a thread of its own.

use std::time::{Duration, Instant};
use std::{pin::pin, thread};

use futures::StreamExt;
use futures::channel::oneshot;
use futures::future::{Either, select};
use libp2p_core::Multiaddr;
use libp2p_identity::Keypair;
use libp2p_swarm::SwarmEvent;

use crate::exchange::{self, Sizes};
use crate::{Outcome, swarm};

const ROUNDS: usize = 9;

/// Prints the medians of interleaved rounds that take about `time` each.
pub fn compare(time: Duration) -> Outcome {
    println!("| Workload | sansmux | Stock | Ratio |\n| --- | --- | --- | --- |");
    for (name, sizes, in_flight, unit) in [
        (
            "100 concurrent requests of 64 B, k/s",
            Sizes::SMALL,
            100,
            1e-3,
        ),
        (
            "Responses of 64 MiB, MB/s",
            Sizes::BULK,
            1,
            Sizes::BULK.response as f64 * 1e-6,
        ),
    ] {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let ours = rate("sansmux", sizes, in_flight, time)?;
            let stock = rate("stock", sizes, in_flight, time)?;
            rounds.push([ours * unit, stock * unit, ours / stock]);
        }
        let [ours, stock, ratio] = [0, 1, 2].map(|column| {
            rounds.sort_by(|one, other| one[column].total_cmp(&other[column]));
            rounds[ROUNDS / 2][column]
        });
        println!("| {name} | {ours:.1} | {stock:.1} | {ratio:.2}× |");
    }
    Ok(())
}

/// Responses a second.
fn rate(muxer: &'static str, sizes: Sizes, in_flight: usize, time: Duration) -> Outcome<f64> {
    let (tell, told) = oneshot::channel();
    let (stop, stopped) = oneshot::channel::<()>();
    let server = thread::spawn(move || {
        run(async {
            match select(pin!(answer(muxer, tell)), stopped).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Ok(()),
            }
        })
    });
    run(async {
        let rate = ask(muxer, told.await?, sizes, in_flight, time).await;
        drop(stop);
        server.join().expect("the server does not panic")?;
        rate
    })
}

fn run<T>(future: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(future)
}

async fn answer(muxer: &str, tell: oneshot::Sender<Multiaddr>) -> Outcome {
    let mut swarm = swarm::new(muxer, &Keypair::generate_ed25519(), exchange::behaviour())?;
    tell.send(swarm::listen(&mut swarm).await?)
        .map_err(|_| "the client is gone")?;
    loop {
        if let SwarmEvent::Behaviour(event) = swarm.select_next_some().await {
            exchange::handle(swarm.behaviour_mut(), event)?;
        }
    }
}

async fn ask(
    muxer: &str,
    address: Multiaddr,
    sizes: Sizes,
    in_flight: usize,
    time: Duration,
) -> Outcome<f64> {
    let mut swarm = swarm::new(muxer, &Keypair::generate_ed25519(), exchange::behaviour())?;
    swarm.dial(address)?;
    let SwarmEvent::ConnectionEstablished { peer_id, .. } = swarm.select_next_some().await else {
        return Err("there is no connection".into());
    };
    let (start, mut asked, mut answered) = (Instant::now(), 0, 0);
    loop {
        while asked - answered < in_flight && (asked == 0 || start.elapsed() < time) {
            swarm.behaviour_mut().send_request(&peer_id, sizes);
            asked += 1;
        }
        if answered == asked {
            return Ok(answered as f64 / start.elapsed().as_secs_f64());
        }
        if let SwarmEvent::Behaviour(event) = swarm.select_next_some().await
            && let Some(len) = exchange::handle(swarm.behaviour_mut(), event)?
        {
            if len != sizes.response {
                return Err(format!("a response had {len} bytes").into());
            }
            answered += 1;
        }
    }
}
