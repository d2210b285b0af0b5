//! The socket alone, as one stream: what multiplexing would cost if it were free.

use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::{Library, Setup, Stream};
use crate::socket::{End, Socket};

#[derive(Clone)]
pub struct RawTcp(Arc<Mutex<Option<Socket>>>);

impl Library for RawTcp {
    type Stream = Compat<Socket>;

    const MULTIPLEXES: bool = false;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let socket = Socket::new(socket, setup.executor).await?;
        Ok(Self(Arc::new(Mutex::new(Some(socket)))))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        let socket = self.0.lock().ok().and_then(|mut socket| socket.take());
        Ok(socket.context("raw TCP has only one stream")?.compat())
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Self::Stream) + Send,
    ) -> Result<()> {
        accepted(Socket::new(socket, setup.executor).await?.compat());
        pending().await
    }
}

impl Stream for Compat<Socket> {}
