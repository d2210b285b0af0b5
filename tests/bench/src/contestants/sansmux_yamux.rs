//! sansmux speaking yamux, in its default configuration.

use anyhow::Result;
use bytes::Bytes;
use sansmux::{Connection, yamux::Config};

use super::{Inspect, Library, Setup, Stream, adapter::start, show};
use crate::socket::End;

#[derive(Clone)]
pub struct SansmuxYamux(Connection);

impl Library for SansmuxYamux {
    type Stream = sansmux::Stream;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let connection = start!(Connection::client, socket, setup, config(setup));
        Ok(Self(connection))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        Ok(self.0.open().await?)
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Self::Stream) + Send,
    ) -> Result<()> {
        let connection = start!(Connection::server, socket, setup, config(setup));
        while let Some(stream) = connection.accept().await? {
            accepted(stream);
        }
        Ok(())
    }
}

fn config(setup: Setup) -> Config {
    let config = match setup.budget() {
        Some(budget) => Config::default()
            .untrusted(budget)
            .expect("it is large enough"),
        None => Config::default(),
    };
    match setup.stream_limit {
        Some(limit) => config.max_own_streams(limit).max_peer_streams(limit),
        None => config,
    }
}

impl Stream for sansmux::Stream {
    async fn send_block(&mut self, block: Bytes) -> Result<()> {
        Ok(self.send(block).await?)
    }

    async fn recv_block(&mut self, _: &mut [u8], inspect: impl Inspect) -> Result<usize> {
        show(self.recv().await?, inspect)
    }
}
