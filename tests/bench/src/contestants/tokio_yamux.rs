//! The `tokio-yamux` crate. Tuned, it has a 1 MiB window.

use std::{future::poll_fn, io, pin::Pin, task::Poll};

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use tokio::{
    io::{AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_yamux::{Config, Control, Session, StreamHandle};

use super::{Contestant, Role, Stream};

const TUNED_WINDOW: u32 = 1024 * 1024;

pub struct TokioYamux<const TUNED: bool> {
    control: Control,
    accepted: UnboundedReceiver<io::Result<StreamHandle>>,
}

impl<const TUNED: bool> Contestant for TokioYamux<TUNED> {
    type Stream = Compat<StreamHandle>;

    fn start(socket: TcpStream, role: Role) -> Result<Self> {
        let mut config = Config::default();
        if TUNED {
            config.max_stream_window_size = TUNED_WINDOW;
        }
        let mut session = match role {
            Role::Client => Session::new_client(socket, config),
            Role::Server => Session::new_server(socket, config),
        };
        let control = session.control();
        let (deliver, accepted) = unbounded_channel();
        tokio::spawn(async move {
            while let Some(stream) = session.next().await {
                let _ = deliver.send(stream);
            }
        });
        Ok(Self { control, accepted })
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        Ok(self.control.open_stream().await?.compat())
    }

    async fn accept(&mut self) -> Result<Self::Stream> {
        let stream = self
            .accepted
            .recv()
            .await
            .context("the connection closed")?;
        Ok(stream?.compat())
    }
}

impl Stream for Compat<StreamHandle> {
    /// Credit wakes a blocked writer only through the read side, so an empty peek listens there.
    async fn send_block(&mut self, mut block: Bytes) -> Result<()> {
        let stream = self.get_mut();
        poll_fn(|cx| {
            while !block.is_empty() {
                let Poll::Ready(len) = Pin::new(&mut *stream).poll_write(cx, &block)? else {
                    let _ = stream.poll_peek(cx, &mut ReadBuf::new(&mut []))?;
                    return Poll::Pending;
                };
                block.advance(len);
            }
            Poll::Ready(Ok(()))
        })
        .await
    }
}
