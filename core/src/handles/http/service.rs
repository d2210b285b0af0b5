//! A client as a `tower_service::Service`.

use std::boxed::Box;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Method, Request, Response};
use http_body::Body;
use tower_service::Service;

use super::client::{Client, PendingResponse, open_finished, split};
use super::outgoing::{Form, from_request};
use super::task::{BodySender, BoxError, StreamTask};
use crate::error::Error;
use crate::handles::RecvHalf;
use crate::http2::{ClientSession, Headers};
use crate::streams::Streams;

/// A [`Client`] as a service, from [`Client::into_service`]. A [`Pool`](super::Pool) is one that also reconnects.
///
/// It is ready while its connection takes new requests, and those over the stream limit wait their turn.
/// After a GOAWAY, a close or the last stream id, `poll_ready` fails with an error that is safe to retry.
/// Dropping a response, or its future, before the end of its body cancels the request.
#[derive(Clone)]
pub struct ClientService<Spawn> {
    client: Client,
    spawn: Spawn,
}

/// The future of a [`ClientService`]. It fails as [`Client::open`] and [`PendingResponse`] do, and
/// dropping it cancels the request.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct ResponseFuture(Result<PendingResponse, Error>);

/// The task that sends one request's body, for the `spawn` of [`Client::into_service`]. It is `Send`
/// when the body is. Dropping it resets the stream, and so does an error or a panic in the body.
///
/// It gives the reason if the body was not handed over whole, as a [`Handler`](super::Handler) does.
#[must_use = "the body is not sent unless this is polled"]
pub struct Upload<B>(StreamTask<UploadState<B>>);

struct UploadState<B> {
    sender: BodySender<Pin<Box<B>>>,
    /// The stream limit has admitted the request.
    is_admitted: bool,
}

impl Client {
    /// Makes a service of the client. `spawn` starts the [`Upload`] of each request that has a body as a
    /// task, so that it goes on whether or not the response is being read.
    ///
    /// Requests are as for [`open`](Self::open), except that an extended CONNECT fails until
    /// [`peer_settings`](Self::peer_settings) has been awaited. Fields that only HTTP/1 has are left
    /// out, blanks around values are trimmed, and a body of known size gets a `content-length`.
    pub fn into_service<B, Spawn: FnMut(Upload<B>)>(self, spawn: Spawn) -> ClientService<Spawn> {
        ClientService {
            client: self,
            spawn,
        }
    }
}

impl<Spawn> ClientService<Spawn> {
    fn start<B>(&mut self, request: Request<B>) -> Result<PendingResponse, Error>
    where
        B: Body<Error: Into<BoxError>>,
        Spawn: FnMut(Upload<B>),
    {
        let (head, body) = adapt_request(request)?;
        let ends_stream = body.is_end_stream();
        let open = if ends_stream {
            open_finished
        } else {
            ClientSession::open
        };
        let (mut stream, is_admitted) = self.client.handle.open(|session| open(session, head))?;
        stream.recv.cancels_at_drop = true;
        let (send, response) = split(stream);
        if !ends_stream {
            let state = UploadState {
                sender: BodySender::new(Box::pin(body)),
                is_admitted,
            };
            (self.spawn)(Upload(StreamTask::new(state, send)));
        }
        Ok(response)
    }
}

/// The head of a tower service's request as HTTP/2 needs it, and the body.
pub(super) fn adapt_request<B: Body>(request: Request<B>) -> Result<(Headers, B), Error> {
    let length = request.body().size_hint().exact();
    let length = match *request.method() {
        Method::POST | Method::PUT | Method::PATCH => length,
        Method::CONNECT => None,
        _ => length.filter(|length| *length > 0),
    };
    let head = from_request(
        &request,
        Form::Adapted {
            length,
            adds_date: false,
        },
    )?;
    Ok((head, request.into_body()))
}

impl<B: Body<Error: Into<BoxError>>, Spawn: FnMut(Upload<B>)> Service<Request<B>>
    for ClientService<Spawn>
{
    type Response = Response<RecvHalf>;
    type Error = Error;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        match self
            .client
            .handle
            .shared
            .with_machine(|session| session.draining())
        {
            Poll::Ready(error) => Poll::Ready(Err(error)),
            Poll::Pending => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, request: Request<B>) -> ResponseFuture {
        ResponseFuture(self.start(request))
    }
}

impl Future for ResponseFuture {
    type Output = Result<Response<RecvHalf>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            Ok(response) => Pin::new(response).poll(cx),
            Err(error) => Poll::Ready(Err(error.clone())),
        }
    }
}

impl<B: Body<Error: Into<BoxError>>> Future for Upload<B> {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(cx, |state, cx, send| {
            // Do not poll the body before admission, so that a queued request buffers none of it.
            if !state.is_admitted {
                ready!(send.half.poll(cx, |machine, key| machine.admitted(key)))?;
                state.is_admitted = true;
            }
            state.sender.poll(cx, send)
        })
    }
}

impl<Spawn> fmt::Debug for ClientService<Spawn> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientService").finish_non_exhaustive()
    }
}

impl<B> fmt::Debug for Upload<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").finish_non_exhaustive()
    }
}
