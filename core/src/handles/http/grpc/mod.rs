//! gRPC's rules for failures and deadlines, as tower middleware around any gRPC library.
//!
//! [`Client`] goes around a [`Pool`](super::Pool) or a [`ClientService`](super::ClientService), and [`Server`] around the
//! service that you serve. With tower's `ServiceBuilder`, add either by `layer_fn`. They follow
//! [gRPC over HTTP/2](https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md).

mod call;
mod deadline;
mod status;

use std::fmt;
use std::task::{Context, Poll, ready};

use http::header::CONTENT_TYPE;
use http::{HeaderMap, Request, Response};
use tower_service::Service;

pub use self::call::{ResponseBody, ResponseFuture};
pub(super) use self::deadline::Deadline;

use self::call::Role;
use self::status::Status;
use super::task::BoxError;
use crate::driver::{AnyClock, Clock};

/// Turns the failures of a client's calls into gRPC statuses, and ends a call at its `grpc-timeout`. Both hold before
/// the response and within its body.
///
/// | Cause | Status |
/// | --- | --- |
/// | No connection, a lost one, GOAWAY, `REFUSED_STREAM`, a full pool | `UNAVAILABLE` |
/// | `grpc-timeout` has passed | `DEADLINE_EXCEEDED` |
/// | `CANCEL` | `CANCELLED` |
/// | `ENHANCE_YOUR_CALM`, a limit of the stream | `RESOURCE_EXHAUSTED` |
/// | `INADEQUATE_SECURITY` | `PERMISSION_DENIED` |
/// | Any other reset, a malformed message | `INTERNAL` |
///
/// The status has the error's text. An error of the request's own body, or of another layer, stays an error.
pub struct Client<S> {
    service: S,
    clock: AnyClock,
    /// Why the service is not ready, for the next call.
    unready: Option<Status>,
}

/// Ends a server's gRPC calls at their `grpc-timeout`, with `DEADLINE_EXCEEDED`, and drops their work. Other requests
/// pass unchanged.
///
/// If the client has stopped reading by then, no status can reach it, and the stream is reset with `CANCEL`.
#[derive(Clone)]
pub struct Server<S> {
    service: S,
    clock: AnyClock,
}

impl<S> Client<S> {
    /// Wraps `service`.
    pub fn new(service: S, clock: impl Clock + Clone + Send + Sync + 'static) -> Self {
        Self {
            service,
            clock: AnyClock::new(clock),
            unready: None,
        }
    }
}

impl<S> Server<S> {
    /// Wraps `service`.
    pub fn new(service: S, clock: impl Clock + Clone + Send + Sync + 'static) -> Self {
        Self {
            service,
            clock: AnyClock::new(clock),
        }
    }
}

impl<S, In, Out> Service<Request<In>> for Client<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = BoxError;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        if self.unready.is_none()
            && let Err(error) = ready!(self.service.poll_ready(cx))
        {
            self.unready = Some(Status::of_error(error.into())?);
        }
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        match (
            self.unready.take(),
            Deadline::of(request.headers(), &self.clock),
        ) {
            (Some(status), _) | (_, Err(status)) => ResponseFuture::failed(status),
            (None, Ok(deadline)) => {
                ResponseFuture::new(self.service.call(request), Role::Client, deadline)
            }
        }
    }
}

impl<S, In, Out> Service<Request<In>> for Server<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error: Into<BoxError>>,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = BoxError;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.service.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let fields = request.headers();
        let deadline = is_grpc(fields).then(|| Deadline::of(fields, &self.clock));
        // Only a call frees what `poll_ready` has reserved, so a bad request makes one too, and drops it unpolled.
        let call = self.service.call(request);
        match deadline.unwrap_or(Ok(None)) {
            Ok(deadline) => ResponseFuture::new(call, Role::Server, deadline),
            Err(status) => ResponseFuture::failed(status),
        }
    }
}

/// gRPC-Web is left out, since it has its status in the body.
fn is_grpc(fields: &HeaderMap) -> bool {
    let kind = fields.get(CONTENT_TYPE).map(|value| value.as_bytes());
    let rest = kind.and_then(|kind| kind.strip_prefix(b"application/grpc"));
    matches!(rest, Some([] | [b'+' | b';', ..]))
}

impl<S: Clone> Clone for Client<S> {
    fn clone(&self) -> Self {
        Self {
            service: self.service.clone(),
            clock: self.clock.clone(),
            unready: None,
        }
    }
}

impl<S: fmt::Debug> fmt::Debug for Client<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.service).finish()
    }
}

impl<S: fmt::Debug> fmt::Debug for Server<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.service).finish()
    }
}
