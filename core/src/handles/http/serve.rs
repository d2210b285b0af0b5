//! Serving a connection with a `tower_service::Service`.

use std::boxed::Box;
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use http_body::Body;
use tower_service::Service;

use super::adapt::adapt_fields;
use super::server::{AfterHead, Responder, Server, send_head};
use super::task::{BodySender, BoxError, StreamTask, catch_panic, fail, failed};
use crate::error::{Cause, Error, ErrorKind};
use crate::handles::{RecvHalf, SendHalf};
use crate::http2::code::REFUSED_STREAM;
use crate::streams::Streams;

/// The task that answers one request, for the `spawn` of [`Server::serve`]. It is `Send` when the
/// service's future and the response's body are. Dropping it resets the stream.
///
/// It gives the reason if the response was not handed over whole, for your log. The error of the service or of
/// the body is then that error's `source`.
#[must_use = "the request is not answered unless this is polled"]
pub struct Handler<F, B>(StreamTask<Stage<F, B>>);

enum Stage<F, B> {
    Calling(Pin<Box<F>>, Method),
    Sending(BodySender<B>),
}

impl Server {
    /// Answers every request with `service`, until the connection ends. `spawn` starts each
    /// [`Handler`] as a task, as in `|handler| drop(tokio::spawn(handler))`.
    ///
    /// A reset drops its handler, which counts against the stream limit until then. An error or a panic
    /// in a handler or its body resets that stream with `INTERNAL_ERROR`. Fields that only HTTP/1 has are
    /// left out of a response, blanks around values are trimmed, and a body of known size gets a `content-length`.
    ///
    /// If a request is cancelled while it waits for the service to become ready, the next one takes its place.
    /// If none has come by then, the service is called with the cancelled one and that future is dropped
    /// unpolled, which frees whatever `poll_ready` has reserved.
    ///
    /// To stop gracefully, call [`close`](Self::close) on a clone.
    ///
    /// # Errors
    /// The connection's failure. If the service fails to become ready, the connection starts to close
    /// gracefully, and this gives [`Aborted`](ErrorKind::Aborted) with that failure as its source.
    ///
    /// # Cancel safety
    /// Cancelling leaves the connection and the spawned handlers running. A request that waits for the service
    /// to become ready is reset.
    pub async fn serve<S, B>(
        &self,
        mut service: S,
        mut spawn: impl FnMut(Handler<S::Future, B>),
    ) -> Result<(), Error>
    where
        S: Service<Request<RecvHalf>, Response = Response<B>, Error: Into<BoxError>>,
        B: Body<Error: Into<BoxError>>,
    {
        while let Some((request, responder)) = self.next_ready(&mut service).await? {
            let method = request.method().clone();
            let call = catch_panic(|| Box::pin(service.call(request)));
            match (call, responder) {
                (Ok(call), Some(Responder(send))) => {
                    spawn(Handler(StreamTask::new(Stage::Calling(call, method), send)));
                }
                (Err(panic), Some(Responder(send))) => fail(&send, panic),
                (call, None) => drop(catch_panic(|| drop(call))),
            }
        }
        // Drop the service first: it may hold a reservation in a queue that other connections
        // share.
        drop(service);
        self.closed().await
    }

    /// Waits for a request, and then for the service to be ready for it. A request that was cancelled meanwhile
    /// has no responder.
    ///
    /// `poll_ready` may reserve capacity that other connections need, and only `call` or a drop
    /// releases it. So the service is polled only when there is a request, and a cancelled request
    /// is kept until another replaces it.
    async fn next_ready<S>(
        &self,
        service: &mut S,
    ) -> Result<Option<(Request<RecvHalf>, Option<Responder>)>, Error>
    where
        S: Service<Request<RecvHalf>, Error: Into<BoxError>>,
    {
        let mut poll_ready = |cx: &mut Context<'_>| service.poll_ready(cx).map_err(Cause::new);
        let mut next = self.accept().await?;
        while let Some((request, responder)) = next {
            match ready_or(&mut poll_ready, || responder.wait_reset()).await {
                Wait::Ready => return Ok(Some((request, Some(responder)))),
                Wait::Failed(cause) => {
                    responder.reset_with(REFUSED_STREAM);
                    return Err(self.close_for(cause));
                }
                Wait::Interrupted(_reset) => drop(responder),
            }
            next = match ready_or(&mut poll_ready, || self.accept()).await {
                Wait::Ready => return Ok(Some((request, None))),
                Wait::Failed(cause) => return Err(self.close_for(cause)),
                Wait::Interrupted(accepted) => accepted?,
            };
        }
        Ok(None)
    }

    /// Starts a graceful close because the service has failed.
    fn close_for(&self, cause: Cause) -> Error {
        let shared = &self.handle.shared;
        shared.with_machine(|session| session.close(Duration::MAX));
        Error::local(ErrorKind::Aborted, "the service has failed").with_cause(Some(cause))
    }
}

/// How a wait for the service's readiness ends.
enum Wait<T> {
    Ready,
    Failed(Cause),
    Interrupted(T),
}

/// Waits for the service to be ready, or for `interruption`. That future is created only if the
/// service is not ready at once, which saves most requests a lock. From then on it is polled first.
async fn ready_or<F: Future>(
    mut poll_ready: impl FnMut(&mut Context<'_>) -> Poll<Result<(), Cause>>,
    interruption: impl FnOnce() -> F,
) -> Wait<F::Output> {
    let mut poll_ready = move |cx: &mut Context<'_>| {
        poll_ready(cx).map(|result| result.map_or_else(Wait::Failed, |()| Wait::Ready))
    };
    if let Poll::Ready(wait) = poll_fn(|cx| Poll::Ready(poll_ready(cx))).await {
        return wait;
    }
    let mut interruption = pin!(interruption());
    poll_fn(|cx| match interruption.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Wait::Interrupted(output)),
        Poll::Pending => poll_ready(cx),
    })
    .await
}

impl<F, B, E> Future for Handler<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(cx, |stage, cx, send| {
            loop {
                let (call, method) = match stage {
                    Stage::Calling(call, method) => (call, method),
                    Stage::Sending(sender) => return sender.poll(cx, send),
                };
                let response = ready!(call.as_mut().poll(cx));
                let response =
                    response.map_err(|cause| failed("the handler failed", Some(cause.into())))?;
                match start_response(response, method, send)? {
                    Some(body) => *stage = Stage::Sending(BodySender::new(body)),
                    None => return Poll::Ready(Ok(())),
                }
            }
        })
    }
}

/// Sends the response head, and returns the body if one is to be sent.
fn start_response<B: Body>(
    response: Response<B>,
    method: &Method,
    send: &SendHalf,
) -> Result<Option<B>, Error> {
    let (mut parts, body) = response.into_parts();
    let has_no_content = matches!(
        parts.status,
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED
    );
    let is_tunnel = method == Method::CONNECT && parts.status.is_success();
    // For HEAD, an empty body does not give the length that GET would have (RFC 9110, 8.6).
    let length = body
        .size_hint()
        .exact()
        .filter(|length| *length > 0 || method != Method::HEAD);
    adapt_fields(
        &mut parts.headers,
        length.filter(|_| !has_no_content && !is_tunnel),
    );
    let ends_stream =
        body.is_end_stream() || (!is_tunnel && (has_no_content || method == Method::HEAD));
    send_head(
        send,
        &Response::from_parts(parts, ()),
        if ends_stream {
            AfterHead::Nothing
        } else {
            AfterHead::Body
        },
    )?;
    Ok((!ends_stream).then_some(body))
}

impl<F, B> fmt::Debug for Handler<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}
