//! The future that runs a connection.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::multiplexer::Multiplexer;
use super::pacing::Pacing;
use super::pump::{Arrival, Completion};
use super::read_buffer::ReadBuffer;
use super::shared::AnyShared;
use super::timer::Timer;
use super::transport::{Clock, Transport};
use super::wakers::Topic;
use crate::engine::IDLE_PERIOD;
use crate::error::Error;
use crate::machine::Action;
use crate::time::{Time, earliest};

/// How many bytes one poll moves in each direction before other tasks get their turn.
const BYTE_BUDGET: usize = 256 * 1024;

/// What a call to the transport counts for besides its bytes, so that tiny ones yield too.
const CALL_COST: usize = BYTE_BUDGET / 64;

/// Runs a connection: nothing moves unless this future is polled. Spawn it, or poll it beside your
/// own work.
///
/// It ends with the connection's outcome, and drops the transport then. It is `Send` exactly when the
/// transport and the clock are. Dropping it aborts the connection, and every waiter gets an error
/// that says so.
#[must_use = "a connection does nothing unless its driver is polled"]
pub struct Driver<T, C> {
    shared: AnyShared,
    transport: Option<T>,
    clock: C,
    /// The latest time that the clock or its timer has told.
    now: Time,
    buffer: ReadBuffer,
    input_ended: bool,
    action: Option<Action>,
    /// The machine's deadline and outcome at the last look.
    deadline: Option<Time>,
    outcome: Option<Result<(), Error>>,
    /// What the timer is set to. It is moved only to an earlier time, since most deadlines recede.
    alarm: Option<Time>,
    timer: Timer,
    /// When spare buffers are freed, unless there is I/O first.
    idle_at: Option<Time>,
    pacing: Pacing,
}

impl<T: Transport, C: Clock> Driver<T, C> {
    pub(super) fn new(shared: AnyShared, transport: T, clock: C, high_watermark: usize) -> Self {
        #[cfg(feature = "testing")]
        super::census::enroll(&shared);
        let vectored = transport.is_vectored();
        shared.with_machine(|machine| machine.set_vectored(vectored));
        Self {
            shared,
            transport: Some(transport),
            clock,
            now: Time::ZERO,
            buffer: ReadBuffer::default(),
            input_ended: false,
            action: None,
            deadline: None,
            outcome: None,
            alarm: None,
            timer: Timer::default(),
            idle_at: None,
            pacing: Pacing::new(high_watermark),
        }
    }

    /// One round of writing, reading, timers and wakes. True if there is more to do at once.
    fn turn(&mut self, cx: &mut Context<'_>) -> bool {
        self.read_clock();
        // A look at the machine tells it that the write below is a retry which the transport has not asked for.
        let is_alarm_due = self.alarm.is_some_and(|at| at <= self.now);
        self.exchange_if(cx, |machine, _| is_alarm_due || machine.needs_poll());
        let mut write_budget = BYTE_BUDGET;
        self.write(cx, &mut write_budget);
        // The timer is acted on after one more read and write.
        let rang = self.alarm.is_some_and(|at| {
            let times_out_by = |now| self.shared.with_machine(|m| m.has_timeout_by(now));
            let polled = self.timer.poll(&mut self.clock, cx, at, times_out_by);
            polled.is_ready()
        });
        let was_writing = self.action.is_some();
        let mut busy = self.read(cx);
        if !was_writing || rang {
            self.write(cx, &mut write_budget);
        }
        if rang {
            self.ring(cx);
            busy = true;
        }
        let mut backlog = 0;
        if self.action.is_some() {
            (self.deadline, backlog) = (self.shared)
                .with_machine(|machine| (machine.deadline(), machine.stats().queued_to_send));
        }
        busy |= write_budget == 0;
        busy |= (self.pacing).end_turn(self.now, backlog);
        let alarm = earliest([
            self.deadline,
            self.idle_at,
            self.pacing.deadline(),
            self.alarm,
        ]);
        if alarm != self.alarm {
            self.alarm = alarm;
            busy |= alarm.is_some_and(|at| self.clock.poll_until(cx, at).is_ready());
        }
        busy
    }

