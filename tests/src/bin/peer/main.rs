//! An echo server and a verifying client, for interop tests and load tools.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Args, Parser, ValueEnum};
use sansmux::Budget;
use sansmux_tests::echo::{
    self, Configs, Failure, Load, Negotiation, Protocol, blocking, completion,
};
use sansmux_tests::load::Requests;
use sansmux_tests::runtime::{AsyncStd, Runtime, Smol, Tokio};

/// Speaks a sansmux wire, by default with the default configuration.
#[derive(Parser)]
#[command(name = "peer")]
enum Command {
    /// Prints `listening ADDR`, then echoes every stream of every connection.
    Serve {
        #[command(flatten)]
        setup: Setup,
        /// The address to listen on; port 0 picks a free one.
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: String,
        /// Applies the preset for peers that are not trusted, with one budget of this size for all connections.
        #[arg(long, value_name = "MIB")]
        budget: Option<usize>,
    },
    /// Sends bytes on many streams at once, and exits 0 only if every echo is exact.
    Check {
        #[command(flatten)]
        setup: Setup,
        /// The server's address.
        #[arg(long, value_name = "ADDR")]
        connect: String,
        /// How many streams to start at once.
        #[arg(long, value_name = "N")]
        streams: u32,
        /// How many bytes to send on each.
        #[arg(long, value_name = "M")]
        bytes: u64,
    },
    /// Sends `GET /` over HTTP/2 through one pool, and exits 0 only if each gets 200 and its whole body.
    Load {
        /// What drives it.
        #[arg(long)]
        runtime: RuntimeName,
        /// The server's address.
        #[arg(long, value_name = "ADDR")]
        connect: String,
        /// How many requests to make.
        #[arg(long, value_name = "N")]
        requests: u64,
        /// How many of them run at once.
        #[arg(long, value_name = "C")]
        concurrency: NonZeroUsize,
    },
}

#[derive(Args, Clone, Copy)]
struct Setup {
    /// The protocol on the connection.
    #[arg(long)]
    wire: Protocol,
    /// What drives it.
    #[arg(long)]
    runtime: RuntimeName,
    /// How each stream first agrees on its protocol (yamux only).
    #[arg(long)]
    negotiate: Option<Negotiation>,
}

impl Setup {
    fn wire(self) -> Result<Protocol, Failure> {
        match (self.wire, self.negotiate) {
            (wire, None) => Ok(wire),
            (Protocol::Yamux, Some(how)) => Ok(Protocol::NegotiatingYamux(how)),
            (_, Some(_)) => Err("--negotiate needs --wire yamux".into()),
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum RuntimeName {
    /// On one thread
    Tokio,
    /// On one thread
    Smol,
    /// On one thread
    AsyncStd,
    /// Threads and no async
    Blocking,
    /// On one thread, with io_uring where it is allowed
    Compio,
}

fn main() -> ExitCode {
    let command = Command::parse();
    let runtime = match command {
        Command::Serve { setup, .. } | Command::Check { setup, .. } => setup.runtime,
        Command::Load { runtime, .. } => runtime,
    };
    let result = match runtime {
        RuntimeName::Tokio => run_on::<Tokio>(command),
        RuntimeName::Smol => run_on::<Smol>(command),
        RuntimeName::AsyncStd => run_on::<AsyncStd>(command),
        RuntimeName::Blocking => run(
            command,
            |listener, wire, configs| blocking::serve(&listener, wire, &configs),
            blocking::check,
            Requests::on_threads,
        ),
        RuntimeName::Compio => run(
            command,
            |listener, wire, configs| on_compio(completion::serve(listener, wire, configs)),
            |server, wire, load| on_compio(completion::check(server, wire, load)),
            |requests| on_compio(requests.on_compio()),
        ),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("peer: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_on<R: Runtime>(command: Command) -> Result<(), Failure> {
    run(
        command,
        |listener, wire, configs| R::block_on(echo::serve::<R>(listener, wire, configs)),
        |server, wire, load| R::block_on(echo::check::<R>(server, wire, load)),
        |requests| R::block_on(requests.on::<R>()),
    )
}

fn run(
    command: Command,
    serve: fn(TcpListener, Protocol, Configs) -> Result<(), Failure>,
    check: fn(SocketAddr, Protocol, Load) -> Result<(), Failure>,
    load: fn(Requests) -> Result<(), Failure>,
) -> Result<(), Failure> {
    match command {
        Command::Serve {
            setup,
            listen,
            budget,
        } => {
            let wire = setup.wire()?;
            let configs = match budget {
                Some(mib) => Configs::untrusted(&Budget::new(mib.saturating_mul(1 << 20)))?,
                None => Configs::default(),
            };
            serve(bind(&listen)?, wire, configs)
        }
        Command::Check {
            setup,
            connect,
            streams,
            bytes,
        } => {
            check(resolve(&connect)?, setup.wire()?, Load { streams, bytes })?;
            println!("ok: {streams} streams of {bytes} bytes");
            Ok(())
        }
        Command::Load {
            connect,
            requests,
            concurrency,
            ..
        } => {
            load(Requests {
                server: resolve(&connect)?,
                count: requests,
                concurrency: concurrency.get(),
            })?;
            println!("ok: {requests} requests");
            Ok(())
        }
    }
}

fn on_compio(work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = compio::runtime::Runtime::new()?;
    if !runtime.driver_type().is_iouring() {
        eprintln!("peer: io_uring is not available here, so compio runs without it");
    }
    runtime.block_on(work)
}

fn bind(address: &str) -> Result<TcpListener, Failure> {
    let listener = TcpListener::bind(address)
        .map_err(|error| format!("cannot listen on {address}: {error}"))?;
    println!("listening {}", listener.local_addr()?);
    Ok(listener)
}

fn resolve(address: &str) -> Result<SocketAddr, Failure> {
    let found = address
        .to_socket_addrs()
        .map(|all| all.min_by_key(SocketAddr::is_ipv6));
    match found {
        Ok(Some(address)) => Ok(address),
        Ok(None) => Err(format!("{address} names no address").into()),
        Err(error) => Err(format!("cannot resolve {address}: {error}").into()),
    }
}
