//! The `yamux` crate.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use anyhow::{Context, Result};
use futures_util::{AsyncRead, AsyncWrite, TryStreamExt, future::Either};
use tokio::{
    io::BufStream,
    sync::{mpsc, oneshot},
};
use tokio_util::compat::TokioAsyncReadCompatExt;
use yamux::{Config, Connection, Mode};

use super::{Inspect, Library, Setup, Stream, show};
use crate::socket::{End, Socket};

/// The crate has no handle to a connection, so a channel reaches the task that owns it.
#[derive(Clone)]
pub struct Yamux(mpsc::UnboundedSender<oneshot::Sender<yamux::Stream>>);

impl Library for Yamux {
    type Stream = yamux::Stream;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let mut connection = start(socket, setup, Mode::Client).await?;
        let (opens, mut requests) = mpsc::unbounded_channel::<oneshot::Sender<_>>();
        let mut opener = None;
        setup.drive::<yamux::ConnectionError>(poll_fn(move |cx| {
            loop {
                if opener.is_none()
                    && let Poll::Ready(next) = requests.poll_recv(cx)
                {
                    opener = next;
                }
                if opener.is_some()
                    && let Poll::Ready(stream) = connection.poll_new_outbound(cx)?
                {
                    let _ = opener.take().map(|opener| opener.send(stream));
                } else if ready!(connection.poll_next_inbound(cx)?).is_none() {
                    return Poll::Ready(Ok(()));
                }
            }
        }));
        Ok(Self(opens))
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        let (opener, stream) = oneshot::channel();
        let _ = self.0.send(opener);
        stream.await.context("the connection closed")
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Self::Stream) + Send,
    ) -> Result<()> {
        let mut connection = start(socket, setup, Mode::Server).await?;
        while let Some(stream) = poll_fn(|cx| connection.poll_next_inbound(cx)).await {
            accepted(stream?);
        }
        Ok(())
    }
}

async fn start(
    socket: End,
    setup: Setup,
    mode: Mode,
) -> Result<Connection<impl AsyncRead + AsyncWrite + Unpin + Send>> {
    let mut config = Config::default();
    if let Some(limit) = setup.stream_limit {
        // The crate refuses more streams than its connection window has initial credit for.
        config.set_max_connection_receive_window(None);
        config.set_max_num_streams(limit as usize);
    }
    if let Some(tuning) = setup.tuning {
        config.set_split_send_size(tuning.yamux_frame);
    }
    let socket = Socket::new(socket, setup.executor).await?;
    let socket = match setup.tuning.and_then(|tuning| tuning.yamux_buffer) {
        Some(size) => Either::Left(BufStream::with_capacity(size, size, socket).compat()),
        None => Either::Right(socket.compat()),
    };
    Ok(Connection::new(socket, config, mode))
}

impl Stream for yamux::Stream {
    /// Takes each frame's body as it is, which saves the copy that `AsyncRead` makes.
    async fn recv_block(&mut self, _: &mut [u8], inspect: impl Inspect) -> Result<usize> {
        loop {
            match self.try_next().await? {
                // `AsyncRead` leaves behind the frame that it emptied.
                Some(body) if body.as_ref().is_empty() => {}
                body => return show(body, inspect),
            }
        }
    }
}
