//! What the application does with a send half.

use core::task::{Poll, ready};

use bytes::Bytes;

use super::negotiation::Call;
use super::{Mux, SendRules};
use crate::engine::state::SendState;
use crate::engine::{Policy, Sender};
use crate::error::{Cause, Error, ErrorCode, ErrorKind};
use crate::key::StreamKey;

impl<P: Policy<WireState: SendRules>> Mux<'_, P> {
    #[inline]
    pub(crate) fn write(&mut self, key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>> {
        self.enqueue(key, data.len(), |sender| sender.write(data))
    }

    #[inline]
    pub(crate) fn send(&mut self, key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>> {
        self.enqueue(key, data.len(), |sender| sender.send(data))
            .map_ok(|_| ())
    }

    #[inline]
    pub(crate) fn finish(&mut self, key: StreamKey) -> Result<(), Error> {
        let mut sender = self.engine.sender(key)?;
        if sender.stream().state().on_hold {
            if self.pass_negotiation(key, Call::Write)?.is_pending() {
                return Err(Error::misuse(
                    "the stream cannot be finished while it negotiates",
                ));
            }
            sender = self.engine.sender(key)?;
        }
        let state = sender.stream().state();
        if state.has_writer() && !matches!(state.send, SendState::Open | SendState::Lost) {
            return Ok(());
        }
        SendRules::check_finish(&sender)?;
        self.engine.streams.finish(key.slot);
        Ok(())
    }

    #[inline]
    pub(crate) fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        if !self.layers.negotiations.is_empty() {
            self.flush_negotiation(key)?;
        }
        self.engine.flush(key)
    }

    pub(crate) fn reset(&mut self, key: StreamKey, code: Option<ErrorCode>, cause: Option<Cause>) {
        const REASON: &str = "the stream was reset by this end";
        if self.engine.streams.lookup(key).is_ok() {
            let error = match &cause {
                Some(cause) => Error::local(ErrorKind::Reset, alloc::format!("{REASON}: {cause}")),
                None => Error::local(ErrorKind::Reset, REASON),
            };
            self.engine
                .streams
                .reset(key.slot, error.with_code(code).with_cause(cause));
        }
    }

    #[inline]
    pub(crate) fn release_send(&mut self, key: StreamKey) {
        self.engine.streams.release_send(key);
        self.forget_negotiation_if_unused(key.slot);
        self.engine.settle_if_closed();
    }

    /// A flush covers what a negotiation has sent so far, and does not wait for its end.
    #[inline(never)]
    fn flush_negotiation(&mut self, key: StreamKey) -> Result<(), Error> {
        let (stream, _) = self.engine.streams.lookup(key)?;
        if stream.state().on_hold {
            stream.check_writer()?;
            let _ = self.pass_negotiation(key, Call::Flush)?;
        }
        Ok(())
    }

    #[inline]
    fn enqueue(
        &mut self,
        key: StreamKey,
        offered: usize,
        push: impl FnOnce(&mut Sender<'_, P::WireState>) -> Poll<usize>,
    ) -> Poll<Result<usize, Error>> {
        let mut sender = self.engine.sender(key)?;
        if sender.stream().state().on_hold {
            sender.stream().check_writer()?;
            ready!(self.pass_negotiation(key, Call::Write))?;
            sender = self.engine.sender(key)?;
        }
        SendRules::check_write(&sender, offered)?;
        let len = ready!(push(&mut sender));
        sender.wire_state_mut().note_write(len);
        Poll::Ready(Ok(len))
    }
}