    /// Writes until there is no action, the transport is pending or the budget is spent.
    fn write(&mut self, cx: &mut Context<'_>, budget: &mut usize) {
        while *budget > 0
            && self.outcome.is_none()
            && let Some(transport) = &mut self.transport
            && let Poll::Ready((done, count)) = Completion::poll(transport, &mut self.action, cx)
        {
            *budget = budget.saturating_sub(count.saturating_add(CALL_COST));
            if count > 0 {
                self.read_clock();
                self.pacing.count_written(count);
            }
            self.exchange(cx, |machine, now| done.report(machine, now));
            self.idle_at = Some(self.now + IDLE_PERIOD);
        }
    }

    /// Reads until the transport is pending. True if the budget was spent first.
    fn read(&mut self, cx: &mut Context<'_>) -> bool {
        let mut budget = BYTE_BUDGET;
        let mut buffer = std::mem::take(&mut self.buffer);
        while budget > 0
            && !self.input_ended
            && self.outcome.is_none()
            && let Some(transport) = &mut self.transport
            && let Poll::Ready(arrival) = Arrival::poll(transport, &mut buffer, cx)
        {
            self.read_clock();
            self.input_ended = arrival.len().is_none();
            budget = budget.saturating_sub(arrival.len().unwrap_or(0) + CALL_COST);
            self.exchange(cx, |machine, now| arrival.report(machine, now));
            self.idle_at = Some(self.now + IDLE_PERIOD);
        }
        self.buffer = buffer;
        budget == 0
    }

    fn ring(&mut self, cx: &mut Context<'_>) {
        self.read_clock();
        // A timer may ring a little early by its clock; the deadline has come all the same.
        self.now = self.now.max(self.alarm.take().unwrap_or_default());
        self.exchange(cx, |machine, now| machine.tick(now));
        if self.idle_at.take_if(|at| *at <= self.now).is_some() {
            self.buffer = ReadBuffer::default();
            self.pacing.release_spare_memory();
            self.shared.call(|state, deferred| {
                state.wakers.release_spare_memory();
                deferred.release_spare_memory();
            });
        }
    }

    fn read_clock(&mut self) {
        self.now = self.now.max(self.clock.now());
    }

    /// Tells the machine something and, under the same lock, learns what it needs next. The waker is
    /// left there too, so no call by a handle can fall between the look and the sleep.
    fn exchange(&mut self, cx: &Context<'_>, report: impl FnOnce(&mut dyn Multiplexer, Time)) {
        self.exchange_if(cx, |machine, now| {
            report(machine, now);
            true
        });
    }

    #[inline]
    fn exchange_if(
        &mut self,
        cx: &Context<'_>,
        has_news: impl FnOnce(&mut dyn Multiplexer, Time) -> bool,
    ) {
        self.shared
            .drive(&mut self.pacing.deferred, |state, deferred| {
                if has_news(&mut state.machine, self.now) {
                    match state.machine.poll_action(self.now) {
                        // The deadline is asked for when the transport has had its chance.
                        Some(action) => self.action = Some(action),
                        None => self.deadline = state.machine.deadline(),
                    }
                    self.outcome = state.machine.outcome();
                }
                state.wakers.yielded_on = None;
                deferred.register(&mut state.wakers.driver, cx.waker());
            });
    }
}

impl<T: Transport, C: Clock> Future for Driver<T, C> {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let busy = this.outcome.is_none() && this.turn(cx);
        if let Some(outcome) = this.outcome.clone() {
            (this.transport, this.action) = (None, None);
            this.shared.withdraw_driver();
            (this.shared).call(|state, deferred| state.wakers.wake_all(Topic::Closed, deferred));
            this.pacing.wake_all();
            return Poll::Ready(outcome);
        }
        if busy {
            this.shared.note_yield();
            this.clock.yield_now(cx);
        }
        Poll::Pending
    }
}

// Nothing in it is ever pinned.
impl<T, C> Unpin for Driver<T, C> {}

impl<T, C> Drop for Driver<T, C> {
    fn drop(&mut self) {
        self.shared.withdraw_driver();
        self.shared.abort("its driver was dropped");
        self.pacing.wake_all();
    }
}

impl<T, C> fmt::Debug for Driver<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("action", &self.action)
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}
