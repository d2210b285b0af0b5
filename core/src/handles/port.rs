//! The seam between the handles and an I/O loop.

use core::fmt;
use core::task::{Context, Poll};

use bytes::{Buf, Bytes};

use super::any_shared::AnyShared;
use super::deferred::Deferred;
use super::multiplexer::Multiplexer;
use super::pacing::Pacing;
use super::shared::State;
use super::wakers::Topic;
use crate::batch::Batch;
use crate::error::{Cause, Error};
use crate::machine::{Action, Machine, Needs, Sealed};
use crate::time::{Time, earliest};

/// How much one turn decodes beyond the bytes that it reads, in bytes of header fields. A field of any length can
/// be one byte on the wire.
const WORK_PER_TURN: usize = 1024 * 1024;

/// The end of a connection that faces the I/O, for a loop of your own: on threads, io_uring or a microcontroller's
/// executor. The application keeps the usual handles. If your I/O can be polled, implement `Transport` and use `Driver`
/// instead, which is such a loop.
///
/// It is a [`Machine`], and has that trait's rules. Its calls wake the tasks that they unblock, and
/// [`poll_needed`](Self::poll_needed) wakes the loop. Clones share the connection, so one can read while another
/// writes. Dropping the last aborts the connection.
///
/// A loop that runs on the same executor as the streams' tasks does better with [turns](Self::begin_turn).
///
/// Here a handle's call gives the loop something to write. The repository's examples `completion` and `embassy` are
/// whole loops, which also read and keep the deadline.
///
/// ```
/// use core::{pin::pin, task::{Context, Waker}};
/// use sansmux::yamux::{Config, Session};
/// use sansmux::{Action, Connection, Machine, Time, bytes::Buf};
///
/// let (connection, mut port) = Connection::with_port(Session::client(Config::default()));
/// let (now, cx) = (Time::ZERO, &mut Context::from_waker(Waker::noop()));
///
/// // The application's task.
/// let mut ping = pin!(connection.ping());
/// assert!(ping.as_mut().poll(cx).is_pending());
///
/// // The loop's task.
/// assert!(port.poll_needed(cx).is_ready());
/// let mut wire = Vec::new();
/// while let Some(action) = port.poll_action(now) {
///     match action {
///         Action::NeedWrite(mut batch) => {
///             wire.extend(batch.copy_to_bytes(batch.remaining()));
///             port.write_done(now, batch);
///         }
///         Action::NeedFlush => port.flush_done(now),
///         Action::NeedShutdown => port.shutdown_done(now),
///     }
/// }
/// assert_eq!(wire[1], 2); // the type of a ping frame
/// ```
#[must_use = "a connection does nothing unless its port is run"]
pub struct Port {
    shared: AnyShared,
    needs: Needs,
    now: Time,
    turn: Option<Turn>,
    /// What the machine said under the last lock of a turn. A change of it brings a wake, and so another turn.
    known: Option<Known>,
    /// Made under the lock of a report, for the next `poll_action`.
    next_action: Option<Action>,
    is_action_out: bool,
    /// What the latest batch had left when it was handed out.
    offered: usize,
    /// An urgent writer is to run before the next write.
    awaits_writer: bool,
    pacing: Pacing,
}

struct Turn {
    work_left: usize,
    holds_action_back: bool,
}

#[derive(Default)]
struct Known {
    deadline: Option<Time>,
    outcome: Option<Result<(), Error>>,
}

impl Port {
    pub(super) fn new(shared: AnyShared) -> Self {
        let needs = shared.call(|state, _| {
            state.users.ports += 1;
            state.machine.needs()
        });
        Self {
            shared,
            needs,
            now: Time::ZERO,
            turn: None,
            known: None,
            next_action: None,
            is_action_out: false,
            offered: 0,
            awaits_writer: false,
            pacing: Pacing::new(needs.high_watermark),
        }
    }

