//! The `h2` crate. It limits no streams by default, and has no flush.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use anyhow::Result;
use bytes::{Buf, Bytes};
use futures_util::{AsyncRead, AsyncWrite};
use h2::{Reason, RecvStream, SendStream, client, server};
use http::Response;

use super::{
    Inspect, Library, Setup, Stream,
    post::{self, Incoming},
    show,
};
use crate::socket::{End, Socket};

/// RFC 9113, section 6.9.2.
const INITIAL_CONNECTION_WINDOW: u32 = 65_535;

/// The two roles' builders have the same setters, but share no trait.
macro_rules! builder {
    ($role:ident, $setup:expr) => {{
        let mut builder = $role::Builder::new();
        if let Some(tuning) = $setup.tuning {
            let window = tuning.h2_window.$role;
            builder.initial_window_size(window);
            builder.initial_connection_window_size(INITIAL_CONNECTION_WINDOW.max(2 * window));
            builder.max_frame_size(tuning.h2_frame);
        }
        builder
    }};
}

#[derive(Clone)]
pub struct H2(client::SendRequest<Bytes>);

impl Library for H2 {
    type Stream = Bodies;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let (client, driver) = builder!(client, setup)
            .handshake(Socket::new(socket, setup.executor).await?)
            .await?;
        setup.drive(driver);
        Ok(Self(client))
    }

    async fn open(&mut self) -> Result<Bodies> {
        poll_fn(|cx| self.0.poll_ready(cx)).await?;
        let (response, send) = self.0.send_request(post::request(), false)?;
        Ok(Bodies::new(send, Incoming::Awaited(response)))
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Bodies) + Send,
    ) -> Result<()> {
        let mut server = builder!(server, setup)
            .handshake(Socket::new(socket, setup.executor).await?)
            .await?;
        while let Some((request, mut responder)) = server.accept().await.transpose()? {
            let send = responder.send_response(Response::new(()), false)?;
            accepted(Bodies::new(send, Incoming::Body(request.into_body())));
        }
        Ok(())
    }
}

pub struct Bodies {
    send: SendStream<Bytes>,
    recv: Incoming<client::ResponseFuture, RecvStream>,
    unread: Bytes,
}

impl Bodies {
    fn new(send: SendStream<Bytes>, recv: Incoming<client::ResponseFuture, RecvStream>) -> Self {
        let unread = Bytes::new();
        Self { send, recv, unread }
    }

    /// Waits until some of `wanted` bytes may be sent, and gives their count.
    fn poll_room(&mut self, cx: &mut Context<'_>, wanted: usize) -> Poll<Result<usize, h2::Error>> {
        self.send.reserve_capacity(wanted);
        let room = match self.send.capacity() {
            0 => ready!(self.send.poll_capacity(cx)).ok_or(Reason::STREAM_CLOSED)??,
            room => room,
        };
        Poll::Ready(Ok(room.min(wanted)))
    }

    /// Takes the next bytes, none at the end, and returns their credit.
    fn poll_block(&mut self, cx: &mut Context<'_>) -> Poll<Result<Bytes, h2::Error>> {
        let body = ready!(self.recv.poll_body(cx))?;
        while self.unread.is_empty()
            && let Some(block) = ready!(body.poll_data(cx)?)
        {
            body.flow_control().release_capacity(block.len())?;
            self.unread = block;
        }
        Poll::Ready(Ok(std::mem::take(&mut self.unread)))
    }
}

impl Stream for Bodies {
    /// One message in flight needs no back pressure, so nothing is reserved.
    async fn send_message(&mut self, message: &'static [u8]) -> Result<()> {
        Ok(self.send.send_data(Bytes::from_static(message), false)?)
    }

    async fn send_block(&mut self, mut block: Bytes) -> Result<()> {
        while !block.is_empty() {
            let room = poll_fn(|cx| self.poll_room(cx, block.len())).await?;
            self.send.send_data(block.split_to(room), false)?;
        }
        Ok(())
    }

    async fn recv_block(&mut self, _: &mut [u8], inspect: impl Inspect) -> Result<usize> {
        show(Some(poll_fn(|cx| self.poll_block(cx)).await?), inspect)
    }
}

impl AsyncRead for Bodies {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut block = ready!(self.poll_block(cx)).map_err(io::Error::other)?;
        let len = block.len().min(into.len());
        block.copy_to_slice(&mut into[..len]);
        // Even an empty rest would keep the crate from reusing its read buffer.
        if !block.is_empty() {
            self.unread = block;
        }
        Poll::Ready(Ok(len))
    }
}

impl AsyncWrite for Bodies {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let room = ready!(self.poll_room(cx, data.len())).map_err(io::Error::other)?;
        let sent = self
            .send
            .send_data(Bytes::copy_from_slice(&data[..room]), false);
        Poll::Ready(sent.map(|()| room).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(
            self.send
                .send_data(Bytes::new(), true)
                .map_err(io::Error::other),
        )
    }
}
