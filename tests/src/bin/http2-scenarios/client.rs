use std::net::SocketAddr;

use bytes::Bytes;
use futures::try_join;
use http::{HeaderMap, Request};
use sansmux::http::{Client, PendingResponse};
use sansmux::http2::{Config, code};
use sansmux::{SendHalf, Urgency};
use sansmux_tests::echo::Failure;
use sansmux_tokio::Clock;
use tokio::net::TcpStream;

use crate::{CLOSE_TIMEOUT, early_body};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scenario {
    /// An echo that ends in trailers both ways.
    Trailers,
    /// An endless upload, which the server answers in full and then stops.
    Early,
    /// An echo that outlasts the server's GOAWAY.
    ServerClose,
    /// An echo that outlasts our GOAWAY.
    ClientClose,
    /// Thousands of echoes in turn, each with an urgency.
    Urgencies,
    /// A response from a server that sends `x-policy: a; b; `, with a blank at the end.
    PaddedField,
}

const URGENT_REQUESTS: usize = 3000;

pub async fn check(address: SocketAddr, scenario: Scenario, bytes: usize) -> Result<(), Failure> {
    let transport = sansmux_tokio::tcp(TcpStream::connect(address).await?)?;
    let (client, driver) = Client::new(transport, Clock::new(), Config::default());
    tokio::spawn(driver);
    let path = match scenario {
        Scenario::Trailers | Scenario::ClientClose | Scenario::Urgencies => "/echo",
        Scenario::PaddedField => "/padded",
        Scenario::Early => "/early",
        Scenario::ServerClose => "/close",
    };
    let request = Request::post(format!("http://{address}{path}")).body(())?;
    let (mut send, pending) = client.open(request.clone()).await?;
    let close = async { Ok(client.close(CLOSE_TIMEOUT).await?) };
    match scenario {
        Scenario::Trailers => {
            let field = ("x-verdict".parse()?, "complete".parse()?);
            echo(send, pending, bytes, Some(HeaderMap::from_iter([field]))).await?;
            close.await
        }
        Scenario::Early => {
            try_join!(
                upload_until_stopped(send),
                expect(pending, early_body(), None)
            )?;
            close.await
        }
        Scenario::ServerClose => {
            echo(send, pending, bytes, None).await?;
            Ok(client.closed().await?)
        }
        Scenario::ClientClose => {
            // After a round trip the request is on the wire, and its body has yet to start.
            client.ping().await?;
            try_join!(close, echo(send, pending, bytes, None)).map(drop)
        }
        Scenario::Urgencies => {
            echo(send, pending, bytes, None).await?;
            for _ in 0..URGENT_REQUESTS {
                let (send, pending) = client.open(request.clone()).await?;
                send.set_urgency(Urgency::HIGHEST);
                echo(send, pending, bytes, None).await?;
            }
            close.await
        }
        Scenario::PaddedField => {
            send.finish()?;
            assert_eq!(pending.await?.headers()["x-policy"], "a; b;");
            close.await
        }
    }
}

async fn echo(
    mut send: SendHalf,
    pending: PendingResponse,
    bytes: usize,
    trailers: Option<HeaderMap>,
) -> Result<(), Failure> {
    let body: Bytes = (0u32..).flat_map(u32::to_le_bytes).take(bytes).collect();
    send.send(body.clone()).await?;
    match trailers.clone() {
        Some(trailers) => send.finish_with_trailers(trailers)?,
        None => send.finish()?,
    }
    expect(pending, body, trailers).await
}

async fn upload_until_stopped(mut send: SendHalf) -> Result<(), Failure> {
    loop {
        match send.send(Bytes::from_static(&[0; 16_384])).await {
            Ok(()) => {}
            Err(error) if error.code() == Some(code::NO_ERROR) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

async fn expect(
    pending: PendingResponse,
    body: Bytes,
    trailers: Option<HeaderMap>,
) -> Result<(), Failure> {
    let (head, mut recv) = pending.await?.into_parts();
    let mut received = Vec::new();
    futures::AsyncReadExt::read_to_end(&mut recv, &mut received).await?;
    assert_eq!(head.status, 200);
    assert_eq!(received.len(), body.len());
    assert!(received == body, "the body differs");
    assert_eq!(recv.trailers()?, trailers);
    Ok(())
}
