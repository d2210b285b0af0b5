//! What the tasks that send request bodies and responses have in common.

use std::boxed::Box;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};

use super::outgoing::{from_trailers, trim_values};
use crate::error::{Cause, Error, ErrorCode, ErrorKind, chain};
use crate::handles::multiplexer::Multiplexer;
use crate::handles::{SendHalf, WaitReset};
use crate::http2::Headers;
use crate::http2::code::{INTERNAL_ERROR, NO_ERROR, REFUSED_STREAM};
use crate::key::StreamKey;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Copies an `http_body::Body` to a send half.
pub(super) struct BodySender<B> {
    pub(super) body: B,
    /// Data taken from the body that the stream has not accepted yet.
    piece: Bytes,
    after: AfterPiece,
    /// It waits for the stream, and not for the body.
    pub(super) is_blocked: bool,
}

enum AfterPiece {
    More,
    End,
    Trailers(Box<Headers>),
}

impl<B: Body<Error: Into<BoxError>> + Unpin> BodySender<B> {
    pub(super) fn new(body: B) -> Self {
        Self {
            body,
            piece: Bytes::new(),
            after: AfterPiece::More,
            is_blocked: false,
        }
    }

    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        send: &mut SendHalf,
    ) -> Poll<Result<(), Error>> {
        loop {
            // An empty piece is handed over too. It counts towards the half's ready streak, so a body of
            // only empty frames still yields.
            let handed = send
                .half
                .poll(cx, |machine, key| self.hand_over(machine, key))?;
            self.is_blocked = handed.is_pending();
            if ready!(handed) {
                return Poll::Ready(Ok(()));
            }
            ready!(self.poll_body(cx))?;
        }
    }

    /// Takes the next frame. The last one has been handed over.
    #[inline]
    pub(super) fn poll_body(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose();
        let frame = frame.map_err(|cause| failed_midway("the body failed", cause.into()))?;
        match frame.map(Frame::into_data) {
            None => self.after = AfterPiece::End,
            Some(Ok(mut data)) => {
                self.piece = data.copy_to_bytes(data.remaining());
                if self.body.is_end_stream() {
                    self.after = AfterPiece::End;
                }
            }
            Some(Err(frame)) => {
                if let Ok(mut trailers) = frame.into_trailers() {
                    trim_values(&mut trailers);
                    self.after = AfterPiece::Trailers(Box::new(from_trailers(&trailers)));
                }
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Gives the stream what has been taken from the body. True once that was all of it.
    #[inline]
    pub(super) fn hand_over(
        &mut self,
        machine: &mut dyn Multiplexer,
        key: StreamKey,
    ) -> Poll<Result<bool, Error>> {
        if !self.piece.is_empty() || matches!(self.after, AfterPiece::More) {
            ready!(machine.send(key, &mut self.piece))?;
        }
        match &mut self.after {
            AfterPiece::More => return Poll::Ready(Ok(false)),
            AfterPiece::End => machine.finish(key)?,
            AfterPiece::Trailers(trailers) => {
                machine.http_finish_with_trailers(key, std::mem::take(trailers))?;
            }
        }
        Poll::Ready(Ok(true))
    }
}

/// The application's work on one stream. A reset of the stream cancels the work, and an error or a
/// panic in the work resets only that stream.
pub(super) struct StreamTask<W> {
    /// The work is dropped before the send half, so it counts against the stream limit for as long
    /// as it exists. Otherwise Rapid Reset (CVE-2023-44487) could pile up handlers.
    running: Option<(W, SendHalf)>,
    reset: Option<WaitReset>,
    /// How a poll outside the task has ended.
    inline_error: Option<Error>,
}

impl<W> StreamTask<W> {
    pub(super) fn new(work: W, send: SendHalf) -> Self {
        Self {
            running: Some((work, send)),
            reset: None,
            inline_error: None,
        }
    }

    #[inline]
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut W, &mut Context<'_>, &mut SendHalf) -> Poll<Result<(), Error>>,
    ) -> Poll<Result<(), Error>> {
        let polled = self.poll_work(cx, poll);
        let (Poll::Pending, Some((_, send))) = (&polled, &self.running) else {
            return polled;
        };
        let reset = self.reset.get_or_insert_with(|| send.wait_reset());
        // With no reset, a tunnel may still have work when both ends have finished.
        let Some(error) = ready!(Pin::new(reset).poll(cx)) else {
            return Poll::Pending;
        };
        self.end();
        Poll::Ready(Err(error))
    }

    /// Polls the work with no waker. Unless it is done and has succeeded, the task has to be polled again.
    #[inline]
    pub(super) fn finishes_inline(
        &mut self,
        poll: impl FnOnce(&mut W, &mut Context<'_>, &mut SendHalf) -> Poll<Result<(), Error>>,
    ) -> bool {
        match self.poll_work(&mut Context::from_waker(Waker::noop()), poll) {
            Poll::Ready(Ok(())) => return true,
            Poll::Ready(Err(error)) => self.inline_error = Some(error),
            Poll::Pending => {}
        }
        false
    }

    #[inline]
    fn poll_work(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut W, &mut Context<'_>, &mut SendHalf) -> Poll<Result<(), Error>>,
    ) -> Poll<Result<(), Error>> {
        let Some((work, send)) = &mut self.running else {
            let ended = || Error::misuse("the task was polled after its end");
            return Poll::Ready(Err(self.inline_error.take().unwrap_or_else(ended)));
        };
        let polled = catch_panic(|| poll(work, cx, send));
        let result = ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))));
        if let Err(error) = &result {
            fail(send, error.clone());
        }
        self.end();
        Poll::Ready(result)
    }

    #[inline]
    fn end(&mut self) {
        let _ = catch_panic(|| self.running = None);
        self.reset = None;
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
