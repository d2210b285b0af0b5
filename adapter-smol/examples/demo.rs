//! A server on tokio and a client on smol move and verify data over loopback, by yamux and HTTP/2.
//!
//! ```sh
//! cargo run --release --example demo
//! ```
//!
//! In a crate of your own, this file needs:
//!
//! ```toml
//! [dependencies]
//! sansmux = { path = "../sansmux/core", features = ["http"] }
//! sansmux-smol = { path = "../sansmux/adapter-smol" }
//! sansmux-tokio = { path = "../sansmux/adapter-tokio" }
//! http = "1"
//! smol = "2"
//! tokio = { version = "1", features = ["net", "rt", "time"] }
//! ```

use std::error::Error;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use http::{Request, Response, StatusCode};
use sansmux::bytes::Bytes;
use sansmux::http::{Client, Server};
use sansmux::{Budget, Connection, RecvHalf, SendHalf, http2, yamux};
use smol::LocalExecutor;
use smol::io::{AsyncReadExt, AsyncWriteExt};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const STREAMS: u64 = 100;
const BULK_BYTES: usize = 4 << 20;
const ROUND_TRIPS: u64 = 2_000;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

fn main() -> Result<()> {
    // One limit on memory for all that the servers accept.
    let budget = Budget::new(256 << 20);
    let config = yamux::Config::default().untrusted(&budget)?;
    run("yamux", |socket| yamux_server(socket, config), yamux_client)?;
    let config = http2::Config::default().untrusted(&budget)?;
    run(
        "HTTP/2",
        |socket| http2_server(socket, config),
        http2_client,
    )
}

/// Runs `server` on tokio and `client` on smol, at the two ends of one TCP connection.
fn run(
    protocol: &str,
    server: impl AsyncFnOnce(tokio::net::TcpStream) -> Result<()> + Send + 'static,
    client: impl AsyncFnOnce(&LocalExecutor<'static>, smol::net::TcpStream) -> Result<()>,
) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    println!("{protocol}: server on tokio, client on smol, one TCP connection to {address}");

    let server_thread = thread::spawn(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let (socket, _) = listener.accept().await?;
            server(socket).await
        })
    });
    let executor = LocalExecutor::new();
    smol::block_on(executor.run(async {
        let socket = smol::net::TcpStream::connect(address).await?;
        client(&executor, socket).await
    }))?;
    server_thread.join().map_err(|_| "the server panicked")??;
    println!("closed with nothing cut off");
    Ok(())
}

async fn yamux_server(socket: tokio::net::TcpStream, config: yamux::Config) -> Result<()> {
    let (transport, clock) = (sansmux_tokio::tcp(socket)?, sansmux_tokio::Clock::new());
    let (connection, driver) = Connection::server(transport, clock, config);
    let driver = tokio::spawn(driver);

    while let Some(stream) = connection.accept().await? {
        let (send, recv) = stream.into_split();
        tokio::spawn(echo(send, recv));
    }
    Ok(driver.await??)
}

async fn http2_server(socket: tokio::net::TcpStream, config: http2::Config) -> Result<()> {
    let (transport, clock) = (sansmux_tokio::tcp(socket)?, sansmux_tokio::Clock::new());
    let (server, driver) = Server::new(transport, clock, config);
    let driver = tokio::spawn(driver);

    while let Some((request, responder)) = server.accept().await? {
        let send = responder.respond(Response::new(()))?;
        tokio::spawn(echo(send, request.into_body()));
    }
    Ok(driver.await??)
}

/// Sends back what arrives. Both protocols have the same two halves.
async fn echo(mut send: SendHalf, mut recv: RecvHalf) -> Result<()> {
    while let Some(bytes) = recv.recv().await? {
        send.send(bytes).await?;
    }
    Ok(send.finish()?)
}

