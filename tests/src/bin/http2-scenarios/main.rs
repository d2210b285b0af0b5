//! HTTP/2 beyond the echo of `peer`: trailers, an early response, graceful closes and more.
//! The programs in `tests/interop` have the same routes.

mod client;
mod server;

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use clap::Parser;
use sansmux_tests::echo::Failure;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Parser)]
enum Command {
    /// Prints `listening ADDR` and serves /echo (body and trailers), /close (the same, during a
    /// graceful close) and /early (a long answer to a request that it does not read).
    Serve {
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,
    },
    /// The server of `peer`, but it rejects blanks around field values as RFC 9113 asks.
    ServeStrict {
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,
    },
    /// Exits 0 only if the scenario goes as it should.
    Check {
        #[arg(long, value_name = "ADDR")]
        connect: SocketAddr,
        #[arg(long)]
        scenario: client::Scenario,
        /// The length of a body that is echoed.
        #[arg(long, value_name = "M")]
        bytes: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    match Command::parse() {
        Command::Serve { listen } => server::serve(listen).await,
        Command::ServeStrict { listen } => server::serve_strict(listen).await,
        Command::Check {
            connect,
            scenario,
            bytes,
        } => client::check(connect, scenario, bytes).await,
    }
}

/// Longer than any peer's first window, so that a reset could overtake it.
fn early_body() -> Bytes {
    "early\n".repeat(200_000).into()
}
