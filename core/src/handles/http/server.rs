use std::fmt;
use std::task::{Context, Poll, ready};

use http::{Request, Response, StatusCode};

use super::http_methods;
use super::incoming::to_request;
use super::outgoing::{Form, from_response};
use crate::error::{Error, ErrorCode};
use crate::handles::handle::Handle;
use crate::handles::multiplexer::Multiplexer;
use crate::handles::{RecvHalf, SendHalf, Stream, WaitReset};
use crate::http2::ServerSession;
use crate::key::StreamKey;
use crate::streams::Streams;

/// The server's end of an HTTP/2 connection. Clones share it.
///
/// When the last clone is dropped, the client is told to send no more requests. When the last body
/// is dropped too, the connection closes gracefully within
/// [`Config::close_timeout`](crate::http2::Config::close_timeout).
#[derive(Clone)]
pub struct Server {
    pub(super) handle: Handle<ServerSession>,
}

/// The way to answer one request. Dropping it resets the stream with `CANCEL`.
#[derive(Debug)]
#[must_use = "dropping it resets the stream"]
#[doc(alias = "SendResponse")]
pub struct Responder(pub(super) SendHalf);

impl Server {
    http_methods!(ServerSession);

    /// Waits for a request. `None` means that the connection is closing cleanly and no more will come.
    ///
    /// Dropping the request's body stops its upload, once the response has been sent whole. If the request
    /// has `expect: 100-continue`, the first read of its body sends a 100, unless you have sent one or the
    /// final response.
    ///
    /// An authority that a `Uri` cannot hold, such as `run%2Fapp.sock`, is given as the `host` field, and the
    /// URI has only the path.
    ///
    /// # Errors
    /// If the connection has failed.
    ///
    /// # Cancel safety
    /// Cancelling loses no request.
    pub async fn accept(&self) -> Result<Option<(Request<RecvHalf>, Responder)>, Error> {
        let mut head = Head::default();
        let accepted = self.handle.accept(|it| head.take_from(it)).await?;
        Ok(accepted.map(|stream| head.with_body(stream)))
    }

    /// [`accept`](Self::accept) as a poll.
    ///
    /// # Errors
    /// As for [`accept`](Self::accept).
    #[expect(clippy::type_complexity, reason = "it is the result of `accept`")]
    pub fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<(Request<RecvHalf>, Responder)>, Error>> {
        let mut head = Head::default();
        let accepted = ready!(self.handle.poll_accept(cx, |it| head.take_from(it)))?;
        Poll::Ready(Ok(accepted.map(|stream| head.with_body(stream))))
    }

    /// Changes how many requests the client may have open at once. Those above a lowered limit run on.
    pub fn set_max_peer_streams(&self, limit: u32) {
        self.handle
            .shared
            .with_machine(|session| session.set_max_peer_streams(limit));
    }

    /// Why the latest request that never reached [`accept`](Self::accept) was turned away: it was
    /// malformed, too large, or over the stream limit.
    pub fn last_rejection(&self) -> Option<Error> {
        self.handle
            .shared
            .with_machine(|session| session.last_rejection())
    }
}

/// The head of the next request. It is filled in place, since it is large.
#[derive(Default)]
pub(super) struct Head {
    request: Request<()>,
    expects_continue: bool,
}

impl Head {
    /// Rejects the requests that the `http` crate cannot represent.
    pub(super) fn take_from(
        &mut self,
        session: &mut ServerSession,
    ) -> Poll<Result<Option<StreamKey>, Error>> {
        while let Some((key, head)) = ready!(session.accept())? {
            match session.parse(head, |head, known| {
                to_request(head, known, &mut self.request)
            }) {
                Ok(expects_continue) => {
                    self.expects_continue = expects_continue;
                    return Poll::Ready(Ok(Some(key)));
                }
                Err(error) => {
                    session.reject(key, error);
                    *self = Self::default();
                }
            }
        }
        Poll::Ready(Ok(None))
    }

    #[inline(always)]
    pub(super) fn with_body(self, stream: Stream) -> (Request<RecvHalf>, Responder) {
        let (send, mut body) = stream.into_split();
        body.expects_continue = self.expects_continue;
        (self.request.map(|()| body), Responder(send))
    }
}

impl Responder {
    /// Sends the head of the final response. Write the body to the [`SendHalf`], and finish it. An
    /// answer to HEAD, a 204 and a 304 have no body, and their half is finished already.
    ///
    /// # Errors
    /// As for [`ServerSession::respond`], and for a 1xx status. The stream is reset then.
    pub fn respond(self, response: Response<()>) -> Result<SendHalf, Error> {
        self.send(&response, AfterHead::Body)?;
        Ok(self.0)
    }

    /// Sends a final response that has no body, as one frame.
    ///
    /// # Errors
    /// As for [`respond`](Self::respond).
    pub fn respond_without_body(self, response: Response<()>) -> Result<(), Error> {
        self.send(&response, AfterHead::Nothing)
    }

    /// Sends a 1xx response.
    ///
    /// # Errors
    /// As for [`ServerSession::respond`], and for any other status.
    pub fn respond_informational(&mut self, response: Response<()>) -> Result<(), Error> {
        self.send(&response, AfterHead::FinalResponse)
    }

    /// Turns the request down with `code`. `REFUSED_STREAM` tells the client that it had no effect.
    pub fn reset_with(self, code: ErrorCode) {
        self.0.reset_with(code);
    }

    /// A future for the stream's reset, which tells that the client has given up.
    pub fn wait_reset(&self) -> WaitReset {
        self.0.wait_reset()
    }

    fn send(&self, response: &Response<()>, after: AfterHead) -> Result<(), Error> {
        let half = &self.0.half;
        half.call(|machine, key| send_head(machine, key, response, Form::Verbatim, after))
    }
}

#[inline]
fn check_status(status: StatusCode, after: AfterHead) -> Result<(), Error> {
    if status.is_informational() == (after == AfterHead::FinalResponse) {
        return Ok(());
    }
    Err(Error::misuse(
        "a 1xx status is for `respond_informational`, and any other for `respond`",
    ))
}

/// A response with no body is finished under the same lock, so that the driver cannot send HEADERS without END_STREAM
/// in between.
#[inline]
pub(super) fn send_head<B>(
    machine: &mut dyn Multiplexer,
    key: StreamKey,
    response: &Response<B>,
    form: Form,
    after: AfterHead,
) -> Result<(), Error> {
    check_status(response.status(), after)?;
    let head = from_response(machine.http_spare_list(), response, form);
    machine.http_respond(key, head)?;
    if after == AfterHead::Nothing {
        machine
            .finish(key)
            .inspect_err(|_| machine.reset(key, None))?;
    }
    Ok(())
}

/// What follows a response head on its stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AfterHead {
    FinalResponse,
    Body,
    Nothing,
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("id", &self.id().get())
            .finish_non_exhaustive()
    }
}
