//! A negotiation on a transport, and the transport that it yields.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::string::String;
use std::task::{Context, Poll, ready};
use std::vec::Vec;

use bytes::{Buf, Bytes};

use super::pump::{ReadOutcome, WriteOutcome};
use super::read_buffer::ReadBuffer;
use super::timer::Timer;
use super::transport::{Clock, Transport};
use crate::error::Error;
use crate::machine::{Action, Machine};
use crate::negotiate::{Agreement, Negotiator, Plan, Step};

/// A [`Transport`] on which a protocol has been agreed, or lazily assumed.
///
/// It first gives the bytes that came behind the negotiation, and it carries on any write or flush
/// that the negotiation still owes. If a lazy proposal is refused, reads and writes fail.
/// Dropping it drops the transport, with those bytes and whatever is owed.
pub struct Negotiated<T, C> {
    driver: NegotiationDriver<T, C>,
    agreement: Agreement,
    /// Application bytes that were read along with the negotiation. `None` until the agreement is
    /// confirmed.
    surplus: Option<Bytes>,
}

/// Runs a [`Negotiator`] on a transport.
struct NegotiationDriver<T, C> {
    transport: T,
    clock: C,
    timer: Timer,
    negotiator: Negotiator,
    action: Option<Action>,
    buffer: ReadBuffer,
    /// Set if part of the negotiation could not be written. Application bytes must not follow the
    /// gap.
    write_failure: Option<Error>,
    /// The negotiator has its outcome and will return no more actions.
    is_over: bool,
    output_was_pending: bool,
}

impl<T: Transport, C: Clock> Negotiated<T, C> {
    /// Carries out `plan`. A [lazy](Plan::lazy) one returns with its last proposal still held.
    ///
    /// # Errors
    /// See [`Step`]. The transport is dropped then; pass `&mut transport` to keep it.
    ///
    /// # Cancel safety
    /// If this is cancelled the transport is dropped. One that was only borrowed is left in mid-negotiation.
    pub async fn new(transport: T, clock: C, plan: &Plan) -> Result<Self, Error> {
        Self::start(NegotiationDriver::new(transport, clock, plan), |_| false).await
    }

    /// [`new`](Self::new) for a listener that also takes the names for which `takes` is true.
    ///
    /// # Errors
    /// See [`Step`].
    ///
    /// # Cancel safety
    /// As for [`new`](Self::new).
    pub async fn with_predicate(
        transport: T,
        clock: C,
        plan: &Plan,
        takes: impl FnMut(&str) -> bool,
    ) -> Result<Self, Error> {
        let plan = plan.clone().ask_about_others();
        Self::start(NegotiationDriver::new(transport, clock, &plan), takes).await
    }

    /// Asks a multistream-select listener for its names. The transport is of no use after that.
    ///
    /// # Errors
    /// See [`Step`].
    ///
    /// # Cancel safety
    /// As for [`new`](Self::new).
    pub async fn list_protocols(transport: T, clock: C) -> Result<Vec<String>, Error> {
        let mut driver = NegotiationDriver::new(transport, clock, &Plan::list());
        poll_fn(|cx| driver.poll_step(cx)).await?.into_list()
    }

    /// What was agreed or assumed.
    pub fn agreement(&self) -> &Agreement {
        &self.agreement
    }

    /// Sends a lazy proposal if it is still held, and waits for the listener to confirm it.
    ///
    /// # Errors
    /// See [`Step`].
    ///
    /// # Cancel safety
    /// Cancelling loses nothing.
    pub async fn confirmed(&mut self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_confirmed(cx)).await
    }

    /// Completes what the negotiation still owes, and gives the transport back with the bytes that
    /// were read from it and belong to the application.
    ///
    /// # Errors
    /// If a lazy proposal is not confirmed or cannot be written.
    ///
    /// # Cancel safety
    /// If this is cancelled the transport and those bytes are dropped.
    pub async fn into_parts(mut self) -> Result<(T, Bytes), Error> {
        self.confirmed().await?;
        let _ = poll_fn(|cx| self.driver.poll_output(cx)).await;
        self.driver.negotiator.outcome().transpose()?;
        Ok((self.driver.transport, self.surplus.unwrap_or_default()))
    }

    async fn start(
        mut driver: NegotiationDriver<T, C>,
        mut takes: impl FnMut(&str) -> bool,
    ) -> Result<Self, Error> {
        loop {
            let step = poll_fn(|cx| driver.poll_step(cx)).await?;
            if let Step::Asked(name) = &step {
                driver.negotiator.answer(takes(name));
                continue;
            }
            let surplus = matches!(step, Step::Agreed(_)).then(|| driver.take_surplus());
            let agreement = step.into_agreement()?;
            return Ok(Self {
                driver,
                agreement,
                surplus,
            });
        }
    }

    fn poll_confirmed(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if self.surplus.is_none() {
            ready!(self.driver.poll_step(cx))?;
            self.surplus = Some(self.driver.take_surplus());
        }
        Poll::Ready(Ok(()))
    }
}

