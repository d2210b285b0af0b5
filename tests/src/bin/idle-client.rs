//! An HTTP/2 client that stays quiet for minutes, on a clock that runs too fast. That scales every interval
//! while the configuration stays the default.

use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use clap::Parser;
use http::Request;
use sansmux::http::Client;
use sansmux::http2::Config;
use sansmux::{Clock, Time};
use sansmux_tests::echo::Failure;
use tokio::net::TcpStream;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(600);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// A `BytesValue` of "hi" behind gRPC's prefix.
const MESSAGE: Bytes = Bytes::from_static(b"\0\0\0\0\x04\x0a\x02hi");

/// Exits 0 only if the server answers both before and after the pause, on one connection.
#[derive(Parser)]
struct Options {
    #[arg(long, value_name = "ADDR")]
    connect: SocketAddr,
    /// How many times too fast the clock runs.
    #[arg(long)]
    speed: u32,
    /// The length of the pause on that clock.
    #[arg(long)]
    seconds: u64,
    /// Keeps a call to `check.Echo/Chat` open during the pause.
    #[arg(long)]
    grpc_call: bool,
    /// Sets the keep-alive interval.
    #[arg(long, value_name = "SECONDS")]
    keep_alive: Option<u64>,
    /// Exits 0 only for a failure with this text instead.
    #[arg(long, value_name = "TEXT")]
    expect_failure: Option<String>,
}

struct FastClock {
    real: sansmux_tokio::Clock,
    speed: u64,
}

impl Clock for FastClock {
    fn now(&self) -> Time {
        Time::from_nanos(self.real.now().as_nanos() * self.speed)
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        let deadline = Time::from_nanos(deadline.as_nanos().div_ceil(self.speed));
        self.real.poll_until(cx, deadline)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let options = Options::parse();
    match (run(&options).await, &options.expect_failure) {
        (Err(error), Some(text)) if error.to_string().contains(text) => Ok(()),
        (Ok(()), Some(text)) => Err(format!("it did not fail with {text}").into()),
        (outcome, _) => outcome,
    }
}

async fn run(options: &Options) -> Result<(), Failure> {
    let mut config = Config::default();
    if let Some(seconds) = options.keep_alive {
        config = config.keep_alive(Duration::from_secs(seconds), KEEP_ALIVE_TIMEOUT)?;
    }
    let clock = FastClock {
        real: sansmux_tokio::Clock::new(),
        speed: options.speed.into(),
    };
    let transport = sansmux_tokio::tcp(TcpStream::connect(options.connect).await?)?;
    let (client, driver) = Client::new(transport, clock, config);
    tokio::spawn(driver);

    let pause = async {
        let length = Duration::from_secs(options.seconds) / options.speed;
        match tokio::time::timeout(length, client.closed()).await {
            Ok(outcome) => Err(format!("the connection ended early: {outcome:?}").into()),
            Err(_still_open) => Ok(()),
        }
    };
    if options.grpc_call {
        pause_in_a_call(&client, pause).await?;
    } else {
        ask_anything(&client).await?;
        pause.await?;
        ask_anything(&client).await?;
    }
    Ok(client.close(CLOSE_TIMEOUT).await?)
}

fn grpc_request(method: &str) -> http::Result<Request<()>> {
    Request::post(format!("http://example.test/check.Echo/{method}"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(())
}

/// Any server has a whole response to this, if only an error.
async fn ask_anything(client: &Client) -> Result<(), Failure> {
    let mut response = client.request_without_body(grpc_request("Join")?).await?;
    response.body_mut().recv_to_end(1 << 20).await?;
    Ok(())
}

async fn pause_in_a_call(
    client: &Client,
    pause: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let (mut messages, response) = client.open(grpc_request("Chat")?).await?;
    messages.send(MESSAGE).await?;
    let mut answers = response.await?.into_body();
    assert_eq!(answers.recv_exact(MESSAGE.len()).await?, MESSAGE);
    pause.await?;
    messages.send(MESSAGE).await?;
    messages.finish()?;
    assert_eq!(answers.recv_to_end(MESSAGE.len()).await?, MESSAGE);
    let trailers = answers.trailers()?.ok_or("the call has no status")?;
    assert_eq!(trailers["grpc-status"], "0");
    Ok(())
}
