//! The future that runs a connection.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};

use super::pump::{ReadOutcome, WriteOutcome};
use super::read_buffer::ReadBuffer;
use super::timer::Timer;
use super::transport::{Clock, Transport};
use crate::time::earliest;
use crate::{Action, Error, Machine, Port, Time};

/// How many bytes one poll moves in each direction before other tasks get their turn.
const BYTE_BUDGET: usize = 256 * 1024;

/// The budget that each transport call costs on top of its bytes, so that a run of tiny reads or
/// writes also yields.
const CALL_COST: usize = BYTE_BUDGET / 64;

/// The clock is read again once a poll has spent so much of a budget. That spares a lone message two readings.
const SPENT_BEFORE_CLOCK: usize = CALL_COST + 4096;

/// A read buffer that has grown is freed after this long with no I/O.
const IDLE_TIME: Duration = Duration::from_millis(40);

/// Runs a connection: nothing moves unless this future is polled. Spawn it, or poll it beside your
/// own work.
///
/// It ends with the connection's outcome, and drops the transport then. It is `Send` exactly when the
/// transport and the clock are. Dropping it aborts the connection, and every waiter gets an error
/// that says so.
#[must_use = "a connection does nothing unless its driver is polled"]
pub struct Driver<T, C> {
    port: Port,
    transport: Option<T>,
    clock: C,
    /// The latest time seen from the clock or its timer. It never goes back.
    now: Time,
    buffer: ReadBuffer,
    /// The rest of a read that has used up a poll's work, or that the budget has no room for yet.
    undecoded: Bytes,
    input_ended: bool,
    action: Option<Action>,
    /// When the timer fires. It is only ever moved earlier: most deadlines move later, and one
    /// spurious tick is cheaper than resetting the timer each time.
    timer_deadline: Option<Time>,
    timer: Timer,
    /// When the read buffer is freed, unless there is I/O first.
    idle_at: Option<Time>,
}

impl<T: Transport, C: Clock> Driver<T, C> {
    pub(super) fn new(mut port: Port, transport: T, clock: C) -> Self {
        port.set_vectored(transport.is_vectored());
        port.set_half_close(transport.has_half_close());
        Self {
            port,
            transport: Some(transport),
            clock,
            now: Time::ZERO,
            buffer: ReadBuffer::default(),
            undecoded: Bytes::new(),
            input_ended: false,
            action: None,
            timer_deadline: None,
            timer: Timer::default(),
            idle_at: None,
        }
    }

    /// One round of writing, reading and timers. True if there is more to do at once.
    fn transfer(&mut self, cx: &mut Context<'_>) -> bool {
        // If the timer is due, poll the machine first. That tells it that the write below is a
        // retry, and not a sign that the transport has made room.
        let is_timer_due = self.timer_deadline.is_some_and(|at| at <= self.now);
        self.fetch_action(is_timer_due);
        let mut write_budget = BYTE_BUDGET;
        self.write(cx, &mut write_budget);
        // A fired timer is handled only after one more read and write, since that I/O may meet the
        // deadline.
        let timer_fired = self.timer_deadline.is_some_and(|at| {
            let times_out_by = |now| self.port.has_timeout_by(now);
            let polled = self.timer.poll(&mut self.clock, cx, at, times_out_by);
            polled.is_ready()
        });
        let was_writing = self.action.is_some();
        let has_more_input = self.read(cx, write_budget < BYTE_BUDGET);
        if (!was_writing || timer_fired) && self.action.is_some() {
            self.write(cx, &mut write_budget);
        }
        if timer_fired {
            self.on_timer_fired();
        }
        let has_made_room = !self.undecoded.is_empty() && write_budget < BYTE_BUDGET;
        has_more_input || timer_fired || write_budget == 0 || has_made_room
    }

    /// Writes until there is no action, the transport is pending or the budget is spent.
    fn write(&mut self, cx: &mut Context<'_>, budget: &mut usize) {
        while *budget > 0
            && self.port.outcome().is_none()
            && let Some(transport) = &mut self.transport
            && let Poll::Ready((done, count)) = WriteOutcome::poll(transport, &mut self.action, cx)
        {
            *budget = budget.saturating_sub(count.saturating_add(CALL_COST));
            if count > 0 && BYTE_BUDGET - *budget > SPENT_BEFORE_CLOCK {
                self.read_clock();
            }
            done.report(&mut self.port, self.now);
            self.fetch_action(false);
            self.postpone_idle();
        }
    }