    /// Ready if [`needs_poll`](Machine::needs_poll) is true. Otherwise the task is woken when a call of a handle or of a
    /// clone makes it so. Only the latest task to ask is woken.
    pub fn poll_needed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_action = self.next_action.is_some();
        self.shared.call(|state, deferred| {
            if has_action || state.machine.needs_poll() {
                return Poll::Ready(());
            }
            state.wakers.yielded_on = None;
            deferred.register(&mut state.wakers.driver, cx.waker());
            Poll::Pending
        })
    }

    /// Like [`receive`](Machine::receive), but says how many bytes it took. It stops when a turn's work is spent, and
    /// for a few seconds when a [`Budget`](crate::Budget) has no room, which spares streams that would be shed.
    ///
    /// Read no more until the rest is taken. Offer it again in the next turn, or at the next [`deadline`](Machine::deadline).
    pub fn receive_some(&mut self, now: Time, bytes: &[u8]) -> usize {
        self.decode(now, bytes, None)
    }

    /// [`receive_some`](Self::receive_some) that may keep slices, as [`receive_shared`](Machine::receive_shared) does.
    pub fn receive_some_shared(&mut self, now: Time, bytes: &Bytes, backing: usize) -> usize {
        self.decode(now, bytes, Some((bytes, backing)))
    }

    /// Has the loop's own buffers count as `len` bytes against the connection's [`Budget`](crate::Budget), if it has one.
    /// `false` means that there is no room, and that they count as none.
    pub fn reserve_buffers(&mut self, len: usize) -> bool {
        !self.needs.has_budget || self.shared.with_machine(|it| it.claim_read_buffer(len))
    }

    /// Whether a [`tick`](Machine::tick) at `now` would do more than free spare memory. Input that may have come meanwhile
    /// is then worth a short wait.
    #[must_use]
    pub fn has_timeout_by(&self, now: Time) -> bool {
        self.shared.with_machine(|it| it.has_timeout_by(now))
    }

    /// Starts one poll of a loop that is a task, and stands in for [`poll_needed`](Self::poll_needed). Until
    /// [`end_turn`](Self::end_turn) no task is woken, each call takes the lock at most once, and
    /// [`needs_poll`](Machine::needs_poll) says whether an action waits.
    #[inline]
    pub fn begin_turn(&mut self, cx: &mut Context<'_>, now: Time) {
        self.now = self.now.max(now);
        self.turn = Some(Turn {
            work_left: WORK_PER_TURN,
            holds_action_back: false,
        });
        let is_first = self.known.is_none();
        self.update(|state, deferred| {
            state.wakers.yielded_on = None;
            deferred.register(&mut state.wakers.driver, cx.waker());
            is_first || state.machine.needs_poll()
        });
    }

    /// Wakes as many tasks as keep both ends busy, so that their messages share a write. Ask for the
    /// [`deadline`](Machine::deadline) afterwards.
    ///
    /// `has_more` says that the loop has stopped short of I/O that it could do. If the result is `true`, the task has to
    /// yield and take another turn: calls on this thread will not wake it.
    #[inline]
    #[must_use]
    pub fn end_turn(&mut self, has_more: bool) -> bool {
        let is_spent = self.turn.take().is_some_and(|turn| turn.work_left == 0);
        let known = self.known.get_or_insert_default();
        if known.outcome.is_some() {
            self.next_action = None;
            self.shared.clear_driver_waker();
            self.pacing.wake_all();
            return false;
        }
        let mut backlog = 0;
        if self.is_action_out {
            self.shared.with_machine(|machine| {
                known.deadline = machine.deadline();
                backlog = machine.stats().queued_to_send;
            });
        }
        let is_busy = self.pacing.end_turn(self.now, backlog);
        if self.awaits_writer {
            self.pacing.wake_writers();
        }
        let must_yield = is_busy || has_more || is_spent || self.next_action.is_some();
        if must_yield {
            self.shared.mark_driver_yielded();
        }
        must_yield
    }

    #[inline(never)]
    fn ask_outcome(&self) -> Option<Result<(), Error>> {
        self.shared.with_machine(|machine| machine.outcome())
    }

    fn decode(&mut self, now: Time, bytes: &[u8], shared: Option<(&Bytes, usize)>) -> usize {
        let mut work = self.turn.as_ref().map_or(usize::MAX, |turn| turn.work_left);
        let mut left = bytes.len();
        if work > 0 {
            self.report_at(now, |it| {
                left = it.receive_some(now, bytes, shared, &mut work)
            });
        }
        if let Some(turn) = &mut self.turn {
            turn.work_left = work;
        }
        bytes.len() - left
    }

    #[inline]
    fn report_action(&mut self, now: Time, report: impl FnOnce(&mut dyn Multiplexer)) {
        self.is_action_out = false;
        self.report_at(now, report);
        if let Some(turn) = &mut self.turn {
            turn.holds_action_back = self.awaits_writer;
        }
    }

    #[inline]
    fn report_at(&mut self, now: Time, report: impl FnOnce(&mut dyn Multiplexer)) {
        self.now = self.now.max(now);
        self.report(|state, _| report(&mut state.machine));
    }

    #[inline]
    fn report(&mut self, report: impl FnOnce(&mut State<dyn Multiplexer>, &mut Deferred)) {
        if self.turn.is_some() {
            self.update(|state, deferred| {
                report(state, deferred);
                true
            });
        } else {
            self.report_outside_turn(report);
        }
    }

    #[inline(never)]
    fn report_outside_turn(
        &mut self,
        report: impl FnOnce(&mut State<dyn Multiplexer>, &mut Deferred),
    ) {
        self.shared.call(|state, deferred| {
            report(state, deferred);
            if state.machine.outcome().is_some() {
                state.wakers.wake_all(Topic::Closed, deferred);
            }
        });
        if self.known.take().is_some() {
            self.pacing.wake_all();
        }
    }

    /// Makes a call in a turn. If that gives true, the machine is polled under the same lock.
    #[inline]
    fn update(&mut self, call: impl FnOnce(&mut State<dyn Multiplexer>, &mut Deferred) -> bool) {
        self.shared
            .drive(&mut self.pacing.deferred, |state, deferred| {
                if !call(state, deferred) {
                    return;
                }
                let (machine, known) = (&mut state.machine, self.known.get_or_insert_default());
                match machine.poll_action(self.now) {
                    // `end_turn` fetches the deadline after the loop has tried this action.
                    Some(action) => {
                        self.next_action = Some(action);
                        self.is_action_out = true;
                    }
                    None => known.deadline = machine.deadline(),
                }
                self.awaits_writer = self.is_action_out && machine.awaits_writer();
                known.outcome = machine.outcome();
                state.wakers.has_driver_come = true;
                if known.outcome.is_some() {
                    state.wakers.wake_all(Topic::Closed, deferred);
                }
            });
    }
}

