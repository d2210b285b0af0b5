//! sansmux on tokio, speaking yamux, in its default configuration.

use anyhow::{Context, Result};
use bytes::Bytes;
use sansmux::{Connection, yamux::Config};
use tokio::net::TcpStream;

use super::{Contestant, Role, Stream, show};

pub struct Sansmux(Connection);

impl Contestant for Sansmux {
    type Stream = sansmux::Stream;

    fn start(socket: TcpStream, role: Role) -> Result<Self> {
        let transport = sansmux_tokio::tcp(socket)?;
        let clock = sansmux_tokio::Clock::new();
        let (connection, driver) = match role {
            Role::Client => Connection::client(transport, clock, Config::default()),
            Role::Server => Connection::server(transport, clock, Config::default()),
        };
        tokio::spawn(driver);
        Ok(Self(connection))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        Ok(self.0.open().await?)
    }

    async fn accept(&mut self) -> Result<Self::Stream> {
        self.0.accept().await?.context("the connection closed")
    }
}

impl Stream for sansmux::Stream {
    async fn send_block(&mut self, block: Bytes) -> Result<()> {
        Ok(self.send(block).await?)
    }

    async fn recv_block(
        &mut self,
        _: &mut [u8],
        inspect: impl FnOnce(&[u8]) -> Result<()> + Send,
    ) -> Result<usize> {
        show(self.recv().await?, inspect)
    }
}