    /// Reads until the transport is pending, or the port takes no more. True if the budget was spent first.
    fn read(&mut self, cx: &mut Context<'_>, has_written: bool) -> bool {
        let mut budget = BYTE_BUDGET;
        while budget > 0 && self.port.outcome().is_none() {
            if !self.undecoded.is_empty() {
                if !self.decode_rest() {
                    break;
                }
                budget = budget.saturating_sub(CALL_COST);
            } else if !self.input_ended
                && let Some(transport) = &mut self.transport
                && let Poll::Ready(read) = ReadOutcome::poll(transport, &mut self.buffer, cx)
            {
                self.input_ended = read.len().is_none();
                let len = read.len().unwrap_or(0);
                budget = budget.saturating_sub(len + CALL_COST);
                if has_written || BYTE_BUDGET - budget > SPENT_BEFORE_CLOCK {
                    self.now = self.now.max(self.clock.now());
                }
                let taken = read.report_some(&mut self.port, self.now);
                if taken < len {
                    self.undecoded = self.buffer.keep(taken..len);
                }
            } else {
                break;
            }
            if self.undecoded.is_empty() {
                self.buffer.fit(false, |len| self.port.reserve_buffers(len));
            }
            self.postpone_idle();
        }
        self.fetch_action(false);
        budget == 0
    }

    /// False if the port takes none of it.
    #[cold]
    fn decode_rest(&mut self) -> bool {
        let taken = self.port.receive_some(self.now, &self.undecoded);
        self.undecoded.advance(taken);
        if self.undecoded.is_empty() {
            self.undecoded = Bytes::new();
        }
        taken > 0
    }

    fn on_timer_fired(&mut self) {
        self.read_clock();
        // A timer may fire slightly early by its own clock. Treat the deadline as reached.
        self.now = self.now.max(self.timer_deadline.take().unwrap_or_default());
        self.port.tick(self.now);
        let is_idle = self.idle_at.take_if(|at| *at <= self.now).is_some();
        if self.undecoded.is_empty() {
            if is_idle {
                self.buffer = ReadBuffer::default();
            }
            self.buffer.fit(true, |len| self.port.reserve_buffers(len));
        }
    }

    /// True if the timer has fired already.
    fn set_timer(&mut self, cx: &mut Context<'_>) -> bool {
        let deadline = earliest([self.port.deadline(), self.idle_at, self.timer_deadline]);
        let has_moved = std::mem::replace(&mut self.timer_deadline, deadline) != deadline;
        has_moved && deadline.is_some_and(|at| self.clock.poll_until(cx, at).is_ready())
    }

    #[inline]
    fn postpone_idle(&mut self) {
        if self.buffer.has_grown() {
            self.idle_at = Some(self.now + IDLE_TIME);
        }
    }

    fn read_clock(&mut self) {
        self.now = self.now.max(self.clock.now());
    }

    #[inline]
    fn fetch_action(&mut self, must_poll: bool) {
        if (must_poll || self.port.needs_poll())
            && let Some(action) = self.port.poll_action(self.now)
        {
            self.action = Some(action);
        }
    }
}

impl<T: Transport, C: Clock> Future for Driver<T, C> {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        this.read_clock();
        this.port.begin_turn(cx, this.now);
        let has_more = this.transport.is_some() && this.transfer(cx);
        let outcome = this.port.outcome();
        if outcome.is_some() {
            this.transport = None;
            this.action = None;
            this.buffer = ReadBuffer::default();
            this.undecoded = Bytes::new();
        }
        let must_yield = this.port.end_turn(has_more);
        if let Some(outcome) = outcome {
            return Poll::Ready(outcome);
        }
        let is_busy = has_more || (must_yield && !this.undecoded.is_empty());
        if this.set_timer(cx) || is_busy {
            this.clock.yield_now(cx);
        } else if must_yield {
            // The driver only has to run behind the tasks that it woke. A runtime's own yield costs a system call,
            // and on tokio keeps the driver from the idle workers until this one has run all of its tasks.
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}

// No field is structurally pinned.
impl<T, C> Unpin for Driver<T, C> {}

impl<T, C> fmt::Debug for Driver<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver")
            .field("port", &self.port)
            .field("action", &self.action)
            .finish_non_exhaustive()
    }
}
