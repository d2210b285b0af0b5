//! A server on tokio and a client on smol move and verify data over loopback, by yamux and HTTP/2.

use std::error::Error;
use std::net::{SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use sansmux::bytes::Bytes;
use sansmux::yamux::Config;
use sansmux::{Connection, Stream};
use sansmux_tests::echo::{self, Load, Wire};
use sansmux_tests::runtime::{Runtime, Smol, Tokio};
use smol::io::{AsyncReadExt, AsyncWriteExt};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const STREAMS: u64 = 100;
const BULK_BYTES: usize = 4 << 20;
const ROUND_TRIPS: u64 = 2_000;

fn main() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    println!("yamux: server on tokio, client on smol, one TCP connection to {address}");

    let server = std::thread::spawn(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build()?.block_on(serve(listener))
    });
    let executor = smol::LocalExecutor::new();
    smol::block_on(executor.run(run_client(&executor, address)))?;
    server.join().map_err(|_| "the server panicked")??;
    echo_over_http2()
}

async fn serve(listener: TcpListener) -> Result<()> {
    listener.set_nonblocking(true)?;
    let (socket, _) = tokio::net::TcpListener::from_std(listener)?
        .accept()
        .await?;
    let (transport, clock) = (sansmux_tokio::tcp(socket)?, sansmux_tokio::Clock::new());
    let (connection, driver) = Connection::server(transport, clock, Config::default());
    let driver = tokio::spawn(driver);

    while let Some(mut stream) = connection.accept().await? {
        tokio::spawn(async move {
            while let Some(bytes) = stream.recv().await? {
                stream.send(bytes).await?;
            }
            stream.finish()
        });
    }
    Ok(driver.await??)
}

async fn run_client(executor: &smol::LocalExecutor<'_>, address: SocketAddr) -> Result<()> {
    let socket = smol::net::TcpStream::connect(address).await?;
    let (transport, clock) = (sansmux_smol::tcp(socket)?, sansmux_smol::Clock::new());
    let (connection, driver) = Connection::client(transport, clock, Config::default());
    executor.spawn(driver).detach();

    // Each stream sends its own stretch of this.
    let noise = (0..(BULK_BYTES as u64 / 8 + STREAMS))
        .flat_map(|word| word.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes());
    let noise = Bytes::from_iter(noise);
    let seconds = on_every_stream(executor, &connection, |number, stream| {
        echo_bulk(
            stream,
            noise.slice(number as usize * 8..).slice(..BULK_BYTES),
        )
    });
    let megabytes = (STREAMS * BULK_BYTES as u64) as f64 / 1e6;
    let rate = megabytes / seconds.await?;
    println!(
        "bulk:  {STREAMS} streams echoed {megabytes:.0} MB, verified, at {rate:.0} MB/s each way"
    );

    let seconds = on_every_stream(executor, &connection, echo_small).await?;
    let (trips, rate) = (
        STREAMS * ROUND_TRIPS,
        (STREAMS * ROUND_TRIPS) as f64 / seconds,
    );
    println!(
        "small: {STREAMS} streams made {trips} round trips of 64 bytes, verified, at {rate:.0} a second"
    );

    println!("ping:  {:.0?}", connection.ping().await?);
    connection.close(Duration::from_secs(5)).await?;
    println!("closed with nothing cut off");
    Ok(())
}

/// Runs a task on each of many new streams, and gives the seconds that they took together.
async fn on_every_stream<'a, F: Future<Output = Result<()>> + 'a>(
    executor: &smol::LocalExecutor<'a>,
    connection: &Connection,
    work: impl Fn(u64, Stream) -> F,
) -> Result<f64> {
    let start = Instant::now();
    let mut tasks = Vec::new();
    for number in 0..STREAMS {
        tasks.push(executor.spawn(work(number, connection.open().await?)));
    }
    for task in tasks {
        task.await?;
    }
    Ok(start.elapsed().as_secs_f64())
}

async fn echo_bulk(stream: Stream, data: Bytes) -> Result<()> {
    let (mut send, mut recv) = stream.into_split();
    send.send(data.clone()).await?;
    send.finish()?;
    let mut expected = &data[..];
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

async fn echo_small(number: u64, mut stream: Stream) -> Result<()> {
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

/// The bulk load again, as requests. `src/echo/http2.rs` has both ends.
fn echo_over_http2() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    println!("HTTP/2: server on tokio, client on smol, one TCP connection to {address}");
    std::thread::spawn(|| Tokio::block_on(echo::serve::<Tokio>(listener, Wire::Http2)));

    let load = Load {
        streams: STREAMS as u32,
        bytes: BULK_BYTES as u64,
    };
    Smol::block_on(echo::check::<Smol>(address, Wire::Http2, load))?;
    let megabytes = (STREAMS * load.bytes) as f64 / 1e6;
    println!("bulk:  {STREAMS} requests echoed {megabytes:.0} MB, verified");
    println!("closed with nothing cut off");
    Ok(())
}
