//! The task that turns a service's answer into a response on the wire.

use std::boxed::Box;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Method, Request, Response, StatusCode};
use http_body::Body;

use super::grpc::Deadline;
use super::outgoing::Form;
use super::server::{AfterHead, send_head};
use super::task::{BodySender, BoxError, StreamTask, chosen_code, failed};
use super::tunnel::{RunningTunnel, Tunnel};
use crate::error::Error;
use crate::handles::{RecvHalf, SendHalf, Stream};

/// The task that answers one request, for the `spawn` of [`Server::serve`](super::Server::serve). It is `Send` when
/// the service's future and the response's body are. Dropping it resets the stream.
///
/// It gives the reason if the response was not handed over whole, for your log. The error of the service or of
/// the body is then that error's `source`.
#[must_use = "the request is not answered unless this is polled"]
pub struct Handler<F, B>(StreamTask<Stage<F, B>>);

enum Stage<F, B> {
    Calling(Pin<Box<F>>, Asked),
    /// A body's own deadline cannot act while the client does not read, so the handler watches it too.
    Sending(BodySender<Pin<Box<B>>>, Option<Deadline>),
    Tunnel(RunningTunnel),
}

/// What the response depends on, of a request that the service has taken.
pub(super) struct Asked {
    is_head: bool,
    /// For CONNECT, a second handle of the body, which a [`Tunnel`] gets.
    inbound: Option<Box<RecvHalf>>,
    sends_date: bool,
}

impl Asked {
    pub(super) fn new(request: &Request<RecvHalf>, sends_date: bool) -> Self {
        let twin = || Box::new(RecvHalf::new(request.body().half.twin()));
        Self {
            is_head: request.method() == Method::HEAD,
            inbound: (request.method() == Method::CONNECT).then(twin),
            sends_date,
        }
    }
}

impl<F, B> Handler<F, B> {
    pub(super) fn new(call: Pin<Box<F>>, asked: Asked, send: SendHalf) -> Self {
        Self(StreamTask::new(Stage::Calling(call, asked), send))
    }
}

impl<F, B, E> Handler<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    /// Polls it once, outside any task. False if it has work left, or an error to give.
    #[inline]
    pub(super) fn finishes_inline(&mut self) -> bool {
        self.0.finishes_inline(Stage::poll)
    }
}

impl<F, B, E> Future for Handler<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().0.poll(cx, Stage::poll)
    }
}

impl<F, B, E> Stage<F, B>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Error: Into<BoxError>>,
    E: Into<BoxError>,
{
    fn poll(&mut self, cx: &mut Context<'_>, send: &mut SendHalf) -> Poll<Result<(), Error>> {
        loop {
            let (call, asked) = match self {
                Self::Calling(call, asked) => (call, asked),
                Self::Tunnel(tunnel) => return tunnel.poll(cx),
                Self::Sending(sender, deadline) => {
                    return match (sender.poll(cx, send), deadline) {
                        (Poll::Pending, Some(deadline)) if sender.is_blocked => {
                            deadline.poll_error(cx).map(Err)
                        }
                        (polled, _) => polled,
                    };
                }
            };
            let mut response = ready!(call.as_mut().poll(cx)).map_err(|cause| {
                let cause = cause.into();
                let code = chosen_code(&*cause);
                failed("the handler failed", Some(cause)).with_code(code)
            })?;
            let mut deadline = None;
            if !response.extensions().is_empty() {
                deadline = response.extensions_mut().remove::<Deadline>();
                if response.status().is_success()
                    && let Some(tunnel) = response.extensions_mut().remove::<Tunnel>()
                {
                    *self = Self::Tunnel(open_tunnel(&tunnel, &response, asked, send)?);
                    continue;
                }
            }
            let (length, after) = framing(&response, asked);
            let form = Form::Adapted {
                length,
                adds_date: asked.sends_date,
            };
            if after == AfterHead::Nothing {
                let half = &send.half;
                return Poll::Ready(
                    half.call(|machine, key| send_head(machine, key, &response, form, after)),
                );
            }
            let (head, body) = response.into_parts();
            let mut sender = BodySender::new(Box::pin(body));
            if start_body(&Response::from_parts(head, ()), form, &mut sender, cx, send)? {
                return Poll::Ready(Ok(()));
            }
            *self = Self::Sending(sender, deadline);
        }
    }
}

/// Sends the head, and under the same lock as much as is at hand of a body of known size. True if that is all of it.
#[inline]
fn start_body<B: Body<Error: Into<BoxError>> + Unpin>(
    head: &Response<()>,
    form: Form,
    sender: &mut BodySender<B>,
    cx: &mut Context<'_>,
    send: &SendHalf,
) -> Result<bool, Error> {
    if let Form::Adapted {
        length: Some(_), ..
    } = form
    {
        let _ = sender.poll_body(cx)?;
    }
    send.half.call(|machine, key| {
        send_head(machine, key, head, form, AfterHead::Body)?;
        Ok(sender.hand_over(machine, key)? == Poll::Ready(true))
    })
}

fn open_tunnel<B>(
    tunnel: &Tunnel,
    response: &Response<B>,
    asked: &mut Asked,
    send: &SendHalf,
) -> Result<RunningTunnel, Error> {
    let inbound = asked.inbound.take();
    let inbound = inbound.ok_or_else(|| Error::misuse("only CONNECT can open a tunnel"))?;
    let half = send.half.twin();
    let running = tunnel.start(Stream::from_halves(SendHalf { half }, *inbound))?;
    let form = Form::Adapted {
        length: None,
        adds_date: asked.sends_date,
    };
    send.half
        .call(|machine, key| send_head(machine, key, response, form, AfterHead::Body))?;
    Ok(running)
}

/// The `content-length` to add, and whether the body is sent.
#[inline]
fn framing(response: &Response<impl Body>, asked: &Asked) -> (Option<u64>, AfterHead) {
    let (status, body) = (response.status(), response.body());
    let has_no_content = matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    let is_tunnel = asked.inbound.is_some() && status.is_success();
    // For HEAD, an empty body does not give the length that GET would have (RFC 9110, 8.6).
    let length = body.size_hint().exact();
    let length = length.filter(|length| *length > 0 || !asked.is_head);
    let after = if body.is_end_stream() || (!is_tunnel && (has_no_content || asked.is_head)) {
        AfterHead::Nothing
    } else {
        AfterHead::Body
    };
    (length.filter(|_| !has_no_content && !is_tunnel), after)
}

impl<F, B> fmt::Debug for Handler<F, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").finish_non_exhaustive()
    }
}
