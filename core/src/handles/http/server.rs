use std::fmt;
use std::task::{Context, Poll, ready};

use http::header::EXPECT;
use http::{HeaderMap, Request, Response, StatusCode};

use super::convert::{from_response, to_request};
use super::http_methods;
use crate::error::{Error, ErrorCode};
use crate::handles::handle::Handle;
use crate::handles::{RecvHalf, SendHalf, Stream, WaitReset};
use crate::http2::{Headers, ServerSession};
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
        while let Some((stream, head)) = self.handle.accept(ServerSession::accept).await? {
            if let accepted @ Some(_) = self.convert(stream, head) {
                return Ok(accepted);
            }
        }
        Ok(None)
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
        while let Some((stream, head)) = ready!(self.handle.poll_accept(cx, ServerSession::accept))?
        {
            if let accepted @ Some(_) = self.convert(stream, head) {
                return Poll::Ready(Ok(accepted));
            }
        }
        Poll::Ready(Ok(None))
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

    /// Rejects a request that the `http` crate cannot represent.
    #[inline]
    fn convert(&self, stream: Stream, head: Headers) -> Option<(Request<RecvHalf>, Responder)> {
        let (send, mut body) = stream.into_split();
        match to_request(head) {
            Ok(request) => {
                body.expects_continue = expects_continue(request.headers());
                Some((request.map(|()| body), Responder(send)))
            }
            Err(error) => {
                let shared = &self.handle.shared;
                shared.with_machine(|session| session.reject(send.half.key, error));
                None
            }
        }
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
        check_status(response.status(), after)?;
        send_head(&self.0, from_response(response), after)
    }
}

fn expects_continue(fields: &HeaderMap) -> bool {
    let lists = fields.get_all(EXPECT).into_iter();
    lists
        .flat_map(|list| list.as_bytes().split(|byte| *byte == b','))
        .any(|member| member.trim_ascii().eq_ignore_ascii_case(b"100-continue"))
}

pub(super) fn check_status(status: StatusCode, after: AfterHead) -> Result<(), Error> {
    if status.is_informational() == (after == AfterHead::FinalResponse) {
        return Ok(());
    }
    Err(Error::misuse(
        "a 1xx status is for `respond_informational`, and any other for `respond`",
    ))
}

pub(super) fn send_head(send: &SendHalf, head: Headers, after: AfterHead) -> Result<(), Error> {
    send.half.call(|machine, key| {
        machine.http_respond(key, head)?;
        if after == AfterHead::Nothing {
            // Finish under the same lock, so that the driver cannot send HEADERS without END_STREAM
            // in between.
            machine
                .finish(key)
                .inspect_err(|_| machine.reset(key, None))
        } else {
            Ok(())
        }
    })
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
