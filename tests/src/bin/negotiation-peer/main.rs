//! Negotiation beyond `peer --negotiate`: any names and versions, lazily, and on the connection.
//! The programs in `tests/interop` take the same options and print the same outcomes.

mod client;

use std::net::SocketAddr;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use sansmux::Negotiated;
use sansmux::negotiate::Plan;
use sansmux_tests::echo::{Failure, yamux};
use sansmux_tests::runtime::{Tokio, next_connection};
use sansmux_tokio::Clock;
use tokio::net::TcpListener;

#[derive(Parser)]
enum Command {
    /// Prints `listening ADDR`, then echoes yamux streams.
    Serve {
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,
        #[command(flatten)]
        offer: Offer,
    },
    /// Prints `agreed NAME [VERSION]` and verifies the echo, or fails with `refused`.
    Check(client::Check),
    /// Prints `listed NAME,...`, the answer to `ls`.
    List {
        #[arg(long, value_name = "ADDR")]
        connect: SocketAddr,
        #[arg(long)]
        on: Place,
    },
}

#[derive(Args, Clone)]
struct Offer {
    /// What negotiates.
    #[arg(long)]
    on: Place,
    /// The names, in order of preference. A tentacle dialer offers the first.
    #[arg(long, value_delimiter = ',', required = true)]
    protocols: Vec<String>,
    /// The versions of each name, for tentacle's protocol select in place of multistream-select.
    #[arg(long, value_delimiter = ',')]
    versions: Option<Vec<String>>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    Connection,
    Streams,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve { listen, offer } => serve(listen, offer).await,
        Command::Check(check) => check.run().await,
        Command::List { connect, on } => client::list(connect, on).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve(address: SocketAddr, offer: Offer) -> Result<(), Failure> {
    let plan = match &offer.versions {
        Some(versions) => {
            Plan::tentacle_listen(offer.protocols.iter().map(|name| (name, versions)))
        }
        None => Plan::listen(&offer.protocols),
    }?;
    let listener = TcpListener::bind(address).await?;
    println!("listening {}", listener.local_addr()?);
    loop {
        let transport = next_connection::<Tokio>(&listener).await;
        let plan = plan.clone();
        tokio::spawn(async move {
            match offer.on {
                Place::Streams => {
                    yamux::serve::<Tokio>(transport, Default::default(), Some(plan)).await
                }
                Place::Connection => match Negotiated::new(transport, Clock::new(), &plan).await {
                    Ok(transport) => {
                        yamux::serve::<Tokio>(transport, Default::default(), None).await
                    }
                    Err(error) => eprintln!("{error}"),
                },
            }
        });
    }
}
