//! The `yamux` crate. Tuned, it sends 64 KiB frames through a 256 KiB buffered socket.

use std::{
    future::poll_fn,
    task::{Poll, ready},
};

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use tokio::{
    io::{AsyncRead, AsyncWrite, BufStream},
    net::TcpStream,
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
};
use tokio_util::compat::TokioAsyncReadCompatExt;
use yamux::{Config, Connection, ConnectionError, Mode};

use super::{Contestant, Role, Stream, show};

const TUNED_FRAME: usize = 64 * 1024;
const TUNED_BUFFER: usize = 256 * 1024;

/// The crate has no handle to a connection, so channels reach the task that owns it.
pub struct Yamux<const TUNED: bool> {
    opens: UnboundedSender<()>,
    /// Opened streams on the client and accepted ones on the server, then why the connection ended.
    streams: UnboundedReceiver<yamux::Result<yamux::Stream>>,
}

impl<const TUNED: bool> Contestant for Yamux<TUNED> {
    type Stream = yamux::Stream;

    fn start(socket: TcpStream, role: Role) -> Result<Self> {
        let mut config = Config::default();
        Ok(if TUNED {
            config.set_split_send_size(TUNED_FRAME);
            Self::spawn(
                BufStream::with_capacity(TUNED_BUFFER, TUNED_BUFFER, socket),
                config,
                role,
            )
        } else {
            Self::spawn(socket, config, role)
        })
    }

    async fn open(&mut self) -> Result<Self::Stream> {
        self.opens.send(()).context("the connection closed")?;
        self.accept().await
    }

    async fn accept(&mut self) -> Result<Self::Stream> {
        Ok(self
            .streams
            .recv()
            .await
            .unwrap_or(Err(ConnectionError::Closed))?)
    }
}

impl<const TUNED: bool> Yamux<TUNED> {
    fn spawn<T>(socket: T, config: Config, role: Role) -> Self
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let mode = match role {
            Role::Client => Mode::Client,
            Role::Server => Mode::Server,
        };
        let mut connection = Connection::new(socket.compat(), config, mode);
        let (opens, mut requests) = unbounded_channel();
        let (deliver, streams) = unbounded_channel();
        let mut opening = false;
        tokio::spawn(poll_fn(move |cx| {
            loop {
                opening = opening || requests.poll_recv(cx) == Poll::Ready(Some(()));
                if opening && let Poll::Ready(stream) = connection.poll_new_outbound(cx) {
                    opening = false;
                    let _ = deliver.send(stream);
                } else if let Some(stream) = ready!(connection.poll_next_inbound(cx)) {
                    let _ = deliver.send(stream);
                } else {
                    return Poll::Ready(());
                }
            }
        }));
        Self { opens, streams }
    }
}

impl Stream for yamux::Stream {
    /// Takes each frame's body as it is, which saves the copy that `AsyncRead` makes.
    async fn recv_block(
        &mut self,
        _: &mut [u8],
        inspect: impl FnOnce(&[u8]) -> Result<()> + Send,
    ) -> Result<usize> {
        show(self.try_next().await?, inspect)
    }
}
