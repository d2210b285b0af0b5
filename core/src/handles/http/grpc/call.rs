//! One call, which a failure or its deadline ends with a status.

use std::boxed::Box;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, Version};
use http_body::{Body, Frame, SizeHint};

use super::deadline::Deadline;
use super::status::Status;
use crate::error::Error;
use crate::handles::http::task::BoxError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Client,
    Server,
}

/// The future of a gRPC [`Client`](super::Client) or [`Server`](super::Server).
#[must_use = "dropping it cancels the call"]
pub struct ResponseFuture<F> {
    call: Option<Call<F>>,
    /// Why the call was not made.
    refusal: Option<Status>,
}

/// The body of a response from a gRPC [`Client`](super::Client) or [`Server`](super::Server).
pub struct ResponseBody<B>(Option<Call<B>>);

/// The future or the body of the inner service. Dropping it cancels the call.
struct Call<T> {
    inner: Pin<Box<T>>,
    role: Role,
    deadline: Option<Deadline>,
}

impl<T> Call<T> {
    /// A server does no more work once it is out of time. A client still takes what has arrived.
    fn poll<R>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<R>,
    ) -> Poll<Result<R, Status>> {
        let expiry = self.poll_deadline(cx);
        if (expiry.is_pending() || self.role == Role::Client)
            && let Poll::Ready(output) = poll(self.inner.as_mut(), cx)
        {
            return Poll::Ready(Ok(output));
        }
        expiry.map(Err)
    }

    fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<Status> {
        self.deadline
            .as_mut()
            .map_or(Poll::Pending, |it| it.poll_status(cx))
    }

    /// A server's errors stay errors, and reset the stream. Many servers reset a call at its deadline, so that comes first.
    fn status_for(&mut self, error: BoxError, cx: &mut Context<'_>) -> Result<Status, BoxError> {
        match (self.role, self.poll_deadline(cx)) {
            (_, Poll::Ready(status)) => Ok(status),
            (Role::Client, _) => Status::of_error(error),
            (Role::Server, _) => Err(error),
        }
    }
}

impl<F> ResponseFuture<F> {
    pub(super) fn new(future: F, role: Role, deadline: Option<Deadline>) -> Self {
        let inner = Box::pin(future);
        Self {
            call: Some(Call {
                inner,
                role,
                deadline,
            }),
            refusal: None,
        }
    }

    pub(super) fn failed(status: Status) -> Self {
        Self {
            call: None,
            refusal: Some(status),
        }
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    E: Into<BoxError>,
{
    type Output = Result<Response<ResponseBody<B>>, BoxError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(mut call) = self.call.take() else {
            let ended = || Error::misuse("the future was polled after its end").into();
            return Poll::Ready(self.refusal.take().map(trailers_only).ok_or_else(ended));
        };
        match call.poll(cx, F::poll) {
            Poll::Ready(Err(status)) => Poll::Ready(Ok(trailers_only(status))),
            Poll::Ready(Ok(Ok(mut response))) => {
                let Call { role, deadline, .. } = call;
                if let (Role::Server, Some(deadline)) = (role, &deadline) {
                    response.extensions_mut().insert(deadline.clone());
                }
                Poll::Ready(Ok(response.map(|body| {
                    ResponseBody(Some(Call {
                        inner: Box::pin(body),
                        role,
                        deadline,
                    }))
                })))
            }
            Poll::Ready(Ok(Err(error))) => {
                Poll::Ready(call.status_for(error.into(), cx).map(trailers_only))
            }
            Poll::Pending => {
                self.call = Some(call);
                Poll::Pending
            }
        }
    }
}

/// A response that has its status in its head.
fn trailers_only<B>(status: Status) -> Response<ResponseBody<B>> {
    let mut response = Response::new(ResponseBody(None));
    *response.version_mut() = Version::HTTP_2;
    *response.headers_mut() = status.into_fields();
    let grpc = HeaderValue::from_static("application/grpc");
    response.headers_mut().insert(CONTENT_TYPE, grpc);
    response
}

impl<B: Body<Error: Into<BoxError>>> Body for ResponseBody<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let Some(call) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let trailers = |status: Status| Frame::trailers(status.into_fields());
        let last = match std::task::ready!(call.poll(cx, B::poll_frame)) {
            Ok(Some(Ok(frame))) if frame.is_data() => return Poll::Ready(Some(Ok(frame))),
            Ok(Some(Ok(frame))) => Some(Ok(frame)),
            Ok(Some(Err(error))) => Some(call.status_for(error.into(), cx).map(trailers)),
            Ok(None) => None,
            Err(status) => Some(Ok(trailers(status))),
        };
        self.0 = None;
        Poll::Ready(last)
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|it| it.inner.is_end_stream())
    }

    /// A body that a status may cut short has no exact size.
    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Some(call) if call.role == Role::Server && call.deadline.is_none() => {
                call.inner.size_hint()
            }
            _ => SizeHint::new(),
        }
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}

impl<B> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
