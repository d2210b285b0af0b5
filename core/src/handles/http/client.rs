use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Request, Response};

use super::outgoing::{Form, from_request};
use super::{Protocol, http_methods};
use crate::error::Error;
use crate::handles::handle::Handle;
use crate::handles::multiplexer::Multiplexer;
use crate::handles::wakers::Topic;
use crate::handles::{RecvHalf, SendHalf, Stream};
use crate::http2::{ClientSession, Headers};
use crate::key::StreamKey;
use crate::streams::Streams;

/// The client's end of an HTTP/2 connection. Clones share it.
///
/// When the last clone and the last body are dropped, the connection closes gracefully within
/// [`Config::close_timeout`](crate::http2::Config::close_timeout).
#[derive(Clone)]
pub struct Client {
    pub(super) handle: Handle<ClientSession>,
}

/// The future of a response, which fails if its stream does first. Dropping it cancels the request, once
/// the request's body has ended.
///
/// A server may answer before it has read the whole request, and then stop the upload. Writes then
/// fail with the code `NO_ERROR`, and the response is still given here, whole.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct PendingResponse(Option<RecvHalf>);

impl Client {
    http_methods!(ClientSession);

    /// Starts a request, waiting its turn if the stream limit is reached. Write the body to the [`SendHalf`],
    /// and finish it.
    ///
    /// The request needs an authority in its URI or a `host` field; either is sent as `:authority`. The scheme
    /// is `http` unless it has one. With a [`Protocol`] among its extensions, it first waits for the server's
    /// settings.
    ///
    /// # Errors
    /// As for [`ClientSession::open`].
    ///
    /// # Cancel safety
    /// Cancelling gives up the turn and sends nothing.
    pub async fn open(&self, request: Request<()>) -> Result<(SendHalf, PendingResponse), Error> {
        self.start(request, ClientSession::open).await.map(split)
    }

    /// [`open`](Self::open) as a poll. After a pending call this clone holds a turn for that request, and in time a place
    /// under the limit, until it is polled again or dropped.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn poll_open(
        &mut self,
        cx: &mut Context<'_>,
        request: &Request<()>,
    ) -> Poll<Result<(SendHalf, PendingResponse), Error>> {
        let head = from_request(request, Form::Verbatim)?;
        if request.extensions().get::<Protocol>().is_some() {
            let settings = self
                .handle
                .poll_topic(cx, Topic::Settings, |state| state.machine.peer_settings());
            ready!(settings).map_err(Error::retry_safe)?;
        }
        self.handle
            .poll_request(cx, head, ClientSession::open)
            .map_ok(split)
    }

    /// Starts a request if the stream limit has room now.
    ///
    /// # Errors
    /// As for [`ClientSession::try_open`].
    pub fn try_open(&self, request: Request<()>) -> Result<(SendHalf, PendingResponse), Error> {
        let head = from_request(&request, Form::Verbatim)?;
        let (stream, _) = self.handle.open(|session| session.try_open(head))?;
        Ok(split(stream))
    }

    /// Makes a request that has no body, as one frame, and waits for the head of its response.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and if the stream fails before the response comes.
    ///
    /// # Cancel safety
    /// Cancelling cancels the request, which the server may have acted on.
    pub async fn request_without_body(
        &self,
        request: Request<()>,
    ) -> Result<Response<RecvHalf>, Error> {
        let (_, response) = split(self.start(request, open_finished).await?);
        response.await
    }

    /// Changes how many streams this end has open at once, if the server allows as many. Streams above
    /// a lowered limit run on, and waiting ones start in order as room appears.
    pub fn set_max_own_streams(&self, limit: u32) {
        self.handle
            .shared
            .with_machine(|session| session.set_max_own_streams(limit));
    }

    async fn start(
        &self,
        request: Request<()>,
        open: fn(&mut ClientSession, Headers) -> Result<StreamKey, Error>,
    ) -> Result<Stream, Error> {
        let head = from_request(&request, Form::Verbatim)?;
        if request.extensions().get::<Protocol>().is_some() {
            self.peer_settings().await.map_err(Error::retry_safe)?;
        }
        self.handle
            .open_in_turn(|session| open(session, head))
            .await
    }
}

impl PendingResponse {
    /// Waits for the next 1xx response. `None` means that the final one has come. Awaiting the final one skips
    /// the others.
    ///
    /// # Errors
    /// If the stream fails before the final response comes.
    ///
    /// # Cancel safety
    /// Cancelling loses nothing.
    pub async fn informational(&mut self) -> Result<Option<Response<()>>, Error> {
        poll_fn(|cx| self.poll_informational(cx)).await
    }

    pub(super) fn poll_informational(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Response<()>>, Error>> {
        self.poll_session(cx, |machine, key| machine.http_informational(key))
    }

    fn poll_session<T>(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnOnce(&mut dyn Multiplexer, StreamKey) -> Poll<Result<T, Error>>,
    ) -> Poll<Result<T, Error>> {
        let body = self.0.as_mut().ok_or_else(taken)?;
        body.half.poll(cx, call)
    }
}

impl Future for PendingResponse {
    type Output = Result<Response<RecvHalf>, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let response =
            ready!(self.poll_session(cx, |machine, key| machine.http_final_response(key)))?;
        let body = self.0.take().ok_or_else(taken)?;
        Poll::Ready(Ok(response.map(|()| body)))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("id", &self.id().get())
            .finish_non_exhaustive()
    }
}

/// Opens a request that has no body, so that its HEADERS frame carries END_STREAM.
pub(super) fn open_finished(
    session: &mut ClientSession,
    head: Headers,
) -> Result<StreamKey, Error> {
    let key = session.open(head)?;
    session.finish(key).inspect_err(|_| {
        session.release_send(key);
        session.release_recv(key);
    })?;
    Ok(key)
}

pub(super) fn split(stream: Stream) -> (SendHalf, PendingResponse) {
    let (send, recv) = stream.into_split();
    (send, PendingResponse(Some(recv)))
}

fn taken() -> Error {
    Error::misuse("the response is taken already")
}
