use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::vec::Vec;

use super::executor::PanicReport;
use super::{End, Faults, Pipe, Sim, Stuck};
use crate::driver::{ReadBuffer, ReadOutcome, WriteOutcome};
use crate::machine::{Action, Machine, Waiters};
use crate::time::{Time, earliest};
use crate::{Clock, Transport};

/// Two machines of any kind, joined by a simulated link. Call them as you like, and let the pair
/// carry out what they ask for. As a driver does, it drops a machine's transport at its outcome. If
/// a panic drops it, it prints the seed and the latest frames.
///
/// ```
/// use sansmux::testing::Pair;
/// use sansmux::yamux::{Config, Session};
/// use sansmux::Streams;
///
/// let mut pair = Pair::new(Session::client(Config::default()), Session::server(Config::default()));
/// let sent = pair.client.open()?;
/// let _ = pair.client.write(sent, b"hello\n")?;
/// let received = pair.run_until(|pair| pair.server.accept())??.expect("a stream");
/// assert_eq!(pair.run_until(|pair| pair.server.recv_line(received, 80))??.unwrap(), "hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Pair<A, B> {
    /// The machine at the link's first end.
    pub client: A,
    /// The machine at its second end.
    pub server: B,
    sides: [Side; 2],
    woken: Arc<Woken>,
    sim: Sim,
    _panic_report: PanicReport,
}

/// What a driver keeps for one machine.
struct Side {
    end: Option<End>,
    outgoing: Pipe,
    action: Option<Action>,
    buffer: ReadBuffer,
    input_ended: bool,
    /// Updated only by `poll_machine`, so a machine that moves its deadline without setting
    /// `needs_poll` hangs the test.
    deadline: Option<Time>,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl<A: Machine, B: Machine> Pair<A, B> {
    /// A pair on a simulation of its own, over a link that only withholds bytes until they are flushed.
    pub fn new(client: A, server: B) -> Self {
        Self::over(&Sim::new(0), Faults::default(), client, server)
    }

    /// A pair with the seed, the clock and the limits of `sim`, over a link with `faults`.
    pub fn over(sim: &Sim, faults: Faults, mut client: A, mut server: B) -> Self {
        let (near, far) = sim.link(faults);
        client.set_vectored(near.is_vectored());
        server.set_vectored(far.is_vectored());
        Self {
            client,
            server,
            sides: [near, far].map(Side::new),
            woken: Arc::default(),
            sim: sim.clone(),
            _panic_report: PanicReport(sim.clone()),
        }
    }

    /// The direction that the client writes to.
    pub fn to_server(&self) -> Pipe {
        self.sides[0].outgoing.clone()
    }

    /// The direction that the server writes to.
    pub fn to_client(&self) -> Pipe {
        self.sides[1].outgoing.clone()
    }

    /// The fake time.
    pub fn now(&self) -> Time {
        self.sim.clock().now()
    }

    /// Does one read, write, flush or tick, which the seed picks. False if there is none to do before
    /// time passes.
    pub fn step(&mut self) -> bool {
        let now = self.now();
        let first = self.sim.random(4);
        let waker = Waker::from(self.woken.clone());
        let cx = &mut Context::from_waker(&waker);
        let mut machines: [&mut dyn Machine; 2] = [&mut self.client, &mut self.server];
        self.woken.0.store(false, Ordering::Relaxed);
        for turn in (first..first + 4).map(|turn| turn % 4) {
            let side = &mut self.sides[turn / 2];
            let machine = &mut *machines[turn / 2];
            let has_moved = if turn % 2 == 0 {
                side.write(machine, now, cx)
            } else {
                side.read(machine, now, cx)
            };
            if has_moved {
                side.poll_machine(machine, now);
                return true;
            }
        }
        self.woken.0.load(Ordering::Relaxed)
            || self
                .sides
                .iter_mut()
                .zip(&mut machines)
                .any(|(side, machine)| side.tick(*machine, now))
    }

    /// Runs until both machines are idle. No time passes.
    ///
    /// # Panics
    /// If they are still busy at the step limit.
    #[track_caller]
    pub fn settle(&mut self) {
        self.advance(Duration::ZERO);
    }

    /// Runs while `duration` of fake time passes, and then until both machines are idle.
    ///
    /// # Panics
    /// If they are still busy at the step limit.
    #[track_caller]
    pub fn advance(&mut self, duration: Duration) {
        let end = self.sim.elapsed().saturating_add(duration);
        if !(0..self.sim.step_limit()).any(|_| !self.step() && !self.jump(end)) {
            panic!("{}", self.stuck(false));
        }
        self.sim.suspend(end.saturating_sub(self.sim.elapsed()));
    }

    /// Runs, and lets time pass, until `poll` is ready. It is asked after each step.
    ///
    /// # Errors
    /// If that will not happen within the simulation's limits.
    pub fn run_until<T>(&mut self, mut poll: impl FnMut(&mut Self) -> Poll<T>) -> Result<T, Stuck> {
        for _ in 0..self.sim.step_limit() {
            if let Poll::Ready(output) = poll(self) {
                return Ok(output);
            }
            if !self.step() && !self.jump(self.sim.time_limit()) {
                return Err(self.stuck(true));
            }
        }
        Err(self.stuck(false))
    }

    /// Moves the clock to the next arrival or deadline, if there is one by `limit`.
    fn jump(&mut self, limit: Duration) -> bool {
        let deadline = earliest(self.sides.each_ref().map(|side| side.deadline));
        let due = deadline
            .map(|at| at.duration_since(Time::ZERO))
            .filter(|at| *at <= limit);
        let timeline = self.sim.timeline();
        if timeline.jump_to_next_timer(due.unwrap_or(limit)) {
            return true;
        }
        if let Some(at) = due {
            timeline.advance_to(at);
        }
        due.is_some()
    }

    fn stuck(&self, is_hang: bool) -> Stuck {
        let machines: [&dyn Machine; 2] = [&self.client, &self.server];
        let waits = machines.map(|machine| machine.describe(Waiters(&|_| Vec::new())));
        self.sim.stuck(is_hang, waits.into())
    }
}

impl Side {
    fn new(end: End) -> Self {
        Self {
            outgoing: end.outgoing(),
            end: Some(end),
            action: None,
            buffer: ReadBuffer::default(),
            input_ended: false,
            deadline: None,
        }
    }