async fn yamux_client(executor: &LocalExecutor<'_>, socket: smol::net::TcpStream) -> Result<()> {
    let (transport, clock) = (sansmux_smol::tcp(socket)?, sansmux_smol::Clock::new());
    let (connection, driver) = Connection::client(transport, clock, yamux::Config::default());
    executor.spawn(driver).detach();

    measure_bulk(executor, |data| echo_on_a_stream(connection.clone(), data)).await?;

    let seconds = run_tasks(executor, |number| ping_pong(connection.clone(), number)).await?;
    let trips = STREAMS * ROUND_TRIPS;
    let rate = trips as f64 / seconds;
    println!(
        "small: {STREAMS} streams made {trips} round trips of 64 bytes, verified, at {rate:.0} a second"
    );

    println!("ping:  {:.0?}", connection.ping().await?);
    Ok(connection.close(CLOSE_TIMEOUT).await?)
}

async fn http2_client(executor: &LocalExecutor<'_>, socket: smol::net::TcpStream) -> Result<()> {
    let (transport, clock) = (sansmux_smol::tcp(socket)?, sansmux_smol::Clock::new());
    let (client, driver) = Client::new(transport, clock, http2::Config::default());
    executor.spawn(driver).detach();

    measure_bulk(executor, |data| echo_in_a_request(client.clone(), data)).await?;
    Ok(client.close(CLOSE_TIMEOUT).await?)
}

async fn echo_on_a_stream(connection: Connection, data: Bytes) -> Result<()> {
    let (mut send, recv) = connection.open().await?.into_split();
    send.send(data.clone()).await?;
    send.finish()?;
    expect(recv, &data).await
}

async fn echo_in_a_request(client: Client, data: Bytes) -> Result<()> {
    let request = Request::post("http://localhost/echo").body(())?;
    let (mut send, response) = client.open(request).await?;
    send.send(data.clone()).await?;
    send.finish()?;
    let response = response.await?;
    if response.status() != StatusCode::OK {
        return Err(format!("the status is {}", response.status()).into());
    }
    expect(response.into_body(), &data).await
}

/// Fails unless exactly these bytes arrive, and then a finish.
async fn expect(mut recv: RecvHalf, mut expected: &[u8]) -> Result<()> {
    while let Some(piece) = recv.recv().await? {
        expected = expected
            .strip_prefix(&piece[..])
            .ok_or("the echo differs")?;
    }
    if !expected.is_empty() {
        return Err("the echo is short".into());
    }
    Ok(())
}

async fn ping_pong(connection: Connection, number: u64) -> Result<()> {
    let mut stream = connection.open().await?;
    let (mut message, mut reply) = ([number as u8; 64], [0; 64]);
    for trip in 0..ROUND_TRIPS {
        message[..8].copy_from_slice(&trip.to_le_bytes());
        stream.write_all(&message).await?;
        stream.read_exact(&mut reply).await?;
        if reply != message {
            return Err("the echo differs".into());
        }
    }
    Ok(stream.finish()?)
}

/// Runs many large transfers at once, and prints their rate.
async fn measure_bulk<'a, F: Future<Output = Result<()>> + 'a>(
    executor: &LocalExecutor<'a>,
    transfer: impl Fn(Bytes) -> F,
) -> Result<()> {
    // Each stream starts at its own offset in the noise, so bytes on the wrong stream are noticed.
    let noise: Bytes = (0..BULK_BYTES as u64 / 8 + STREAMS)
        .flat_map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes())
        .collect();
    let task = |number| {
        let offset = number as usize * 8;
        transfer(noise.slice(offset..offset + BULK_BYTES))
    };
    let seconds = run_tasks(executor, task).await?;
    let megabytes = (STREAMS * BULK_BYTES as u64) as f64 / 1e6;
    let rate = megabytes / seconds;
    println!(
        "bulk:  {STREAMS} streams echoed {megabytes:.0} MB, verified, at {rate:.0} MB/s each way"
    );
    Ok(())
}

/// Spawns a task for each stream's number, and returns the seconds that they took together.
async fn run_tasks<'a, F: Future<Output = Result<()>> + 'a>(
    executor: &LocalExecutor<'a>,
    task: impl Fn(u64) -> F,
) -> Result<f64> {
    let start = Instant::now();
    let tasks: Vec<_> = (0..STREAMS)
        .map(|number| executor.spawn(task(number)))
        .collect();
    for task in tasks {
        task.await?;
    }
    Ok(start.elapsed().as_secs_f64())
}