impl<T: Transport, C: Clock> NegotiationDriver<T, C> {
    fn new(transport: T, clock: C, plan: &Plan) -> Self {
        Self {
            transport,
            clock,
            timer: Timer::default(),
            negotiator: Negotiator::new(plan),
            action: None,
            buffer: ReadBuffer::default(),
            write_failure: None,
            is_over: false,
            output_was_pending: false,
        }
    }

    fn take_surplus(&mut self) -> Bytes {
        self.buffer = ReadBuffer::default();
        self.negotiator.take_surplus()
    }

    fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Result<Step, Error>> {
        loop {
            // Check the step before writing, so that a lazy proposal is held for the first payload.
            if let step @ Poll::Ready(_) = self.negotiator.step() {
                if self.output_was_pending && matches!(step, Poll::Ready(Err(_))) {
                    let _ = self.poll_output(cx);
                }
                return step;
            }
            let _ = self.poll_output(cx);
            if let step @ Poll::Ready(_) = self.negotiator.step() {
                return step;
            }
            if self.negotiator.wants_input()
                && let Poll::Ready(outcome) =
                    ReadOutcome::poll(&mut self.transport, &mut self.buffer, cx)
            {
                outcome.report(&mut self.negotiator, self.clock.now());
                continue;
            }
            let Some(deadline) = self.negotiator.deadline() else {
                return Poll::Pending;
            };
            ready!(self.timer.poll(&mut self.clock, cx, deadline, |_| true));
            self.negotiator.tick(self.clock.now().max(deadline));
        }
    }

    /// Ready when the negotiation has nothing to write or flush.
    fn poll_output(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        let result = self.drive_output(cx);
        // A read may have completed or abandoned the output that a pending write or flush waits
        // for. The transport will not wake the task for that.
        if self.output_was_pending && result.is_ready() {
            cx.waker().wake_by_ref();
        }
        self.output_was_pending = result.is_pending();
        result
    }

    fn drive_output(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        while !self.is_over {
            if let Some(outcome) = self.negotiator.outcome() {
                self.write_failure = outcome.err().or(self.write_failure.take());
                self.is_over = true;
                self.action = None;
            } else if let Some(action) = self.negotiator.poll_action(self.clock.now()) {
                self.action = Some(action);
            }
            if self.action.is_none() {
                break;
            }
            let (outcome, _) = ready!(WriteOutcome::poll(
                &mut self.transport,
                &mut self.action,
                cx
            ));
            match outcome {
                WriteOutcome::Failure(error) => {
                    let cause = crate::Cause::from(error);
                    self.write_failure = Some(Error::transport("write", cause.clone()));
                    self.negotiator.write_failed(cause);
                }
                done => done.report(&mut self.negotiator, self.clock.now()),
            }
        }
        Poll::Ready(self.write_failure.clone().map_or(Ok(()), Err))
    }
}

impl<T: Transport, C: Clock> Transport for Negotiated<T, C> {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_confirmed(cx))?;
        let _ = self.driver.poll_output(cx);
        match self.surplus.as_mut().filter(|surplus| !surplus.is_empty()) {
            Some(surplus) => {
                let count = surplus.len().min(buffer.len());
                surplus.copy_to_slice(&mut buffer[..count]);
                if surplus.is_empty() {
                    *surplus = Bytes::new();
                }
                Poll::Ready(Ok(count))
            }
            None => self.driver.transport.poll_read(cx, buffer),
        }
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.surplus.is_none() {
            let early = slices
                .iter()
                .map(|slice| self.driver.negotiator.send_early(slice));
            let count = early.sum();
            if count > 0 {
                let _ = self.driver.poll_output(cx);
                return Poll::Ready(Ok(count));
            }
        }
        ready!(self.driver.poll_output(cx))?;
        self.driver.transport.poll_write(cx, slices)
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.driver.poll_output(cx))?;
        self.driver.transport.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.driver.poll_output(cx))?;
        self.driver.transport.poll_shutdown(cx)
    }

    fn is_vectored(&self) -> bool {
        self.driver.transport.is_vectored()
    }

    fn has_half_close(&self) -> bool {
        self.driver.transport.has_half_close()
    }
}

impl<T, C> fmt::Debug for Negotiated<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Negotiated")
            .field("agreement", &self.agreement)
            .finish_non_exhaustive()
    }
}
