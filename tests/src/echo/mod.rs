//! An echo server and a client that verifies it, on any runtime.

pub mod blocking;
pub mod completion;
pub mod http2;
pub mod machine;
mod verify;
pub mod yamux;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc;
use sansmux::http::Client;
use sansmux::negotiate::Plan;
use sansmux::{Budget, Connection, RecvHalf, SendHalf};

use crate::runtime::{Runtime, Spawn, next_connection};

/// Any error, with its text.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// How long a client whose streams have all ended waits for the connection to close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The protocol on the connection.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Protocol {
    /// yamux
    Yamux,
    /// HTTP/2 in the clear, by prior knowledge
    Http2,
    /// yamux, where each stream first agrees on the echo.
    #[value(skip)]
    NegotiatingYamux(Negotiation),
}

impl Protocol {
    fn dialer(self) -> Option<Plan> {
        match self {
            Self::NegotiatingYamux(how) => Some(how.dialer()),
            Self::Yamux | Self::Http2 => None,
        }
    }

    fn listener(self) -> Option<Plan> {
        match self {
            Self::NegotiatingYamux(how) => Some(how.listener()),
            Self::Yamux | Self::Http2 => None,
        }
    }
}

/// How a stream agrees on the echo.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Negotiation {
    /// multistream-select, for /echo/1.0.0
    Multistream,
    /// tentacle's protocol select, for /p2p/1 version 0.0.1
    Tentacle,
}

impl Negotiation {
    const MULTISTREAM_NAME: &str = "/echo/1.0.0";
    const TENTACLE_NAME: &str = "/p2p/1";
    const TENTACLE_VERSION: &str = "0.0.1";

    fn dialer(self) -> Plan {
        let plan = match self {
            Self::Multistream => Plan::dial([Self::MULTISTREAM_NAME]),
            Self::Tentacle => Plan::tentacle_dial(Self::TENTACLE_NAME, [Self::TENTACLE_VERSION]),
        };
        plan.expect("the names are valid")
    }

    fn listener(self) -> Plan {
        let plan = match self {
            Self::Multistream => Plan::listen([Self::MULTISTREAM_NAME]),
            Self::Tentacle => {
                Plan::tentacle_listen([(Self::TENTACLE_NAME, [Self::TENTACLE_VERSION])])
            }
        };
        plan.expect("the names are valid")
    }
}

/// What a check sends.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// How many streams start at once.
    pub streams: u32,
    /// How many bytes each sends.
    pub bytes: u64,
}

/// A server's settings on each wire.
#[derive(Clone, Debug, Default)]
pub struct Configs {
    /// For yamux.
    pub yamux: sansmux::yamux::Config,
    /// For HTTP/2.
    pub http2: sansmux::http2::Config,
}

impl Configs {
    /// The preset for peers that are not trusted.
    pub fn untrusted(budget: &Budget) -> Result<Self, sansmux::Error> {
        Ok(Self {
            yamux: sansmux::yamux::Config::default().untrusted(budget)?,
            http2: sansmux::http2::Config::default().untrusted(budget)?,
        })
    }
}

/// Echoes every stream of every connection. It returns only if the listener cannot be used.
pub async fn serve<R: Runtime>(
    listener: TcpListener,
    wire: Protocol,
    configs: Configs,
) -> Result<(), Failure> {
    let listener = R::listen(listener)?;
    loop {
        let (transport, configs) = (next_connection::<R>(&listener).await, configs.clone());
        match wire {
            Protocol::Http2 => R::spawn(http2::serve::<R>(transport, configs.http2)),
            _ => R::spawn(yamux::serve::<R>(transport, configs.yamux, wire.listener())),
        }
    }
}

/// Runs the load against an echo server, and fails unless every echo is exact and ends cleanly.
pub async fn check<R: Runtime>(
    server: SocketAddr,
    wire: Protocol,
    load: Load,
) -> Result<(), Failure> {
    let transport = R::adopt(connect(server)?)?;
    let clock = R::Clock::default();
    if let Protocol::Http2 = wire {
        let (client, driver) = Client::new(transport, clock, Default::default());
        spawn_driver::<R>(driver);
        return http2::check::<R>(client, server, load).await;
    }
    let (connection, driver) = Connection::client(transport, clock, Default::default());
    spawn_driver::<R>(driver);
    yamux::check::<R>(connection, wire.dialer(), load).await
}

fn connect(server: SocketAddr) -> Result<TcpStream, String> {
    TcpStream::connect(server).map_err(|error| format!("cannot connect to {server}: {error}"))
}

/// Sends back what arrives, and finishes after the other end does.
pub async fn echo(mut send: SendHalf, mut recv: RecvHalf) -> Result<(), sansmux::Error> {
    while let Some(bytes) = recv.recv().await? {
        send.send(bytes).await?;
    }
    send.finish()
}

/// Runs a task for each stream, and gives the first failure.
async fn run_streams<R: Spawn, F>(load: Load, stream: impl Fn(u32) -> F) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    let (report, mut reports) = mpsc::unbounded();
    for number in 0..load.streams {
        let (report, task) = (report.clone(), stream(number));
        R::start(async move {
            let result = task.await;
            let _ = report.unbounded_send(result.map_err(|e| format!("stream {number}: {e}")));
        });
    }
    drop(report);
    for _ in 0..load.streams {
        reports.next().await.ok_or("a stream's task died")??;
    }
    Ok(())
}

fn spawn_driver<R: Runtime>(
    driver: impl Future<Output = Result<(), sansmux::Error>> + Send + 'static,
) {
    R::spawn(async move { report(driver.await) });
}

fn report(outcome: Result<(), sansmux::Error>) {
    if let Err(error) = outcome {
        eprintln!("connection failed: {error}");
    }
}
