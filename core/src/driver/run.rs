//! The future that runs a connection.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;

use super::any_shared::AnyShared;
use super::multiplexer::Multiplexer;
use super::pacing::Pacing;
use super::pump::{ReadOutcome, WriteOutcome};
use super::read_buffer::ReadBuffer;
use super::timer::Timer;
use super::transport::{Clock, Transport};
use super::wakers::Topic;
use crate::engine::IDLE_PERIOD;
use crate::error::Error;
use crate::machine::Action;
use crate::settings::Settings;
use crate::time::{Time, earliest};

/// How many bytes one poll moves in each direction before other tasks get their turn.
const BYTE_BUDGET: usize = 256 * 1024;

/// The budget that each transport call costs on top of its bytes, so that a run of tiny reads or
/// writes also yields.
const CALL_COST: usize = BYTE_BUDGET / 64;

/// How much one poll decodes beyond the bytes that it reads, in bytes of header fields. A field of any length can
/// be one byte on the wire.
const WORK_BUDGET: usize = 1024 * 1024;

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
    /// The latest time seen from the clock or its timer. It never goes back.
    now: Time,
    buffer: ReadBuffer,
    /// The rest of a read that has used up a poll's work, or that the budget has no room for yet.
    undecoded: Bytes,
    has_budget: bool,
    input_ended: bool,
    action: Option<Action>,
    /// The machine's deadline when it was last asked.
    deadline: Option<Time>,
    /// An urgent writer is to run before the next write.
    awaits_writer: bool,
    /// The machine's outcome when it was last asked.
    outcome: Option<Result<(), Error>>,
    /// When the timer fires. It is only ever moved earlier: most deadlines move later, and one
    /// spurious tick is cheaper than resetting the timer each time.
    timer_deadline: Option<Time>,
    timer: Timer,
    /// When spare buffers are freed, unless there is I/O first.
    idle_at: Option<Time>,
    pacing: Pacing,
}

impl<T: Transport, C: Clock> Driver<T, C> {
    pub(super) fn new(shared: AnyShared, transport: T, clock: C, settings: &Settings) -> Self {
        #[cfg(feature = "testing")]
        super::registry::register(&shared);
        let vectored = transport.is_vectored();
        shared.with_machine(|machine| machine.set_vectored(vectored));
        Self {
            shared,
            transport: Some(transport),
            clock,
            now: Time::ZERO,
            buffer: ReadBuffer::default(),
            undecoded: Bytes::new(),
            has_budget: settings.budget.is_some(),
            input_ended: false,
            action: None,
            deadline: None,
            awaits_writer: false,
            outcome: None,
            timer_deadline: None,
            timer: Timer::default(),
            idle_at: None,
            pacing: Pacing::new(settings.high_watermark),
        }
    }

    /// One round of writing, reading, timers and wakes. True if there is more to do at once.
    fn turn(&mut self, cx: &mut Context<'_>) -> bool {
        self.read_clock();
        // If the timer is due, poll the machine first. That tells it that the write below is a
        // retry, and not a sign that the transport has made room.
        let is_timer_due = self.timer_deadline.is_some_and(|at| at <= self.now);
        self.update_machine_if(cx, |machine, _| is_timer_due || machine.needs_poll());
        let mut write_budget = BYTE_BUDGET;
        self.write(cx, &mut write_budget);
        // A fired timer is handled only after one more read and write, since that I/O may meet the
        // deadline.
        let timer_fired = self.timer_deadline.is_some_and(|at| {
            let times_out_by = |now| self.shared.with_machine(|m| m.has_timeout_by(now));
            let polled = self.timer.poll(&mut self.clock, cx, at, times_out_by);
            polled.is_ready()
        });
        let was_writing = self.action.is_some();
        let mut busy = self.read(cx);
        if !was_writing || timer_fired {
            self.write(cx, &mut write_budget);
        }
        if timer_fired {
            self.on_timer_fired(cx);
            busy = true;
        }
        let mut backlog = 0;
        if self.action.is_some() {
            self.shared.with_machine(|machine| {
                self.deadline = machine.deadline();
                backlog = machine.stats().queued_to_send;
            });
        }
        busy |= write_budget == 0 || (!self.undecoded.is_empty() && write_budget < BYTE_BUDGET);
        busy |= self.pacing.end_turn(self.now, backlog);
        if self.awaits_writer {
            self.pacing.wake_writers();
        }
        let timer_deadline = earliest([
            self.deadline,
            self.idle_at,
            self.pacing.deadline(),
            self.timer_deadline,
        ]);
        if timer_deadline != self.timer_deadline {
            self.timer_deadline = timer_deadline;
            busy |= timer_deadline.is_some_and(|at| self.clock.poll_until(cx, at).is_ready());
        }
        busy
    }

    /// Writes until there is no action, the transport is pending or the budget is spent.
    fn write(&mut self, cx: &mut Context<'_>, budget: &mut usize) {
        while *budget > 0
            && self.outcome.is_none()
            && let Some(transport) = &mut self.transport
            && let Poll::Ready((done, count)) = WriteOutcome::poll(transport, &mut self.action, cx)
        {
            *budget = budget.saturating_sub(count.saturating_add(CALL_COST));
            if count > 0 {
                self.read_clock();
                self.pacing.count_written(count);
            }
            self.update_machine(cx, |machine, now| done.report(machine, now));
            if self.awaits_writer {
                *budget = 0;
            }
            self.idle_at = Some(self.now + IDLE_PERIOD);
        }
    }

