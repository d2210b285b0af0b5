//! The driver level: the library's async handles.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use bytes::{BufMut, Bytes};
use futures::future::LocalBoxFuture;
use futures::{AsyncBufRead, AsyncWrite, FutureExt};
use http::{HeaderMap, HeaderValue, Request, Response};
use sansmux::http::{Client, PendingResponse, Responder, Server};
use sansmux::negotiate::{Agreement, Plan};
use sansmux::{ConnectionStats, Error, RecvHalf, SendHalf, StreamStats, Urgency, WaitReset};

use crate::api::{Call, Change, Connection, LABEL, Polled, Started, Stream};
use crate::reads::Read;
use crate::setup::{CLIENT, Wire};
use crate::tap::Tap;

enum Handle {
    Yamux(sansmux::Connection),
    Client(Client),
    Server(Server),
}

macro_rules! on_any {
    ($handle:expr, $name:ident => $call:expr) => {
        match $handle {
            Handle::Yamux($name) => $call,
            Handle::Client($name) => $call,
            Handle::Server($name) => $call,
        }
    };
}

#[derive(Default)]
struct Halves {
    is_http: bool,
    send: Option<SendHalf>,
    recv: Option<RecvHalf>,
    responder: Option<Responder>,
    response: Option<PendingResponse>,
    /// It holds both halves while it runs.
    negotiation: Option<LocalBoxFuture<'static, (sansmux::Stream, Result<Agreement, Error>)>>,
    ended: Option<WaitReset>,
}

pub fn start(tap: Tap) -> Result<Started, Error> {
    let (world, side) = (tap.world.clone(), tap.side);
    let (sim, setup, clock) = (&world.sim, &world.setup, world.sim.clock());
    let (handle, driver) = match (setup.wire, side) {
        (Wire::Yamux, _) => {
            let start = [sansmux::Connection::client, sansmux::Connection::server][side];
            let (connection, driver) = start(tap, clock, setup.yamux(sim, side)?);
            (Handle::Yamux(connection), driver)
        }
        (Wire::Http2, CLIENT) => {
            let (client, driver) = Client::new(tap, clock, setup.http2(sim, side)?);
            (Handle::Client(client), driver)
        }
        (Wire::Http2, _) => {
            let (server, driver) = Server::new(tap, clock, setup.http2(sim, side)?);
            (Handle::Server(server), driver)
        }
    };
    Ok((Rc::new(handle), Box::pin(driver)))
}

impl Connection for Handle {
    fn open(&self, label: usize, at_once: bool) -> Call<'_, Box<dyn Stream>> {
        Box::pin(async move {
            let mut halves = Halves::default();
            let request = || valid(Request::post("http://host/").header(LABEL, label).body(()));
            match self {
                Self::Yamux(connection) if at_once => halves.hold(connection.try_open()?),
                Self::Yamux(connection) => halves.hold(connection.open().await?),
                Self::Client(client) if at_once => halves.hold_request(client.try_open(request())?),
                Self::Client(client) => halves.hold_request(client.open(request()).await?),
                Self::Server(_) => unreachable!("an HTTP/2 server opens no stream"),
            }
            Ok(Box::new(halves) as _)
        })
    }

    fn accept(&self) -> Call<'_, Option<Box<dyn Stream>>> {
        Box::pin(async move {
            let mut halves = Halves::default();
            let accepted = match self {
                Self::Yamux(connection) => {
                    connection.accept().await?.map(|stream| halves.hold(stream))
                }
                Self::Server(server) => server.accept().await?.map(|(request, responder)| {
                    (halves.recv, halves.responder) = (Some(request.into_body()), Some(responder));
                    halves.is_http = true;
                }),
                Self::Client(_) => unreachable!("an HTTP/2 client accepts no stream"),
            };
            Ok(accepted.map(|()| Box::new(halves) as _))
        })
    }

    fn ping(&self) -> Call<'_, Duration> {
        on_any!(self, handle => Box::pin(handle.ping()))
    }

    fn change(&self, change: Change) {
        match (change, self) {
            (Change::OwnLimit(limit), Self::Yamux(connection)) => {
                connection.set_max_own_streams(limit)
            }
            (Change::OwnLimit(limit), Self::Client(client)) => client.set_max_own_streams(limit),
            (Change::PeerLimit(limit), Self::Yamux(connection)) => {
                connection.set_max_peer_streams(limit)
            }
            (Change::PeerLimit(limit), Self::Server(server)) => server.set_max_peer_streams(limit),
            (Change::Setting(setting), Self::Client(client)) => {
                valid(client.change_setting(setting))
            }
            (Change::Setting(setting), Self::Server(server)) => {
                valid(server.change_setting(setting))
            }
            (Change::Abort, _) => on_any!(self, handle => handle.abort()),
            _ => {}
        }
    }

    fn start_close(&self, timeout: Duration) {
        on_any!(self, handle => drop(handle.close(timeout).now_or_never()));
    }

    fn stats(&self) -> ConnectionStats {
        on_any!(self, handle => handle.stats())
    }
}

