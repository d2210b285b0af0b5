//! yamux beyond the echo of `peer`: peers that are slow to accept or to read, and a server that drains.

use std::net::SocketAddr;
use std::time::Duration;

use clap::{Args, Parser};
use futures::future::try_join_all;
use sansmux::yamux::Config;
use sansmux::{Connection, Error};
use sansmux_tests::echo::{self, Failure, yamux::check_echo};
use sansmux_tests::runtime::{Tokio, next_connection};
use sansmux_tokio::Clock;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(60);
/// Far above the 256 unaccepted streams that a peer keeps.
const MAX_OWN_STREAMS: u32 = 1000;
/// Shorter than a keep-alive interval, so that no other frame can wake the peer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Parser)]
enum Command {
    /// Sends on each stream, finishes it and drops it.
    OneWay(Load),
    /// Checks the echo on all streams at once.
    Echo(Load),
    /// Checks the echo on one stream after another, with a pause before each finish.
    LateFinish(Load),
    /// Prints `listening ADDR`, and echoes the first stream of each connection during a graceful close.
    Drain,
}

#[derive(Args, Clone, Copy)]
struct Load {
    #[arg(long, value_name = "ADDR")]
    connect: SocketAddr,
    #[arg(long, value_name = "N")]
    streams: u32,
    #[arg(long, value_name = "M")]
    bytes: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    match Command::parse() {
        Command::OneWay(load) => run_client(load, one_way).await,
        Command::Echo(load) => run_client(load, echo_at_once).await,
        Command::LateFinish(load) => run_client(load, late_finish).await,
        Command::Drain => serve().await,
    }
}

async fn run_client(
    load: Load,
    scenario: impl AsyncFnOnce(&Connection, Load) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let transport = sansmux_tokio::tcp(TcpStream::connect(load.connect).await?)?;
    let config = Config::default().max_own_streams(MAX_OWN_STREAMS);
    let (connection, driver) = Connection::client(transport, Clock::new(), config);
    tokio::spawn(driver);
    scenario(&connection, load).await?;
    Ok(connection.close(CLOSE_TIMEOUT).await?)
}

async fn one_way(connection: &Connection, load: Load) -> Result<(), Failure> {
    for _ in 0..load.streams {
        let mut stream = connection.open().await?;
        stream.send(vec![7; load.bytes].into()).await?;
        stream.finish()?;
    }
    Ok(())
}

async fn echo_at_once(connection: &Connection, load: Load) -> Result<(), Failure> {
    let check =
        async |number| check_echo(connection.open().await?, number, load.bytes as u64).await;
    try_join_all((0..load.streams).map(check)).await.map(drop)
}

async fn late_finish(connection: &Connection, load: Load) -> Result<(), Failure> {
    let message = vec![7; load.bytes];
    for _ in 0..load.streams {
        let mut stream = connection.open().await?;
        stream.send(message.clone().into()).await?;
        sleep(Duration::from_millis(1)).await;
        stream.finish()?;
        let echo = timeout(ANSWER_TIMEOUT, stream.recv_to_end(load.bytes)).await;
        assert_eq!(echo.map_err(|_| "the peer never saw the end")??, message);
    }
    Ok(())
}

async fn serve() -> Result<(), Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("listening {}", listener.local_addr()?);
    loop {
        let transport = next_connection::<Tokio>(&listener).await;
        let config = Config::default().early_go_away(true);
        let (connection, driver) = Connection::server(transport, Clock::new(), config);
        tokio::spawn(driver);
        tokio::spawn(async move { println!("ended {:?}", drain(connection).await) });
    }
}

async fn drain(connection: Connection) -> Result<(), Error> {
    if let Some(stream) = connection.accept().await? {
        let (send, recv) = stream.into_split();
        futures::try_join!(connection.close(CLOSE_TIMEOUT), echo::echo(send, recv))?;
    }
    Ok(())
}