impl Machine for Port {
    #[inline]
    fn poll_action(&mut self, now: Time) -> Option<Action> {
        if self.next_action.is_none() {
            let (mut action, is_in_turn) = (None, self.turn.is_some());
            self.now = self.now.max(now);
            self.report(|state, _| {
                state.wakers.has_driver_come = true;
                action = (!is_in_turn)
                    .then(|| state.machine.poll_action(now))
                    .flatten();
            });
            self.next_action = self.next_action.take().or(action);
        }
        if let Some(Action::NeedWrite(batch)) = &self.next_action {
            self.offered = batch.remaining();
        }
        self.next_action.take()
    }

    #[inline]
    fn needs_poll(&self) -> bool {
        match &self.turn {
            Some(turn) => self.next_action.is_some() && !turn.holds_action_back,
            None => self.next_action.is_some() || self.shared.with_machine(|it| it.needs_poll()),
        }
    }

    #[inline]
    fn write_done(&mut self, now: Time, batch: Batch) {
        self.pacing
            .count_written(self.offered.saturating_sub(batch.remaining()));
        self.report_action(now, |machine| machine.write_done(now, batch));
    }

    #[inline]
    fn flush_done(&mut self, now: Time) {
        self.report_action(now, |machine| machine.flush_done(now));
    }

    fn shutdown_done(&mut self, now: Time) {
        self.report_action(now, |machine| machine.shutdown_done(now));
    }

    fn write_failed(&mut self, cause: Cause) {
        self.report_action(self.now, |machine| machine.write_failed(cause));
    }

    fn set_vectored(&mut self, vectored: bool) {
        self.shared.with_machine(|it| it.set_vectored(vectored));
    }

    fn set_half_close(&mut self, has_half_close: bool) {
        self.shared
            .with_machine(|it| it.set_half_close(has_half_close));
    }

    fn receive(&mut self, now: Time, bytes: &[u8]) {
        self.report_at(now, |machine| machine.receive(now, bytes));
    }

    fn receive_shared(&mut self, now: Time, bytes: Bytes, backing: usize) {
        self.report_at(now, |machine| machine.receive_shared(now, bytes, backing));
    }

    fn receive_eof(&mut self) {
        self.report(|state, _| state.machine.receive_eof());
    }

    fn read_failed(&mut self, cause: Cause) {
        self.report(|state, _| state.machine.read_failed(cause));
    }

    #[inline]
    fn deadline(&self) -> Option<Time> {
        match &self.known {
            Some(known) => earliest([known.deadline, self.pacing.deadline()]),
            None => self.shared.with_machine(|machine| machine.deadline()),
        }
    }

    fn tick(&mut self, now: Time) {
        let mut is_at_rest = false;
        self.now = self.now.max(now);
        self.report(|state, _| {
            state.machine.tick(now);
            is_at_rest = state.machine.is_at_rest();
        });
        if is_at_rest {
            self.pacing.release_spare_memory();
            self.shared.call(|state, deferred| {
                state.wakers.release_spare_memory();
                deferred.release_spare_memory();
            });
        }
    }

    #[inline(always)]
    fn outcome(&self) -> Option<Result<(), Error>> {
        match &self.known {
            Some(Known { outcome: None, .. }) => None,
            Some(known) => known.outcome.clone(),
            None => self.ask_outcome(),
        }
    }
}

impl Sealed for Port {
    #[cfg(feature = "testing")]
    fn describe(&self, _: crate::machine::Waiters<'_>) -> alloc::string::String {
        super::registry::describe(&self.shared)
    }
}

impl Clone for Port {
    fn clone(&self) -> Self {
        Self::new(self.shared.clone())
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.shared.call(|state, deferred| {
            state.users.ports -= 1;
            if state.users.ports == 0 {
                deferred.discard(state.wakers.driver.take());
                state.machine.abort("its driver was dropped");
                state.wakers.wake_all(Topic::Closed, deferred);
                if self.needs.has_budget {
                    state.machine.claim_read_buffer(0);
                    state.machine.tick(self.now);
                }
            }
        });
        self.pacing.wake_all();
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Port")
            .field("connection", &self.needs.id.get())
            .finish_non_exhaustive()
    }
}
