use std::net::SocketAddr;

use bytes::Bytes;
use sansmux::negotiate::{Agreement, Plan};
use sansmux::{Error, ErrorKind, Negotiated, Stream};
use sansmux_tests::echo::yamux::{check_echo, check_with};
use sansmux_tests::echo::{Failure, Load};
use sansmux_tests::runtime::Tokio;
use sansmux_tokio::Clock;
use tokio::net::TcpStream;

use crate::{Offer, Place};

#[derive(clap::Args, Clone)]
pub struct Check {
    #[arg(long, value_name = "ADDR")]
    connect: SocketAddr,
    #[command(flatten)]
    offer: Offer,
    /// Assumes that the last candidate is agreed to.
    #[arg(long)]
    lazy: bool,
    /// Awaits the confirmation before it sends anything.
    #[arg(long)]
    confirm: bool,
    #[arg(long, value_name = "N")]
    streams: u32,
    #[arg(long, value_name = "M")]
    bytes: u32,
}

impl Check {
    pub async fn run(self) -> Result<(), Failure> {
        let transport = sansmux_tokio::tcp(TcpStream::connect(self.connect).await?)?;
        let load = Load {
            streams: self.streams,
            bytes: self.bytes.into(),
        };
        if let Place::Streams = self.offer.on {
            let check = |stream, number| self.check_stream(stream, number);
            return check_with::<Tokio, _>(transport, load, check).await;
        }
        let mut transport = Negotiated::new(transport, Clock::new(), &self.plan()?)
            .await
            .map_err(describe)?;
        if self.confirm {
            transport.confirmed().await.map_err(describe)?;
        }
        report(transport.agreement());
        let check = move |stream, number| check_echo(stream, number, load.bytes);
        check_with::<Tokio, _>(transport, load, check).await
    }

    async fn check_stream(self, mut stream: Stream, number: u32) -> Result<(), Failure> {
        let agreement = stream.negotiate(&self.plan()?).await.map_err(describe)?;
        if self.confirm {
            stream.confirmed().await.map_err(describe)?;
        }
        report(&agreement);
        match agreement.version() {
            Some(_) => check_message(stream, self.bytes).await,
            None => check_echo(stream, number, self.bytes.into()).await,
        }
    }

    fn plan(&self) -> Result<Plan, Error> {
        let plan = match &self.offer.versions {
            Some(versions) => Plan::tentacle_dial(&self.offer.protocols[0], versions),
            None => Plan::dial(&self.offer.protocols),
        }?;
        Ok(if self.lazy { plan.lazy() } else { plan })
    }
}

/// A tentacle service takes messages behind a length, and has no half-close: the echo comes first.
async fn check_message(mut stream: Stream, length: u32) -> Result<(), Failure> {
    let body = (0u32..).flat_map(u32::to_le_bytes).take(length as usize);
    let message: Bytes = length.to_be_bytes().into_iter().chain(body).collect();
    stream.send(message.clone()).await?;
    if stream.recv_exact(message.len()).await? != message {
        return Err("the echo differs".into());
    }
    Ok(())
}

pub async fn list(address: SocketAddr, place: Place) -> Result<(), Failure> {
    let transport = sansmux_tokio::tcp(TcpStream::connect(address).await?)?;
    let print = |names: Vec<String>| println!("listed {}", names.join(","));
    match place {
        Place::Connection => Ok(Negotiated::list_protocols(transport, Clock::new())
            .await
            .map(print)?),
        Place::Streams => {
            let one = Load {
                streams: 1,
                bytes: 0,
            };
            let list = move |mut stream: Stream, _| async move {
                Ok(stream.list_protocols().await.map(print)?)
            };
            check_with::<Tokio, _>(transport, one, list).await
        }
    }
}

fn report(agreement: &Agreement) {
    match agreement.version() {
        Some(version) => println!("agreed {} {version}", agreement.protocol()),
        None => println!("agreed {}", agreement.protocol()),
    }
}

fn describe(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::Unsupported => "refused".into(),
        _ => error.into(),
    }
}
