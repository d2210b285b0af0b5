//! The socket alone, as one stream: what multiplexing would cost if it were free.

use std::future::pending;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::{Contestant, Role, Stream};

pub struct RawTcp(Option<Compat<TcpStream>>);

impl Contestant for RawTcp {
    type Stream = Compat<TcpStream>;

    const MULTIPLEXES: bool = false;

    fn start(socket: TcpStream, _: Role) -> Result<Self> {
        Ok(Self(Some(socket.compat())))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        self.0.take().context("raw TCP has only one stream")
    }

    async fn accept(&mut self) -> Result<Self::Stream> {
        match self.0.take() {
            Some(socket) => Ok(socket),
            None => pending().await,
        }
    }
}

impl Stream for Compat<TcpStream> {}
