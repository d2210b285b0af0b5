//! What the tasks that send request bodies and responses have in common.

use std::boxed::Box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http_body::Body;

use super::adapt::trim_values;
use crate::error::{Cause, Error, ErrorCode, ErrorKind, chain};
use crate::handles::{SendHalf, WaitReset};
use crate::http2::code::{INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM};

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Copies an `http_body::Body` to a send half.
pub(super) struct BodySender<B> {
    pub(super) body: B,
    /// Data taken from the body that the stream has not accepted yet.
    piece: Bytes,
    /// It waits for the stream, and not for the body.
    pub(super) is_blocked: bool,
}

impl<B: Body<Error: Into<BoxError>> + Unpin> BodySender<B> {
    pub(super) fn new(body: B) -> Self {
        Self {
            body,
            piece: Bytes::new(),
            is_blocked: false,
        }
    }

    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        send: &mut SendHalf,
    ) -> Poll<Result<(), Error>> {
        loop {
            // An empty piece is sent too. It counts towards the half's ready streak, so a body of
            // only empty frames still yields.
            self.is_blocked = send.poll_send(cx, &mut self.piece)?.is_pending();
            if self.is_blocked {
                return Poll::Pending;
            }
            let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)) else {
                return Poll::Ready(send.finish());
            };
            let frame = frame.map_err(|cause| failed_midway("the body failed", cause.into()))?;
            match frame.into_data() {
                Ok(mut data) => self.piece = data.copy_to_bytes(data.remaining()),
                Err(frame) => {
                    if let Ok(mut trailers) = frame.into_trailers() {
                        trim_values(&mut trailers);
                        return Poll::Ready(send.finish_with_trailers(trailers));
                    }
                }
            }
        }
    }
}

/// The application's work on one stream. A reset of the stream cancels the work, and an error or a
/// panic in the work resets only that stream.
pub(super) struct StreamTask<W> {
    /// The work is dropped before the send half, so it counts against the stream limit for as long
    /// as it exists. Otherwise Rapid Reset (CVE-2023-44487) could pile up handlers.
    running: Option<(W, SendHalf)>,
    reset: Option<WaitReset>,
}

impl<W> StreamTask<W> {
    pub(super) fn new(work: W, send: SendHalf) -> Self {
        Self {
            running: Some((work, send)),
            reset: None,
        }
    }

    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut W, &mut Context<'_>, &mut SendHalf) -> Poll<Result<(), Error>>,
    ) -> Poll<Result<(), Error>> {
        let Some((work, send)) = &mut self.running else {
            return Poll::Ready(Err(Error::misuse("the task was polled after its end")));
        };
        let polled = catch_panic(|| poll(work, cx, send));
        let result = match polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))) {
            Poll::Ready(result) => result.inspect_err(|error| fail(send, error.clone())),
            Poll::Pending => {
                let reset = self.reset.get_or_insert_with(|| send.wait_reset());
                match ready!(Pin::new(reset).poll(cx)) {
                    Some(error) => Err(error),
                    // A tunnel may still have work when both ends have finished.
                    None => return Poll::Pending,
                }
            }
        };
        let ended = (self.running.take(), self.reset.take());
        let _ = catch_panic(|| drop(ended));
        Poll::Ready(result)
    }
}

/// Turns a panic into an error. Asserting unwind safety is sound because callers never poll a
/// future or a body again after it has panicked.
pub(super) fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| failed("a handler or a body panicked", None))
}

/// Resets the stream, unless it has failed already.
pub(super) fn fail(send: &SendHalf, error: Error) {
    let code = error.code().unwrap_or(INTERNAL_ERROR);
    let error = error.with_code(Some(code));
    send.half.call(|machine, key| machine.http_fail(key, error));
}

/// The first reset code among an error and its sources.
///
/// `NO_ERROR` would make a cut-off message look whole, and `REFUSED_STREAM` has to mean that no server has acted on
/// the request.
pub(super) fn chosen_code(error: &(dyn std::error::Error + 'static)) -> Option<ErrorCode> {
    let code = chain(error).find_map(|error| match error.downcast_ref::<Error>() {
        Some(error) if matches!(error.kind(), ErrorKind::Reset | ErrorKind::Refused) => error
            .code()
            .filter(|code| *code != REFUSED_STREAM || error.is_retry_safe()),
        _ => error.downcast_ref().copied(),
    });
    code.filter(|code| *code != NO_ERROR)
}

/// A message that has begun cannot be refused.
pub(super) fn failed_midway(reason: &'static str, cause: BoxError) -> Error {
    let code = chosen_code(&*cause).filter(|code| *code != REFUSED_STREAM);
    failed(reason, Some(cause)).with_code(code)
}

pub(super) fn failed(reason: &'static str, cause: Option<BoxError>) -> Error {
    Error::local(ErrorKind::Reset, reason).with_cause(cause.map(Cause::new))
}
