//! The `tokio-yamux` crate.

use std::{future::poll_fn, pin::Pin, task::Poll};

use anyhow::Result;
use futures_util::TryStreamExt;
use tokio::io::{AsyncWrite, ReadBuf};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use tokio_yamux::{Config, Control, Session, StreamHandle};

use super::{Library, Setup, Stream, tuning::Window};
use crate::socket::{End, Socket};

#[derive(Clone)]
pub struct TokioYamux(Control);

impl Library for TokioYamux {
    type Stream = Compat<StreamHandle>;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let config = config(setup, |window| window.client);
        let session = Session::new_client(Socket::new(socket, setup.executor).await?, config);
        let control = session.control();
        setup.drive(session.try_for_each(async |_| Ok(())));
        Ok(Self(control))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        Ok(self.0.open_stream().await?.compat())
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Self::Stream) + Send,
    ) -> Result<()> {
        let config = config(setup, |window| window.server);
        let mut session = Session::new_server(Socket::new(socket, setup.executor).await?, config);
        while let Some(stream) = session.try_next().await? {
            accepted(stream.compat());
        }
        Ok(())
    }
}

fn config(setup: Setup, at_this_end: fn(Window) -> u32) -> Config {
    let mut config = Config::default();
    if let Some(tuning) = setup.tuning {
        config.max_stream_window_size = at_this_end(tuning.tokio_yamux_window);
    }
    if let Some(limit) = setup.stream_limit {
        config.max_stream_count = limit as usize;
    }
    // The keep-alive timer is the only part that needs tokio's runtime.
    config.enable_keepalive = tokio::runtime::Handle::try_current().is_ok();
    config
}

impl Stream for Compat<StreamHandle> {
    /// Credit wakes a blocked writer only through the read side, so an empty peek listens there.
    async fn write_block(&mut self, mut block: &[u8]) -> Result<()> {
        let stream = self.get_mut();
        poll_fn(|cx| {
            while !block.is_empty() {
                let Poll::Ready(len) = Pin::new(&mut *stream).poll_write(cx, block)? else {
                    let _ = stream.poll_peek(cx, &mut ReadBuf::new(&mut []))?;
                    return Poll::Pending;
                };
                block = &block[len..];
            }
            Poll::Ready(Ok(()))
        })
        .await
    }
}
