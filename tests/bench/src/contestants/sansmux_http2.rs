//! sansmux speaking HTTP/2, in its default configuration.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use anyhow::Result;
use bytes::Bytes;
use futures_util::{AsyncRead, AsyncWrite};
use http::Response;
use sansmux::{
    RecvHalf, SendHalf,
    http::{Client, PendingResponse, Server},
    http2::Config,
};

use super::{
    Inspect, Library, Setup, Stream,
    adapter::start,
    post::{self, Incoming},
    show,
};
use crate::socket::End;

#[derive(Clone)]
pub struct SansmuxHttp2(Client);

impl Library for SansmuxHttp2 {
    type Stream = Bodies;

    async fn connect(socket: End, setup: Setup) -> Result<Self> {
        let client = start!(Client::new, socket, setup, config(setup));
        Ok(Self(client))
    }

    async fn open(&mut self) -> Result<Bodies> {
        let (send, response) = self.0.open(post::request()).await?;
        let recv = Incoming::Awaited(response);
        Ok(Bodies { send, recv })
    }

    async fn serve(
        socket: End,
        setup: Setup,
        mut accepted: impl FnMut(Bodies) + Send,
    ) -> Result<()> {
        let server = start!(Server::new, socket, setup, config(setup));
        while let Some((request, responder)) = server.accept().await? {
            let send = responder.respond(Response::new(()))?;
            let recv = Incoming::Body(request.into_body());
            accepted(Bodies { send, recv });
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

pub struct Bodies {
    send: SendHalf,
    recv: Incoming<PendingResponse, RecvHalf>,
}

impl Stream for Bodies {
    async fn send_block(&mut self, block: Bytes) -> Result<()> {
        Ok(self.send.send(block).await?)
    }

    async fn recv_block(&mut self, _: &mut [u8], inspect: impl Inspect) -> Result<usize> {
        let block = poll_fn(|cx| ready!(self.recv.poll_body(cx))?.poll_recv(cx));
        show(block.await?, inspect)
    }
}

impl AsyncRead for Bodies {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(ready!(self.recv.poll_body(cx))?).poll_read(cx, into)
    }
}

impl AsyncWrite for Bodies {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.send).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.send).poll_close(cx)
    }
}