impl Halves {
    fn hold(&mut self, stream: sansmux::Stream) {
        let (send, recv) = stream.into_split();
        (self.send, self.recv) = (Some(send), Some(recv));
    }

    fn hold_request(&mut self, (send, response): (SendHalf, PendingResponse)) {
        (self.send, self.response, self.is_http) = (Some(send), Some(response), true);
    }

    fn send(&mut self) -> &mut SendHalf {
        self.send.as_mut().expect("the send half is held")
    }

    fn recv(&mut self) -> &mut RecvHalf {
        self.recv.as_mut().expect("the receive half is held")
    }
}

impl Stream for Halves {
    fn send_head(&mut self, label: usize) -> Result<(), Error> {
        if let Some(responder) = self.responder.take() {
            let response = valid(Response::builder().header(LABEL, label).body(()));
            self.send = Some(responder.respond(response)?);
        }
        Ok(())
    }

    fn poll_head(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        if let Some(response) = &mut self.response {
            self.recv = Some(ready!(response.poll_unpin(cx))?.into_body());
            self.response = None;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_negotiate(&mut self, cx: &mut Context<'_>, plan: &Plan) -> Polled<Agreement> {
        if let Some((send, recv)) = self.send.take().zip(self.recv.take()) {
            let (mut stream, plan) = (sansmux::Stream::from_halves(send, recv), plan.clone());
            self.negotiation = Some(Box::pin(async move {
                let agreement = stream.negotiate(&plan).await;
                (stream, agreement)
            }));
        }
        let negotiation = self.negotiation.as_mut().expect("both halves were held");
        let (stream, agreement) = ready!(negotiation.poll_unpin(cx));
        self.hold(stream);
        Poll::Ready(agreement)
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Polled<usize> {
        Pin::new(self.send())
            .poll_write(cx, data)
            .map_err(unwrapped)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>, data: &mut Bytes) -> Polled<()> {
        self.send().poll_send(cx, data)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(self.send()).poll_flush(cx).map_err(unwrapped)
    }

    fn finish(&mut self, with_trailers: bool) -> Result<(), Error> {
        if !(with_trailers && self.is_http) {
            return self.send().finish();
        }
        let mut trailers = HeaderMap::new();
        trailers.insert(LABEL, HeaderValue::from_static("last"));
        self.send().finish_with_trailers(trailers)
    }

    fn poll_ended(&mut self, cx: &mut Context<'_>) -> Polled<()> {
        let ended = self
            .ended
            .take()
            .unwrap_or_else(|| self.send().wait_reset());
        (self.ended.insert(ended).poll_unpin(cx)).map(|reset| reset.map_or(Ok(()), Err))
    }

    /// A read's future has no state, so each poll makes a new one and cancels it.
    fn poll_read(&mut self, cx: &mut Context<'_>, read: Read) -> Polled<Option<Bytes>> {
        let half = self.recv();
        match read {
            Read::Piece => half.poll_recv(cx),
            Read::UpTo(limit) => pin!(half.recv_up_to(limit)).poll(cx),
            Read::Copy(most) => {
                let mut into = Vec::new().limit(most);
                let count = half.poll_recv_into(cx, &mut into);
                count.map_ok(|count| (count > 0).then(|| into.into_inner().into()))
            }
            Read::Lend(most) => {
                let lent = ready!(Pin::new(&mut *half).poll_fill_buf(cx)).map_err(unwrapped)?;
                let piece = Bytes::copy_from_slice(&lent[..most.min(lent.len())]);
                Pin::new(half).consume(piece.len());
                Poll::Ready(Ok(Some(piece).filter(|piece| !piece.is_empty())))
            }
            Read::Exact(count) => pin!(half.recv_exact(count)).poll(cx).map_ok(Some),
            Read::Peek(count) => pin!(half.peek(count)).poll(cx).map_ok(Some),
            Read::ToEnd(limit) => pin!(half.recv_to_end(limit)).poll(cx).map_ok(Some),
            Read::Until(delimiter, limit) => pin!(half.recv_until(delimiter, limit)).poll(cx),
            Read::Line(limit) => pin!(half.recv_line(limit)).poll(cx),
            Read::Skip(delimiter) => {
                let found = pin!(half.skip_through(delimiter, usize::MAX)).poll(cx);
                found.map_ok(|found| found.then(Bytes::new))
            }
        }
    }

    fn reset(&mut self) {
        match &self.send {
            Some(send) => send.reset(),
            None => self.recv().reset(),
        }
    }

    fn set_urgency(&mut self, urgency: Urgency) {
        self.send().set_urgency(urgency);
    }

    fn drop_send(&mut self) {
        (self.send, self.responder) = (None, None);
    }

    fn drop_recv(&mut self) {
        (self.recv, self.response) = (None, None);
    }

    fn stats(&self) -> Option<StreamStats> {
        (self.send.as_ref().map(SendHalf::stats))
            .or_else(|| self.recv.as_ref().map(RecvHalf::stats))
    }
}

fn valid<T>(result: Result<T, impl fmt::Debug>) -> T {
    result.expect("programs pass only valid values")
}

fn unwrapped(error: io::Error) -> Error {
    error
        .downcast()
        .expect("an I/O error carries the library's")
}