    fn poll_machine(&mut self, machine: &mut dyn Machine, now: Time) {
        self.action = machine.poll_action(now).or(self.action.take());
        self.deadline = machine.deadline();
        if machine.outcome().is_some() {
            self.end = None;
            self.action = None;
            self.deadline = None;
        }
    }

    fn write(&mut self, machine: &mut dyn Machine, now: Time, cx: &mut Context<'_>) -> bool {
        let Some(end) = &mut self.end else {
            return false;
        };
        if machine.needs_poll() {
            return true;
        }
        let Poll::Ready((outcome, _)) = WriteOutcome::poll(end, &mut self.action, cx) else {
            return false;
        };
        outcome.report(machine, now);
        true
    }

    fn read(&mut self, machine: &mut dyn Machine, now: Time, cx: &mut Context<'_>) -> bool {
        let Some(end) = self.end.as_mut().filter(|_| !self.input_ended) else {
            return false;
        };
        let Poll::Ready(outcome) = ReadOutcome::poll(end, &mut self.buffer, cx) else {
            return false;
        };
        self.input_ended = outcome.len().is_none();
        outcome.report(machine, now);
        true
    }

    fn tick(&mut self, machine: &mut dyn Machine, now: Time) -> bool {
        let is_due = self.deadline.is_some_and(|at| at <= now);
        if is_due {
            machine.tick(now);
            self.poll_machine(machine, now);
        }
        is_due
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl<A, B> fmt::Debug for Pair<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pair").field(&self.sim).finish()
    }
}