    /// Reads until the transport is pending. True if the budget was spent first.
    fn read(&mut self, cx: &mut Context<'_>) -> bool {
        let (mut budget, mut work) = (BYTE_BUDGET, WORK_BUDGET);
        let mut buffer = std::mem::take(&mut self.buffer);
        while budget > 0 && work > 0 && self.outcome.is_none() {
            if !self.undecoded.is_empty() {
                if !self.decode_rest(cx, &mut work) {
                    break;
                }
                budget = budget.saturating_sub(CALL_COST);
            } else if !self.input_ended
                && let Some(transport) = &mut self.transport
                && let Poll::Ready(read) = ReadOutcome::poll(transport, &mut buffer, cx)
            {
                self.read_clock();
                self.input_ended = read.len().is_none();
                let (len, mut left) = (read.len().unwrap_or(0), 0);
                budget = budget.saturating_sub(len + CALL_COST);
                self.update_machine(cx, |machine, now| {
                    left = read.report_some(machine, now, &mut work)
                });
                if left > 0 {
                    self.undecoded = buffer.keep(len - left..len);
                }
            } else {
                break;
            }
            if self.has_budget && self.undecoded.is_empty() {
                buffer.fit(false, |len| {
                    self.shared.with_machine(|it| it.claim_read_buffer(len))
                });
            }
            self.idle_at = Some(self.now + IDLE_PERIOD);
        }
        self.buffer = buffer;
        budget == 0 || work == 0
    }

    /// False if the machine takes none of it.
    #[cold]
    fn decode_rest(&mut self, cx: &mut Context<'_>, work: &mut usize) -> bool {
        let (rest, mut left) = (std::mem::take(&mut self.undecoded), 0);
        self.update_machine(cx, |machine, now| {
            left = machine.receive_some(now, &rest, None, work)
        });
        self.undecoded = rest.slice(rest.len() - left..);
        left < rest.len()
    }

    fn on_timer_fired(&mut self, cx: &mut Context<'_>) {
        self.read_clock();
        // A timer may fire slightly early by its own clock. Treat the deadline as reached.
        self.now = self.now.max(self.timer_deadline.take().unwrap_or_default());
        self.update_machine(cx, |machine, now| machine.tick(now));
        if self.idle_at.take_if(|at| *at <= self.now).is_some() && self.undecoded.is_empty() {
            self.buffer = ReadBuffer::default();
            self.pacing.release_spare_memory();
            self.shared.call(|state, deferred| {
                state.machine.claim_read_buffer(0);
                state.wakers.release_spare_memory();
                deferred.release_spare_memory();
            });
        } else if self.has_budget && self.undecoded.is_empty() {
            let claim = |len| self.shared.with_machine(|it| it.claim_read_buffer(len));
            self.buffer.fit(true, claim);
        }
    }

    fn read_clock(&mut self) {
        self.now = self.now.max(self.clock.now());
    }

    /// Reports something to the machine and, under the same lock, fetches its next action, deadline
    /// and outcome. The driver's waker is registered under that lock too, so no wake from a handle
    /// can be lost.
    fn update_machine(
        &mut self,
        cx: &Context<'_>,
        report: impl FnOnce(&mut dyn Multiplexer, Time),
    ) {
        self.update_machine_if(cx, |machine, now| {
            report(machine, now);
            true
        });
    }

    /// Like [`update_machine`](Self::update_machine), but polls the machine only if `update`
    /// returns true.
    #[inline]
    fn update_machine_if(
        &mut self,
        cx: &Context<'_>,
        update: impl FnOnce(&mut dyn Multiplexer, Time) -> bool,
    ) {
        self.shared
            .drive(&mut self.pacing.deferred, |state, deferred| {
                if update(&mut state.machine, self.now) {
                    match state.machine.poll_action(self.now) {
                        // `turn` fetches the deadline after it has tried this action.
                        Some(action) => self.action = Some(action),
                        None => self.deadline = state.machine.deadline(),
                    }
                    self.awaits_writer = self.action.is_some() && state.machine.awaits_writer();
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
            this.transport = None;
            this.action = None;
            this.buffer = ReadBuffer::default();
            this.undecoded = Bytes::new();
            this.shared.clear_driver_waker();
            this.shared
                .call(|state, deferred| state.wakers.wake_all(Topic::Closed, deferred));
            this.pacing.wake_all();
            return Poll::Ready(outcome);
        }
        if busy {
            this.shared.mark_driver_yielded();
            this.clock.yield_now(cx);
        }
        Poll::Pending
    }
}

// No field is structurally pinned.
impl<T, C> Unpin for Driver<T, C> {}

impl<T, C> Drop for Driver<T, C> {
    fn drop(&mut self) {
        self.shared.clear_driver_waker();
        self.shared.abort("its driver was dropped");
        if self.has_budget {
            self.shared.with_machine(|machine| {
                machine.claim_read_buffer(0);
                machine.tick(self.now);
            });
        }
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
