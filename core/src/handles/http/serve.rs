//! Serving a connection with a `tower_service::Service`.

use std::boxed::Box;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{Request, Response};
use http_body::Body;
use tower_service::Service;

use super::handler::{Asked, Handler};
use super::server::{Head, Responder, Server};
use super::task::{BoxError, catch_panic, fail};
use crate::error::{Cause, Error, ErrorKind};
use crate::handles::RecvHalf;
use crate::http2::code::REFUSED_STREAM;
use crate::streams::Streams;

/// Another thread may read requests as fast as this one takes them, and other tasks need their turn.
const REQUESTS_PER_TURN: usize = 256;

type Accepted = (Request<RecvHalf>, Responder);

impl Server {
    /// Answers every request with `service`, until the connection ends. `spawn` starts each
    /// [`Handler`] as a task, as in `|handler| drop(tokio::spawn(handler))`.
    ///
    /// A reset drops its handler, which counts against the stream limit until then. An error or a panic
    /// in a handler or its body resets that stream. The code is `INTERNAL_ERROR`, unless the error or one of its
    /// sources is an [`ErrorCode`](crate::ErrorCode), or the [`Error`] of another stream's reset.
    ///
    /// Fields that only HTTP/1 has are left out of a response, blanks around values are trimmed, and a `date` is
    /// added. A body of known size gets a `content-length`. [`Informational`](super::Informational) sends 1xx
    /// responses, and [`Tunnel`](super::Tunnel) takes a CONNECT as a byte stream.
    ///
    /// If a request is cancelled while it waits for the service to become ready, the next one takes its place.
    /// If none has come by then, the service is called with the cancelled one and that future is dropped
    /// unpolled, which frees whatever `poll_ready` has reserved.
    ///
    /// To stop gracefully, call [`close`](Self::close) on a clone. An [`Acceptor`](super::Acceptor) does all this
    /// for many connections.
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
        let shared = &self.handle.shared;
        let serving = shared.with_machine(|session| session.serving());
        let mut answer = |service: &mut S, request: Request<RecvHalf>, responder| {
            let asked = Asked::new(&request, serving.sends_date);
            match (catch_panic(|| Box::pin(service.call(request))), responder) {
                (Ok(call), Some(Responder(send))) => {
                    let mut handler = Handler::new(call, asked, send);
                    if !(serving.inlines_handlers && handler.finishes_inline()) {
                        spawn(handler);
                    }
                }
                (Err(panic), Some(Responder(send))) => fail(&send, panic),
                (call, None) => drop(catch_panic(|| drop(call))),
            }
        };
        let mut server = self.clone();
        // The usual request passes through no future, which would copy it several times.
        while let Some(first) =
            poll_fn(|cx| server.answer_while_ready(cx, &mut service, &mut answer)).await?
        {
            match Box::pin(self.when_ready(&mut service, *first)).await? {
                Some((request, responder)) => answer(&mut service, request, responder),
                None => break,
            }
        }
        // Drop the service first: it may hold a reservation in a queue that other connections
        // share.
        drop(service);
        self.closed().await
    }

    /// Answers requests until there are no more, or gives the first that the service is not ready for.
    fn answer_while_ready<S>(
        &mut self,
        cx: &mut Context<'_>,
        service: &mut S,
        mut answer: impl FnMut(&mut S, Request<RecvHalf>, Option<Responder>),
    ) -> Poll<Result<Option<Box<Accepted>>, Error>>
    where
        S: Service<Request<RecvHalf>, Error: Into<BoxError>>,
    {
        for _ in 0..REQUESTS_PER_TURN {
            let mut head = Head::default();
            let Some(stream) = ready!(self.handle.poll_accept(cx, |it| head.take_from(it)))? else {
                return Poll::Ready(Ok(None));
            };
            let readiness = service.poll_ready(cx).map_err(Cause::new);
            let (request, responder) = head.with_body(stream);
            match readiness {
                Poll::Ready(Ok(())) => answer(service, request, Some(responder)),
                Poll::Ready(Err(cause)) => {
                    responder.reset_with(REFUSED_STREAM);
                    return Poll::Ready(Err(self.close_for(cause)));
                }
                Poll::Pending => return Poll::Ready(Ok(Some(Box::new((request, responder))))),
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Waits for the service to be ready for a request. One that was cancelled meanwhile has no responder.
    ///
    /// `poll_ready` may reserve capacity that other connections need, and only `call` or a drop
    /// releases it. So the service is polled only when there is a request, and a cancelled request
    /// is kept until another replaces it.
    async fn when_ready<S>(
        &self,
        service: &mut S,
        first: Accepted,
    ) -> Result<Option<(Request<RecvHalf>, Option<Responder>)>, Error>
    where
        S: Service<Request<RecvHalf>, Error: Into<BoxError>>,
    {
        let mut poll_ready = |cx: &mut Context<'_>| service.poll_ready(cx).map_err(Cause::new);
        let mut next = Some(first);
        while let Some((request, responder)) = next {
            match ready_or(&mut poll_ready, responder.wait_reset()).await {
                Wait::Ready => return Ok(Some((request, Some(responder)))),
                Wait::Failed(cause) => {
                    responder.reset_with(REFUSED_STREAM);
                    return Err(self.close_for(cause));
                }
                Wait::Interrupted(_reset) => drop(responder),
            }
            next = match ready_or(&mut poll_ready, self.accept()).await {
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

/// Waits for the service to be ready, or for `interruption`, which is polled first.
async fn ready_or<F: Future>(
    mut poll_ready: impl FnMut(&mut Context<'_>) -> Poll<Result<(), Cause>>,
    interruption: F,
) -> Wait<F::Output> {
    let mut interruption = pin!(interruption);
    poll_fn(|cx| match interruption.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Wait::Interrupted(output)),
        Poll::Pending => {
            poll_ready(cx).map(|result| result.map_or_else(Wait::Failed, |()| Wait::Ready))
        }
    })
    .await
}
